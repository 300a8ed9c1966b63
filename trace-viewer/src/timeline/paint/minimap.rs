//! The strip above the ruler: the whole run, with the part that is in view and where the matches are.

use egui::{Painter, Rangef, Rect, StrokeKind};
use trace_analysis::Matches;
use trace_core::RunNs;
use trace_report::units::duration;
use trace_source::{Query, Ribbon};

use super::ribbons::{BandColoring, paint_band};
use crate::timeline::caches::Caches;
use crate::timeline::caches::sheets::Sheet;
use crate::timeline::scene::Scene;
use crate::timeline::viewport::TimeView;
use crate::widgets::paint_fitted_text;

/// The minimap shows this many tracks, spread evenly over all.
const TRACKS: usize = 10;
/// The outline of the part in view is at least this many points wide.
const MIN_OUTLINE_WIDTH: f32 = 4.0;

/// The strip, and the whole run that it stands for.
struct MinimapStrip {
    rect: Rect,
    whole_run: TimeView,
}

impl MinimapStrip {
    fn x_of(&self, time: RunNs) -> f32 {
        self.rect.left() + self.whole_run.position_of(time).clamp(0.0, 1.0) as f32 * self.rect.width()
    }
}

/// Paints the minimap, with `title` before the run's length. `places` say where the search's matches are, for calls and for samples.
pub fn paint_minimap(painter: &Painter, scene: &Scene, caches: &mut Caches, title: &str, places: &[&[bool]]) {
    let palette = scene.palette;
    let strip =
        MinimapStrip { rect: scene.geometry().minimap_strip(), whole_run: scene.viewport.time.whole_run() };
    let background =
        Rect::from_x_y_ranges(scene.geometry().whole.x_range(), strip.rect.y_range().expand(3.0));
    let painter = painter.with_clip_rect(background);
    painter.rect_filled(background, 0, palette.panel);

    let title = format!("{title} {}", duration(scene.run.duration() as u64));
    let title_x = Rangef::new(background.left() + 10.0, strip.rect.left() - 4.0);
    paint_fitted_text(&painter, &title, title_x, strip.rect.center().y, 11.5, palette.weak);
    paint_tracks(&painter, scene, caches, &strip);

    let (from, to) = scene.viewport.time.range();
    let in_view = Rangef::new(strip.x_of(from), strip.x_of(to));
    let in_view = in_view.expand((MIN_OUTLINE_WIDTH - in_view.span()).max(0.0) / 2.0);
    let veil = palette.panel.gamma_multiply(0.62);
    painter.rect_filled(strip.rect.with_max_x(in_view.min), 0, veil);
    painter.rect_filled(strip.rect.with_min_x(in_view.max), 0, veil);
    for places in places {
        let y = Rangef::new(strip.rect.bottom() - 4.0, background.bottom());
        paint_matches(&painter, scene, &strip, places, y);
    }
    let outline = Rect::from_x_y_ranges(in_view, strip.rect.y_range());
    painter.rect_stroke(outline, 1, (1.5, palette.accent), StrokeKind::Outside);
}

fn paint_tracks(painter: &Painter, scene: &Scene, caches: &mut Caches, strip: &MinimapStrip) {
    let run = scene.run;
    let has_paint = |&index: &_| {
        let (process, track) = run.track(index);
        let has_samples = track.sampled.as_ref().is_some_and(|thread| thread.summary.samples > 0);
        track.depth() > 0 || (has_samples && !process.is_dormant(track))
    };
    let mut all_tracks = Vec::from_iter(run.track_indexes().filter(has_paint));
    // Streams are idle for most of the time, and would leave the strip blank.
    let is_thread = |&index: &_| run.track(index).1.is_nested();
    if all_tracks.iter().any(is_thread) {
        all_tracks.retain(is_thread);
    }
    let step = all_tracks.len().div_ceil(TRACKS).max(1);
    let tracks = all_tracks.into_iter().step_by(step).map(Ribbon::Track).collect();
    let band = Sheet::new(tracks, 1, &strip.whole_run, scene.geometry().columns() / 2).whole;
    if caches.queries.touch(&Query::Band(band.clone())) {
        let painter = painter.with_clip_rect(strip.rect);
        paint_band(&painter, run, caches, band, BandColoring::Regions, &strip.whole_run, strip.rect);
    } else {
        caches.queries.want(Query::Band(band));
    }
}

/// Underlines the stretches of the run that have a match.
fn paint_matches(painter: &Painter, scene: &Scene, strip: &MinimapStrip, places: &[bool], y: Rangef) {
    let x_of_slot = |slot: usize| {
        let time = scene.run.duration() as f64 * slot as f64 / Matches::PLACES as f64;
        strip.x_of(time as RunNs)
    };
    let mut first = 0;
    for equal_slots in places.chunk_by(|a, b| a == b) {
        let end = first + equal_slots.len();
        let has_match = equal_slots[0];
        if has_match {
            let x = Rangef::new(x_of_slot(first), x_of_slot(end)).expand(0.5);
            painter.rect_filled(Rect::from_x_y_ranges(x, y), 0, scene.palette.warning);
        }
        first = end;
    }
}
