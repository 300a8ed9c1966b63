//! One thread's states, from its context switches or from the scheduler's totals.

use trace_core::LocalNs;
use trace_core::samples::{StateSlice, StateTimes};

use super::slices::Slices;
use crate::procfs::SchedulerTotals;

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Preempted,
    Blocked,
    /// Records have been lost.
    Unknown,
}

/// What is kept while the scheduler's totals stand in for switches.
struct Polling {
    /// The totals that the slices so far account for, and when they were read.
    accounted: SchedulerTotals,
    read_at: LocalNs,
    /// The times between the last two readings. Time that no readings cover is taken to be like that.
    last_interval: StateTimes,
}

/// One thread's states.
pub struct StateLog {
    slices: Slices,
    /// The slices account for all time before this.
    since: LocalNs,
    /// The state since then, unless the log is polling.
    state: State,
    polling: Option<Polling>,
    /// The processor on which the thread last ran.
    cpu: u32,
    running_ns_by_cpu: Vec<(u32, u64)>,
    running_ns: u64,
}

impl StateLog {
    pub fn new(time: LocalNs, state: State) -> Self {
        Self {
            slices: Slices::default(),
            since: time,
            state,
            polling: None,
            cpu: 0,
            running_ns_by_cpu: Vec::new(),
            running_ns: 0,
        }
    }

    /// All running time that is in slices.
    pub fn running_ns(&self) -> u64 {
        self.running_ns
    }

    /// The running time that is left over on each processor, after whole periods.
    pub fn unsampled_ns(&self, period_ns: u64) -> u64 {
        self.running_ns_by_cpu.iter().map(|(_, ns)| ns % period_ns).sum()
    }

    /// The thread is given a processor.
    pub fn switch_in(&mut self, time: LocalNs, cpu: u32) {
        // `/proc` does not tell a running thread from one that is ready to run.
        if self.state == State::Running {
            self.state = State::Preempted;
        }
        self.change(time, State::Running);
        self.cpu = cpu;
    }

    /// The thread leaves a processor.
    pub fn switch_out(&mut self, time: LocalNs, cpu: u32, is_preempted: bool) {
        self.cpu = cpu;
        self.change(time, if is_preempted { State::Preempted } else { State::Blocked });
    }

    /// The thread has been seen running, whatever its switches have said.
    pub fn seen_running(&mut self, time: LocalNs) {
        if self.state != State::Running {
            self.change(time, State::Running);
        }
    }

    /// Whether the thread's state is known.
    pub fn is_known(&self) -> bool {
        self.state != State::Unknown
    }

    /// Some switches since the last one may have been lost.
    pub fn forget_state(&mut self) {
        self.state = State::Unknown;
    }

    /// Accounts for the time up to `time`, in the state that the thread was in.
    pub fn advance(&mut self, time: LocalNs) {
        self.change(time, self.state);
    }

    fn change(&mut self, time: LocalNs, new_state: State) {
        if self.polling.is_some() {
            return;
        }
        let len = time.saturating_sub(self.since);
        let mut times = StateTimes::default();
        match self.state {
            State::Running => {
                times.running_ns = len;
                self.add_running_on_cpu(len);
            }
            State::Preempted => times.preempted_ns = len,
            State::Blocked => times.blocked_ns = len,
            State::Unknown => {}
        }
        self.add(times, time);
        self.state = new_state;
    }

    fn add_running_on_cpu(&mut self, ns: u64) {
        match self.running_ns_by_cpu.iter_mut().find(|(cpu, _)| *cpu == self.cpu) {
            Some((_, sum)) => *sum += ns,
            None => self.running_ns_by_cpu.push((self.cpu, ns)),
        }
    }

    /// Adds the slice from the last one up to `end`.
    fn add(&mut self, times: StateTimes, end: LocalNs) {
        self.slices.add(self.since, times);
        self.running_ns += times.running_ns;
        self.since = self.since.max(end);
    }

