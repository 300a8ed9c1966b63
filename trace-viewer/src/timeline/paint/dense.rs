//! The dense row: up to thousands of ranks on one screen, with their names.

use egui::{Painter, Rangef, Rect, Vec2, pos2};
use trace_source::{Layout, Ribbon};

use super::notes::Notes;
use super::ribbons::{MIN_HEIGHT_FOR_LABELS, RibbonPicture, RibbonPlaces, label_size};
use crate::timeline::caches::Caches;
use crate::timeline::rows::Rows;
use crate::timeline::scene::Scene;
use crate::widgets::{paint_fitted_text, triangle};

/// Where not every ribbon has room for a name, names are at least this many points apart.
const MIN_LABEL_SPACING: f32 = 22.0;
const NAME_HEIGHT: f32 = 16.0;
/// Ribbons of this height have lines between them.
const MIN_HEIGHT_FOR_LINES: f32 = 6.0;
/// Ribbons of this height have a wider gap between one process and the next.
const MIN_HEIGHT_FOR_GAPS: f32 = 16.0;

/// Paints the dense row, which is at `y` on the screen.
pub fn paint_dense(painter: &Painter, scene: &Scene, caches: &mut Caches, y: Rangef, notes: &mut Notes) {
    let geometry = scene.geometry();
    let height = scene.rows.ribbon_height();
    let per_row = (geometry.pixel() / height).ceil().max(1.0) as usize;
    let scrolled = geometry.scrolled();
    let end = ((scrolled.max / height) as usize + 1).min(scene.rows.ribbons.len());
    let places =
        RibbonPlaces { positions: ((scrolled.min / height) as usize).min(end)..end, origin: y.min, height };
    let picture = RibbonPicture::ask(scene, caches, &places.positions, per_row);
    picture.paint(&painter.with_clip_rect(geometry.plot), scene, caches, &places, notes);

    if per_row > 1 {
        let noun = if scene.rows.ribbons.len() == scene.rows.processes().len() {
            "ranks"
        } else {
            "threads and GPUs"
        };
        notes.add(&format!("{per_row} {noun} a row"));
    }
    notes.has_estimates |= scene.has_samples && scene.rows.layout != Layout::Stragglers;
    paint_selection_and_lines(painter, scene, &places);
    if height >= MIN_HEIGHT_FOR_LABELS {
        paint_all_names(painter, scene, &places);
    } else {
        paint_some_names(painter, scene, &places);
    }
}

/// The column of names, without the line at its right.
fn names_x(scene: &Scene) -> Rangef {
    let geometry = scene.geometry();
    Rangef::new(geometry.whole.left(), geometry.plot.left() - geometry.pixel())
}

fn process_at(scene: &Scene, position: usize) -> usize {
    scene.rows.ribbons[position].track().process
}

fn begins_process(scene: &Scene, position: usize) -> bool {
    position == 0 || process_at(scene, position - 1) != process_at(scene, position)
}

/// Highlights the selected processes beside the plot, and parts the ribbons if they are tall enough.
fn paint_selection_and_lines(painter: &Painter, scene: &Scene, places: &RibbonPlaces) {
    let geometry = scene.geometry();
    let has_several_ribbons_each = scene.rows.ribbons.len() > scene.rows.processes().len();
    for position in places.positions.clone() {
        let y = places.y_of(position);
        if scene.selection.processes.contains(&process_at(scene, position)) {
            let highlight =
                Rect::from_x_y_ranges(names_x(scene), y.min..=y.max.max(y.min + geometry.pixel()));
            painter.rect_filled(highlight, 0, scene.palette.heading_fill(true));
        }
        if places.height < MIN_HEIGHT_FOR_LINES {
            continue;
        }
        let top = geometry.snap(y.min);
        let line = Rect::from_x_y_ranges(geometry.plot.x_range(), top..=top + geometry.pixel());
        painter.rect_filled(line, 0, scene.palette.canvas);
        if has_several_ribbons_each && position > 0 && begins_process(scene, position) {
            if places.height >= MIN_HEIGHT_FOR_GAPS {
                painter.rect_filled(line.expand2([0.0, 2.0].into()), 0, scene.palette.canvas);
            }
            painter.rect_filled(line.with_min_x(geometry.whole.left()), 0, scene.palette.line);
        }
    }
}

