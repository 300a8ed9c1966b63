//! Thousands of ranks on one screen.
//!
//! A process's position is its index among the shown processes, from the top.

use egui::{Color32, ColorImage, Mesh, Painter, Rangef, Rect, TextureId};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_source::{Answer, Band, BandImage, BandRegion, Layout, Query};

use super::cells;
use super::notes::Notes;
use crate::timeline::caches::Caches;
use crate::timeline::caches::colors::Colors;
use crate::timeline::caches::sheets::{PlacedBand, Sheet};
use crate::timeline::scene::Scene;
use crate::timeline::viewport::TimeView;
use crate::widgets::paint_fitted_text;

/// Ranks are named at least this many points apart.
const MIN_LABEL_SPACING: f32 = 15.0;
/// Processes of this height have lines between them.
const MIN_HEIGHT_FOR_LINES: f32 = 6.0;

/// What the colours of a band mean.
#[derive(Clone, Copy, PartialEq)]
pub enum BandColoring {
    Regions,
    /// How busy the busiest track of each cell is.
    Stragglers,
}

/// Paints the dense row, which is at `y` on the screen.
pub fn paint_dense(painter: &Painter, scene: &Scene, caches: &mut Caches, y: Rangef, notes: &mut Notes) {
    let geometry = scene.geometry();
    let view = &scene.viewport.time;
    let process_height = scene.rows.dense_process_height();
    let per_row = (geometry.pixel() / process_height).ceil().max(1.0) as usize;
    let scrolled = geometry.scrolled();
    let positions = Rangef::new(scrolled.min / process_height, scrolled.max / process_height);

    let sheet_of =
        |view: &TimeView| Sheet::new(scene.rows.dense_tracks.clone(), per_row, view, geometry.columns());
    let stack =
        caches.sheets.stack(&mut caches.queries, sheet_of(view), sheet_of(&view.whole_run()), positions);

    let plot = painter.with_clip_rect(geometry.plot);
    let coloring = match scene.rows.layout {
        Layout::Stragglers => BandColoring::Stragglers,
        _ => BandColoring::Regions,
    };
    for PlacedBand { first_position, band } in stack.iter().flat_map(|sheet| sheet.bands(positions)) {
        let end_position = first_position + band.rows() * band.per_row;
        let top = y.min + first_position as f32 * process_height;
        let bottom = y.min + end_position as f32 * process_height;
        let rect = Rect::from_x_y_ranges(geometry.plot.x_range(), top..=bottom);
        paint_band(&plot, scene.run, caches, band, coloring, view, rect);
    }

    if per_row > 1 {
        notes.add(&format!("{per_row} ranks a row"));
    }
    if coloring == BandColoring::Stragglers {
        let strongest = if scene.palette.hot.r() > 128 { "brighter" } else { "darker" };
        notes.add(&format!("{strongest}: more time outside MPI and OpenMP"));
    } else if scene.has_samples {
        notes.add("faint colours: estimated from samples");
    }
    paint_selection_and_lines(painter, scene, y, positions);
    paint_rank_labels(painter, scene, y, positions);
}

/// Paints a band, if it has arrived, into a `rect` whose width stands for `view`.
pub fn paint_band(
    painter: &Painter,
    run: &Run,
    caches: &mut Caches,
    band: Band,
    coloring: BandColoring,
    view: &TimeView,
    rect: Rect,
) {
    let Band { columns, level, .. } = band;
    let band_start = band.start_of(0);
    let (view_from, view_to) = view.range();
    let from = view_from.max(band_start);
    let to = view_to.min(band.start_of(columns));

    let colors = &caches.colors;
    let draw = |answer: &Answer| {
        let Answer::Band(cells) = answer else { return None };
        match coloring {
            BandColoring::Regions => image_by_region(cells, columns, run, colors),
            BandColoring::Stragglers => cells::stragglers_image(cells, columns, colors.palette()),
        }
    };
    let Some(texture) = caches.queries.texture(&Query::Band(band), draw) else { return };
    if from >= to {
        return;
    }
    let x_of = |time: RunNs| rect.left() + view.position_of(time) as f32 * rect.width();
    let u_of = |time: RunNs| ((time - band_start) as f64 / (1_u64 << level) as f64 / columns as f64) as f32;
    let on_screen = Rect::from_x_y_ranges(x_of(from)..=x_of(to), rect.y_range());
    let in_texture = Rect::from_x_y_ranges(u_of(from)..=u_of(to), 0.0..=1.0);
    painter.add(textured_rect(texture.id, on_screen, in_texture));
}

