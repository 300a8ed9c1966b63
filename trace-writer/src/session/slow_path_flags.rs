//! The reasons why every event of the process must go through admission. The hot path tests them as one byte.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// Recording is paused. `rtrace.h` tests this bit too.
pub const PAUSED: u8 = 1;
/// A name that the filter leaves out has an id, and so may be in an event.
const FILTERED: u8 = 2;
/// A thread has left its own stack.
const COROUTINES: u8 = 4;

static FLAGS: AtomicU8 = AtomicU8::new(0);

/// All the flags, which are zero if events may go straight into their rings.
#[inline(always)]
pub fn all() -> u8 {
    FLAGS.load(Relaxed)
}

/// The byte itself, for call sites to watch.
pub fn byte() -> &'static AtomicU8 {
    &FLAGS
}

/// Whether the process has been paused through this copy of the writer.
#[inline(always)]
pub fn is_paused() -> bool {
    all() & PAUSED != 0
}

/// Pauses or resumes the process, and returns whether it was paused before.
pub fn set_paused(paused: bool) -> bool {
    let before = if paused { FLAGS.fetch_or(PAUSED, Relaxed) } else { FLAGS.fetch_and(!PAUSED, Relaxed) };
    before & PAUSED != 0
}

/// Says that a name which the filter leaves out is about to get an id. Until then a filter costs nothing.
pub fn begin_filtering() {
    FLAGS.fetch_or(FILTERED, Relaxed);
}

/// Whether any name that the filter leaves out has an id.
#[inline(always)]
pub fn is_filtering() -> bool {
    all() & FILTERED != 0
}

/// Whether a thread of the process has left its own stack.
#[inline(always)]
pub fn has_coroutines() -> bool {
    all() & COROUTINES != 0
}

/// Says that a thread has left its own stack, or is about to. Until then coroutines cost nothing.
pub fn begin_coroutines() {
    // Every event reads the byte, so it is written only once.
    if !has_coroutines() {
        FLAGS.fetch_or(COROUTINES, Relaxed);
    }
}