/// Names each process at its first ribbon, and each ribbon where a process has several.
fn paint_all_names(painter: &Painter, scene: &Scene, places: &RibbonPlaces) {
    let palette = scene.palette;
    let size = label_size(places.height);
    let x = Rangef::new(names_x(scene).min + 10.0, names_x(scene).max - 4.0);
    let is_only_process = scene.rows.processes().len() == 1;
    for position in places.positions.clone() {
        let ribbon = scene.rows.ribbons[position];
        let middle = places.y_of(position).center();
        let mut left = x.min;
        let is_alone = begins_process(scene, position)
            && (position + 1 == scene.rows.ribbons.len() || begins_process(scene, position + 1));
        if begins_process(scene, position) && (is_alone || !is_only_process) {
            left = paint_title(painter, scene, position, x, middle, size) + 6.0;
            if matches!(ribbon, Ribbon::Track(_)) {
                continue;
            }
        } else if !is_only_process {
            left += 10.0;
        }
        let color = if is_only_process { palette.text } else { palette.weak };
        paint_fitted_text(
            painter,
            &Rows::name_of_ribbon(scene.run, ribbon),
            Rangef::new(left, x.max),
            middle,
            size,
            color,
        );
    }
}

/// Names the ribbons at multiples of a power of two, each beside a tick.
fn paint_some_names(painter: &Painter, scene: &Scene, places: &RibbonPlaces) {
    let geometry = scene.geometry();
    let x = names_x(scene);
    let room = Rangef::new(x.min + 10.0, x.max - 8.0);
    let step = ((MIN_LABEL_SPACING / places.height).ceil() as usize).next_power_of_two();
    let selected_middle = paint_selected_name(painter, scene, places, room);
    for position in (places.positions.start / step * step..places.positions.end).step_by(step) {
        let top = geometry.snap(places.y_of(position).min);
        let middle = top + 7.0;
        if selected_middle.is_some_and(|selected| (selected - middle).abs() < NAME_HEIGHT) {
            continue;
        }
        let tick = Rect::from_x_y_ranges(x.max - 6.0..=x.max, top..=top + geometry.pixel());
        painter.rect_filled(tick, 0, scene.palette.weak);

        let ribbon = scene.rows.ribbons[position];
        let end = paint_title(painter, scene, position, room, middle, 12.0);
        if !begins_process(scene, position) || matches!(ribbon, Ribbon::Device(_)) {
            let name = Rows::name_of_ribbon(scene.run, ribbon);
            paint_fitted_text(
                painter,
                &name,
                Rangef::new(end + 6.0, room.max),
                middle,
                11.0,
                scene.palette.weak,
            );
        }
    }
}

/// Names the selected process if there is only one, and points at its ribbon. Returns the middle of the name.
fn paint_selected_name(painter: &Painter, scene: &Scene, places: &RibbonPlaces, x: Rangef) -> Option<f32> {
    let selected = &scene.selection.processes;
    if selected.len() != 1 {
        return None;
    }
    let position =
        places.positions.clone().find(|&position| selected.contains(&process_at(scene, position)))?;
    let middle = places.y_of(position).center();
    let tag = Rect::from_x_y_ranges(names_x(scene), Rangef::point(middle).expand(NAME_HEIGHT / 2.0));
    painter.rect_filled(tag, 0, scene.palette.heading_fill(true));
    painter.add(triangle(pos2(tag.right() - 4.0, middle), Vec2::RIGHT, scene.palette.text));
    paint_title(painter, scene, position, x, middle, 12.0);
    Some(middle)
}

/// Paints the title of a ribbon's process, and returns where it ends.
fn paint_title(painter: &Painter, scene: &Scene, position: usize, x: Rangef, middle: f32, size: f32) -> f32 {
    let process = process_at(scene, position);
    let color =
        if scene.run.processes()[process].finished { scene.palette.text } else { scene.palette.warning };
    paint_fitted_text(painter, &scene.rows.title_of(scene.run, process), x, middle, size, color)
}
