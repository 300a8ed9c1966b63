//! The reasons why no thread of the process may bypass its sieve. The hot path tests them as one byte.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// `rtrace.h` tests this bit too.
pub const PAUSED: u8 = 1;
const FILTERED: u8 = 2;

static GATE: AtomicU8 = AtomicU8::new(0);

/// Zero if there is none.
#[inline(always)]
pub fn reasons() -> u8 {
    GATE.load(Relaxed)
}

/// The byte itself, for call sites to watch.
pub fn byte() -> &'static AtomicU8 {
    &GATE
}

/// Whether the process has been paused through this copy of the writer.
#[inline(always)]
pub fn is_paused() -> bool {
    reasons() & PAUSED != 0
}

/// Returns whether it was paused before.
pub fn set_paused(paused: bool) -> bool {
    let before = if paused { GATE.fetch_or(PAUSED, Relaxed) } else { GATE.fetch_and(!PAUSED, Relaxed) };
    before & PAUSED != 0
}

/// Says that a name which the filter leaves out is about to get an id. Until then a filter is free.
pub fn begin_filtering() {
    GATE.fetch_or(FILTERED, Relaxed);
}
