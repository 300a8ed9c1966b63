//! Following a thread's frame chain.

use super::interleave::UNKNOWN_ENTRY;
use super::layout::Layout;
use super::memory::Memory;

/// The offsets in a frame that all versions share.
const CODE: u64 = 0;
const PREVIOUS: u64 = 8;
const INSTRUCTION: u64 = 56;
/// From 3.14 on, these bits of a frame's reference to its code are flags.
const REFERENCE_FLAGS: u64 = 3;
/// A frame with this owner, or a higher one, is an entry frame.
const OWNED_BY_INTERPRETER: u8 = 3;

/// A Python call that is under way.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The address of the function's code object.
    pub code: u64,
    /// The address of the instruction that is running.
    pub instruction: u64,
}

/// One frame of a chain.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    /// The frame of a Python function.
    Call(Call),
    /// The entry frame at this address. The calls since the last entry frame run in the native frame that holds it.
    Entry(u64),
}

/// A position in a frame chain.
pub struct Chain {
    layout: &'static Layout,
    frame: u64,
}

impl Chain {
    /// The chain of the thread that has this state, from its innermost frame.
    #[inline]
    pub fn of(memory: &mut impl Memory, layout: &'static Layout, thread_state: u64) -> Option<Self> {
        Some(Self { layout, frame: layout.innermost_frame(memory, thread_state)? })
    }

    /// Reads a frame, and moves on to its caller's. Gives nothing at the end, or if the frame cannot be read.
    #[inline]
    pub fn read_link(&mut self, memory: &mut impl Memory) -> Option<Link> {
        let [owner] = memory.field(self.frame, self.layout.frame_owner)?;
        let link = if owner >= OWNED_BY_INTERPRETER {
            Link::Entry(self.frame)
        } else {
            let code = memory.word(self.frame, CODE)? & !REFERENCE_FLAGS;
            Link::Call(Call { code, instruction: memory.word(self.frame, INSTRUCTION)? })
        };
        self.frame = memory.word(self.frame, PREVIOUS)?;
        Some(link)
    }

    /// Reads up to `limit` frames. Gives the calls among them, each with the address of its entry frame, or with
    /// [`UNKNOWN_ENTRY`] if the limit came first. Gives nothing if the chain is broken.
    pub fn read_calls(mut self, memory: &mut impl Memory, limit: usize) -> Option<Vec<(Call, u64)>> {
        let mut calls = Vec::new();
        let mut entered = 0;
        for _ in 0..limit {
            match self.read_link(memory) {
                Some(Link::Call(call)) => calls.push((call, UNKNOWN_ENTRY)),
                Some(Link::Entry(address)) => {
                    for (_, entry) in &mut calls[entered..] {
                        *entry = address;
                    }
                    entered = calls.len();
                }
                None => return (self.frame == 0 && entered == calls.len()).then_some(calls),
            }
        }
        // The limit may fall on an entry frame, and the chain is cut all the same.
        if let Some((_, entry)) = calls.last_mut() {
            *entry = UNKNOWN_ENTRY;
        }
        Some(calls)
    }
}
