//! Where the ruler's marks go, and what they say.

use trace_analysis::units::exact;
use trace_core::RunNs;

use super::TimeView;

/// Labels are at least this many points apart.
const SPACING: f64 = 96.0;

#[derive(Debug, PartialEq)]
pub struct Ticks {
    /// What the labels count from, so that they stay short far into a run.
    pub base: RunNs,
    pub step: RunNs,
    pub labels: Vec<(RunNs, String)>,
}

impl Ticks {
    pub fn new(view: &TimeView, points: f32) -> Self {
        let least = view.width() * SPACING / f64::from(points.max(1.0));
        let steps = (0..=18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
        let step = steps.into_iter().find(|&step| step as f64 >= least).unwrap_or(RunNs::MAX);
        let (from, to) = view.range();
        let from = from.max(0);
        let grain = [1_000, 1_000_000, 1_000_000_000].into_iter().find(|&grain| grain as f64 >= view.width());
        let base = grain.map_or(0, |grain| from / grain * grain);
        let sign = if base > 0 { "+" } else { "" };
        let label = |time: RunNs| (time, format!("{sign}{}", exact(time.abs_diff(base))));
        Self { base, step, labels: (from / step..=to / step).map(|index| label(index * step)).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(from: RunNs, to: RunNs) -> (RunNs, Vec<String>) {
        let ticks = Ticks::new(&TimeView::new(1 << 50, Some(from), Some(to)), 400.0);
        (ticks.base, ticks.labels.into_iter().map(|(_, label)| label).collect())
    }

    #[test]
    fn labels_count_from_zero_or_from_a_round_base() {
        assert_eq!(
            labels(0, 2_000_000_000),
            (0, ["0 ns", "500 ms", "1 s", "1.5 s", "2 s"].map(String::from).into())
        );
        let deep = ["+998 ns", "+999 ns", "+1 µs", "+1.001 µs", "+1.002 µs"].map(String::from);
        assert_eq!(labels(7_000_123_998, 7_000_124_002), (7_000_123_000, deep.into()));
    }
}
