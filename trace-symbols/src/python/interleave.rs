//! Merging a thread's Python frames with its native ones.

/// The entry of the calls at the end of a chain that was too long to follow to its end.
pub const UNKNOWN_ENTRY: u64 = u64::MAX;

/// A frame of the native stack.
#[derive(Clone, Copy, Debug)]
pub struct NativeFrame {
    /// The frame's lowest address.
    pub stack_pointer: u64,
    /// Whether the frame's code is the interpreter's own, and is to be left out.
    pub is_folded: bool,
}

/// A frame of the merged stack, by its index among the native or the Python frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A native frame.
    Native(usize),
    /// A Python frame.
    Python(usize),
}

/// Merges a thread's frames. `entries` has, for each Python frame, the address of the entry frame that it runs under.
/// All lists start with the innermost.
pub fn interleave(natives: &[NativeFrame], entries: &[u64]) -> Vec<Step> {
    let mut steps = Vec::with_capacity(natives.len() + entries.len());
    let mut next_python = 0;
    for (index, native) in natives[..placed_len(natives, entries)].iter().enumerate() {
        while entries.get(next_python).is_some_and(|&entry| entry < native.stack_pointer) {
            steps.push(Step::Python(next_python));
            next_python += 1;
        }
        if !native.is_folded {
            steps.push(Step::Native(index));
        }
    }
    steps.extend((next_python..entries.len()).map(Step::Python));
    steps
}

/// How many of the native frames have a known place among the Python frames.
fn placed_len(natives: &[NativeFrame], entries: &[u64]) -> usize {
    if entries.last() != Some(&UNKNOWN_ENTRY) {
        return natives.len();
    }
    match entries.iter().rfind(|&&entry| entry != UNKNOWN_ENTRY) {
        Some(&last_known) => natives.partition_point(|native| native.stack_pointer <= last_known),
        None => natives.iter().take_while(|native| !native.is_folded).count(),
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Native, Python};
    use super::*;

    /// A kernel, the interpreter, a library that calls back, the interpreter, and the thread's start.
    fn natives() -> [NativeFrame; 5] {
        [(100, false), (200, true), (300, false), (400, true), (500, false)]
            .map(|(stack_pointer, is_folded)| NativeFrame { stack_pointer, is_folded })
    }

    #[test]
    fn python_frames_take_the_place_of_the_native_frame_that_holds_their_entry() {
        let steps = interleave(&natives(), &[250, 250, 450]);
        assert_eq!(steps, [Native(0), Python(0), Python(1), Native(2), Python(2), Native(4)]);
    }

    #[test]
    fn a_cut_native_stack_keeps_its_python_callers() {
        assert_eq!(interleave(&natives()[..2], &[250, 450]), [Native(0), Python(0), Python(1)]);
    }

    #[test]
    fn a_cut_chain_loses_the_native_frames_that_may_be_beyond_it() {
        assert_eq!(interleave(&natives(), &[UNKNOWN_ENTRY]), [Native(0), Python(0)]);
        assert_eq!(interleave(&natives(), &[250, UNKNOWN_ENTRY]), [Native(0), Python(0), Python(1)]);
    }
}
