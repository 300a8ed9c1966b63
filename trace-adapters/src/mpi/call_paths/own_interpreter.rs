//! The calling thread's Python frames.
//!
//! Only its own thread changes a frame chain, and a frame keeps its code object alive. So a thread that is in a call
//! from Python can read its chain without the GIL.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::ptr;

use trace_core::text::mix;
use trace_symbols::python::{Chain, Code, CodeHeader, Layout, Link, Memory, UNKNOWN_ENTRY};

use crate::runtime::dynamic::{DynamicTables, HashedName};
use crate::runtime::objects::{Object, find_in_objects};

/// A longer chain is cut. Each frame costs every call on that path a little.
const MAX_FRAMES: usize = 128;

/// This process's memory. Only the structures of an interpreter whose layout is known are read through it.
struct OwnMemory;

impl Memory for OwnMemory {
    #[inline(always)]
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let source = ptr::with_exposed_provenance::<u8>(address as usize);
        // SAFETY: the address is in an exported variable of the interpreter's, or is reached from the calling thread's
        // own state by the interpreter's layout.
        unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Some(())
    }
}

/// A CPython in this process. It may be used only by a thread that has a frame of it on its stack.
pub struct Interpreter {
    layout: &'static Layout,
    /// The addresses of `Py_IsInitialized` and `PyGILState_GetThisThreadState`. Neither needs the GIL.
    is_initialized: u64,
    this_thread_state: u64,
}

/// One Python frame.
pub struct PythonFrame {
    pub code: Code,
    pub line: u32,
    /// The address of the entry frame that it runs under.
    pub entry: u64,
}

impl Interpreter {
    /// The interpreter that has this address in its code, if its layout is known.
    pub fn around(address: u64) -> Option<Self> {
        find_in_objects(|object| if object.holds(address) { Self::of(&object) } else { None })
    }

    fn of(object: &Object) -> Option<Self> {
        let address_of = |name: &CStr| DynamicTables::of(object)?.definition(HashedName::new(name));
        Some(Self {
            layout: Layout::of(&mut OwnMemory, address_of(c"Py_Version")?, address_of(c"PyCode_Type")?)?,
            is_initialized: address_of(c"Py_IsInitialized")?,
            this_thread_state: address_of(c"PyGILState_GetThisThreadState")?,
        })
    }

    /// The calling thread's chain. Once the interpreter has begun to finalise, it may free any thread's.
    fn chain(&self) -> Option<Chain> {
        // SAFETY: the addresses are of these functions, in an object that is on the stack and so is loaded.
        let state = unsafe {
            if std::mem::transmute::<u64, extern "C" fn() -> c_int>(self.is_initialized)() == 0 {
                return None;
            }
            std::mem::transmute::<u64, extern "C" fn() -> u64>(self.this_thread_state)()
        };
        Chain::of(&mut OwnMemory, self.layout, state)
    }

    /// A hash of `seed` and the instructions that the calling thread's frames are at, unless it has no frames.
    pub fn hash_of_frames(&self, seed: u64) -> Option<u64> {
        let mut chain = self.chain()?;
        let mut hash = mix(seed);
        let mut has_calls = false;
        for _ in 0..MAX_FRAMES {
            let word = match chain.read_link(&mut OwnMemory) {
                // A new code object may lie where an old one did, and its version tells them apart.
                Some(Link::Call(call)) => {
                    has_calls = true;
                    call.instruction ^ mix(CodeHeader::read(&mut OwnMemory, call.code)?.version.into())
                }
                Some(Link::Entry(_)) => 1,
                None => break,
            };
            hash = mix(hash ^ word);
        }
        has_calls.then_some(hash)
    }

    /// The calling thread's frames, from the innermost.
    pub fn frames(&self) -> Option<Vec<PythonFrame>> {
        let mut frames = Vec::new();
        for (call, entry) in self.chain()?.read_calls(&mut OwnMemory, MAX_FRAMES)? {
            let code = Code::read(&mut OwnMemory, self.layout, call.code)?;
            if code.is_shown_at(call.instruction) {
                frames.push(PythonFrame { line: code.line_at(call.instruction), code, entry });
            } else if entry == UNKNOWN_ENTRY
                && let Some(last) = frames.last_mut()
            {
                // The chain is cut, though this frame is not there to say so.
                last.entry = UNKNOWN_ENTRY;
            }
        }
        Some(frames)
    }
}
