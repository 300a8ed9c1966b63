//! The sampler's loop: wait until a ring is filling, handle its records, and now and then write.

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use trace_core::LocalNs;
use trace_writer::adapter::{monotonic_ns, process_cpu_ns};

use crate::perf::{self, Counter, EventSet, Refusal, Start};
use crate::procfs;
use crate::python::{PythonStacks, is_likely_python};
use crate::settings::Settings;
use crate::tracking::Tracker;

/// The file is written whenever the program's age divided by this has passed, within the bounds below. That is what a
/// job loses if the sampler is killed too.
const AGE_PER_WRITING: u64 = 20;
const WRITING_PERIODS_NS: (u64, u64) = (100_000_000, 1_000_000_000);
/// How soon the sampler looks again while the program could move to a processor that has no sample ring, or while the
/// rings cannot wake it.
const LOOK_AGAIN_NS: u64 = 20_000_000;
/// The scheduler's totals are read this often, unless that would take over 1 part in [`PAUSE_PER_POLL`] of the time.
const POLL_PERIOD_NS: u64 = 50_000_000;
const PAUSE_PER_POLL: u64 = 400;

/// Fails if programs cannot be sampled on this host.
pub fn probe() -> Result<(), Refusal> {
    perf::can_sample()
}

/// Those of `wanted` that this host can count together, and a sentence about any others.
pub fn usable_counters(wanted: &[Counter]) -> (Vec<Counter>, Option<String>) {
    let mut usable: Vec<Counter> = Vec::new();
    let mut left_out: Vec<&str> = Vec::new();
    let mut reason = "";
    for counter in wanted {
        if usable.contains(counter) {
            continue;
        }
        usable.push(counter.clone());
        if perf::can_count(&usable).is_err() {
            usable.pop();
            left_out.push(&counter.name);
            reason = why_unusable(counter);
        }
    }
    let warning = format!("not counting {}: {reason}", left_out.join(", "));
    (usable, (!left_out.is_empty()).then_some(warning))
}

fn why_unusable(counter: &Counter) -> &'static str {
    let has_hardware_counters =
        || Counter::named("cycles").is_ok_and(|cycles| perf::can_count(&[cycles]).is_ok());
    match perf::can_count(std::slice::from_ref(counter)) {
        Ok(()) => "the processor has too few counters for all at once. Record them in a second run",
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            "that happens in the kernel, which needs kernel.perf_event_paranoid=1"
        }
        Err(_) if has_hardware_counters() => "this processor has no such counter",
        Err(_) => "this machine has no hardware counters, as is usual in a virtual one",
    }
}

/// Samples one process and all that descend from it.
pub struct Sampler {
    events: EventSet,
    tracker: Tracker,
    started: LocalNs,
    next_writing: LocalNs,
    next_poll: LocalNs,
    /// Whether the kernel keeps the totals that can stand in for switches.
    can_poll: bool,
    /// Whether the rings' descriptors have hung up, and so can no longer be waited for.
    has_hung_up: bool,
    /// See [`Settings::advise`].
    advise: fn(&str),
}

impl Sampler {
    /// Prepares to sample the process `settings.root`.
    pub fn open(settings: Settings, start: Start) -> Result<Self, Refusal> {
        let pid = settings.root.pid;
        let mut tids = vec![pid];
        if start == Start::Now {
            tids.extend(procfs::threads(pid).into_iter().filter(|&tid| tid != pid));
        }
        let has_peers = settings.root.world_size > 1;
        let period_ns = settings.period_ns();
        let python = PythonStacks::new(period_ns);
        let observers = is_likely_python(&settings.root.command).then(|| python.observers());
        let events =
            EventSet::open(&tids, start, settings.hz, period_ns, &settings.counters, has_peers, observers)?;
        let advise = settings.advise;
        let started = monotonic_ns();
        let mut tracker = Tracker::new(settings, python);
        if start == Start::Now {
            for tid in tids {
                tracker.thread(pid, tid, started);
            }
        }
        Ok(Self {
            events,
            tracker,
            started,
            next_writing: started + WRITING_PERIODS_NS.0,
            next_poll: 0,
            can_poll: procfs::scheduler_totals(pid, pid).is_some(),
            has_hung_up: false,
            advise,
        })
    }

