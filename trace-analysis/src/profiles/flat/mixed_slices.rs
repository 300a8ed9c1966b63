//! The states of a thread's own code where its switches were too quick to keep.
//!
//! Such a slice says only how long the thread was in each state, so its own code first gets them in proportion. That is
//! wrong if the thread switches within calls, as it does in an MPI that yields, or at a busy lock. Two things correct it.
//! The samples that fall into its own code show how much it has run there at least. And MPI polls while it waits, so the
//! slice's sleep goes to the thread's own code as far as it fits.

use std::iter::Peekable;

use trace_core::LocalNs;
use trace_core::read::{Process, Track};
use trace_core::samples::{StateSlice, StateTimes, Trigger};

use crate::base::scope::Window;
use crate::base::sums::{add, scaled, total};

/// The sums over the mixed slices in a part of one thread's time.
pub struct MixedSlices<'a> {
    /// The times of the samples that are still to come. They are read only once a mixed slice is met.
    sample_times: Peekable<Box<dyn Iterator<Item = LocalNs> + 'a>>,
    period_ns: u64,
    /// The running in and out of calls.
    running_ns: u64,
    /// The time outside the runtimes' calls, with its states in proportion.
    own: StateTimes,
    /// How many samples were taken in that time.
    own_samples: u64,
    /// The sleep that the slices before `latest` move from MPI to the thread's own code.
    moved_sleep_ns: u64,
    latest: SleepInSlice,
}

/// How much of one slice's sleep can move from MPI to the thread's own code.
#[derive(Default)]
struct SleepInSlice {
    start: LocalNs,
    /// The sleep that the calls of MPI would have in proportion.
    in_mpi_ns: u64,
    /// The time that the thread's own code would be awake in proportion.
    room_ns: u64,
}

impl SleepInSlice {
    fn moved_ns(&self) -> u64 {
        self.in_mpi_ns.min(self.room_ns)
    }
}

/// Whether a thread ran for only a part of `slice`.
pub fn is_mixed(slice: &StateSlice) -> bool {
    slice.times.running_ns > 0 && slice.times.running_ns < slice.times.total_ns()
}

impl<'a> MixedSlices<'a> {
    pub fn new(process: &Process, track: &'a Track, part: Window) -> Self {
        let samples =
            track.sampled.iter().flat_map(move |thread| thread.samples(Trigger::CLOCK, part.from, part.to));
        let sample_times: Box<dyn Iterator<Item = LocalNs>> = Box::new(samples.map(|sample| sample.time));
        Self {
            sample_times: sample_times.peekable(),
            period_ns: process.samples.as_ref().map_or(0, |samples| samples.sampling.period_ns),
            running_ns: 0,
            own: StateTimes::default(),
            own_samples: 0,
            moved_sleep_ns: 0,
            latest: SleepInSlice::default(),
        }
    }

    /// Where the piece that starts at `now` must end, so that the nanosecond of each sample is a piece of its own.
    pub fn next_cut(&mut self, now: LocalNs) -> LocalNs {
        while self.sample_times.next_if(|&time| time < now).is_some() {}
        self.sample_times.peek().map_or(LocalNs::MAX, |&time| time.max(now + 1))
    }

    /// Adds the part `from..until` of `slice`, of which the thread spends `own_ns` outside the runtimes' calls, and `mpi_ns` in MPI.
    pub fn add_piece(&mut self, slice: &StateSlice, from: LocalNs, until: LocalNs, own_ns: u64, mpi_ns: u64) {
        add(&mut self.running_ns, slice.clipped(from, until).times.running_ns);
        let own = slice.clipped(from, from + own_ns).times;
        self.own.add(&own);
        if self.latest.start != slice.start {
            add(&mut self.moved_sleep_ns, self.latest.moved_ns());
            self.latest = SleepInSlice { start: slice.start, ..SleepInSlice::default() };
        }
        add(&mut self.latest.in_mpi_ns, scaled(mpi_ns, slice.times.blocked_ns, slice.times.total_ns()));
        add(&mut self.latest.room_ns, own.total_ns() - own.blocked_ns);
        if own_ns > 0 && self.sample_times.peek() == Some(&from) {
            self.own_samples += 1;
        }
    }

    /// The time outside the runtimes' calls, by state.
    pub fn own_states(&self) -> StateTimes {
        let total_ns = self.own.total_ns();
        let sampled_ns = self.own_samples.saturating_mul(self.period_ns).min(self.running_ns).min(total_ns);
        let most_blocked_ns = total([self.own.blocked_ns, self.moved_sleep_ns, self.latest.moved_ns()]);
        let blocked_ns = most_blocked_ns.min(total_ns - sampled_ns);
        let awake_ns = total_ns - blocked_ns;
        let running_ns =
            scaled(awake_ns, self.own.running_ns, total_ns - self.own.blocked_ns).max(sampled_ns);
        StateTimes { running_ns, preempted_ns: awake_ns - running_ns, blocked_ns }
    }
}
