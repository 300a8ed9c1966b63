//! How an event is laid out in a ring's slots.
//!
//! An event's first slot holds its time and its *word*, which says what happened. A detail's own *words* fill the
//! slots after that, two to a slot.

use trace_core::format::ring::{Slot, Slots, detail_word, enter_word, leave_word, take_event};
use trace_core::{Detail, Event, NameId};

/// The region that a word enters or leaves, if it does either.
#[inline(always)]
pub fn name_in(word: u64) -> NameId {
    NameId(word as u32)
}

/// The kind that [`detail_word`] has put into a word.
#[inline(always)]
pub fn detail_kind_in(word: u64) -> u32 {
    (word >> 32) as u32 - 1
}

/// Calls `act` on an event's word, and on the words of the slots that follow it.
#[inline(always)]
pub fn with_words<R>(event: Event, act: impl FnOnce(u64, &[u64]) -> R) -> R {
    match event {
        Event::Enter(name) => act(enter_word(name), &[]),
        Event::Leave(name) => act(leave_word(name), &[]),
        Event::Detail(detail) => detail.with_words(
            #[inline(always)]
            |kind, words| act(detail_word(kind, words.len()), words),
        ),
    }
}

/// The slot that holds one or two of a detail's words.
#[inline(always)]
pub fn slot_of_words(words: &[u64]) -> Slot {
    Slot { ticks: words[0], word: words.get(1).copied().unwrap_or(0) }
}

/// The slots of details that all happen at `time`.
pub fn slots_of(time: u64, details: &[Detail]) -> Vec<Slot> {
    // Most details take two slots, and a caller may add a leave.
    let mut slots = Vec::with_capacity(2 * details.len() + 1);
    for detail in details {
        detail.with_words(|kind, words| {
            slots.push(Slot { ticks: time, word: detail_word(kind, words.len()) });
            slots.extend(words.chunks(2).map(slot_of_words));
        });
    }
    slots
}

/// The details that [`slots_of`] has put into `slots`, without any of a kind that this copy of the writer does not know.
pub fn details_in(slots: &[Slot]) -> Vec<Detail> {
    let mut details = Vec::new();
    let mut position = 0;
    while position < slots.len() as u64 {
        if let (_, Some(Event::Detail(detail))) = take_event(Slots::new(0, slots, &[]), &mut position) {
            details.push(detail);
        }
    }
    details
}
