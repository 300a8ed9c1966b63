//! Stopping before a lack of memory can abort the program.
//!
//! `librtrace` has a heap of its own, with a reserve. In a Rust program the writer shares the program's allocator,
//! where a failure aborts, so there it asks for more than it can need before it begins any work.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::stderr;

/// More than encoding a chunk or starting a trace takes.
const BASIC_BYTES: usize = 1 << 20;
/// More than the tables of names take for each name, when they all double at once.
const BYTES_PER_NAME: usize = 512;

/// The function that [`use_reserve`] was given, if the global allocator is `librtrace`'s.
static SET_ASIDE: OnceLock<fn(usize) -> bool> = OnceLock::new();
static NAME_COUNT: AtomicUsize = AtomicUsize::new(0);
static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// Says that the global allocator has a reserve, and reports running out of memory when it first needs that.
///
/// `set_aside` makes sure that the reserve has so many bytes, and says whether it has.
pub fn use_reserve(set_aside: fn(usize) -> bool) {
    let _ = SET_ASIDE.set(set_aside);
}

/// Says how many names this copy of the writer has, since the memory that ordinary work may need grows with them.
pub fn note_name_count(count: usize) {
    NAME_COUNT.store(count, Relaxed);
}

/// Whether the system has refused us memory. Recording has then stopped, so as to need little more.
#[inline]
pub fn is_exhausted() -> bool {
    IS_EXHAUSTED.load(Relaxed)
}

/// Says that the system has refused us memory, to the user too. Recording stops, so as to need little more.
#[cold]
pub fn note_exhausted() {
    let was_exhausted = IS_EXHAUSTED.swap(true, Relaxed);
    if !was_exhausted {
        stderr::write_line(
            "rtrace: the process has run out of memory; recording stops and the program goes on\n",
        );
    }
}

/// Whether it is safe to do ordinary work, which allocates. If not, recording stops for good.
pub fn may_allocate() -> bool {
    SET_ASIDE.get().is_some() || has_room_for(BASIC_BYTES + BYTES_PER_NAME * NAME_COUNT.load(Relaxed))
}

/// Whether it is safe to begin work that allocates so many bytes in all. If not, recording stops for good.
pub fn has_room_for(bytes: usize) -> bool {
    let has_room = match SET_ASIDE.get() {
        Some(set_aside) => set_aside(bytes),
        None => allocator_grants(bytes),
    };
    if !has_room {
        note_exhausted();
    }
    has_room
}

/// Asks the global allocator for a block, and gives it straight back.
fn allocator_grants(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let result = probe.try_reserve_exact(bytes);
    // The compiler may remove an allocation that nothing uses.
    std::hint::black_box(&probe);
    result.is_ok()
}
