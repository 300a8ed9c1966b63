//! Numbering all the messages of one process.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::FxHashMap;
use trace_core::read::{Process, Track, TrackIndex};
use trace_core::{Detail, LocalNs};

use super::message::{MessageEnd, NumberedEnd};
use super::numbering::Numbering;
use super::queue::EnvelopeCount;
use crate::base::addresses::{Addresses, Envelope};
use crate::base::details::for_each_detail;

/// Nothing here asks where a detail was, so all have one position.
pub const POSITION: u64 = 0;

/// How many messages of each envelope one process has sent and received.
pub struct ProcessCounts {
    pub sends: FxHashMap<Envelope, EnvelopeCount>,
    pub receives: FxHashMap<Envelope, EnvelopeCount>,
}

/// Gives each send of the process with this index to `sent`, and each receive to `received`.
pub fn number_messages(
    process: &Process,
    index: usize,
    addresses: &Addresses,
    sent: impl FnMut(NumberedEnd),
    received: impl FnMut(NumberedEnd),
) -> ProcessCounts {
    let mut numbering = Numbering::new(sent, received);
    for (end, detail) in details_in_time_order(process, index) {
        numbering.add(addresses, end, detail, POSITION);
    }
    numbering.number_until(POSITION);
    ProcessCounts { sends: numbering.sends.counts, receives: numbering.receives.counts }
}

struct TimedDetail {
    time: LocalNs,
    /// The level of the call that the detail is in.
    depth: u32,
    detail: Detail,
}

/// A track's details about messages, from one chunk at a time.
fn message_details(track: &Track) -> impl Iterator<Item = TimedDetail> {
    track.chunks_with_details().flat_map(|chunk| {
        let mut found = Vec::new();
        for_each_detail(track, chunk, |time, detail, stack| {
            if detail.is_about_messages() {
                found.push(TimedDetail { time, depth: stack.len().saturating_sub(1) as u32, detail });
            }
        });
        found
    })
}

/// A track's place in the merge. It is no later than the track's next detail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time: LocalNs,
    track: usize,
}

/// The message details of all the process's tracks in time order, since a request may be made on one thread and
/// waited for on another.
pub fn details_in_time_order(process: &Process, index: usize) -> impl Iterator<Item = (MessageEnd, Detail)> {
    let mut details: Vec<_> = process.tracks.iter().map(|track| message_details(track).peekable()).collect();
    // A track is not read before its time comes, so threads that follow one another take no more memory than one.
    let mut turns = BinaryHeap::new();
    for (number, track) in process.tracks.iter().enumerate() {
        if let Some((start, _)) = track.extent() {
            turns.push(Reverse(Turn { time: start, track: number }));
        }
    }
    std::iter::from_fn(move || {
        loop {
            let mut first = turns.peek_mut()?;
            let Turn { time: due, track } = first.0;
            match details[track].peek() {
                None => drop(PeekMut::pop(first)),
                Some(next) if next.time > due => first.0.time = next.time,
                Some(_) => {
                    let TimedDetail { time, depth, detail } = details[track].next()?;
                    return Some((
                        MessageEnd { track: TrackIndex { process: index, track }, time, depth },
                        detail,
                    ));
                }
            }
        }
    })
}
