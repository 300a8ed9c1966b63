//! Closing the calls that a `longjmp` or an exception left without their exit hooks.
//!
//! Each thread keeps the addresses of its open calls. When a new call plainly comes from one further
//! out, those above that one are gone. Where the addresses do not tell, as after an uninstrumented
//! caller or on another stack, nothing is closed, and the next leave from further out repairs it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

use trace_writer::{Region, adapter};

/// Whether any instrumented code can leave a function without calling the exit hook.
pub static SKIPS_EXITS: AtomicBool = AtomicBool::new(false);

/// Calls that are nested deeper are not followed.
const DEEPEST: usize = 65_536;
/// A search gives up after this many calls that could be the caller and are not.
const PATIENCE: usize = 8;
/// Pending arguments move the stack pointer by up to this much within one function.
const SLACK: u64 = 128;

/// One open call.
#[derive(Clone, Copy)]
pub struct Frame {
    pub region: Region,
    /// The machine code that it runs in, which is another function's if it was inlined.
    pub code: (u64, u64),
    /// The address to which that code returns.
    pub call_site: u64,
    /// The stack pointer at the enter hook.
    pub stack: u64,
    /// The address to which the enter hook returns.
    pub hook_site: u64,
}

impl Frame {
    fn runs(&self, address: u64) -> bool {
        (self.code.0..self.code.1).contains(&address)
    }

    /// Whether the two can be one machine-code call, with one inlined in the other.
    fn is_beside(&self, other: &Self) -> bool {
        self.call_site == other.call_site && self.stack.abs_diff(other.stack) <= SLACK
    }
}

/// How many of `open` are still there when `new` begins. An inlined call takes over its host's code.
fn alive(open: &[Frame], new: &mut Frame) -> usize {
    let mut patience = PATIENCE;
    for (index, frame) in open.iter().enumerate().rev() {
        if frame.call_site == new.call_site && frame.stack + SLACK >= new.stack {
            if !new.runs(new.hook_site) {
                new.code = frame.code;
            }
            // No hook runs twice at one stack pointer while its call lasts.
            let mut beside = open[..=index].iter().rev().take_while(|other| other.is_beside(new));
            let repeated =
                beside.position(|other| (other.hook_site, other.stack) == (new.hook_site, new.stack));
            return repeated.map_or(index + 1, |back| index - back);
        }
        if frame.stack > new.stack {
            // A call that never returns may be the last thing in its function.
            if frame.runs(new.call_site.wrapping_sub(1)) {
                return index
                    + 1
                    + open[index + 1..].iter().take_while(|other| other.is_beside(frame)).count();
            }
            patience -= 1;
            if patience == 0 {
                break;
            }
        }
    }
    open.len()
}

struct Stack {
    /// Room for [`DEEPEST`] frames, mapped on first use.
    frames: Cell<*mut Frame>,
    len: Cell<usize>,
    /// Keeps signal handlers out, and everyone once the thread has ended.
    busy: Cell<bool>,
}

thread_local! {
    static STACK: Stack = const { Stack { frames: Cell::new(ptr::null_mut()), len: Cell::new(0), busy: Cell::new(false) } };
}

const BYTES: usize = DEEPEST * size_of::<Frame>();

/// Gives `act` the thread's frames and their number, and takes a new number from it.
fn with_frames(act: impl FnOnce(&mut [Frame], usize) -> usize) {
    STACK.with(|stack| {
        if stack.busy.replace(true) {
            return;
        }
        compiler_fence(SeqCst);
        if stack.frames.get().is_null() {
            stack.frames.set(adapter::as_guest(|_| map_frames()).unwrap_or(ptr::null_mut()));
        }
        if !stack.frames.get().is_null() {
            // SAFETY: the mapping has this many frames, zeros are a valid one, and `busy` makes it ours.
            let frames = unsafe { std::slice::from_raw_parts_mut(stack.frames.get(), DEEPEST) };
            stack.len.set(act(frames, stack.len.get()));
        }
        compiler_fence(SeqCst);
        stack.busy.set(false);
    });
}

/// Maps a thread's frames, and has them unmapped when it ends.
fn map_frames() -> *mut Frame {
    extern "C" fn unmap(frames: *mut c_void) {
        STACK.with(|stack| stack.busy.set(true));
        compiler_fence(SeqCst);
        // SAFETY: it is this thread's mapping, which `busy` now keeps everyone from.
        unsafe { libc::munmap(frames, BYTES) };
    }
    /// The key, plus 1.
    static KEY: AtomicU32 = AtomicU32::new(0);
    let frames = crate::heap::map(BYTES);
    let mut key = 0;
    // SAFETY: the pointer is to a local, the key is valid, and the library is never unloaded.
    unsafe {
        if KEY.load(Relaxed) == 0 && libc::pthread_key_create(&mut key, Some(unmap)) == 0 {
            KEY.store(key + 1, Relaxed);
        }
        if let Some(key) = KEY.load(Relaxed).checked_sub(1) {
            libc::pthread_setspecific(key, frames.cast());
        }
    }
    frames.cast()
}

/// Ends the calls that `new` shows to be gone, and returns how many are left.
fn end_gone(frames: &[Frame], len: usize, new: &mut Frame) -> usize {
    let kept = frames.get(..len).map_or(len, |open| alive(open, new));
    if kept < len {
        adapter::missing_leaves(frames[kept].region, (len - kept) as u64);
        frames[kept..len].iter().rev().for_each(|gone| gone.region.end());
    }
    kept
}

/// Does that for an annotation, which was called with this stack pointer and return address.
pub fn end_calls_above(stack: u64, call_site: u64) {
    // As if it were a function, whose own hook would be called from further down.
    let mut new = Frame { region: Region::NONE, code: (0, 0), call_site, stack: stack - 1, hook_site: 0 };
    with_frames(|frames, len| end_gone(frames, len, &mut new));
}

/// Notes a new call, and first ends those that it shows to be gone.
pub fn enter(mut new: Frame) {
    with_frames(|frames, len| {
        let kept = end_gone(frames, len, &mut new);
        if let Some(frame) = frames.get_mut(kept) {
            *frame = new;
        }
        kept + 1
    });
}

/// Forgets the innermost call of `region`, and all within it, as the trace does.
pub fn leave(region: Region) {
    with_frames(|frames, len| match frames.get(..len) {
        Some(open) => open.iter().rposition(|frame| frame.region == region).unwrap_or(len),
        None => len - 1,
    });
}
