//! Events that share one reading of the clock, and events that happened a while ago.

use trace_core::Event;
use trace_core::packed::Group;
use trace_core::ring::{detail_word, enter_word, leave_word};

use super::{State, as_guest, record_carefully, with_local};
use crate::sys::time;

/// Calls `with` on the word of the event's slot, and the words of those that follow it.
#[inline(always)]
pub(super) fn with_words<R>(event: Event, with: impl FnOnce(u64, &[u64]) -> R) -> R {
    match event {
        Event::Enter(name) => with(enter_word(name), &[]),
        Event::Leave(name) => with(leave_word(name), &[]),
        Event::Detail(detail) => detail.with_words(
            #[inline(always)]
            |kind, words| with(detail_word(kind, words.len()), words),
        ),
    }
}

/// Records up to three events at one time, which costs little more than one.
///
/// The group is made again for the slow path, so that on the fast one it is never in memory.
#[inline(always)]
pub fn record_group(group: impl Fn() -> Group) {
    let done = match group().pack() {
        Some((word, Some(rest))) => with_local(
            #[inline(always)]
            |local| local.try_record(word, &[rest.ticks, rest.word]),
        ),
        Some((word, None)) => with_local(
            #[inline(always)]
            |local| local.try_record(word, &[]),
        ),
        None => false,
    };
    if !done {
        record_one_by_one(group());
    }
}

/// The sieve and other copies of the writer take only single events.
#[cold]
#[inline(never)]
fn record_one_by_one(group: Group) {
    group.events().for_each(|event| with_words(event, super::record_words));
}

/// The calling thread's clock, for [`record_past`]. It is 0 until the thread has recorded.
pub fn ticks() -> u64 {
    with_local(|local| {
        let producer = local.producer.get();
        if producer.limit.get() > 0 { time::ticks(producer.counts_cycles.get()) } else { 0 }
    })
}

/// Gets ready for a few calls of [`record_past`]. A stall among them would be later than they are.
pub fn expect_past() {
    with_local(|local| {
        if matches!(local.state.get(), State::Ready | State::Sieving)
            && !local.producer.get().has_room(8)
            && !local.try_extend()
        {
            as_guest(|guest| local.make_room(guest));
        }
    });
}

/// Records an enter or a leave at `ticks`, since when the thread has recorded nothing; or now, if they are 0.
pub fn record_past(word: u64, ticks: u64) {
    record_carefully(word, &[], Some(ticks).filter(|&ticks| ticks != 0));
}