    /// Stops following switches. The scheduler had `totals` at `time`.
    pub fn start_polling(&mut self, time: LocalNs, totals: SchedulerTotals) {
        let mut last_interval = StateTimes::default();
        if self.state == State::Blocked {
            last_interval.blocked_ns = 1;
        }
        self.polling = Some(Polling { accounted: totals, read_at: time, last_interval });
    }

    /// Accounts for the time up to `time` from the scheduler's totals. Returns the switches since the last reading.
    ///
    /// The totals lag by up to a scheduler's tick. What does not fit one interval is carried into the next.
    pub fn poll(&mut self, time: LocalNs, totals: SchedulerTotals) -> u64 {
        let Some(polling) = &mut self.polling else { return 0 };
        let accounted = &mut polling.accounted;
        let len = time.saturating_sub(polling.read_at);
        let running_ns = totals.running_ns.saturating_sub(accounted.running_ns).min(len);
        let preempted_ns = totals.waiting_ns.saturating_sub(accounted.waiting_ns).min(len - running_ns);
        let switches = totals.switches.saturating_sub(accounted.switches);
        accounted.running_ns += running_ns;
        accounted.waiting_ns += preempted_ns;
        accounted.switches = totals.switches;
        polling.read_at = time;
        polling.last_interval =
            StateTimes { running_ns, preempted_ns, blocked_ns: len - running_ns - preempted_ns };
        self.extend_last_interval(time);
        switches
    }

    /// Accounts for the time up to `time` with the shares that the last interval between readings had.
    fn extend_last_interval(&mut self, time: LocalNs) {
        let Some(polling) = &self.polling else { return };
        let len = time.saturating_sub(self.since);
        let like = polling.last_interval;
        let share = |ns: u64| {
            (u128::from(ns) * u128::from(len)).checked_div(like.total_ns().into()).map(|ns| ns as u64)
        };
        let mut times = StateTimes::default();
        if let (Some(running_ns), Some(preempted_ns)) = (share(like.running_ns), share(like.preempted_ns)) {
            times = StateTimes { running_ns, preempted_ns, blocked_ns: len - running_ns - preempted_ns };
        }
        self.add(times, time);
    }

    /// Follows switches again, from the last reading on.
    pub fn stop_polling(&mut self, state: State) {
        self.polling = None;
        self.state = state;
    }

    /// Accounts for the rest of the thread's life.
    pub fn end(&mut self, time: LocalNs) {
        self.extend_last_interval(time);
        self.advance(time);
    }

    /// Removes and returns the slices so far.
    pub fn take_slices(&mut self) -> Vec<StateSlice> {
        self.slices.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn sum(log: &mut StateLog) -> [u64; 3] {
        let mut sum = StateTimes::default();
        for slice in log.take_slices() {
            sum.add(&slice.times);
        }
        [sum.running_ns, sum.preempted_ns, sum.blocked_ns].map(|ns| ns / MS)
    }

    fn totals(running_ms: u64, waiting_ms: u64) -> SchedulerTotals {
        SchedulerTotals { running_ns: running_ms * MS, waiting_ns: waiting_ms * MS, switches: 0 }
    }

    #[test]
    fn switches_give_each_state_its_time() {
        let mut log = StateLog::new(0, State::Preempted);
        log.switch_in(MS, 0);
        log.switch_out(11 * MS, 0, true);
        log.switch_in(16 * MS, 1);
        log.switch_out(19 * MS, 1, false);
        log.end(119 * MS);
        assert_eq!(sum(&mut log), [13, 6, 100]);
        assert_eq!(log.unsampled_ns(4 * MS), (2 + 3) * MS);
    }

    #[test]
    fn totals_cover_lost_switches_and_the_threads_end() {
        let mut log = StateLog::new(0, State::Running);
        log.advance(100 * MS);
        log.forget_state();
        log.start_polling(120 * MS, totals(500, 7));
        log.poll(220 * MS, totals(550, 32));
        log.end(300 * MS);
        assert_eq!(sum(&mut log), [100 + 100, 50, 50]);
    }
}
