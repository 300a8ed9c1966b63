//! Thousands of ranks on one screen.
//!
//! A sheet is the picture of all of them for one view, in bands. Until its bands have come, earlier sheets show
//! through, stretched to the view.

use std::sync::Arc;

use egui::{Color32, Mesh, Painter, Rangef, Rect};
use trace_core::RunNs;
use trace_core::read::TrackIndex;
use trace_core::zoom::TileKey;
use trace_query::{Answer, Band, Layout, Query};

use super::paint::fitted;
use super::{TimeView, Timeline, cells};
use crate::look::Palette;

/// A band has about this many tracks, so that the cores share a picture of a few dozen.
const BAND: usize = 16;
/// A sheet's edges are at multiples of this many columns, so that a small move needs no new one.
const GRAIN: i64 = 32;
/// How many earlier sheets are kept that were whole, and how many that were only begun.
const SHEETS: usize = 3;
/// Ranks are named at least this many points apart.
const LABELS: f32 = 15.0;

#[derive(Clone, PartialEq)]
pub struct Sheet(pub Band);

impl Sheet {
    /// The one for `view` on so many pixels.
    pub fn of(tracks: Arc<[TrackIndex]>, per_row: usize, view: &TimeView, pixels: u32) -> Self {
        let (from, to) = view.range();
        let level = TileKey::level_for(to.abs_diff(from), pixels);
        let (first, last) = ((from >> level).div_euclid(GRAIN), (to >> level).div_euclid(GRAIN) + 1);
        Self(Band {
            tracks,
            per_row,
            level,
            first: first * GRAIN,
            columns: ((last - first) * GRAIN) as usize,
        })
    }

    /// Its bands that have any of the tracks at `places`, each with the place of its first.
    fn bands(&self, places: Rangef) -> impl Iterator<Item = (usize, Band)> {
        let size = self.0.per_row * (BAND / self.0.per_row).max(1);
        let band = move |(index, tracks): (usize, &[TrackIndex])| {
            (index * size, Band { tracks: tracks.into(), ..self.0 })
        };
        let (first, last) = (places.min as usize / size, places.max as usize / size);
        self.0.tracks.chunks(size).enumerate().take(last + 1).skip(first).map(band)
    }
}

impl Timeline {
    /// Paints a band that is here into `rect`, where that shows `view`.
    pub(super) fn paint_band(
        &mut self,
        painter: &Painter,
        band: Band,
        view: &TimeView,
        rect: Rect,
        is_shaded: bool,
    ) {
        let (start, columns, level) = (band.start_of(0), band.columns, band.level);
        let (from, to) = (view.range().0.max(start), view.range().1.min(band.start_of(columns)));
        let (run, colors) = (&self.run, &self.colors);
        let draw = |answer: &Answer| {
            let Answer::Band(image) = answer else { return None };
            if is_shaded {
                return cells::of_stragglers(image, columns, colors.palette);
            }
            let color = |&(process, name): &(usize, _)| {
                Some(colors.of(run.processes().get(process)?.names().get(name)))
            };
            cells::of_band(
                image,
                columns,
                &image.regions.iter().map(color).collect::<Option<Vec<_>>>()?,
                colors.palette,
            )
        };
        let Some((texture, _)) = self.store.texture(&Query::Band(band), draw).filter(|_| from < to) else {
            return;
        };
        let x = |time: RunNs| rect.left() + view.place_of(time) as f32 * rect.width();
        let u = |time: RunNs| ((time - start) as f64 / (1_u64 << level) as f64 / columns as f64) as f32;
        let (mut mesh, uv) = (Mesh::with_texture(texture), Rect::from_x_y_ranges(u(from)..=u(to), 0.0..=1.0));
        mesh.add_rect_with_uv(Rect::from_x_y_ranges(x(from)..=x(to), rect.y_range()), uv, Color32::WHITE);
        painter.add(mesh);
    }

