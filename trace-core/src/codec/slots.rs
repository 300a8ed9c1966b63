//! A ring's slots on their way into a chunk.

use super::encode::ChunkEncoder;
use crate::format::chunk::CHUNK_EVENTS;
use crate::format::packed::{PackedGroup, PackedWord};
use crate::format::ring::{Slot, Slots, take_event};
use crate::model::ticks::TickMap;
use crate::model::{Detail, Event, LocalNs};

/// Passes to `visit` the event at position `*at`, or each event of the packed group there, and moves past it.
/// All times are converted to nanoseconds.
#[inline]
pub fn take_timed(slots: Slots, at: &mut u64, clock: &mut TickMap, mut visit: impl FnMut(LocalNs, Event)) {
    let Slot { ticks, word } = slots.at(*at);
    let time = clock.local_from_ticks(ticks);
    if let Some(packed) = PackedWord::parse(word) {
        let group = PackedGroup::unpack(packed, || slots.at(*at + 1));
        *at += 1 + u64::from(packed.detail_len > 0);
        // Unlike a `for` loop, `for_each` compiles the group's few events to straight-line code.
        group.events().for_each(|event| visit(time, event));
        return;
    }
    let (_, Some(mut event)) = take_event(slots, at) else { return };
    if let Event::Detail(Detail::Repeat { busy_ns, .. }) = &mut event {
        // A ring has this field in ticks.
        *busy_ns = clock.segment().ns_from_ticks(*busy_ns);
    }
    visit(time, event);
}

/// Encodes about a chunk's worth of the slots in `from..to`, and returns the position reached.
#[inline]
pub fn encode_slots(slots: Slots, from: u64, to: u64, clock: &mut TickMap, chunk: &mut ChunkEncoder) -> u64 {
    let stop = to.min(from + CHUNK_EVENTS as u64);
    let mut at = from;
    // A polling loop's counts, and the detail that marks a stretch, stay in one chunk with their leave.
    let mut awaits_leave = false;
    while at < stop || (awaits_leave && at < to) {
        // One event goes in alone. That also moves the clock to the segment that the fast paths will use.
        take_timed(slots, &mut at, clock, |time, event| {
            chunk.event(time, event);
            awaits_leave = matches!(event, Event::Detail(detail) if detail.precedes_leave());
        });
        while !awaits_leave && at < stop {
            let next = slots.from(at);
            let next = &next[..next.len().min((stop - at) as usize)];
            let taken = match next.first().and_then(|slot| PackedWord::parse(slot.word)) {
                Some(_) => chunk.add_packed_calls(next, clock.segment()),
                None => chunk.add_plain_events(next, clock.segment()),
            };
            if taken == 0 {
                break;
            }
            at += taken as u64;
        }
    }
    chunk.offer_time_for_drops(clock.latest());
    at.min(to)
}
