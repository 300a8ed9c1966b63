//! Each thread's list of its open calls, with their addresses. It is kept only in programs that may skip exit hooks.
//!
//! Of a coroutine's calls, the list has only those made since the coroutine was last resumed.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, compiler_fence};

use trace_writer::Region;
use trace_writer::adapter;

use crate::runtime::heap::map_pages;

/// Calls that are nested deeper are counted, and not kept.
const MOST_FRAMES: usize = 65_536;
const MAPPING_BYTES: usize = MOST_FRAMES * size_of::<Frame>();

/// The addresses of a function's machine code.
#[derive(Clone, Copy)]
pub struct CodeRange {
    pub start: u64,
    pub end: u64,
}

impl CodeRange {
    pub const EMPTY: Self = Self { start: 0, end: 0 };

    #[inline]
    pub fn contains(self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// One open call.
#[derive(Clone, Copy)]
pub struct Frame {
    pub region: Region,
    /// The machine code that the call runs in, which is another function's if it was inlined.
    pub code: CodeRange,
    /// The address to which that code returns.
    pub call_site: u64,
    /// The stack pointer at the enter hook.
    pub stack_pointer: u64,
    /// The address to which the enter hook returns.
    pub hook_site: u64,
}

struct ThreadFrames {
    /// Room for [`MOST_FRAMES`] frames, mapped on first use.
    frames: Cell<*mut Frame>,
    /// How many calls are open, which may be more than there is room for.
    len: Cell<usize>,
    /// How many of the frames are on the thread's own stack, while a coroutine runs. Otherwise 0.
    base: Cell<usize>,
    /// The [`adapter::stretch`] of the frames from `base` on, which is 0 on the thread's own stack.
    stretch: Cell<u64>,
    /// Keeps signal handlers out, and everyone once the thread has ended or has been refused its frames.
    is_busy: Cell<bool>,
}

thread_local! {
    static THREAD_FRAMES: ThreadFrames = const {
        ThreadFrames {
            frames: Cell::new(ptr::null_mut()),
            len: Cell::new(0),
            base: Cell::new(0),
            stretch: Cell::new(0),
            is_busy: Cell::new(false),
        }
    };
}

impl ThreadFrames {
    /// Forgets the frames of a coroutine that the thread has switched away from.
    fn follow_switch(&self) {
        let stretch = adapter::stretch();
        let previous = self.stretch.replace(stretch);
        if previous == stretch {
            return;
        }
        if previous != 0 {
            self.len.set(self.base.get());
        }
        self.base.set(if stretch == 0 { 0 } else { self.len.get() });
    }
}

/// Lets `update` change the frames of the stack that the thread is on.
///
/// `update` gets the room for them and the number of open calls, and returns the new number.
pub fn update_frames(update: impl FnOnce(&mut [Frame], usize) -> usize) {
    THREAD_FRAMES.with(|thread| {
        if thread.is_busy.replace(true) {
            return;
        }
        compiler_fence(SeqCst);
        if thread.frames.get().is_null() {
            match adapter::as_guest(|_| map_frames()) {
                // The thread stays busy, and goes without: the leaves from further out repair its trace.
                Some(frames) if frames.is_null() => return,
                Some(frames) => thread.frames.set(frames),
                None => {}
            }
        }
        if !thread.frames.get().is_null() {
            // SAFETY: the mapping has this many frames, zeros are a valid one, and `is_busy` makes it ours.
            let frames = unsafe { std::slice::from_raw_parts_mut(thread.frames.get(), MOST_FRAMES) };
            thread.follow_switch();
            let base = thread.base.get();
            let open_calls = update(&mut frames[base.min(MOST_FRAMES)..], thread.len.get() - base);
            thread.len.set(base + open_calls);
        }
        compiler_fence(SeqCst);
        thread.is_busy.set(false);
    });
}

/// Maps a thread's frames, and has them unmapped when the thread ends. Gives null if either cannot be done.
fn map_frames() -> *mut Frame {
    let mapping = map_pages(MAPPING_BYTES);
    if mapping.is_null() {
        return ptr::null_mut();
    }
    // SAFETY: the key is valid, and its destructor takes such a mapping.
    let will_be_unmapped =
        unmapping_key().is_some_and(|key| unsafe { libc::pthread_setspecific(key, mapping.cast()) } == 0);
    if !will_be_unmapped {
        // SAFETY: nothing else has the mapping yet.
        unsafe { libc::munmap(mapping.cast(), MAPPING_BYTES) };
        return ptr::null_mut();
    }
    mapping.cast()
}

/// The thread-specific key whose destructor is [`unmap_frames`], if one can be had.
fn unmapping_key() -> Option<libc::pthread_key_t> {
    static KEY_PLUS_ONE: AtomicU32 = AtomicU32::new(0);
    if KEY_PLUS_ONE.load(Relaxed) == 0 {
        let mut key = 0;
        // SAFETY: the library is never unloaded, so the destructor stays.
        let is_created = unsafe { libc::pthread_key_create(&mut key, Some(unmap_frames)) } == 0;
        if is_created && KEY_PLUS_ONE.compare_exchange(0, key + 1, Relaxed, Relaxed).is_err() {
            // SAFETY: another thread's key came first, and nothing has used this one.
            unsafe { libc::pthread_key_delete(key) };
        }
    }
    KEY_PLUS_ONE.load(Relaxed).checked_sub(1)
}

/// # Safety
/// `mapping` is the calling thread's, from [`map_frames`], and the thread is ending.
unsafe extern "C" fn unmap_frames(mapping: *mut c_void) {
    THREAD_FRAMES.with(|thread| thread.is_busy.set(true));
    compiler_fence(SeqCst);
    // SAFETY: the caller promises the mapping, which `is_busy` now keeps everyone from.
    unsafe { libc::munmap(mapping, MAPPING_BYTES) };
}
