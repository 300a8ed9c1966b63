//! Which clock stamps events, and the readings that turn its ticks into nanoseconds.

use std::collections::VecDeque;
use std::sync::Mutex;

use trace_core::model::ticks::{ClockPair, TickMap};

use crate::sys::lock::lock;
use crate::sys::time;

/// Readings are kept for longer than events wait in a ring, so all threads convert alike.
const KEPT_NS: u64 = 3_000_000_000;
/// Readings may be extrapolated by the stretch that they cover, divided by this.
const EXTRAPOLATION_DIVISOR: u64 = 8;
/// A reading is the tightest of so many tries, since an interrupt may fall between the two clocks.
const TRIES_PER_READING: usize = 3;

/// A process's clock. A *reading* is the ticks and the monotonic clock's nanoseconds at one moment.
pub struct Clock {
    /// Whether ticks come from the cycle counter rather than the monotonic clock.
    pub counts_cycles: bool,
    first: ClockPair,
    recent: Mutex<VecDeque<ClockPair>>,
}

impl Clock {
    pub fn new(allow_cycle_counter: bool) -> Self {
        let counts_cycles = allow_cycle_counter && time::cycle_counter_is_trusted();
        Self { counts_cycles, first: take_reading(counts_cycles), recent: Mutex::default() }
    }

    pub fn ticks(&self) -> u64 {
        time::ticks(self.counts_cycles)
    }

    /// The reading from before any event.
    pub fn first_reading(&self) -> ClockPair {
        self.first
    }

    /// Takes a reading, and gives a map for the ticks from `since` until now. `on_kept` is shown the reading if it is
    /// later than all others.
    pub fn read_and_map(&self, since: u64, on_kept: impl FnOnce(ClockPair)) -> TickMap {
        let mut recent = lock(&self.recent);
        let now = take_reading(self.counts_cycles);
        let last = recent.back().copied().unwrap_or(self.first);
        if now.ticks > last.ticks && now.ns >= last.ns {
            recent.push_back(now);
            on_kept(now);
        }
        while recent.get(1).is_some_and(|second| second.ns + KEPT_NS < now.ns) {
            recent.pop_front();
        }
        self.map_through(&recent, since)
    }

    /// A map for the ticks from `since` until now, if the readings so far reach far enough to be extrapolated.
    pub fn map_without_reading(&self, since: u64) -> Option<TickMap> {
        let recent = lock(&self.recent);
        let last_ticks = recent.back()?.ticks;
        let covered = last_ticks - self.first.ticks;
        let uncovered = self.ticks().saturating_sub(last_ticks);
        if uncovered >= covered / EXTRAPOLATION_DIVISOR {
            return None;
        }
        Some(self.map_through(&recent, since))
    }

    fn map_through(&self, recent: &VecDeque<ClockPair>, since: u64) -> TickMap {
        let last_before = recent.partition_point(|reading| reading.ticks <= since).saturating_sub(1);
        let later_readings = recent.range(last_before..).copied();
        TickMap::new(std::iter::once(self.first).chain(later_readings).collect())
    }

    /// The length of so many ticks, at the mean rate so far.
    pub fn ns_from_ticks(&self, ticks: u64) -> u64 {
        let now = take_reading(self.counts_cycles);
        let elapsed_ns = now.ns.saturating_sub(self.first.ns);
        let elapsed_ticks = now.ticks.saturating_sub(self.first.ticks).max(1);
        (ticks as f64 * elapsed_ns as f64 / elapsed_ticks as f64) as u64
    }
}

fn take_reading(counts_cycles: bool) -> ClockPair {
    if !counts_cycles {
        let ns = time::monotonic_ns();
        return ClockPair { ticks: ns, ns };
    }
    let mut tightest = ClockPair::default();
    let mut least_spread = None;
    for _ in 0..TRIES_PER_READING {
        let before = time::ticks(true);
        let ns = time::monotonic_ns();
        let spread = time::ticks(true).wrapping_sub(before);
        if least_spread.is_none_or(|least| spread < least) {
            least_spread = Some(spread);
            tightest = ClockPair { ticks: before.wrapping_add(spread / 2), ns };
        }
    }
    tightest
}