    /// Whether the first process has ended.
    pub fn has_program_ended(&self) -> bool {
        self.tracker.has_root_ended()
    }

    /// Waits for something to do, and does it. Returns whether `other` can be read or has hung up.
    pub fn step(&mut self, other: RawFd) -> bool {
        let mut descriptors = vec![other];
        if !self.has_hung_up {
            descriptors.extend(self.events.descriptors());
        }
        let polled = perf::wait_for_any(&descriptors, self.time_to_wait());
        self.has_hung_up |= polled[1..].iter().any(|events| events & libc::POLLHUP != 0);

        let now = self.handle_records();
        self.follow_storm(now);
        if now >= self.next_writing {
            self.tracker.flush(now);
            let (shortest, longest) = WRITING_PERIODS_NS;
            self.next_writing = now + ((now - self.started) / AGE_PER_WRITING).clamp(shortest, longest);
        }
        polled[0] != 0
    }

    fn time_to_wait(&self) -> Duration {
        let now = monotonic_ns();
        let mut deadline = self.next_writing;
        if self.tracker.is_polling() {
            deadline = deadline.min(self.next_poll);
        }
        if self.has_hung_up || self.events.has_unsampled_cpus() {
            deadline = deadline.min(now + LOOK_AGAIN_NS);
        }
        Duration::from_nanos(deadline.saturating_sub(now))
    }

    /// Handles the records up to the present, and returns that time.
    fn handle_records(&mut self) -> LocalNs {
        let now = monotonic_ns();
        self.tracker.python.absences.restart(now);
        self.events.drain(now, &mut self.tracker);
        let mut all_missed = Vec::new();
        if self.tracker.python.needs_watchers() && !self.events.is_watched() {
            all_missed = self.events.start_watching(self.tracker.python.observers());
        }
        all_missed.extend(self.events.follow_program(now));
        for missed in all_missed {
            self.tracker.add_lost_samples(missed.thread, now, missed.samples);
        }
        self.tracker.catch_up(now);
        now
    }

    /// Goes from switches to the scheduler's totals and back, as the program's rate of switches asks.
    fn follow_storm(&mut self, now: LocalNs) {
        if !self.tracker.is_polling() {
            if self.tracker.storm.is_stormy() && self.can_poll {
                self.events.report_switches(false);
                self.tracker.start_polling(now);
                self.next_poll = now + POLL_PERIOD_NS;
            }
            return;
        }
        if now < self.next_poll {
            return;
        }
        let cpu_before = process_cpu_ns();
        self.tracker.poll();
        let cost_ns = process_cpu_ns() - cpu_before;
        self.next_poll = now + POLL_PERIOD_NS.max(cost_ns * PAUSE_PER_POLL);
        if !self.tracker.storm.is_stormy() {
            self.events.report_switches(true);
            self.tracker.stop_polling();
        }
    }

    /// Writes all that has happened so far.
    pub fn flush(&mut self) {
        let now = self.handle_records();
        self.tracker.flush(now);
    }

    /// Ends the sampling, and the sampler's file. `is_clean` says that the program was not killed with its recorder.
    pub fn finish(mut self, is_clean: bool) -> io::Result<()> {
        let now = self.handle_records();
        self.tracker.finish(now, is_clean);
        if let Some(advice) = self.tracker.python.advice() {
            (self.advise)(&advice);
        }
        match self.tracker.failure() {
            Some(cause) => Err(io::Error::new(cause.kind(), cause.to_string())),
            None => Ok(()),
        }
    }
}
