//! Painting a sampled thread: the strip of its states, and its stacks as a flame chart.
//!
//! Textures have all the paint. The boxes, which are joined across tiles, add names, edges and outlines.

use std::ops::Range;

use egui::{Color32, Mesh, Painter, Rangef, Rect, StrokeKind};
use trace_core::LocalNs;
use trace_core::read::TrackIndex;
use trace_report::units::duration;
use trace_source::{Answer, Query, Stretch, Subject};

use super::notes::Notes;
use super::sampled_cells::{LEAST_STRENGTH, ROWS_PER_LEVEL, STRIP_ROWS, samples_image};
use super::sampled_labels::paint_labels;
use super::spans::{TextureStrip, textured_mesh};
use crate::timeline::caches::Caches;
use crate::timeline::caches::cover::{Piece, cover};
use crate::timeline::caches::sampled::{Columns, FrameBox};
use crate::timeline::rows::SampledRow;
use crate::timeline::scene::Scene;

/// The height of the line along the bottom of a sampled box.
const EDGE_HEIGHT: f32 = 1.0;
/// A box of this many points ends in a gap of one pixel.
const MIN_WIDTH_FOR_GAP: f32 = 12.0;
/// Once a period is this many points wide, each sample is marked, and boxes fade in.
const MIN_PERIOD_FOR_MARKS: f32 = 14.0;
/// A box fades in by this many steps.
const FADE_STEPS: usize = 12;

/// One sampled thread's row in one frame.
struct RowPainter<'a> {
    painter: &'a Painter,
    scene: &'a Scene<'a>,
    track: TrackIndex,
    row: SampledRow,
    /// The width of a period, in points.
    period_width: f32,
}

/// Paints the states and the stacks of a thread whose row is at `y` on the screen.
pub fn paint_samples(
    painter: &Painter,
    scene: &Scene,
    caches: &mut Caches,
    track: TrackIndex,
    y: Rangef,
    notes: &mut Notes,
) {
    let period_ns = scene.period_ns(track);
    let period_width =
        (period_ns as f64 / scene.viewport.time.width()) as f32 * scene.geometry().plot.width();
    let row = RowPainter { painter, scene, track, row: scene.sampled_row(track, y), period_width };
    notes.has_states = true;
    notes.has_estimates |= row.row.levels > 0;
    let view = scene.stack_view(track);
    let pieces =
        cover(&mut caches.queries, &scene.sample_keys(track), |key| Query::Samples(track, key, view));
    let columns = scene.sampled_columns(&caches.queries, track, &pieces);

    let levels = Vec::from_iter(row.visible_levels().map(|level| (level, columns.boxes(level))));
    let mut gaps = Mesh::default();
    for (level, boxes) in &levels {
        for bridged in boxes.iter().filter(|found| found.columns <= found.last - found.first) {
            let fill = caches.colors.of_function(bridged.function).fill;
            let rect = Rect::from_x_y_ranges(row.x_of_box(&columns, bridged), row.y_of_level(*level));
            gaps.add_colored_rect(rect, scene.palette.canvas.lerp_to_gamma(fill, LEAST_STRENGTH));
        }
    }
    painter.add(gaps);

    // The textures need the cache to themselves, so their place in the paint order is reserved for now.
    let slots = Vec::from_iter(pieces.iter().map(|_| painter.add(egui::Shape::Noop)));
    let sampled_before = count_sampled_before(&columns);
    for (level, boxes) in &levels {
        let places = Vec::from_iter(boxes.iter().map(|found| row.x_of_box(&columns, found)));
        row.paint_ends(&columns, boxes, &places, *level);
        let y = row.y_of_level(*level);
        notes.labels.extend(paint_labels(painter, &caches.colors, boxes, &places, &sampled_before, y));
    }
    if period_width >= MIN_PERIOD_FOR_MARKS && row.row.levels > 0 {
        row.paint_sample_marks(caches, &pieces);
        notes.add(&format!("stacks are known only at ticks, every {}", duration(period_ns)));
    }
    row.paint_outlines(&columns, &levels);
    for (slot, &piece) in slots.into_iter().zip(&pieces) {
        if let Some(mesh) = row.textured_piece(caches, piece) {
            painter.set(slot, mesh);
        }
    }
}

/// For each column and for the end, how many columns before it have a sample.
fn count_sampled_before(columns: &Columns) -> Vec<usize> {
    let mut counts = vec![0];
    let mut count = 0;
    for column in &columns.all {
        count += usize::from(column.bin.stack.is_some());
        counts.push(count);
    }
    counts
}

