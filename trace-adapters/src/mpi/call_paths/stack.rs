//! Going from a frame to its caller's, without ever reading outside the live part of the thread's stack.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

use trace_writer::adapter;

use crate::mpi::frame::CallFrame;

const WORD_BYTES: u64 = 8;

/// How the end of a frame is found. The end, which DWARF calls the CFA, is just above the frame's return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameEnd {
    /// The frame has a fixed size: its end is so many bytes above the stack pointer.
    FromStackPointer(u32),
    /// The end is at this offset from the frame pointer, `rbp`.
    FromFramePointer(i32),
    /// GCC has realigned the stack, and stored the end's address at this offset from the frame pointer. The frame
    /// pointer points at its own saved value.
    Stored(i32),
}

/// The layout of a function's frame during one of its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameLayout {
    pub end: FrameEnd,
    /// Where the caller's frame pointer is saved, as an offset from the frame's end. 0 means that it is not saved there.
    pub saved_frame_pointer: i32,
}

/// The addresses of the stack that a thread started on. They are empty until [`OwnStack::find_once`] has run.
pub struct OwnStack {
    low: Cell<u64>,
    high: Cell<u64>,
}

impl OwnStack {
    pub const fn new() -> Self {
        Self { low: Cell::new(0), high: Cell::new(0) }
    }

    /// Finds the calling thread's stack, unless that has been done.
    pub fn find_once(&self) {
        if self.high.get() == 0
            && let Some(stack) = adapter::as_guest(adapter::own_stack)
        {
            self.low.set(stack.start as u64);
            self.high.set(stack.end as u64);
        }
    }

    /// A cursor in the frame of the function that makes a call, if the call is on this stack. Nobody knows for
    /// certain where any other stack ends.
    #[inline(always)]
    pub fn cursor_at<'call>(&self, frame: CallFrame<'call>) -> Option<StackCursor<'call>> {
        let lowest_word = frame.saved_frame_pointer();
        let return_slot = frame.return_slot();
        if lowest_word < self.low.get() || return_slot + WORD_BYTES > self.high.get() {
            return None;
        }
        let highest_word = self.high.get() - WORD_BYTES;
        Some(StackCursor {
            lowest_word,
            highest_word,
            return_slot,
            frame_pointer_slot: lowest_word,
            call: PhantomData,
        })
    }
}

/// A position among the frames that are live for `'call`.
#[derive(Clone, Copy)]
pub struct StackCursor<'call> {
    /// The address of the lowest word that may be read.
    lowest_word: u64,
    /// The address of the highest word that may be read.
    highest_word: u64,
    /// Where the address that returns into the current frame is: just below that frame. It is always between those two.
    return_slot: u64,
    /// Where the current frame's `rbp` is saved. Few frames need its value.
    frame_pointer_slot: u64,
    call: PhantomData<&'call ()>,
}

impl StackCursor<'_> {
    /// The lowest address of the current frame.
    pub fn stack_pointer(&self) -> u64 {
        self.return_slot + WORD_BYTES
    }

    /// Leaves the current frame, which has this layout, and gives its return address. Gives nothing if the layout
    /// leads off the stack, as a wrong unwind table may.
    #[inline(always)]
    pub fn leave_frame(&mut self, layout: &FrameLayout) -> Option<u64> {
        let return_slot = match layout.end {
            FrameEnd::FromStackPointer(bytes) => self.return_slot + u64::from(bytes),
            FrameEnd::FromFramePointer(offset) => {
                let frame_pointer = self.read(self.frame_pointer_slot)?;
                self.return_slot_below(frame_pointer.wrapping_add_signed(offset.into()))?
            }
            FrameEnd::Stored(offset) => {
                let frame_pointer = self.read(self.frame_pointer_slot)?;
                self.frame_pointer_slot = frame_pointer;
                self.return_slot_below(self.read(frame_pointer.wrapping_add_signed(offset.into()))?)?
            }
        };
        if return_slot > self.highest_word {
            return None;
        }
        if layout.saved_frame_pointer != 0 {
            let end = return_slot + WORD_BYTES;
            self.frame_pointer_slot = end.wrapping_add_signed(layout.saved_frame_pointer.into());
        }
        self.return_slot = return_slot;
        // SAFETY: the slot is no lower than the last one, and no higher than the highest word.
        Some(unsafe { word_at(return_slot) })
    }

    /// Where the return address of a frame with this end is, unless that is not further out than the current one.
    #[inline(always)]
    fn return_slot_below(&self, end: u64) -> Option<u64> {
        let slot = end.wrapping_sub(WORD_BYTES);
        if slot > self.return_slot { Some(slot) } else { None }
    }

    #[inline(always)]
    fn read(&self, address: u64) -> Option<u64> {
        if address < self.lowest_word || address > self.highest_word {
            return None;
        }
        // SAFETY: the address has just been tested.
        Some(unsafe { word_at(address) })
    }
}

/// # Safety
/// The word lies between a call that is under way and the top of that call's stack.
#[inline(always)]
unsafe fn word_at(address: u64) -> u64 {
    // SAFETY: the caller promises a word of the live stack.
    unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_unaligned() }
}
