//! An asynchronous end closes the latest begin of its key: on its own thread if there is one, else in its own
//! process, else anywhere. Processes and threads often count their ids alone.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::halves::{Half, OpenBegins, Output, SEARCH_LIMIT};
use crate::import::spans::Item;

/// Where a begin is among the open ones. The fields sort from the widest to the narrowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    /// What the begin shares with its end.
    key: u64,
    /// The location of the begin's category, which tells its process.
    location: u64,
    thread: u64,
    /// How many begins came before this one.
    sequence: u64,
}

impl Slot {
    /// Splits a half's words into its slot, with a sequence of 0, and its details.
    fn split_from(words: &[u64]) -> Option<(Self, &[u64])> {
        let (&[key, location, thread], details) = words.split_first_chunk()?;
        Some((Self { key, location, thread, sequence: 0 }, details))
    }

    fn on_same_thread(self) -> RangeInclusive<Self> {
        Self { sequence: 0, ..self }..=Self { sequence: u64::MAX, ..self }
    }

    fn in_same_process(self) -> RangeInclusive<Self> {
        Self { thread: 0, sequence: 0, ..self }..=Self { thread: u64::MAX, sequence: u64::MAX, ..self }
    }

    fn anywhere(self) -> RangeInclusive<Self> {
        let first = Self { key: self.key, location: 0, thread: 0, sequence: 0 };
        let last = Self { key: self.key, location: u64::MAX, thread: u64::MAX, sequence: u64::MAX };
        first..=last
    }
}

#[derive(Default)]
pub struct AsyncBegins {
    open: BTreeMap<Slot, Half>,
    begun: u64,
}

impl AsyncBegins {
    /// Takes out the nearest and latest begin that `fits`, for an end at `slot`.
    fn take(&mut self, slot: Slot, fits: impl Fn(&Half) -> bool) -> Option<Half> {
        let candidates = |slots: RangeInclusive<Slot>| {
            let last_ones = self.open.range(slots).rev().take(SEARCH_LIMIT);
            last_ones.filter(|(_, begin)| fits(begin)).map(|(&slot, _)| slot)
        };
        // Only one thread's begins are in the order of their times.
        let found = candidates(slot.on_same_thread())
            .next()
            .or_else(|| candidates(slot.in_same_process()).max_by_key(|slot| slot.sequence))
            .or_else(|| candidates(slot.anywhere()).max_by_key(|slot| slot.sequence))?;
        self.open.remove(&found)
    }
}

impl OpenBegins for AsyncBegins {
    fn push(&mut self, begin: &Item, words: &[u64]) {
        let Some((slot, details)) = Slot::split_from(words) else { return };
        let begin = Item { location: slot.location as u32, ..*begin };
        self.open.insert(Slot { sequence: self.begun, ..slot }, Half::new(begin, details));
        self.begun += 1;
    }

    fn close_named(&mut self, end: &Item, words: &[u64], output: &mut Output) -> bool {
        let Some((slot, details)) = Slot::split_from(words) else { return false };
        // An end that comes with nothing open belongs to a span that began before the trace.
        if !self.open.range(slot.anywhere()).any(|(_, begin)| begin.precedes(end)) {
            return false;
        }
        let Some(begin) = self.take(slot, |begin| begin.item.name == end.name) else { return false };
        output.add(begin, end, details);
        true
    }

    fn close_any(&mut self, end: &Item, words: &[u64], output: &mut Output) {
        let Some((slot, details)) = Slot::split_from(words) else { return };
        match self.take(slot, |begin| begin.precedes(end)) {
            Some(begin) => output.add(begin, end, details),
            None => output.unpaired.ends += 1,
        }
    }

    fn finish(self, output: &mut Output) {
        // An interval cannot be unfinished, and any length would be a guess.
        output.unpaired.async_begins += self.open.len() as u64;
        for begin in self.open.into_values() {
            output.add_endless(begin);
        }
    }
}
