//! A few hundred plain enters and leaves on their way into a chunk.
//!
//! Each step is a small loop of its own, so that its state fits the registers. Each stops at the
//! first event that needs more care, which the encoder then adds alone.

use std::ops::Range;

use super::{ENTER, LEAVE};
use crate::ring::{Slot, enter_word, leave_word};
use crate::ticks::Line;
use crate::{LocalNs, MAX_DEPTH, NameId, Open, varint};

const EVENTS: usize = 256;

pub struct Batch {
    len: usize,
    /// The time before the first event, and then that of each.
    times: [LocalNs; EVENTS + 1],
    /// The slots' words, and then their codes.
    words: [u64; EVENTS],
}

impl Default for Batch {
    fn default() -> Self {
        Self { len: 0, times: [0; EVENTS + 1], words: [0; EVENTS] }
    }
}

impl Batch {
    /// Takes enters and leaves whose times are on `line`, and in order from `now`.
    #[inline(never)]
    pub fn read(&mut self, slot_at: impl Fn(u64) -> Slot, slots: Range<u64>, line: Line, mut now: LocalNs) {
        let most = (slots.end.saturating_sub(slots.start) as usize).min(EVENTS);
        let mut len = 0;
        self.times[0] = now;
        while len < most {
            let Slot { ticks, word } = slot_at(slots.start + len as u64);
            match line.local_from_ticks(ticks) {
                Some(time) if time >= now && word <= leave_word(NameId(u32::MAX)) => now = time,
                _ => break,
            }
            (self.times[len + 1], self.words[len]) = (now, word);
            len += 1;
        }
        self.len = len;
    }

    /// Keeps the events that nest and stay above `floor`, and returns the greatest depth.
    #[inline(never)]
    pub fn nest(&mut self, stack: &mut Vec<Open>, floor: usize, last_lengths: &mut [u64]) -> usize {
        let (mut open, mut len) = (std::mem::take(stack), 0);
        let (room, mut deepest) = (open.capacity().min(MAX_DEPTH), 0);
        for (word, &time) in self.words[..self.len].iter_mut().zip(&self.times[1..]) {
            let name = NameId(*word as u32);
            if *word == enter_word(name) {
                if open.len() >= room {
                    break;
                }
                open.push(Open { name, start: time });
                deepest = deepest.max(open.len());
                *word = ENTER + u64::from(name.0);
            } else {
                let (Some(last), Some(length)) = (open.last(), last_lengths.get_mut(name.0 as usize)) else {
                    break;
                };
                if last.name != name || open.len() <= floor {
                    break;
                }
                *length = time - last.start;
                open.pop();
                *word = LEAVE;
            }
            len += 1;
        }
        (*stack, self.len) = (open, len);
        deepest
    }

    /// Appends the events to two columns, and returns their number and the last time.
    #[inline(never)]
    pub fn write(&mut self, codes: &mut Vec<u8>, steps: &mut Vec<u8>) -> (usize, LocalNs) {
        let words = &mut self.words[..self.len];
        varint::put_all(codes, words);
        for (step, (later, earlier)) in words.iter_mut().zip(self.times[1..].iter().zip(&self.times)) {
            *step = later - earlier;
        }
        varint::put_all(steps, words);
        (self.len, self.times[self.len])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::{ChunkEncoder, Columns, TrackState};
    use crate::ring::{detail_word, encode_slots, take_event};
    use crate::ticks::{ClockPair, TickMap};
    use crate::{TrackId, TrackKind};

    fn random_slots(seed: u64) -> Vec<Slot> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rare, name_bits, step_bits) = (random.u32(3..3000), random.u32(1..20), random.u32(1..36));
        let (mut ticks, mut open, mut slots) = (1000_u64, Vec::new(), Vec::new());
        while slots.len() < 5000 {
            ticks += random.u64(..1 << step_bits) >> random.u32(..step_bits);
            let name = NameId(random.u32(..1 << name_bits));
            match random.u32(..rare + 4).checked_sub(rare) {
                Some(0) => ticks = ticks.saturating_sub(random.u64(..100)),
                Some(1) => slots.push(Slot { ticks, word: leave_word(name) }),
                Some(2) => {
                    slots.extend([Slot { ticks, word: detail_word(2, 1) }, Slot { ticks: 1, word: 0 }])
                }
                Some(_) => drop(open.pop()),
                None if random.bool() => {
                    slots.extend(open.pop().map(|name| Slot { ticks, word: leave_word(name) }))
                }
                None => {
                    open.push(name);
                    slots.push(Slot { ticks, word: enter_word(name) });
                }
            }
        }
        slots
    }

    #[test]
    fn batches_give_the_same_bytes_as_single_events() {
        let pairs = [(0, 5), (30_000, 10_000), (1 << 34, 1 << 32)].map(|(ticks, ns)| ClockPair { ticks, ns });
        for seed in 0..200 {
            let slots = random_slots(seed);
            let slot_at = |at: u64| slots[at as usize];
            let [fast, slow] = [true, false].map(|batched| {
                let (mut track, mut columns) =
                    (TrackState::new(TrackId(1), TrackKind::Thread), Columns::default());
                let (mut clock, mut out, mut at) = (TickMap::new(pairs.to_vec()), Vec::new(), 0);
                for stop in [700, 701, 3000, 4998] {
                    let mut chunk = ChunkEncoder::new(&mut track, &mut columns);
                    let mut end = at;
                    while end < stop {
                        let (ticks, event) = take_event(slot_at, &mut end);
                        if !batched {
                            chunk.event(clock.local_from_ticks(ticks), event.unwrap());
                        }
                    }
                    if batched {
                        assert_eq!(encode_slots(slot_at, at, end, &mut clock, &mut chunk), end);
                    }
                    at = end;
                    chunk.finish(&mut out, 0, at);
                }
                (out, track.last_lengths().to_vec())
            });
            assert!(fast == slow, "seed {seed}");
        }
    }
}
