//! Unwinding a path that is new, giving it a name, and adding it to the known ones.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::NameId;
use trace_symbols::python::{self, NativeFrame, UNKNOWN_ENTRY};
use trace_writer::adapter::{self, Guest};

use super::own_interpreter::PythonFrame;
use super::places::{Place, SourceCall};
use super::stack::StackCursor;
use super::steps::{Onward, Step};
use super::unwind_tables::Unwinding;
use crate::runtime::static_ref::StaticRef;
use crate::symbols::Modules;

/// The text of the name that stands for the callers which a cut path lacks.
const CUT: &[u8] = b"[cut]";
/// A path has at most so many frames, not counting inlined functions. Each costs every call on that path a little.
const MAX_FRAMES: usize = 128;
/// The entry point, and at most two functions of the C library, come before `main`.
const MAX_STARTUP_FRAMES: usize = 3;
/// What the C library's functions that call `main` start with.
const CALLERS_OF_MAIN: [&str; 2] = ["__libc_start", "generic_start_main"];
/// What its other start-up functions start with, and its functions that have no symbol.
const OTHER_STARTUP_FUNCTIONS: [&str; 4] = ["start_thread", "libc.so", "libc-", "libpthread"];

/// The highest id of any name in a path. Ids rise, so a name with a higher one is new.
static NEWEST_NAME: AtomicU32 = AtomicU32::new(0);

/// A path that has just been unwound.
pub struct NewPath {
    /// The program's frames, innermost first. There is at least one.
    places: Vec<&'static Place>,
    /// The lowest address of each of those frames.
    stack_pointers: Vec<u64>,
    /// The start-up code that called the outermost of those frames. A cut path has none.
    startup: Option<&'static Place>,
}

/// The name of a path, which is that of its innermost call site.
pub struct PathName {
    pub id: NameId,
    /// How many names of the chain the trace did not have yet.
    pub new_names: u32,
}

impl NewPath {
    /// The path that has only the call site at `return_address`, and so is cut.
    pub fn of_site_alone(guest: &Guest, return_address: u64) -> Option<Self> {
        Some(Self { places: vec![Place::at(guest, return_address)?], stack_pointers: vec![0], startup: None })
    }

    /// Unwinds from the cursor's frame, whose call returns to `return_address`. Gives nothing if memory runs out.
    pub fn unwind(guest: &Guest, return_address: u64, mut cursor: StackCursor) -> Option<Self> {
        let mut place = Place::at(guest, return_address)?;
        let mut places = vec![place];
        let mut stack_pointers = vec![cursor.stack_pointer()];
        while places.len() < MAX_FRAMES + MAX_STARTUP_FRAMES
            && let Unwinding::Layout(layout) = place.unwinding
            && let Some(return_address) = cursor.leave_frame(&layout)
        {
            place = Place::at(guest, return_address)?;
            places.push(place);
            stack_pointers.push(cursor.stack_pointer());
        }
        let mut startup = None;
        let mut own_frames = MAX_FRAMES;
        if place.unwinding == Unwinding::Root {
            // After a tail call, even the call site may be in the start-up code.
            let before_startup = (places.len() - startup_len(&places)).max(1);
            // Whether a path ends at a step must not depend on what lies beyond it. So one at the limit is always cut.
            if before_startup < MAX_FRAMES {
                startup = places.get(before_startup).copied();
                own_frames = before_startup;
            }
        }
        places.truncate(own_frames);
        stack_pointers.truncate(own_frames);
        Some(Self { places, stack_pointers, startup })
    }

    /// Defines the path's names, from the outermost. Gives nothing if memory runs out.
    pub fn name(&self, guest: &Guest) -> Option<PathName> {
        let mut name = PathName { id: NameId::NONE, new_names: 0 };
        if self.startup.is_none() {
            name.add_callee(guest, CUT, b"", 0)?;
        }
        let (site, callers) = self.places.split_first()?;
        // A JIT compiler's addresses differ from process to process, and would keep equal paths apart.
        let named_callers = callers.iter().rev().filter(|place| place.is_in_object);
        for call in named_callers.flat_map(|place| &place.calls) {
            name.add_call(guest, call)?;
        }
        // The MPI calls of one nameless function are told apart by their addresses.
        for call in site.calls.iter().chain(&site.call_by_address) {
            name.add_call(guest, call)?;
        }
        Some(name)
    }