    /// The sheets to paint, from the bottom: the whole run, the latest that were whole or were begun, and `sheet`.
    fn stack_up(&mut self, sheet: Sheet, is_whole: bool, places: Rangef) -> Vec<Sheet> {
        let base =
            Sheet::of(sheet.0.tracks.clone(), sheet.0.per_row, &self.whole_view(), self.frame.columns());
        let Self { sheets, store, .. } = self;
        base.bands(places).for_each(|(_, band)| store.want_spare(Query::Band(band)));
        let mut count = |sheet: &Sheet| {
            sheet.bands(places).filter(|(_, band)| store.has(&Query::Band(band.clone()))).count()
        };
        sheets.retain(|(old, _)| {
            Arc::ptr_eq(&old.0.tracks, &sheet.0.tracks) && *old != sheet && count(old) > 0
        });
        for was_whole in [false, true] {
            let mut too_many = sheets.iter().filter(|old| old.1 == was_whole).count().saturating_sub(SHEETS);
            sheets.retain(|old| {
                old.1 != was_whole || too_many.checked_sub(1).map(|fewer| too_many = fewer).is_none()
            });
        }
        let mut stack = Vec::from_iter(
            [&base].into_iter().chain(sheets.iter().map(|old| &old.0)).filter(|_| !is_whole).cloned(),
        );
        stack.sort_by_key(|old| std::cmp::Reverse(old.0.level));
        let has_gaps = !is_whole && count(&base) < base.bands(places).count();
        store.has_gaps |= has_gaps;
        sheets.push((sheet.clone(), is_whole));
        stack.push(sheet);
        stack
    }

    /// `y` is where the dense row is on the screen.
    pub(super) fn paint_dense(&mut self, painter: &Painter, y: Rangef, palette: &Palette) {
        let (frame, each, view) = (self.frame, self.rows.dense_height(), self.view);
        let per_row = (frame.pixel() / each).ceil().max(1.0) as usize;
        let places = Rangef::new(frame.scrolled().min / each, frame.scrolled().max / each);
        let sheet = Sheet::of(self.rows.dense.clone(), per_row, &view, frame.columns());
        let mut missing: Vec<Query> = sheet.bands(places).map(|(_, band)| Query::Band(band)).collect();
        missing.retain(|query| !self.store.has(query));

        // While the view moves, only the first bands of each sheet get done, so each starts with others.
        let turn = trace_core::text::mix(sheet.0.first as u64 ^ u64::from(sheet.0.level)) as usize
            % missing.len().max(1);
        missing.rotate_left(turn);
        let is_whole = missing.is_empty();
        missing.into_iter().for_each(|query| self.store.want(query));

        let sheets = self.stack_up(sheet, is_whole, places);
        let (lanes, is_shaded) =
            (painter.with_clip_rect(frame.lanes), self.rows.layout == Layout::Stragglers);
        for (place, band) in sheets.iter().flat_map(|one| one.bands(places)) {
            let [top, bottom] =
                [place, place + band.rows() * band.per_row].map(|place| y.min + place as f32 * each);
            self.paint_band(
                &lanes,
                band,
                &view,
                Rect::from_x_y_ranges(frame.lanes.x_range(), top..=bottom),
                is_shaded,
            );
        }
        self.notes.extend((per_row > 1).then(|| format!("{per_row} ranks a row")));
        let strongest = if palette.hot.r() > 128 { "brighter" } else { "darker" };
        self.notes.extend(is_shaded.then(|| format!("{strongest}: more time outside MPI and OpenMP")));
        self.paint_dense_names(painter, y, places, palette);
    }

    fn paint_dense_names(&self, painter: &Painter, y: Rangef, places: Rangef, palette: &Palette) {
        let (frame, each) = (self.frame, self.rows.dense_height());
        let x = Rangef::new(frame.whole.left(), frame.lanes.left() - frame.pixel());
        let step = ((LABELS / each).ceil() as usize).next_power_of_two() * if each < LABELS { 2 } else { 1 };
        let shown =
            self.rows.processes().iter().enumerate().take(places.max as usize + 1).skip(places.min as usize);
        for (place, process) in shown {
            let top = y.min + place as f32 * each;
            if self.chosen.contains(process) {
                let band = Rect::from_x_y_ranges(x, top..=top + each.max(frame.pixel()));
                painter.rect_filled(band, 0, palette.raised.lerp_to_gamma(palette.accent, 0.35));
            }
            if each >= 6.0 {
                let line = Rect::from_x_y_ranges(
                    frame.lanes.x_range(),
                    frame.snap(top)..=frame.snap(top) + frame.pixel(),
                );
                painter.rect_filled(line, 0, palette.canvas);
            }
        }
        for place in (places.min as usize / step * step..self.rows.dense.len().min(places.max as usize + 1))
            .step_by(step)
        {
            let (top, process) = (frame.snap(y.min + place as f32 * each), self.rows.dense[place].process);
            painter.rect_filled(
                Rect::from_x_y_ranges(x.max - 6.0..=x.max, top..=top + frame.pixel()),
                0,
                palette.weak,
            );
            let own = &self.run.processes()[process];
            let color = if own.finished { palette.text } else { palette.warning };
            let room = Rangef::new(x.min + 24.0, x.max - 8.0);
            fitted(painter, &self.heading_of(process), room, top + each.max(LABELS) / 2.0, 12.0, color);
        }
    }
}
