//! What is attached to one span: its attributes, messages, links and call site.

use trace_core::read::{Cancel, Cancelled, Track};
use trace_core::{Detail, Open, Span};

use crate::base::details::{Interval, for_each_detail};

/// The first `most` details that are directly in `span`, or attached to it if it is an interval.
pub fn details_of(track: &Track, span: Span, most: usize) -> Result<Vec<Detail>, Cancelled> {
    // An interval's details have the time of its start.
    let last_time = if track.is_nested() { span.end } else { span.start };
    let mut found = Vec::new();
    for chunk in track.chunks_in(span.start, last_time + 1) {
        let stays_deeper = track.is_nested() && track.chunks()[chunk].head.min_depth.get() > span.depth + 1;
        if stays_deeper {
            continue;
        }
        add_details_in_chunk(track, chunk, span, &mut found);
        if found.len() >= most {
            break;
        }
    }
    Cancel::check_here()?;
    found.truncate(most);
    Ok(found)
}

fn add_details_in_chunk(track: &Track, chunk: usize, span: Span, found: &mut Vec<Detail>) {
    let as_open = Open { name: span.name, start: span.start };
    let mut is_after_interval = false;
    for_each_detail(track, chunk, |time, detail, stack| {
        if let Some(interval) = Interval::of(time, detail) {
            is_after_interval = interval.span == span;
            return;
        }
        let is_point =
            matches!(detail, Detail::Mark { .. } | Detail::Counter { .. } | Detail::CounterInt { .. });
        let is_directly_inside = stack.len() == span.depth as usize + 1 && stack.last() == Some(&as_open);
        if !is_point && (is_directly_inside || is_after_interval) {
            found.push(detail);
        }
    });
}
