//! Where the releases of CPython differ in the fields that rtrace reads. All offsets are in bytes, on 64-bit Linux.

use super::memory::Memory;

/// The part of `Py_Version` that tells a release from a preview, whose structures may still change.
const RELEASE_LEVEL: u64 = 0xf0;
/// `tp_basicsize` in a type object.
const TYPE_SIZE: u64 = 32;
/// `next` in a thread state.
const NEXT_THREAD: u64 = 8;
/// The search for a thread gives up after so many states, since a list that is changing may lead in a circle.
const MAX_STATES: usize = 4096;

/// The offsets that lead from `_PyRuntime` to the threads' states.
#[derive(Clone, Copy)]
struct Lists {
    first_interpreter: u64,
    next_interpreter: u64,
    first_thread: u64,
}

const LISTS_OF_3_12: Lists = Lists { first_interpreter: 40, next_interpreter: 0, first_thread: 72 };
/// From 3.13 on, `_PyRuntime` starts with a table of offsets. These are the places of the lists' offsets in that table.
const LISTS_IN_DEBUG_OFFSETS: Lists = Lists { first_interpreter: 40, next_interpreter: 64, first_thread: 72 };

/// The offsets of one minor version of CPython 3, as built with the GIL.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    /// The minor version.
    pub minor: u64,
    /// `native_thread_id` in a thread state.
    pub thread_id: u64,
    /// `current_frame` in a thread state. In 3.12 it is `cframe`, which points to that field.
    pub current_frame: u64,
    /// `owner` in a frame.
    pub frame_owner: u64,
    /// `co_code_adaptive` in a code object, which is also the size of that type.
    pub instructions: u64,
}

static LAYOUTS: [Layout; 4] = [
    Layout { minor: 12, thread_id: 144, current_frame: 56, frame_owner: 70, instructions: 192 },
    Layout { minor: 13, thread_id: 160, current_frame: 72, frame_owner: 70, instructions: 200 },
    Layout { minor: 14, thread_id: 160, current_frame: 72, frame_owner: 74, instructions: 208 },
    Layout { minor: 15, thread_id: 184, current_frame: 72, frame_owner: 74, instructions: 208 },
];

impl Layout {
    /// The versions that have a layout, for users to read.
    pub const VERSIONS: &str = "3.12 to 3.15";

    /// The layout of the interpreter that has `Py_Version` and `PyCode_Type` at these addresses, if it is known.
    ///
    /// A build with no GIL, or with a list of all objects, has larger code objects, and so has no layout.
    pub fn of(memory: &mut impl Memory, version: u64, code_type: u64) -> Option<&'static Self> {
        let version = memory.word(version, 0)?;
        let layout = LAYOUTS.iter().find(|layout| version >> 16 == 3 << 8 | layout.minor)?;
        let is_release = version & RELEASE_LEVEL == RELEASE_LEVEL;
        (is_release && memory.word(code_type, TYPE_SIZE)? == layout.instructions).then_some(layout)
    }

    /// The address of the innermost frame of the thread that has this state. It is 0 if there is none.
    #[inline]
    pub fn innermost_frame(&self, memory: &mut impl Memory, thread_state: u64) -> Option<u64> {
        let pointer = memory.word(thread_state, self.current_frame)?;
        if self.minor == 12 { memory.word(pointer, 0) } else { Some(pointer) }
    }

    /// The states of the thread with the system's id `tid`: one for each interpreter that the thread has entered.
    pub fn thread_states(&self, memory: &mut impl Memory, runtime: u64, tid: u64) -> Option<Vec<u64>> {
        let lists = self.lists(memory, runtime)?;
        let mut states = Vec::new();
        let mut interpreter = memory.word(runtime, lists.first_interpreter)?;
        let mut state = 0;
        for _ in 0..MAX_STATES {
            if state != 0 {
                if memory.word(state, self.thread_id)? == tid {
                    states.push(state);
                }
                state = memory.word(state, NEXT_THREAD)?;
            } else if interpreter != 0 {
                state = memory.word(interpreter, lists.first_thread)?;
                interpreter = memory.word(interpreter, lists.next_interpreter)?;
            } else {
                return Some(states);
            }
        }
        None
    }

    fn lists(&self, memory: &mut impl Memory, runtime: u64) -> Option<Lists> {
        if self.minor == 12 {
            return Some(LISTS_OF_3_12);
        }
        Some(Lists {
            first_interpreter: memory.word(runtime, LISTS_IN_DEBUG_OFFSETS.first_interpreter)?,
            next_interpreter: memory.word(runtime, LISTS_IN_DEBUG_OFFSETS.next_interpreter)?,
            first_thread: memory.word(runtime, LISTS_IN_DEBUG_OFFSETS.first_thread)?,
        })
    }
}
