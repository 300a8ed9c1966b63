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
    use crate::packed::{Form, Group, Head};
    use crate::ring::{detail_word, encode_slots, take_timed};
    use crate::ticks::{ClockPair, TickMap};
    use crate::{Detail, TrackId, TrackKind};

    fn random_slots(seed: u64) -> Vec<Slot> {
        let mut random = fastrand::Rng::with_seed(seed);
        // With odd seeds, most slots are packed groups and details.
        let (most, details) = [(3000, 1), (4, 40)][seed as usize % 2];
        let (rare, name_bits, step_bits) = (random.u32(3..most), random.u32(1..20), random.u32(1..36));
        let (mut ticks, mut open, mut slots) = (1000_u64, Vec::new(), Vec::new());
        while slots.len() < 5000 {
            ticks += random.u64(..1 << step_bits) >> random.u32(..step_bits);
            let name = NameId(random.u32(..1 << name_bits));
            match random.u32(..rare + 3 + details).checked_sub(rare) {
                Some(0) => ticks = ticks.saturating_sub(random.u64(..100)),
                Some(1) => slots.push(Slot { ticks, word: leave_word(name) }),
                Some(2) => drop(open.pop()),
                Some(_) => {
                    let (communicator, request) = (name.0, random.u64(..) >> random.u32(..64));
                    let details = [
                        Detail::Mark { name },
                        Detail::Send { communicator, peer: 1, tag: -3, bytes: ticks >> 9, request },
                        Detail::ReceivePosted { communicator, peer: -1, tag: 300, request },
                        Detail::Repeat { calls: 9, busy_ns: 700, name, site: name },
                    ];
                    let detail = details[random.usize(..4)];
                    let (form, name) = match open.last() {
                        Some(&last) if random.bool() => (Form::Leave, last),
                        _ => ([Form::Enter, Form::Alone][random.usize(..2)], name),
                    };
                    let site = NameId(random.u32(..300) * u32::from(form == Form::Enter));
                    let group = Group { form, name, site, detail: random.bool().then_some(detail) };
                    let Some((word, rest)) =
                        group.pack().filter(|_| !matches!(detail, Detail::Repeat { .. }))
                    else {
                        detail.with_words(|kind, words| {
                            slots.push(Slot { ticks, word: detail_word(kind, words.len()) });
                            let slot = |pair: &[u64]| Slot { ticks: pair[0], word: pair[pair.len() - 1] };
                            slots.extend(words.chunks(2).map(slot));
                        });
                        continue;
                    };
                    let unpacked = Group::unpack(Head::of(word).unwrap(), || rest.unwrap());
                    assert!(unpacked.events().eq(group.events()), "{group:?}");
                    slots.extend([Slot { ticks, word }].into_iter().chain(rest));
                    open.extend((form == Form::Enter).then_some(name));
                    open.pop_if(|_| form == Form::Leave);
                }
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
                        take_timed(slot_at, &mut end, &mut clock, |time, event| {
                            (!batched).then(|| chunk.event(time, event));
                        });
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