impl RowPainter<'_> {
    fn visible_levels(&self) -> Range<usize> {
        let clip = self.painter.clip_rect().y_range();
        let first = self.row.level_at(clip.min).unwrap_or(0);
        let end = self.row.level_at(clip.max).map_or(0, |last| last + 1);
        first..end.min(self.row.levels)
    }

    fn snapped(&self, y: Rangef) -> Rangef {
        let geometry = self.scene.geometry();
        Rangef::new(geometry.snap(y.min), geometry.snap(y.max))
    }

    fn y_of_level(&self, level: usize) -> Rangef {
        self.snapped(self.row.y_of_level(level))
    }

    fn x_of(&self, time: LocalNs) -> f32 {
        let (process, _) = self.scene.run.track(self.track);
        self.scene.geometry().snap(self.scene.x_of(process.run_from_local(time)))
    }

    fn x_of_box(&self, columns: &Columns, found: &FrameBox) -> Rangef {
        let time = columns.time_of(found.first, found.last);
        Rangef::new(self.x_of(time.start), self.x_of(time.end))
    }

    fn textured_piece(&self, caches: &mut Caches, piece: Piece) -> Option<Mesh> {
        let view = self.scene.stack_view(self.track);
        let colors = &caches.colors;
        let draw = |answer: &Answer| match answer {
            Answer::Samples(tile) => samples_image(tile, view.max_levels(), colors),
            _ => None,
        };
        let texture = caches.queries.texture(&Query::Samples(self.track, piece.source, view), draw)?;
        let v_of = |row: f32| row / texture.rows as f32;
        let strip_v = Rangef::new(0.0, v_of(STRIP_ROWS as f32));
        let mut strips = vec![TextureStrip { screen_y: self.snapped(self.row.strip), texture_v: strip_v }];
        for level in self.visible_levels() {
            let fill_row = STRIP_ROWS + ROWS_PER_LEVEL * level;
            if fill_row >= texture.rows {
                break;
            }
            let y = self.y_of_level(level);
            let edge_top = self.scene.geometry().snap(y.max - EDGE_HEIGHT);
            let parts =
                [(Rangef::new(y.min, edge_top), fill_row), (Rangef::new(edge_top, y.max), fill_row + 1)];
            for (screen_y, row) in parts {
                strips.push(TextureStrip { screen_y, texture_v: Rangef::point(v_of(row as f32 + 0.5)) });
            }
        }
        let (process, _) = self.scene.run.track(self.track);
        Some(textured_mesh(self.scene, process, piece, texture.id, strips))
    }

    /// Parts each wide box from the next. Zoomed in, a box also fades in, since it may have begun at any time there.
    fn paint_ends(&self, columns: &Columns, boxes: &[FrameBox], places: &[Rangef], level: usize) {
        let canvas = self.scene.palette.canvas;
        let y = self.y_of_level(level);
        let mut ends = Mesh::default();
        for (found, x) in boxes.iter().zip(places) {
            if x.span() >= MIN_WIDTH_FOR_GAP && found.last + 1 < columns.all.len() {
                ends.add_colored_rect(
                    Rect::from_x_y_ranges(x.max - self.scene.geometry().pixel()..=x.max, y),
                    canvas,
                );
            }
            // A box that begins at the view's edge may have begun long before.
            if self.period_width < MIN_PERIOD_FOR_MARKS || found.first == 0 {
                continue;
            }
            let step_width = self.period_width.min(x.span()) / FADE_STEPS as f32;
            let step_at = |step: usize| self.scene.geometry().snap(x.min + step as f32 * step_width);
            for step in 0..FADE_STEPS {
                let opacity = 0.8 * (1.0 - step as f32 / FADE_STEPS as f32).powi(2);
                let rect = Rect::from_x_y_ranges(step_at(step)..=step_at(step + 1), y);
                ends.add_colored_rect(rect, canvas.gamma_multiply(opacity));
            }
        }
        self.painter.add(ends);
    }

    /// Marks the instant of each sample with a tick through the strip.
    fn paint_sample_marks(&self, caches: &Caches, pieces: &[Piece]) {
        let view = self.scene.stack_view(self.track);
        let y = self.snapped(Rangef::new(self.row.strip.min, self.row.y_of_level(0).min));
        let mut marks = Mesh::default();
        for piece in pieces.iter().filter(|piece| piece.source == piece.part) {
            let query = Query::Samples(self.track, piece.source, view);
            let Some(Answer::Samples(tile)) = caches.queries.get(&query) else { continue };
            for &time in &tile.sample_times {
                let x = self.x_of(time);
                marks.add_colored_rect(Rect::from_x_y_ranges(x - 1.0..=x + 1.0, y), self.scene.palette.text);
            }
        }
        self.painter.add(marks);
    }

    /// Outlines the hovered and the selected stretch, if they are in this row.
    fn paint_outlines(&self, columns: &Columns, levels: &[(usize, Vec<FrameBox>)]) {
        let Scene { selection, palette, .. } = *self.scene;
        let outline_of = |stretch: Option<Stretch>| self.outline_of(stretch?, columns, levels);
        if let Some(rect) = outline_of(selection.hovered_stretch) {
            self.painter.rect(
                rect,
                0,
                Color32::from_white_alpha(30),
                (1.0, palette.text),
                StrokeKind::Inside,
            );
        }
        if let Some(rect) = outline_of(selection.stretch) {
            self.painter.rect_stroke(rect.expand(1.0), 0, (2.0, palette.text), StrokeKind::Inside);
        }
    }

    /// Where a stretch is. That of a frame which the row leaves out takes in all levels.
    fn outline_of(
        &self,
        stretch: Stretch,
        columns: &Columns,
        levels: &[(usize, Vec<FrameBox>)],
    ) -> Option<Rect> {
        if stretch.track != self.track {
            return None;
        }
        let left = self.x_of(stretch.first);
        let x = Rangef::new(left, self.x_of(stretch.last.saturating_add(1)).max(left + 2.0));
        let Subject::Frame(frame) = stretch.subject else {
            return Some(Rect::from_x_y_ranges(x, self.row.strip));
        };
        let is_part =
            |found: &FrameBox| found.frame.id == frame && self.x_of_box(columns, found).intersects(x);
        for (level, boxes) in levels {
            let mut parts =
                boxes.iter().filter(|found| is_part(found)).map(|found| self.x_of_box(columns, found));
            if let Some(first) = parts.next() {
                let right = parts.next_back().unwrap_or(first).max;
                return Some(Rect::from_x_y_ranges(
                    first.min..=right.max(first.min + 2.0),
                    self.y_of_level(*level),
                ));
            }
        }
        Some(Rect::from_x_y_ranges(x, self.row.strip.max..=self.row.y_of_level(self.row.levels).min))
    }
}
