//! What part of the run is in view, and where it is on the screen.

mod geometry;
mod history;
mod time_view;

use egui::Rect;
use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};
use trace_source::Setup;

use super::rows::{Rows, TRACK_PADDING};
pub use geometry::{FOOTER_HEIGHT, Geometry, MINIMAP_HEIGHT, RULER_HEIGHT};
use history::History;
pub use time_view::TimeView;

/// A call that is narrower than this many points is too small to be looked at.
const SMALLEST_VISIBLE_CALL: f64 = 6.0;

/// The point that stays put while a dense layout is zoomed in rank.
#[derive(Clone, Copy)]
struct RankAnchor {
    /// The distance from the top of the rows that scroll, on the screen.
    offset: f32,
    /// The position among the processes there, counted from the first.
    position: f32,
}

/// One level of one track.
#[derive(Clone, Copy)]
struct TrackLevel {
    track: TrackIndex,
    depth: u32,
    /// Whether the level is of the track's samples, and not of its calls.
    is_sampled: bool,
}

/// The timeline's position in time and among the rows.
pub struct Viewport {
    pub time: TimeView,
    /// Where the last frame was painted, and how far it was scrolled.
    pub geometry: Geometry,
    /// Where to scroll to. It stays set until the rows reach that far, or are known not to.
    pub scroll_target: Option<f32>,
    /// The level to scroll to once the rows have been laid out again.
    revealed: Option<TrackLevel>,
    history: History,
    rank_anchor: Option<RankAnchor>,
}

impl Viewport {
    /// Shows the times and the scrolling of `setup`.
    pub fn new(run: &Run, setup: &Setup) -> Self {
        let time = time_view_of(run, setup);
        Self {
            time,
            geometry: Geometry::new(Rect::ZERO, setup.scroll as f32, 0.0, 1.0),
            scroll_target: Some(setup.scroll as f32),
            revealed: None,
            history: History::new(time),
            rank_anchor: None,
        }
    }

    /// Moves to the times and the scrolling of `setup`.
    pub fn show(&mut self, run: &Run, setup: &Setup) {
        self.time = time_view_of(run, setup);
        self.scroll_target = Some(setup.scroll as f32);
    }

    /// Takes over the place on the screen and the history from the viewport of an earlier state of the run.
    pub fn inherit(&mut self, earlier: &Self) {
        self.geometry = earlier.geometry;
        self.history = earlier.history.continued_at(self.time);
    }

    /// How far the rows are scrolled, or are about to be.
    pub fn scroll(&self) -> f32 {
        self.scroll_target.unwrap_or(self.geometry.scroll)
    }

    /// Where `time` is on the screen. Far times are moved nearer, to keep shapes small.
    pub fn x_of(&self, time: RunNs) -> f32 {
        let plot = self.geometry.plot;
        plot.left() + self.time.position_of(time).clamp(-0.5, 1.5) as f32 * plot.width()
    }

    /// The nanosecond that is at `x` on the screen.
    pub fn time_at(&self, x: f32) -> RunNs {
        self.time.time_at(self.geometry.position_at(x))
    }

    /// Zooms to `start..end` if that is too small to look at, or else pans to it if it is out of sight.
    pub fn bring_into_sight(&mut self, start: RunNs, end: RunNs) {
        let points = (end - start) as f64 / self.time.width() * f64::from(self.geometry.plot.width());
        let left = self.time.position_of(start);
        let right = self.time.position_of(end);
        if points < SMALLEST_VISIBLE_CALL {
            let margin = 4 * (end - start).max(1);
            self.time.show(start - margin, end + margin);
        } else if right < 0.05 || left > 0.95 {
            let left_when_centered = (0.5 - (right - left) / 2.0).max(0.1);
            self.time.pan(left - left_when_centered);
        }
    }

    /// Has a level of a track scrolled into sight, by the next [`Viewport::scroll_to_revealed`].
    pub fn reveal(&mut self, track: TrackIndex, depth: u32) {
        self.revealed = Some(TrackLevel { track, depth, is_sampled: false });
    }

    /// Like [`Viewport::reveal`], for a level of a thread's sampled stacks.
    pub fn reveal_samples(&mut self, track: TrackIndex, depth: u32) {
        self.revealed = Some(TrackLevel { track, depth, is_sampled: true });
    }

    /// Whether a level waits for [`Viewport::scroll_to_revealed`].
    pub fn is_revealing(&self) -> bool {
        self.revealed.is_some()
    }

