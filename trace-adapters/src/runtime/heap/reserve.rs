//! Address space that is set aside for when the system refuses the heap any more.
//!
//! A failed allocation would abort the program. The first use of the reserve stops the recording, so it need only
//! last for the work that is under way, and for finishing the trace. Its pages take no memory until then.

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use trace_writer::adapter;

use super::free_lists::HeapLock;
use super::pages::{PAGE_BYTES, map_pages};

const INITIAL_BYTES: usize = 8 << 20;

/// The reserve that the library is loaded with, before any call of [`grow_to`].
#[repr(align(4096))]
struct InitialReserve(UnsafeCell<[u8; INITIAL_BYTES]>);

// SAFETY: `take` hands each byte out once.
unsafe impl Sync for InitialReserve {}

static INITIAL: InitialReserve = InitialReserve(UnsafeCell::new([0; _]));

static START: AtomicPtr<u8> = AtomicPtr::new(INITIAL.0.get().cast());
static TOTAL_BYTES: AtomicUsize = AtomicUsize::new(INITIAL_BYTES);
static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Stops the recording, and gives a block of whole pages or null.
pub fn take(_: &HeapLock, len: usize) -> *mut u8 {
    adapter::out_of_memory();
    let used = USED_BYTES.load(Relaxed);
    let left = TOTAL_BYTES.load(Relaxed) - used;
    let len = len.next_multiple_of(PAGE_BYTES);
    // A request that can be refused, such as for a table of symbols, must leave room for those that cannot.
    if len > left / 4 * 3 {
        return ptr::null_mut();
    }
    USED_BYTES.store(used + len, Relaxed);
    START.load(Relaxed).wrapping_add(used)
}

/// Whether a block came from [`take`].
pub fn holds(block: *mut u8) -> bool {
    let offset = block.addr().wrapping_sub(START.load(Relaxed).addr());
    offset < USED_BYTES.load(Relaxed)
}

/// Makes sure that `wanted` bytes are left, and says whether they are. A reserve that is in use cannot grow.
pub fn grow_to(_: &HeapLock, wanted: usize) -> bool {
    let used = USED_BYTES.load(Relaxed);
    if wanted <= TOTAL_BYTES.load(Relaxed) - used {
        return true;
    }
    if used > 0 {
        return false;
    }
    let larger = map_pages(wanted);
    if larger.is_null() {
        return false;
    }
    // In this order, a child that is forked meanwhile finds no more room than there is.
    let old_start = START.swap(larger, Relaxed);
    let old_len = TOTAL_BYTES.swap(wanted, Relaxed);
    if old_start != INITIAL.0.get().cast() {
        // SAFETY: the mapping is from an earlier call, and none of it has been handed out.
        unsafe { libc::munmap(old_start.cast(), old_len) };
    }
    true
}
