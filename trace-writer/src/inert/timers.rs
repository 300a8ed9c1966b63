//! Timers that read 0, and a wall clock that runs.

use std::fmt;
use std::sync::LazyLock;
use std::time::Instant;

const TIMERS_PER_CLOCK: usize = 64;

/// One of a process's stopwatches. On this system it always reads 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer(usize);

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
    pub const fn wall(index: usize) -> Result<Self, NoSuchTimer> {
        if index < TIMERS_PER_CLOCK { Ok(Self(index)) } else { Err(NoSuchTimer(index)) }
    }

    /// The processor-time timer with this index, from 0 to 63.
    pub const fn cpu(index: usize) -> Result<Self, NoSuchTimer> {
        if index < TIMERS_PER_CLOCK { Ok(Self(TIMERS_PER_CLOCK + index)) } else { Err(NoSuchTimer(index)) }
    }

    /// Does nothing.
    pub fn clear(self) {}

    /// Does nothing.
    pub fn start(self) {}

    /// Does nothing.
    pub fn stop(self) {}

    /// Always 0.
    pub fn elapsed(self) -> f64 {
        0.0
    }
}

/// Seconds on a steady clock, from the first call.
pub fn wall_time() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

/// Always 0.
pub fn cpu_time() -> f64 {
    0.0
}
