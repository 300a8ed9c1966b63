//! One frame, from the back to the front.

use egui::{Painter, Rangef, Rect};
use trace_source::Layout;

use super::notes::Notes;
use super::{critical_path, dense, launches, legend, messages, names, ruler, sampled, series, spans};
use crate::timeline::caches::Caches;
use crate::timeline::rows::{RowContent, TimelineRow};
use crate::timeline::scene::Scene;

/// Paints all that a window and a picture have in common.
pub fn paint_frame(painter: &Painter, scene: &Scene, caches: &mut Caches) {
    let geometry = scene.geometry();
    caches.set_coloring(&scene.options.search, scene.rows.layout == Layout::Stragglers, scene.palette);
    caches.overlay.update(&mut caches.analyses, scene.run, scene.options, &scene.viewport.time);
    let mut notes = Notes::default();
    notes.add_for_overlay(&caches.overlay, scene.options);

    painter.rect_filled(geometry.whole, 0, scene.palette.panel);
    painter.rect_filled(geometry.plot, 0, scene.palette.canvas);
    ruler::paint_ruler(painter, scene);
    for row in scene.visible_rows() {
        paint_row(&painter.with_clip_rect(geometry.clip_of(row.y)), scene, caches, row, &mut notes);
    }

    let plot = painter.with_clip_rect(geometry.plot);
    launches::paint_launches(&plot, scene, caches);
    messages::paint_messages(&plot, scene, &mut caches.analyses, &mut notes);
    if scene.options.critical_path {
        critical_path::paint_critical_path(&plot, scene, caches.overlay.critical_path());
    }

    if scene.rows.is_provisional() {
        notes.add("reading the run to arrange its rows…");
    }
    if caches.source().is_rough() {
        notes.add("aligning the hosts' clocks…");
    }
    notes.paint(&plot, scene);
}

/// Paints one row and the line under it, with a painter that is clipped to the row.
fn paint_row(painter: &Painter, scene: &Scene, caches: &mut Caches, row: TimelineRow, notes: &mut Notes) {
    let geometry = scene.geometry();
    let y = geometry.y_of(row.y);
    match row.content {
        RowContent::Host(first_process) => names::paint_host(painter, scene, first_process, y),
        RowContent::Heading(process) => {
            let is_collapsed = scene.rows.is_collapsed(scene.run, process);
            names::paint_heading(painter, scene, process, y, is_collapsed);
            if is_collapsed {
                let plot = painter.with_clip_rect(geometry.plot);
                spans::paint_activity(&plot, scene, &mut caches.queries, process, y.shrink(3.0));
            } else {
                let end = names::paint_process_facts(painter, scene, process, y);
                let is_in_sight = painter.clip_rect().y_range().contains(y.min + y.span() / 4.0);
                if scene.run.processes()[process].samples.is_some() && is_in_sight && !notes.has_legend {
                    legend::paint_legend(
                        painter,
                        scene,
                        Rangef::new(end + 20.0, geometry.plot.right() - 18.0),
                        y.center(),
                    );
                    notes.has_legend = true;
                }
            }
        }
        RowContent::Track(track) => {
            names::paint_track_name(painter, scene, track, y, row.is_pinned());
            spans::paint_track(&painter.with_clip_rect(geometry.plot), scene, caches, track, y);
            // No line parts a thread's calls from its samples.
            if scene.rows.y_of_samples(track).is_some() {
                return;
            }
        }
        RowContent::Samples(track) => {
            names::paint_samples_name(painter, scene, track, y, row.is_pinned());
            sampled::paint_samples(&painter.with_clip_rect(geometry.plot), scene, caches, track, y, notes);
        }
        RowContent::Series(series) => series::paint_series(painter, scene, caches, series, y),
        RowContent::Dense => dense::paint_dense(painter, scene, caches, y, notes),
    }
    let is_last_pinned = row.y.max == 0.0;
    let color = if is_last_pinned { scene.palette.accent } else { scene.palette.line };
    let line = Rect::from_x_y_ranges(geometry.whole.x_range(), y.max - geometry.pixel()..=y.max);
    painter.rect_filled(line, 0, color);
}
