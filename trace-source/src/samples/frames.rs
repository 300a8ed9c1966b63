//! The frames of a sampled stack that a timeline shows.
//!
//! A stack ends at an MPI function that is recorded exactly, since what the library does within is noise. The
//! frames of rtrace's own wrappers are left out, unless the sample was taken in one of them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::Category;
use trace_core::model::meaning::Paradigm;
use trace_core::read::Process;
use trace_core::read::{Function, StackFrame, Stacks};
use trace_core::samples::PathId;
use trace_core::text::mix;

/// What the names of rtrace's own libraries begin with.
const TRACER_LIBRARY: &str = "librtrace";

/// A function and all its callers, within one process. Samples that share a frame join into one box there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FrameId(u64);

/// A sampled function, as a timeline names and colours it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShownFunction {
    /// The function's name. A function that is recorded exactly too has the name of its region.
    pub name: Arc<str>,
    /// The category of that region, or of the tracer. Any other function is the user's.
    pub category: Category,
}

/// One frame of a shown stack.
pub(crate) struct Frame<'a> {
    pub id: FrameId,
    pub shown: &'a ShownFunction,
    pub place: StackFrame,
}

/// How each of a process's functions is shown, by its id.
pub(super) fn shown_functions(process: &Process, stacks: &Stacks) -> Vec<ShownFunction> {
    let mpi_calls = process.names().all().iter().filter(|name| name.meaning.paradigm == Paradigm::Mpi);
    let mpi_calls = FxHashMap::from_iter(mpi_calls.map(|name| (name.text.as_str(), name.category)));
    let show = |function: &Function| {
        let file_name = function.binary.rsplit('/').next().unwrap_or_default();
        if file_name.starts_with(TRACER_LIBRARY) {
            return ShownFunction { name: "rtrace".into(), category: Category::Tracer };
        }
        // An MPI library has each function under two names, and `PMPI_Send` is `MPI_Send`.
        let call = function.name.strip_prefix('P').unwrap_or(&function.name);
        match mpi_calls.get(call) {
            Some(&category) => ShownFunction { name: call.into(), category },
            None => ShownFunction { name: function.name.clone(), category: Category::User },
        }
    };
    stacks.functions().iter().map(show).collect()
}

/// The shown frames of a path, outermost first. There is at least one.
pub(super) fn frames_of<'a>(stacks: &Stacks, functions: &'a [ShownFunction], path: PathId) -> Vec<Frame<'a>> {
    let all = stacks.frames(path);
    let innermost = all.len() - 1;
    let mut frames = Vec::with_capacity(all.len());
    let mut hash = 0;
    for (depth, place) in all.into_iter().enumerate() {
        let shown = &functions[place.function.0 as usize];
        let is_tracer = shown.category == Category::Tracer;
        if is_tracer && depth < innermost {
            continue;
        }
        // All of the tracer's functions count as one.
        let number = if is_tracer { u32::MAX } else { place.function.0 };
        hash = mix(hash ^ (1 << 32 | u64::from(number)));
        frames.push(Frame { id: FrameId(hash), shown, place });
        if shown.category != Category::User {
            break;
        }
    }
    frames
}
