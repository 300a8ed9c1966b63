//! Which stretch of time is on the screen.

use std::ops::Range;

use trace_core::RunNs;

/// Zooming stops when the whole width shows this many nanoseconds.
const MIN_WIDTH_NS: f64 = 4.0;

/// A stretch of the run. Its start is an integer and a fraction, so a nanosecond is still exact after years.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeView {
    start: RunNs,
    /// The part of a nanosecond by which the view begins after `start`.
    fraction: f64,
    width: f64,
    /// The view never begins before this.
    earliest: RunNs,
    /// The view never ends after this. It is `run_end`, unless a later end was asked for.
    latest: RunNs,
    /// Where the run ends, with its margin.
    run_end: RunNs,
}

impl TimeView {
    /// Shows `from..to` of a run of this duration. Either end defaults to the run's, with a margin.
    pub fn new(duration: RunNs, from: Option<RunNs>, to: Option<RunNs>) -> Self {
        // The margin on the right has room for the tails of unfinished spans.
        let run_end = duration + (duration / 50).max(MIN_WIDTH_NS as RunNs);
        let earliest = -(duration / 250);
        let latest = run_end.max(to.unwrap_or(0).min(RunNs::MAX / 2));
        let mut view = Self { start: 0, fraction: 0.0, width: MIN_WIDTH_NS, earliest, latest, run_end };
        view.show(from.unwrap_or(earliest), to.unwrap_or(run_end).min(latest));
        view
    }

    /// Shows `from..to` from edge to edge.
    pub fn show(&mut self, from: RunNs, to: RunNs) {
        self.start = from;
        self.fraction = 0.0;
        self.shift_and_resize(0.0, to.saturating_sub(from) as f64);
    }

    pub fn show_all(&mut self) {
        self.show(self.earliest, self.run_end);
    }

    /// Shows `from..to` in the middle, with some of what is around it.
    pub fn fit(&mut self, from: RunNs, to: RunNs) {
        let margin = ((to - from) / 10).max(2);
        self.show(from - margin, to + margin);
    }

    /// Magnifies by `factor`. The time at `anchor`, from 0 at the left to 1 at the right, stays put.
    pub fn zoom(&mut self, factor: f64, anchor: f64) {
        let width = self.allowed_width(self.width / factor);
        self.shift_and_resize((self.width - width) * anchor, width);
    }

    /// Moves later by so many widths.
    pub fn pan(&mut self, widths: f64) {
        self.shift_and_resize(self.width * widths, self.width);
    }

    fn allowed_width(&self, width: f64) -> f64 {
        width.clamp(MIN_WIDTH_NS, (self.latest - self.earliest) as f64)
    }

    /// Moves the start by `shift_ns` and sets the width, as far as the bounds allow.
    fn shift_and_resize(&mut self, shift_ns: f64, width: f64) {
        self.width = self.allowed_width(width);
        let shift = shift_ns + self.fraction;
        self.start = self.start.saturating_add(shift.floor() as RunNs);
        self.fraction = shift - shift.floor();

        let overhang = self.start.saturating_sub(self.latest) as f64 + self.fraction + self.width;
        if overhang > 0.0 {
            self.start = self.latest - self.width.ceil() as RunNs;
            self.fraction = self.width.ceil() - self.width;
        }
        if self.start < self.earliest {
            self.start = self.earliest;
            self.fraction = 0.0;
        }
    }

    /// Makes the whole run reach over all that `other` can show, whose times are later by `shift_ns`.
    pub fn extend_over(&mut self, other: &Self, shift_ns: RunNs) {
        let (from, to) = self.ends();
        let before = *self;
        self.earliest = self.earliest.min(other.earliest.saturating_sub(shift_ns));
        self.run_end = self.run_end.max(other.run_end.saturating_sub(shift_ns));
        self.latest = self.latest.max(self.run_end);
        // A view that reached the end still does.
        if to.is_none() && *self != before {
            self.show(from.unwrap_or(self.earliest), self.run_end);
        }
    }

