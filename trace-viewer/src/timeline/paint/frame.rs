//! One frame, from the back to the front.

use egui::{Painter, Rangef, Rect};
use trace_core::TrackKind;
use trace_core::read::TrackIndex;
use trace_source::Layout;

use super::highlights::{paint_highlights, wanted_highlights};
use super::notes::Notes;
use super::ribbons::{RibbonPicture, RibbonPlaces};
use super::{critical_path, dense, footer, launches, let_go, messages, names, ruler, sampled, series, spans};
use crate::timeline::caches::Caches;
use crate::timeline::rows::{RowContent, Rows, TimelineRow};
use crate::timeline::scene::Scene;
use crate::widgets::{counted, paint_fitted_text};

/// Paints all that a window and a picture have in common.
pub fn paint_frame(painter: &Painter, scene: &Scene, caches: &mut Caches) {
    let geometry = scene.geometry();
    caches.set_coloring(&scene.options.search, scene.rows.layout == Layout::Stragglers, scene.palette);
    caches.overlay.update(&mut caches.analyses, scene.run, scene.options, &scene.viewport.time);
    caches.highlights.update(&mut caches.analyses, wanted_highlights(scene));
    let mut notes = Notes::default();
    notes.add_for_overlay(&caches.overlay, scene.options);

    painter.rect_filled(geometry.whole, 0, scene.palette.panel);
    painter.rect_filled(geometry.plot, 0, scene.palette.canvas);
    ruler::paint_ruler(painter, scene);
    paint_rows(painter, scene, caches, &mut notes);

    let plot = painter.with_clip_rect(geometry.plot);
    let_go::paint_let_go(&plot, scene, &mut notes);
    launches::paint_launches(&plot, scene, caches, &notes.labels);
    messages::paint_messages(&plot, scene, caches, &mut notes);
    if scene.options.critical_path {
        critical_path::paint_critical_path(&plot, scene, caches.overlay.critical_path());
    }
    if scene.visible_rows().next().is_none() {
        let x = geometry.plot.x_range().shrink(12.0);
        paint_fitted_text(
            &plot,
            "No track is shown.",
            x,
            geometry.plot.top() + 20.0,
            13.0,
            scene.palette.weak,
        );
    }
    add_last_notes(&mut notes, scene, caches);
    footer::paint_footer(painter, scene, &notes);
}

fn paint_rows(painter: &Painter, scene: &Scene, caches: &mut Caches, notes: &mut Notes) {
    let geometry = scene.geometry();
    let device_positions = || {
        scene.visible_rows().filter_map(|row| match row.content {
            RowContent::Device(position) => Some(position),
            _ => None,
        })
    };
    let positions =
        device_positions().min().zip(device_positions().max()).map(|(first, last)| first..last + 1);
    let devices = positions.map(|positions| RibbonPicture::ask(scene, caches, &positions, 1));
    let sticky = scene.rows.sticky(geometry.scrolled());
    let covered_to = sticky.last().map_or(f32::NEG_INFINITY, |row| geometry.y_of(row.y).max);
    for row in scene.visible_rows() {
        let mut clip = geometry.clip_of(row.y);
        if !row.is_pinned() && !sticky.iter().any(|other| other.y == row.y && other.content == row.content) {
            clip.min.y = clip.min.y.max(covered_to);
        }
        if clip.is_positive() {
            paint_row(&painter.with_clip_rect(clip), scene, caches, row, devices.as_ref(), notes);
        }
    }
}

/// Paints one row and the line under it, with a painter that is clipped to the row.
fn paint_row(
    painter: &Painter,
    scene: &Scene,
    caches: &mut Caches,
    row: TimelineRow,
    devices: Option<&RibbonPicture>,
    notes: &mut Notes,
) {
    let geometry = scene.geometry();
    let y = geometry.y_of(row.y);
    let plot = painter.with_clip_rect(geometry.plot);
    match row.content {
        RowContent::Host(first_process) => names::paint_host(painter, scene, first_process, y),
        RowContent::Heading(process) if scene.rows.is_collapsed(scene.run, process) => {
            names::paint_heading(painter, scene, process, y, true);
            paint_collapsed(&plot, scene, caches, process, y.shrink(3.0));
        }
        RowContent::Heading(process) => {
            names::paint_heading(painter, scene, process, y, false);
            names::paint_process_facts(painter, scene, process, y);
        }
        RowContent::Device(position) => {
            names::paint_device_name(painter, scene, position, y);
            let y = y.shrink(3.0);
            let origin = y.min - position as f32 * y.span();
            let places = RibbonPlaces { positions: position..position + 1, origin, height: y.span() };
            let ribbon = plot.with_clip_rect(Rect::from_x_y_ranges(geometry.plot.x_range(), y));
            if let Some(devices) = devices {
                devices.paint(&ribbon, scene, caches, &places, notes);
            }
        }
        RowContent::Track(track) => {
            names::paint_track_name(painter, scene, track, y, row.is_pinned());
            spans::paint_track(&plot, scene, caches, track, y, notes);
            // No line parts a thread's calls from its samples.
            if scene.rows.y_of_samples(track).is_some() {
                return;
            }
        }
        RowContent::Samples(track) => {
            names::paint_samples_name(painter, scene, track, y, row.is_pinned());
            sampled::paint_samples(&plot, scene, caches, track, y, notes);
        }
        RowContent::Series(series) => series::paint_series(painter, scene, caches, series, y),
        RowContent::Dense => dense::paint_dense(painter, scene, caches, y, notes),
    }
    let is_last_pinned = row.y.max == 0.0;
    let color = if is_last_pinned { scene.palette.accent } else { scene.palette.line };
    let line = Rect::from_x_y_ranges(geometry.whole.x_range(), y.max - geometry.pixel()..=y.max);
    painter.rect_filled(line, 0, color);
}

/// Paints the chart of a collapsed process, and the search's matches over it.
fn paint_collapsed(painter: &Painter, scene: &Scene, caches: &mut Caches, process: usize, y: Rangef) {
    spans::paint_activity(painter, scene, caches, process, y);
    for (index, track) in scene.run.processes()[process].tracks.iter().enumerate() {
        if track.meta.kind != TrackKind::Device {
            paint_highlights(painter, scene, caches, TrackIndex { process, track: index }, |_| y);
        }
    }
}

/// Adds the notes that no single row gives.
fn add_last_notes(notes: &mut Notes, scene: &Scene, caches: &Caches) {
    if caches.highlights.has_any() {
        notes.add("each match is at least a pixel wide");
    }
    if scene.rows.is_provisional() {
        notes.add("reading the run to arrange its rows…");
    }
    if caches.source().is_rough() {
        notes.add("aligning the hosts' clocks…");
    }
    // A process with no heading has no room to say these.
    let mut dormant = 0;
    for row in scene.visible_rows() {
        let Some(index) = scene.rows.process_of(row.content) else { continue };
        if !scene.rows.is_one_row(index) || scene.rows.y_of_process(index) != Some(row.y) {
            continue;
        }
        dormant += names::hidden_dormant_threads(scene, index);
        if let Some(state) = Rows::unusual_state_of(scene.run, index) {
            notes.add(&format!("ranks in amber: {state}"));
        }
    }
    if dormant > 0 {
        notes.add(&counted(dormant, "dormant thread hidden", "dormant threads hidden"));
    }
}
