//! Putting a sample's Python frames in the place of the interpreter's own.

use trace_symbols::python::{NativeFrame, Step, UNKNOWN_ENTRY, interleave};

use super::exchange::PythonFrame;
use crate::unwind::{Place, Unwound};

/// A stack that has Python frames, from the innermost.
pub struct MergedStack {
    pub places: Vec<Place>,
    /// Whether the outermost place is known to be the thread's first.
    pub is_whole: bool,
}

/// The native frames of a stack. Readers leave out the thread's entry point, which must therefore not be folded.
fn native_frames(unwound: &Unwound) -> Vec<NativeFrame> {
    let mut frames = Vec::with_capacity(unwound.places.len());
    for (place, position) in unwound.places.iter().zip(unwound.positions) {
        let is_folded = unwound.binaries.interpreter(place.binary).is_some();
        frames.push(NativeFrame { stack_pointer: position.stack_pointer, is_folded });
    }
    if unwound.is_whole
        && let Some(entry_point) = frames.last_mut()
    {
        entry_point.is_folded = false;
    }
    frames
}

/// The stack with its Python frames, unless Python would show none, as while it starts.
pub fn with_frames(unwound: &mut Unwound, mut frames: Vec<PythonFrame>) -> Option<MergedStack> {
    let is_cut = frames.last()?.entry == UNKNOWN_ENTRY;
    frames.retain(|frame| frame.code.is_shown_at(frame.instruction));
    if is_cut {
        frames.last_mut()?.entry = UNKNOWN_ENTRY;
    }
    let entries: Vec<u64> = frames.iter().map(|frame| frame.entry).collect();
    if entries.is_empty() {
        return None;
    }
    let steps = interleave(&native_frames(unwound), &entries);
    let is_whole = unwound.is_whole && steps.last() == Some(&Step::Native(unwound.places.len() - 1));
    let place_of = |step| match step {
        Step::Native(index) => unwound.places[index],
        Step::Python(index) => {
            let PythonFrame { code, instruction, .. } = &frames[index];
            unwound.binaries.python_place(&code.function, &code.file, code.line_at(*instruction))
        }
    };
    Some(MergedStack { places: steps.into_iter().map(place_of).collect(), is_whole })
}

/// The stack with `[python]` for each stretch of the interpreter's frames.
pub fn without_frames(unwound: &mut Unwound) -> MergedStack {
    let unread = unwound.binaries.unread_python_place();
    let mut places = Vec::new();
    for (&place, frame) in unwound.places.iter().zip(native_frames(unwound)) {
        if !frame.is_folded {
            places.push(place);
        } else if places.last() != Some(&unread) {
            places.push(unread);
        }
    }
    MergedStack { places, is_whole: unwound.is_whole }
}