    /// The same view on an axis whose times are later by `shift_ns`.
    pub fn shifted(&self, shift_ns: RunNs) -> Self {
        let [start, earliest, latest, run_end] =
            [self.start, self.earliest, self.latest, self.run_end].map(|time| time.saturating_add(shift_ns));
        Self { start, earliest, latest, run_end, ..*self }
    }

    /// The view of the whole run.
    pub fn whole_run(&self) -> Self {
        let mut whole = *self;
        whole.show_all();
        whole
    }

    /// The view's length in nanoseconds.
    pub fn width(&self) -> f64 {
        self.width
    }

    /// The whole nanoseconds that the view touches, as its start and its end.
    pub fn range(&self) -> (RunNs, RunNs) {
        (self.start, self.start + (self.fraction + self.width).ceil() as RunNs)
    }

    /// The view's start and end as [`TimeView::new`] takes them: each is `None` where it is that of the run.
    pub fn ends(&self) -> (Option<RunNs>, Option<RunNs>) {
        let (from, to) = self.range();
        // The width is a float, so the end may be a little off.
        let is_at_end = to.abs_diff(self.run_end) as f64 <= 1.0 + self.width * f64::EPSILON;
        let own_start = (from > self.earliest).then_some(from);
        let own_end = (!is_at_end).then_some(to.max(from.max(0) + 1));
        (own_start, own_end)
    }

    /// The aligned block of `2^level` nanoseconds that holds the view's middle, and one more on each side.
    ///
    /// The result stays the same during small moves, so an analysis of it stays of use.
    pub fn surroundings(&self, level: u32) -> Range<RunNs> {
        let (from, to) = self.range();
        let first_block = (from.midpoint(to) >> level) - 1;
        first_block.saturating_mul(1 << level)..(first_block + 3).saturating_mul(1 << level)
    }

    /// Where `time` is, from 0 at the left to 1 at the right.
    pub fn position_of(&self, time: RunNs) -> f64 {
        (time.saturating_sub(self.start) as f64 - self.fraction) / self.width
    }

    /// The nanosecond at `position`, which is 0 at the left and 1 at the right.
    pub fn time_at(&self, position: f64) -> RunNs {
        self.start.saturating_add((self.fraction + self.width * position).floor() as RunNs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nanosecond_is_exact_after_a_century() {
        let century = 100 * 365 * 86_400 * 1_000_000_000;
        let mut view = TimeView::new(century, Some(century - 1001), Some(century - 1));
        view.zoom(100.0, 0.5);
        assert_eq!(view.range(), (century - 506, century - 496));
        assert_eq!(view.position_of(century - 505), 0.1);
        assert_eq!(view.time_at(0.95), century - 497);
    }

    #[test]
    fn the_whole_run_is_the_same_whatever_was_shown_first() {
        let mut view = TimeView::new(1000, None, Some(1_000_000));
        view.show_all();
        assert_eq!(view.range(), TimeView::new(1000, None, None).range());
    }

    #[test]
    fn no_move_leaves_the_run() {
        let mut random = fastrand::Rng::with_seed(1);
        for duration in [0, 1, 7, 1000, 1 << 40, (1 << 62) - 1] {
            let whole = TimeView::new(duration, None, None);
            let (run_start, run_end) = whole.range();
            assert!(run_start <= 0 && run_end > duration);
            assert_eq!(whole.ends(), (None, None));
            let mut view = whole;
            for _ in 0..10_000 {
                view.zoom((random.f64() * 16.0 - 8.0).exp(), random.f64());
                view.pan(random.f64() * 6.0 - 3.0);
                let (from, _) = view.range();
                assert!(view.width() >= MIN_WIDTH_NS && view.width() <= whole.width());
                assert!(from >= run_start && view.position_of(view.latest) > 0.999, "{view:?}");
            }
        }
    }
}
