//! Painting ribbons: rows in which each column has the colour of the innermost region at one instant.
//!
//! A ribbon's position is its index among the rows' ribbons.

use std::ops::Range;

use egui::{Color32, ColorImage, Mesh, Painter, Rangef, Rect, TextureId};
use trace_analysis::RoleGroup;
use trace_core::RunNs;
use trace_core::read::Run;
use trace_source::{Answer, Band, BandImage, BandRegion, Layout, Query, Ribbon};

use super::cells;
use super::highlights::paint_highlights;
use super::notes::Notes;
use super::spans::{MIN_WIDTH_FOR_OUTSIDE_LABEL, add_wait_shading};
use crate::theme::label_color_on;
use crate::timeline::caches::Caches;
use crate::timeline::caches::colors::Colors;
use crate::timeline::caches::sheets::{PlacedBand, Sheet};
use crate::timeline::scene::Scene;
use crate::timeline::viewport::TimeView;
use crate::widgets::{paint_line, sampled_label, span_label};

/// A lower ribbon has no names on it.
pub const MIN_HEIGHT_FOR_LABELS: f32 = 10.0;
/// A narrower stretch of one region has no name.
const MIN_LABELLED_WIDTH: f32 = 34.0;
/// A lower ribbon shows no waits.
const MIN_HEIGHT_FOR_WAITS: f32 = 6.0;

/// What the colours of a band mean.
#[derive(Clone, Copy, PartialEq)]
pub enum BandColoring {
    Regions,
    /// How busy the busiest track of each cell is.
    Stragglers,
}

/// The size of the names on ribbons of this height.
pub fn label_size(ribbon_height: f32) -> f32 {
    (ribbon_height - 1.0).floor().clamp(10.0, 12.0)
}

/// The sheets that show some ribbons in one frame.
pub struct RibbonPicture {
    /// From the bottom up.
    sheets: Vec<Sheet>,
}

/// Where some ribbons go on the screen.
pub struct RibbonPlaces {
    pub positions: Range<usize>,
    /// Where the ribbon at position 0 would begin.
    pub origin: f32,
    pub height: f32,
}

impl RibbonPlaces {
    pub fn y_of(&self, position: usize) -> Rangef {
        let top = self.origin + position as f32 * self.height;
        Rangef::new(top, top + self.height)
    }
}

fn as_rangef(positions: &Range<usize>) -> Rangef {
    Rangef::new(positions.start as f32, positions.end.saturating_sub(1) as f32)
}

impl RibbonPicture {
    /// Asks for the ribbons at `positions`, of which `per_row` share a row of pixels. Do this once in a frame.
    pub fn ask(scene: &Scene, caches: &mut Caches, positions: &Range<usize>, per_row: usize) -> Self {
        let view = &scene.viewport.time;
        let sheet_of = |view: &TimeView| {
            Sheet::new(scene.rows.ribbons.clone(), per_row, view, scene.geometry().columns())
        };
        let whole_run = sheet_of(&view.whole_run());
        Self {
            sheets: caches.sheets.stack(&mut caches.queries, sheet_of(view), whole_run, as_rangef(positions)),
        }
    }

    /// Paints ribbons with a painter that is clipped to them.
    pub fn paint(
        &self,
        painter: &Painter,
        scene: &Scene,
        caches: &mut Caches,
        places: &RibbonPlaces,
        notes: &mut Notes,
    ) {
        let coloring = match scene.rows.layout {
            Layout::Stragglers => BandColoring::Stragglers,
            _ => BandColoring::Regions,
        };
        let bands =
            Vec::from_iter(self.sheets.iter().flat_map(|sheet| sheet.bands(as_rangef(&places.positions))));
        for PlacedBand { first_position, band } in &bands {
            let end_position = first_position + band.rows() * band.per_row;
            let y = Rangef::new(places.y_of(*first_position).min, places.y_of(end_position).min);
            let rect = Rect::from_x_y_ranges(scene.geometry().plot.x_range(), y);
            paint_band(painter, scene.run, caches, band.clone(), coloring, &scene.viewport.time, rect);
        }
        if coloring == BandColoring::Stragglers {
            return;
        }
        for position in places.positions.clone() {
            let ribbon = scene.rows.ribbons[position];
            let y = places.y_of(position);
            if caches.highlights.has_any() {
                for track in ribbon.tracks(scene.run) {
                    paint_highlights(painter, scene, caches, track, |_| y);
                }
            }
            if scene.options.waits && places.height >= MIN_HEIGHT_FOR_WAITS {
                paint_waits(painter, scene, caches, ribbon, y);
            }
            if places.height >= MIN_HEIGHT_FOR_LABELS
                && let Some(row) = topmost_row(caches, &bands, position)
            {
                row.paint_labels(painter, scene, &caches.colors, ribbon, y, notes);
            }
        }
    }
}

