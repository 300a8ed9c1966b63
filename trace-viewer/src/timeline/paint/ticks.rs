//! Where the ruler's marks go, and what they say.

use trace_core::RunNs;
use trace_report::units::exact;

use crate::timeline::viewport::TimeView;

/// Labels are at least this many points apart.
const MIN_SPACING: f64 = 96.0;
/// A microsecond, a millisecond and a second: what the base may be a multiple of.
const BASE_UNITS: [RunNs; 3] = [1_000, 1_000_000, 1_000_000_000];

/// A mark with a label.
pub struct Tick {
    pub time: RunNs,
    pub label: String,
}

pub struct Ticks {
    /// What the labels count from, so that they stay short far into a run.
    pub base: RunNs,
    /// The time from one label to the next.
    pub step: RunNs,
    pub labelled: Vec<Tick>,
}

impl Ticks {
    /// The ticks of `view` on a ruler that is `points` wide.
    pub fn new(view: &TimeView, points: f32) -> Self {
        let step = round_step(view.width() * MIN_SPACING / f64::from(points.max(1.0)));
        let (from, to) = view.range();
        let from = from.max(0);
        let base_unit = BASE_UNITS.into_iter().find(|&unit| unit as f64 >= view.width());
        let base = base_unit.map_or(0, |unit| from / unit * unit);
        let sign = if base > 0 { "+" } else { "" };
        let tick_at = |time: RunNs| Tick { time, label: format!("{sign}{}", exact(time.abs_diff(base))) };
        let labelled = (from / step..=to / step).map(|index| tick_at(index * step)).collect();
        Self { base, step, labelled }
    }

    /// Into how many parts the unlabelled marks divide a step.
    pub fn subdivisions(&self) -> RunNs {
        [5, 2].into_iter().find(|parts| self.step % parts == 0).unwrap_or(1)
    }
}

/// The first of 1, 2, 5, 10, 20, 50 and so on that is at least `least_ns`.
fn round_step(least_ns: f64) -> RunNs {
    let mut steps = (0..=18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
    steps.find(|&step| step as f64 >= least_ns).unwrap_or(RunNs::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(from: RunNs, to: RunNs, base: RunNs, labels: &[&str]) {
        let ticks = Ticks::new(&TimeView::new(1 << 50, Some(from), Some(to)), 400.0);
        assert_eq!(ticks.base, base);
        assert_eq!(Vec::from_iter(ticks.labelled.iter().map(|tick| tick.label.as_str())), labels);
    }

    #[test]
    fn labels_count_from_zero_or_from_a_round_base() {
        check(0, 2_000_000_000, 0, &["0 ns", "500 ms", "1 s", "1.5 s", "2 s"]);
        let deep = ["+998 ns", "+999 ns", "+1 µs", "+1.001 µs", "+1.002 µs"];
        check(7_000_123_998, 7_000_124_002, 7_000_123_000, &deep);
    }
}
