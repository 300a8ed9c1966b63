//! Sets of time on one process's clock.

use std::ops::Range;

use trace_core::LocalNs;

use super::scope::Window;

/// Some stretches of time, in order. None is empty, and no two touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Periods(Vec<Range<LocalNs>>);

impl FromIterator<Range<LocalNs>> for Periods {
    /// The time that any of the stretches covers.
    fn from_iter<I: IntoIterator<Item = Range<LocalNs>>>(stretches: I) -> Self {
        let mut all: Vec<_> = stretches.into_iter().filter(|stretch| !stretch.is_empty()).collect();
        all.sort_by_key(|stretch| stretch.start);
        all.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Self(all)
    }
}

impl Periods {
    /// The parts of the periods that lie in `window`.
    pub fn within(&self, window: Window) -> impl Iterator<Item = Range<LocalNs>> {
        let first = self.0.partition_point(|period| period.end <= window.from);
        let touching = self.0[first..].iter().take_while(move |period| period.start < window.to);
        touching.map(move |period| window.clip(period.start)..window.clip(period.end))
    }

    /// How much of the time lies in `window`.
    pub fn ns_in(&self, window: Window) -> u64 {
        self.within(window).map(|period| period.end - period.start).sum()
    }

    /// The period that `time` is in, or at the end of.
    pub fn around(&self, time: LocalNs) -> Option<&Range<LocalNs>> {
        self.0.get(self.0.partition_point(|period| period.end < time)).filter(|period| period.start <= time)
    }

    /// From the start of the first period to the end of the last.
    pub fn extent(&self) -> Option<Window> {
        Some(Window { from: self.0.first()?.start, to: self.0.last()?.end })
    }

    pub fn union(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|period| other.within(Window { from: period.start, to: period.end })).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        self.intersection(&other.complement())
    }

    /// All other time.
    pub fn complement(&self) -> Self {
        let starts = std::iter::once(Window::ALL.from).chain(self.0.iter().map(|period| period.end));
        let ends = self.0.iter().map(|period| period.start).chain([Window::ALL.to]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_combine_as_sets_of_nanoseconds_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [a, b] =
                [(); 2].map(|()| Vec::from_iter((0..rng.u32(..5)).map(|_| rng.u64(..30)..rng.u64(..30))));
            let window = Window { from: rng.u64(..15), to: rng.u64(15..40) };
            let count = |is_in: fn(bool, bool) -> bool| {
                let has = |set: &[Range<u64>], time| set.iter().any(|stretch| stretch.contains(&time));
                (window.from..window.to).filter(|&time| is_in(has(&a, time), has(&b, time))).count() as u64
            };
            let [first, second] = [&a, &b].map(|set| Periods::from_iter(set.iter().cloned()));
            assert_eq!(first.union(&second).ns_in(window), count(|a, b| a || b));
            assert_eq!(first.intersection(&second).ns_in(window), count(|a, b| a && b));
            assert_eq!(first.without(&second).ns_in(window), count(|a, b| a && !b));
        }
    }
}