fn paint_waits(painter: &Painter, scene: &Scene, caches: &Caches, ribbon: Ribbon, y: Rangef) {
    let Ribbon::Track(track) = ribbon else { return };
    let (from, to) = scene.viewport.time.range();
    let waits = caches.overlay.waits_on(track);
    let mut mesh = Mesh::default();
    for wait in waits[waits.partition_point(|wait| wait.to < from)..].iter().take_while(|wait| wait.from < to)
    {
        let x = Rangef::new(scene.x_of(wait.from), scene.x_of(wait.to));
        if x.span() >= scene.geometry().pixel() {
            add_wait_shading(&mut mesh, x, y);
        }
    }
    painter.add(mesh);
}

/// One ribbon's cells in one band.
struct RibbonRow<'a> {
    band: &'a Band,
    regions: &'a [BandRegion],
    cells: &'a [u16],
}

/// The cells of the ribbon at `position` in the last of `bands` that has arrived, which is the one that shows.
fn topmost_row<'a>(caches: &'a Caches, bands: &'a [PlacedBand], position: usize) -> Option<RibbonRow<'a>> {
    bands.iter().rev().find_map(|PlacedBand { first_position, band }| {
        let row = position
            .checked_sub(*first_position)
            .filter(|&row| row < band.ribbons.len() && band.per_row == 1)?;
        let Answer::Band(image) = caches.queries.get(&Query::Band(band.clone()))? else { return None };
        let cells = image.snapshots.get(row * band.columns..(row + 1) * band.columns)?;
        Some(RibbonRow { band, regions: &image.regions, cells })
    })
}

impl RibbonRow<'_> {
    /// Names each wide stretch of cells that show the same.
    fn paint_labels(
        &self,
        painter: &Painter,
        scene: &Scene,
        colors: &Colors,
        ribbon: Ribbon,
        y: Rangef,
        notes: &mut Notes,
    ) {
        let palette = scene.palette;
        let size = label_size(y.span());
        let mut first = 0;
        for equal_cells in self.cells.chunk_by(|one, other| one == other) {
            let columns = first..first + equal_cells.len();
            first = columns.end;
            let x_of = |column| scene.x_of(self.band.start_of(column));
            let x = Rangef::new(x_of(columns.start), x_of(columns.end))
                .intersection(scene.geometry().plot.x_range());
            if x.span() < MIN_LABELLED_WIDTH {
                continue;
            }
            // Two regions of one role have nearly one colour, so a line marks where a named one begins.
            let start = scene.geometry().snap(x.min);
            let line = Rect::from_x_y_ranges(start..=start + scene.geometry().pixel(), y);
            painter.rect_filled(line, 0, palette.canvas.gamma_multiply(0.5));
            let room = x.shrink(4.0);
            let cell = equal_cells[0];
            let mut color = palette.weak;
            let galley = match self.regions.get(usize::from(cell)) {
                Some(&BandRegion::Exact(process, name)) => {
                    let Some(process) = scene.run.processes().get(process) else { continue };
                    let name = process.names().get(name);
                    color = label_color_on(colors.of_name(name));
                    span_label(painter, &name.text, room.span(), size, color)
                }
                Some(BandRegion::Sampled(function)) => {
                    color = label_color_on(colors.of_function(function).fill);
                    sampled_label(painter, "~", &function.name, room.span(), size, color)
                }
                None if x.span() < MIN_WIDTH_FOR_OUTSIDE_LABEL || cell == BandImage::ABSENT => None,
                None => span_label(painter, name_of_gap(scene, ribbon, cell), room.span(), size, color),
            };
            if let Some(galley) = galley {
                notes.labels.push(paint_line(painter, galley, room.min, y.center(), color));
            }
        }
    }
}

/// What a ribbon does where it shows no region.
fn name_of_gap(scene: &Scene, ribbon: Ribbon, cell: u16) -> &'static str {
    let (_, track) = scene.run.track(ribbon.track());
    match cell {
        BandImage::OUTSIDE => RoleGroup::Outside.label(),
        _ if track.is_nested() => "blocked",
        _ => "idle",
    }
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
    cells::band_image(band, columns, &region_colors, colors)
}
