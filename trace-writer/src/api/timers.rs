//! Numbered stopwatches, and the clocks that they read.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::enabled::ENABLED;
use super::recorder::recorder;
use super::recorder::stopwatches::{TIMERS_PER_CLOCK, TimerAction};
use crate::sys::time::{self, NS_PER_SECOND, seconds_from_ns};

/// One of a process's stopwatches: it has 64 of wall time and 64 of processor time.
///
/// A timer adds up its intervals, and any thread may use it. It works in every mode. Clearing,
/// starting and stopping it are marks in the trace, and its total is a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer(u32);

/// There is no timer with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoSuchTimer(usize);

impl fmt::Display for NoSuchTimer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "there is no timer {}: they are numbered from 0 to {}", self.0, TIMERS_PER_CLOCK - 1)
    }
}

impl std::error::Error for NoSuchTimer {}

impl Timer {
    /// The wall-time timer with this index, from 0 to 63.
    #[inline(always)]
    pub const fn wall(index: usize) -> Result<Self, NoSuchTimer> {
        if index < TIMERS_PER_CLOCK { Ok(Self(index as u32)) } else { Err(NoSuchTimer(index)) }
    }

    /// The timer of the whole process's processor time, user and system, with this index.
    #[inline(always)]
    pub const fn cpu(index: usize) -> Result<Self, NoSuchTimer> {
        if index < TIMERS_PER_CLOCK {
            Ok(Self((TIMERS_PER_CLOCK + index) as u32))
        } else {
            Err(NoSuchTimer(index))
        }
    }

    /// Stops the timer, and sets it to zero.
    #[inline(always)]
    pub fn clear(self) {
        self.send(TimerAction::Clear);
    }

    /// Begins an interval. One that is running is forgotten.
    #[inline(always)]
    pub fn start(self) {
        self.send(TimerAction::Start);
    }

    /// Ends the running interval, if there is one, and adds it to the total.
    #[inline(always)]
    pub fn stop(self) {
        self.send(TimerAction::Stop);
    }

    /// The seconds in the timer's intervals, without one that is running.
    #[inline(always)]
    pub fn elapsed(self) -> f64 {
        seconds_from_ns(self.send(TimerAction::Read))
    }

    /// Has the recorder act on the timer, and returns its total in nanoseconds.
    #[inline(always)]
    fn send(self, action: TimerAction) -> u64 {
        if ENABLED { (recorder().timer)(self.0, action as u32) } else { 0 }
    }
}

/// Seconds on a steady clock, from the whole second in which this was first called.
#[inline(always)]
pub fn wall_time() -> f64 {
    /// That second's start on the monotonic clock, or 0 until the first call.
    static ORIGIN: AtomicU64 = AtomicU64::new(0);
    if ORIGIN.load(Relaxed) == 0 {
        let now = time::sync_with_real_time();
        let start_of_second = now.local.saturating_sub(now.reference % NS_PER_SECOND);
        let _ = ORIGIN.compare_exchange(0, start_of_second.max(1), Relaxed, Relaxed);
    }
    seconds_from_ns(time::monotonic_ns().saturating_sub(ORIGIN.load(Relaxed)))
}

/// The seconds of processor time, user and system, that all threads of the process have used.
#[inline(always)]
pub fn cpu_time() -> f64 {
    seconds_from_ns(time::process_cpu_ns())
}
