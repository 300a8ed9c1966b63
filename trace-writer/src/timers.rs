//! Numbered stopwatches, and the clocks that they read.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use trace_core::NameId;

use crate::sys::time;
use crate::{ENABLED, Region, forward, producer};

const TIMERS: usize = 64;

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
        write!(f, "there is no timer {}: they are numbered from 0 to {}", self.0, TIMERS - 1)
    }
}

impl std::error::Error for NoSuchTimer {}

const CLEAR: u32 = 0;
const START: u32 = 1;
const STOP: u32 = 2;
const READ: u32 = 3;

impl Timer {
    /// The wall-time timer with this index, from 0 to 63.
    #[inline(always)]
    pub const fn wall(index: usize) -> Result<Self, NoSuchTimer> {
        if index < TIMERS { Ok(Self(index as u32)) } else { Err(NoSuchTimer(index)) }
    }

    /// The timer of the whole process's processor time, user and system, with this index.
    #[inline(always)]
    pub const fn cpu(index: usize) -> Result<Self, NoSuchTimer> {
        if index < TIMERS { Ok(Self((TIMERS + index) as u32)) } else { Err(NoSuchTimer(index)) }
    }

    /// Stops it, and sets it to zero.
    #[inline(always)]
    pub fn clear(self) {
        self.send(CLEAR);
    }

    /// Begins an interval. One that is running is forgotten.
    #[inline(always)]
    pub fn start(self) {
        self.send(START);
    }

    /// Ends the running interval, if there is one, and adds it.
    #[inline(always)]
    pub fn stop(self) {
        self.send(STOP);
    }

    /// The seconds in its intervals, without one that is running.
    #[inline(always)]
    pub fn elapsed(self) -> f64 {
        seconds(self.send(READ))
    }

    #[inline(always)]
    fn send(self, action: u32) -> u64 {
        if ENABLED { (forward::recorder().timer)(self.0, action) } else { 0 }
    }
}

#[inline(always)]
pub(crate) fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

struct Stopwatch {
    /// The clock's reading at the start, plus 1; 0 while it is stopped.
    started: AtomicU64,
    total: AtomicU64,
    /// For each action, the name that it has in the trace.
    names: [AtomicU32; 4],
}

static STOPWATCHES: [Stopwatch; 2 * TIMERS] = [const {
    Stopwatch {
        started: AtomicU64::new(0),
        total: AtomicU64::new(0),
        names: [const { AtomicU32::new(0) }; 4],
    }
}; 2 * TIMERS];

/// Acts on a timer of this copy of the writer, and returns its total.
pub(crate) extern "C" fn act(timer: u32, action: u32) -> u64 {
    let Some(watch) = STOPWATCHES.get(timer as usize) else { return 0 };
    let is_wall = (timer as usize) < TIMERS;
    let now = || 1 + if is_wall { time::monotonic_ns() } else { time::process_cpu_ns() };
    let region = |action: u32| {
        let id = &watch.names[action as usize];
        if id.load(Relaxed) == 0 {
            let (clock, what) =
                (if is_wall { "wall" } else { "cpu" }, [" clear", " start", " stop", ""][action as usize]);
            let name = || format!("{clock} timer {}{what}", timer as usize % TIMERS);
            let defined =
                producer::as_guest(|guest| crate::adapter::region_in(guest, name().as_bytes(), b"", 0));
            id.store(defined.map_or(0, |region| region.0.0), Relaxed);
        }
        Region(NameId(id.load(Relaxed)))
    };
    match action {
        CLEAR => [&watch.started, &watch.total].into_iter().for_each(|word| word.store(0, Relaxed)),
        // The interval begins after the mark and ends before it, so that it holds none of our time.
        START => {
            region(START).mark();
            watch.started.store(now(), Relaxed);
        }
        STOP => match (now(), watch.started.swap(0, Relaxed)) {
            (_, 0) => {}
            (now, started) => drop(watch.total.fetch_add(now.saturating_sub(started), Relaxed)),
        },
        _ => {}
    }
    let total = watch.total.load(Relaxed);
    if matches!(action, CLEAR | STOP) {
        region(action).mark();
        region(READ).counter(seconds(total));
    }
    total
}

/// Seconds on a steady clock, from the whole second in which this was first called.
#[inline(always)]
pub fn wall_time() -> f64 {
    static ORIGIN: AtomicU64 = AtomicU64::new(0);
    if ORIGIN.load(Relaxed) == 0 {
        let now = time::sync_with_real_time();
        let _ = ORIGIN.compare_exchange(
            0,
            now.local.saturating_sub(now.reference % 1_000_000_000).max(1),
            Relaxed,
            Relaxed,
        );
    }
    seconds(time::monotonic_ns().saturating_sub(ORIGIN.load(Relaxed)))
}

/// The seconds of processor time, user and system, that all threads of the process have used.
#[inline(always)]
pub fn cpu_time() -> f64 {
    seconds(time::process_cpu_ns())
}
