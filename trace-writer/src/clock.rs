//! Which clock stamps events, and the readings that turn its ticks into nanoseconds.

use std::collections::VecDeque;
use std::sync::Mutex;

use trace_core::ticks::{ClockPair, TickMap};

use crate::sys::guest::lock;
use crate::sys::time;

/// Readings are kept for longer than events wait in a ring, so all threads convert alike.
const KEPT_NS: u64 = 3_000_000_000;

pub struct Clock {
    /// Whether ticks come from the cycle counter rather than the monotonic clock.
    pub counts_cycles: bool,
    first: ClockPair,
    recent: Mutex<VecDeque<ClockPair>>,
}

impl Clock {
    pub fn new(allow_cycle_counter: bool) -> Self {
        let counts_cycles = allow_cycle_counter && time::cycle_counter_is_trusted();
        Self { counts_cycles, first: read_pair(counts_cycles), recent: Mutex::default() }
    }

    pub fn ticks(&self) -> u64 {
        time::ticks(self.counts_cycles)
    }

    pub fn first(&self) -> ClockPair {
        self.first
    }

    /// Takes a reading, shows it to `noted`, and gives a map for the ticks from `since` until now.
    pub fn map(&self, since: u64, noted: impl FnOnce(ClockPair)) -> TickMap {
        let mut recent = lock(&self.recent);
        let (now, last) = (read_pair(self.counts_cycles), recent.back().copied().unwrap_or(self.first));
        if now.ticks > last.ticks && now.ns >= last.ns {
            recent.push_back(now);
            noted(now);
        }
        while recent.get(1).is_some_and(|second| second.ns + KEPT_NS < now.ns) {
            recent.pop_front();
        }
        self.map_through(&recent, since)
    }

    /// The same from the readings so far, if they reach far enough to be extended until now.
    pub fn map_without_reading(&self, since: u64) -> Option<TickMap> {
        let recent = lock(&self.recent);
        let last = recent.back()?.ticks;
        (self.ticks().saturating_sub(last) < (last - self.first.ticks) / 8)
            .then(|| self.map_through(&recent, since))
    }

    fn map_through(&self, recent: &VecDeque<ClockPair>, since: u64) -> TickMap {
        let from = recent.partition_point(|pair| pair.ticks <= since).saturating_sub(1);
        TickMap::new([self.first].into_iter().chain(recent.range(from..).copied()).collect())
    }

    /// The length of so many ticks, at the mean rate so far.
    pub fn ns_from_ticks(&self, ticks: u64) -> u64 {
        let (first, now) = (self.first, read_pair(self.counts_cycles));
        (ticks as f64 * now.ns.saturating_sub(first.ns) as f64
            / now.ticks.saturating_sub(first.ticks).max(1) as f64) as u64
    }
}

/// The tightest of a few tries, since an interrupt may fall between the readings.
fn read_pair(counts_cycles: bool) -> ClockPair {
    if !counts_cycles {
        let ns = time::monotonic_ns();
        return ClockPair { ticks: ns, ns };
    }
    let tries = [(); 3].map(|()| {
        let (before, ns, after) = (time::ticks(true), time::monotonic_ns(), time::ticks(true));
        let spread = after.wrapping_sub(before);
        (spread, ClockPair { ticks: before.wrapping_add(spread / 2), ns })
    });
    tries.into_iter().min_by_key(|(spread, _)| *spread).unwrap_or_default().1
}