fn textured_rect(texture: TextureId, rect: Rect, uv: Rect) -> Mesh {
    let mut mesh = Mesh::with_texture(texture);
    mesh.add_rect_with_uv(rect, uv, Color32::WHITE);
    mesh
}

fn image_by_region(band: &BandImage, columns: usize, run: &Run, colors: &Colors) -> Option<ColorImage> {
    let mut region_colors = Vec::with_capacity(band.regions.len());
    for region in &band.regions {
        region_colors.push(match *region {
            BandRegion::Exact(process, name) => {
                colors.of_name(run.processes().get(process)?.names().get(name))
            }
            BandRegion::Sampled(ref function) => colors.of_function(function).fill,
        });
    }
    cells::band_image(band, columns, &region_colors, colors.palette())
}

/// The column of names, without the line at its right.
fn names_x(scene: &Scene) -> Rangef {
    let geometry = scene.geometry();
    Rangef::new(geometry.whole.left(), geometry.plot.left() - geometry.pixel())
}

/// Highlights the selected processes beside the plot, and parts the processes if they are tall enough.
fn paint_selection_and_lines(painter: &Painter, scene: &Scene, y: Rangef, positions: Rangef) {
    let geometry = scene.geometry();
    let process_height = scene.rows.dense_process_height();
    let all = scene.rows.processes().iter().enumerate();
    for (position, process) in all.take(positions.max as usize + 1).skip(positions.min as usize) {
        let top = y.min + position as f32 * process_height;
        if scene.selection.processes.contains(process) {
            let highlight =
                Rect::from_x_y_ranges(names_x(scene), top..=top + process_height.max(geometry.pixel()));
            painter.rect_filled(highlight, 0, scene.palette.heading_fill(true));
        }
        if process_height >= MIN_HEIGHT_FOR_LINES {
            let top = geometry.snap(top);
            let line = Rect::from_x_y_ranges(geometry.plot.x_range(), top..=top + geometry.pixel());
            painter.rect_filled(line, 0, scene.palette.canvas);
        }
    }
}

/// Names every process if there is room, and else those whose positions are multiples of a power of two.
fn paint_rank_labels(painter: &Painter, scene: &Scene, y: Rangef, positions: Rangef) {
    let geometry = scene.geometry();
    let palette = scene.palette;
    let process_height = scene.rows.dense_process_height();
    let x = names_x(scene);
    let mut step = ((MIN_LABEL_SPACING / process_height).ceil() as usize).next_power_of_two();
    if process_height < MIN_LABEL_SPACING {
        step *= 2;
    }
    let first = positions.min as usize / step * step;
    let end = scene.rows.dense_tracks.len().min(positions.max as usize + 1);
    for position in (first..end).step_by(step) {
        let top = geometry.snap(y.min + position as f32 * process_height);
        let tick = Rect::from_x_y_ranges(x.max - 6.0..=x.max, top..=top + geometry.pixel());
        painter.rect_filled(tick, 0, palette.weak);

        let process = scene.rows.dense_tracks[position].process;
        let color = if scene.run.processes()[process].finished { palette.text } else { palette.warning };
        let room = Rangef::new(x.min + 24.0, x.max - 8.0);
        let middle = top + process_height.max(MIN_LABEL_SPACING) / 2.0;
        paint_fitted_text(painter, &scene.rows.title_of(scene.run, process), room, middle, 12.0, color);
    }
}
