//! Call paths as cells.

use trace_analysis::Frame;

use crate::table::Cell;
use crate::units::ELLIPSIS;

/// A long call path keeps this many frames at each end, or a deep recursion would print its depth squared.
pub(super) const FRAMES_AT_EACH_END: usize = 64;

/// A call path for a column in [`Unit::CallPath`](crate::table::Unit::CallPath). A long one loses its middle.
pub(super) fn call_path_cell<'a>(frames: &[Frame]) -> Cell<'a> {
    if frames.len() <= 2 * FRAMES_AT_EACH_END {
        return Cell::list(frames.iter().map(Frame::label));
    }
    abridged_call_path_cell(&frames[..FRAMES_AT_EACH_END], &frames[frames.len() - FRAMES_AT_EACH_END..])
}

/// The two ends of a long call path, with an ellipsis between them.
pub(super) fn abridged_call_path_cell<'a, 'f>(
    outermost: impl IntoIterator<Item = &'f Frame>,
    innermost: impl IntoIterator<Item = &'f Frame>,
) -> Cell<'a> {
    let mut labels: Vec<String> = outermost.into_iter().map(Frame::label).collect();
    labels.push(ELLIPSIS.to_owned());
    labels.extend(innermost.into_iter().map(Frame::label));
    Cell::list(labels)
}
