//! Which stretch of time is on the screen.

use trace_core::RunNs;

/// Zooming stops when the whole width shows this many nanoseconds.
const NARROWEST: f64 = 4.0;

/// A stretch of the run. Its start is an integer and a fraction, so a nanosecond is still exact
/// after years.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeView {
    start: RunNs,
    fraction: f64,
    width: f64,
    /// It never leaves this stretch.
    bounds: (RunNs, RunNs),
    /// Where the run ends, with its margin. The bounds reach further if more was asked for.
    run_end: RunNs,
}

impl TimeView {
    /// Shows `from..to` of a run of this duration. Either end defaults to the run's, with a margin.
    pub fn new(duration: RunNs, from: Option<RunNs>, to: Option<RunNs>) -> Self {
        // The margin on the right has room for the tails of unfinished spans.
        let run_end = duration + (duration / 50).max(NARROWEST as RunNs);
        let bounds = (-(duration / 250), run_end.max(to.unwrap_or(0).min(RunNs::MAX / 2)));
        let mut view = Self { start: 0, fraction: 0.0, width: NARROWEST, bounds, run_end };
        view.show(from.unwrap_or(bounds.0), to.unwrap_or(run_end).min(bounds.1));
        view
    }

    pub fn show(&mut self, from: RunNs, to: RunNs) {
        (self.start, self.fraction) = (from, 0.0);
        self.set(0.0, to.saturating_sub(from) as f64);
    }

    pub fn show_all(&mut self) {
        self.show(self.bounds.0, self.run_end);
    }

    /// Its ends, each unless it is that of the run.
    pub fn ends(&self) -> (Option<RunNs>, Option<RunNs>) {
        let (from, to) = self.range();
        // The width is a float.
        let is_at_end = to.abs_diff(self.run_end) as f64 <= 1.0 + self.width * f64::EPSILON;
        ((from > self.bounds.0).then_some(from), (!is_at_end).then_some(to.max(from.max(0) + 1)))
    }

    /// Shows `from..to` in the middle, with some of what is around it.
    pub fn frame(&mut self, from: RunNs, to: RunNs) {
        let margin = ((to - from) / 10).max(2);
        self.show(from - margin, to + margin);
    }

    /// Magnifies by `factor`. The time at `anchor`, from 0 at the left to 1 at the right, stays put.
    pub fn zoom(&mut self, factor: f64, anchor: f64) {
        let width = self.allowed(self.width / factor);
        self.set((self.width - width) * anchor, width);
    }

    /// Moves later by so many widths.
    pub fn pan(&mut self, widths: f64) {
        self.set(self.width * widths, self.width);
    }

    fn allowed(&self, width: f64) -> f64 {
        width.clamp(NARROWEST, (self.bounds.1 - self.bounds.0) as f64)
    }

    fn set(&mut self, shift: f64, width: f64) {
        self.width = self.allowed(width);
        let shift = shift + self.fraction;
        (self.start, self.fraction) =
            (self.start.saturating_add(shift.floor() as RunNs), shift - shift.floor());
        let beyond = self.start.saturating_sub(self.bounds.1) as f64 + self.fraction + self.width;
        if beyond > 0.0 {
            (self.start, self.fraction) =
                (self.bounds.1 - self.width.ceil() as RunNs, self.width.ceil() - self.width);
        }
        if self.start < self.bounds.0 {
            (self.start, self.fraction) = (self.bounds.0, 0.0);
        }
    }

    /// Its length in nanoseconds.
    pub fn width(&self) -> f64 {
        self.width
    }

    /// The whole nanoseconds that it touches.
    pub fn range(&self) -> (RunNs, RunNs) {
        (self.start, self.start + (self.fraction + self.width).ceil() as RunNs)
    }

    /// Where `time` is, from 0 at the left to 1 at the right.
    pub fn place_of(&self, time: RunNs) -> f64 {
        (time.saturating_sub(self.start) as f64 - self.fraction) / self.width
    }

    /// The nanosecond at `place`.
    pub fn time_at(&self, place: f64) -> RunNs {
        self.start.saturating_add((self.fraction + self.width * place).floor() as RunNs)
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
        assert_eq!(view.place_of(century - 505), 0.1);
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
            assert!(whole.range().0 <= 0 && whole.range().1 > duration);
            assert_eq!(whole.ends(), (None, None));
            let mut view = whole;
            for _ in 0..10_000 {
                view.zoom((random.f64() * 16.0 - 8.0).exp(), random.f64());
                view.pan(random.f64() * 6.0 - 3.0);
                assert!(view.width() >= NARROWEST && view.width() <= whole.width());
                assert!(
                    view.range().0 >= whole.range().0 && view.place_of(view.bounds.1) > 0.999,
                    "{view:?}"
                );
            }
        }
    }
}