    /// The innermost address of the path that is in CPython's own code.
    pub fn address_in_interpreter(&self) -> Option<u64> {
        self.places.iter().find(|place| place.is_in_interpreter).map(|place| place.return_address)
    }

    /// Like [`NewPath::name`], with `frames` in the place of the interpreter's and mpi4py's own.
    pub fn name_with_python(&self, guest: &Guest, frames: &[PythonFrame]) -> Option<PathName> {
        let native_frame = |(place, &stack_pointer): (&&Place, &u64)| NativeFrame {
            stack_pointer,
            is_folded: place.is_in_interpreter || place.is_in_mpi4py || !place.is_in_object,
        };
        let natives: Vec<NativeFrame> =
            self.places.iter().zip(&self.stack_pointers).map(native_frame).collect();
        let entries: Vec<u64> = frames.iter().map(|frame| frame.entry).collect();

        let mut name = PathName { id: NameId::NONE, new_names: 0 };
        if frames.last()?.entry == UNKNOWN_ENTRY || self.startup.is_none() {
            name.add_callee(guest, CUT, b"", 0)?;
        }
        for step in python::interleave(&natives, &entries).into_iter().rev() {
            match step {
                python::Step::Python(index) => {
                    let PythonFrame { code, line, .. } = &frames[index];
                    name.add_callee(guest, code.function.as_bytes(), code.file.as_bytes(), *line)?;
                }
                python::Step::Native(index) => {
                    let place = self.places[index];
                    let by_address = if index == 0 { place.call_by_address.as_ref() } else { None };
                    for call in place.calls.iter().chain(by_address) {
                        name.add_call(guest, call)?;
                    }
                }
            }
        }
        Some(name)
    }

    /// Adds the path to the tree that starts at `first`, and says how many steps that took.
    pub fn add_to(&self, modules: &mut Modules, first: &StaticRef<Step>, name: NameId) -> u32 {
        let mut new_steps = 0;
        let mut callee: Option<&Step> = None;
        let mut places = self.places.iter().chain(&self.startup).peekable();
        while let Some(place) = places.next() {
            let known = match callee {
                Some(callee) => callee.caller_at(place.return_address),
                None => first.get(),
            };
            if known.is_some() {
                callee = known;
                continue;
            }
            let onward = match place.unwinding {
                Unwinding::Layout(layout) if places.peek().is_some() => Onward::Caller(layout),
                _ => Onward::End(name),
            };
            let Some(step) = Step::new(modules, place.return_address, onward) else { break };
            match callee {
                Some(callee) => callee.add_caller(modules, step),
                None => first.set(step),
            }
            new_steps += 1;
            callee = Some(step);
        }
        new_steps
    }
}

impl PathName {
    fn add_call(&mut self, guest: &Guest, call: &SourceCall) -> Option<()> {
        self.add_callee(guest, call.function.as_bytes(), call.file.as_bytes(), call.line)
    }

    /// Lengthens the path by a place in a function that its last one calls.
    fn add_callee(&mut self, guest: &Guest, function: &[u8], file: &[u8], line: u32) -> Option<()> {
        self.id = adapter::call_site(guest, function, file, line, self.id);
        if self.id.0 > NEWEST_NAME.fetch_max(self.id.0, Relaxed) {
            self.new_names += 1;
        }
        if self.id == NameId::NONE { None } else { Some(()) }
    }
}

/// How many of a whole stack's outermost frames only start its thread. Sampled stacks leave out the same ones.
fn startup_len(places: &[&Place]) -> usize {
    let starts_with_any =
        |place: &Place, starts: &[&str]| starts.iter().any(|start| place.function().starts_with(start));
    // The entry point.
    let mut len = 1;
    for place in places.iter().rev().take(MAX_STARTUP_FRAMES).skip(1) {
        if starts_with_any(place, &CALLERS_OF_MAIN) {
            len += 1;
            continue;
        }
        if starts_with_any(place, &OTHER_STARTUP_FUNCTIONS) {
            len += 1;
        }
        break;
    }
    len
}