    /// Scrolls to the level that was last revealed, unless it and two more under it are in sight.
    pub fn scroll_to_revealed(&mut self, rows: &Rows) {
        let Some(TrackLevel { track, depth, is_sampled }) = self.revealed.take() else { return };
        let row = if is_sampled { rows.y_of_samples(track) } else { rows.y_of_track(track) };
        let Some(row) = row else { return };
        let level_height = if is_sampled { rows.heights.frame } else { rows.heights.level };
        let is_pinned = row.min < 0.0;
        let top = row.min + TRACK_PADDING + depth as f32 * level_height;
        let in_view = self.geometry.scrolled();
        let first_uncovered = rows.sticky(in_view).last().map_or(in_view.min, |row| row.y.max);
        if !is_pinned && (top < first_uncovered || top + 3.0 * level_height > in_view.max) {
            self.scroll_target = Some((top - in_view.span() / 2.5).max(0.0));
        }
    }

    /// Adds the last move in time to the history, if there was one.
    ///
    /// `gesture_time` is the clock in seconds if keys, a wheel or a drag may have made the move. Such moves in
    /// quick succession are undone together.
    pub fn record_move(&mut self, gesture_time: Option<f64>) {
        self.history.record(self.time, gesture_time);
    }

    /// Goes back to the stretch of time before the last move.
    pub fn undo_move(&mut self) {
        self.history.undo(&mut self.time);
    }

    /// The position among a dense layout's processes that a zoom in rank keeps at `offset` on the screen.
    ///
    /// The scrolling is rounded in every frame, and the zoom would magnify that. So the position is found once,
    /// and is kept until the offset changes or [`Viewport::end_rank_zoom`] is called.
    pub fn rank_zoom_anchor(&mut self, offset: f32, process_height: f32) -> f32 {
        let position = match self.rank_anchor {
            Some(anchor) if anchor.offset == offset => anchor.position,
            _ => (self.geometry.scroll + offset) / process_height,
        };
        self.rank_anchor = Some(RankAnchor { offset, position });
        position
    }

    pub fn end_rank_zoom(&mut self) {
        self.rank_anchor = None;
    }
}

fn time_view_of(run: &Run, setup: &Setup) -> TimeView {
    let has_finished = run.processes().iter().all(|process| process.finished);
    // A run that was cut short gets room for the names of the calls in which it stopped.
    let room_for_names = if has_finished { 0 } else { run.duration() / 8 };
    TimeView::new(run.duration() + room_for_names, setup.from, setup.to)
}

#[cfg(test)]
mod tests {
    use egui::{Pos2, vec2};

    use super::*;

    /// Shows 10,000 to 11,000 ns of a long run, on a plot that runs from x = 190 to x = 2190.
    fn viewport() -> Viewport {
        let time = TimeView::new(1_000_000, Some(10_000), Some(11_000));
        let whole = Rect::from_min_size(Pos2::ZERO, vec2(2190.0, 500.0));
        let geometry = Geometry::new(whole, 0.0, 0.0, 1.0);
        Viewport {
            time,
            geometry,
            scroll_target: None,
            revealed: None,
            history: History::new(time),
            rank_anchor: None,
        }
    }

    #[test]
    fn times_map_to_the_plot_and_far_ones_stay_near_it() {
        let viewport = viewport();
        assert_eq!(viewport.x_of(10_250), 690.0);
        assert_eq!(viewport.time_at(690.0), 10_250);
        assert_eq!(viewport.x_of(900_000), 3190.0);
    }

    #[test]
    fn the_view_moves_only_for_a_call_that_is_too_small_or_out_of_sight() {
        let range_after = |start, end| {
            let mut viewport = viewport();
            viewport.bring_into_sight(start, end);
            viewport.time.range()
        };
        assert_eq!(range_after(10_100, 10_200), (10_000, 11_000));
        assert_eq!(range_after(10_100, 10_102), (10_092, 10_110));
        assert_eq!(range_after(20_000, 20_500), (19_750, 20_750));
    }

    #[test]
    fn quick_moves_by_hand_are_undone_together() {
        let mut viewport = viewport();
        for seconds in [1.0, 1.1, 5.0] {
            viewport.time.pan(1.0);
            viewport.record_move(Some(seconds));
        }
        viewport.undo_move();
        assert_eq!(viewport.time.range(), (12_000, 13_000));
        viewport.undo_move();
        assert_eq!(viewport.time.range(), (10_000, 11_000));
    }
}
