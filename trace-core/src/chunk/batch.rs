//! A few hundred plain enters and leaves on their way into a chunk.
//!
//! Each step is a small loop of its own, so that it takes vector instructions or its state fits the registers. Each
//! stops at the first event that needs more care, which the encoder then adds alone.

use std::array::from_fn;

use super::{ENTER, LEAVE};
use crate::ring::{Slot, leave_word};
use crate::ticks::Line;
use crate::varint::{self, GROUP};
use crate::vector::{Level, Vectors, vectorised};
use crate::{LocalNs, MAX_DEPTH, NameId, Open};

/// The slots that are read at once.
const STRIDE: usize = 16;
/// The first is read alone.
const EVENTS: usize = 1 + 32 * STRIDE;
/// One batch goes at most this many levels deeper than it starts.
const DEEPER: usize = 32;
const LAST_PLAIN_WORD: u64 = leave_word(NameId(u32::MAX));

pub struct Batch {
    len: usize,
    /// The time before the first event, and then that of each.
    times: [LocalNs; 1 + EVENTS + GROUP],
    words: [u64; EVENTS + GROUP],
    column: [u8; 10 * (EVENTS + GROUP)],
}

impl Default for Batch {
    fn default() -> Self {
        Self { len: 0, times: [0; _], words: [0; _], column: [0; _] }
    }
}

impl Batch {
    /// Takes enters and leaves whose times are on `line`, and in order from `now`.
    #[inline(never)]
    pub fn read(&mut self, level: Level, slots: &[Slot], line: Line, now: LocalNs) {
        let slots = &slots[..slots.len().min(EVENTS)];
        (self.len, self.times[0]) = (0, now);
        self.read_singly(&slots[..slots.len().min(1)], line);
        if self.len > 0 {
            vectorised!(level, |_| self.read_strides(slots, line));
            self.read_singly(slots, line);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn read_singly(&mut self, slots: &[Slot], line: Line) {
        let (mut len, mut now) = (self.len, self.times[self.len]);
        for &Slot { ticks, word } in &slots[len..] {
            match line.local_from_ticks(ticks) {
                Some(time) if time >= now && word <= LAST_PLAIN_WORD => now = time,
                _ => break,
            }
            (self.times[len + 1], self.words[len]) = (now, word);
            len += 1;
        }
        self.len = len;
    }

    #[inline(always)]
    fn read_strides(&mut self, slots: &[Slot], line: Line) {
        let mut len = self.len;
        while let Some(stride) = slots[len - 1..].first_chunk::<{ STRIDE + 1 }>() {
            let (times, words) = (&mut self.times[len + 1..][..STRIDE], &mut self.words[len..][..STRIDE]);
            let mut is_odd = false;
            for index in 0..STRIDE {
                let Slot { ticks, word } = stride[index + 1];
                is_odd |= !line.holds(ticks) | (ticks < stride[index].ticks) | (word > LAST_PLAIN_WORD);
                (times[index], words[index]) = (line.at(ticks), word);
            }
            if is_odd {
                break;
            }
            len += STRIDE;
        }
        self.len = len;
    }

    /// Keeps the events that nest and stay above `floor`, and returns the greatest depth.
    ///
    /// Whether the next event is an enter cannot be predicted, so both kinds do the same: each takes its level's place
    /// on the stack, and an enter's length goes to name 0.
    #[inline(never)]
    pub fn nest(&mut self, stack: &mut Vec<Open>, floor: usize, last_lengths: &mut [u64]) -> usize {
        let mut depth = stack.len() - floor;
        stack.resize(
            (stack.len() + DEEPER.min(self.len)).min(MAX_DEPTH),
            Open { name: NameId::NONE, start: 0 },
        );
        let (levels, mut deepest, mut len) = (&mut stack[floor..], 0, 0);
        for (&word, &time) in self.words[..self.len].iter().zip(&self.times[1..]) {
            let (name, leaves) = (word as u32, (word >> 32) as usize);
            let (level, if_leaves) = (depth.wrapping_sub(leaves), (leaves as u32).wrapping_neg());
            let (Some(open), Some(length)) =
                (levels.get_mut(level), last_lengths.get_mut((name & if_leaves) as usize))
            else {
                break;
            };
            if (open.name.0 ^ name) & if_leaves != 0 {
                break;
            }
            *length = time.wrapping_sub(open.start);
            *open = Open { name: NameId(name), start: time };
            depth = level + (leaves ^ 1);
            (deepest, len) = (deepest.max(depth), len + 1);
        }
        stack.truncate(floor + depth);
        self.len = len;
        floor + deepest
    }

    /// Appends the events to two columns, and returns their number and the last time.
    #[inline(never)]
    pub fn write(&mut self, level: Level, codes: &mut Vec<u8>, steps: &mut Vec<u8>) -> (usize, LocalNs) {
        let (len, now) = (self.len, self.times[self.len]);
        vectorised!(level, |vectors| {
            // What fills the last group must not make it look long.
            self.words[len..][..GROUP].fill(0);
            self.times[len + 1..][..GROUP].fill(now);
            let Self { times, words, column, .. } = self;
            put_column(
                vectors,
                codes,
                column,
                len,
                #[inline(always)]
                |first| {
                    let words = &words[first..][..GROUP];
                    from_fn(
                        #[inline(always)]
                        |index| if words[index] >> 32 == 0 { ENTER + words[index] } else { LEAVE },
                    )
                },
            );
            put_column(
                vectors,
                steps,
                column,
                len,
                #[inline(always)]
                |first| {
                    let times = &times[first..][..=GROUP];
                    from_fn(
                        #[inline(always)]
                        |index| times[index + 1] - times[index],
                    )
                },
            );
        });
        (len, now)
    }
}

#[inline(always)]
fn put_column(
    vectors: impl Vectors,
    out: &mut Vec<u8>,
    space: &mut [u8],
    len: usize,
    group_from: impl Fn(usize) -> [u64; GROUP],
) {
    let mut end = 0;
    for first in (0..len).step_by(GROUP) {
        end = varint::put_group(vectors, space, end, &group_from(first), GROUP.min(len - first));
    }
    out.extend_from_slice(&space[..end]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::{ChunkEncoder, Columns, TrackState};
    use crate::packed::{Form, Group, Head};
    use crate::ring::{Slots, detail_word, encode_slots, enter_word, take_timed};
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
            let (first, second) = slots.split_at(seed as usize * 23);
            let slots = Slots::new(0, first, second);
            let encode = |level: Option<Level>| {
                let mut track = TrackState::new(TrackId(1), TrackKind::Thread);
                let mut columns = Columns::using(level.unwrap_or(Level::Portable));
                let (mut clock, mut out, mut at) = (TickMap::new(pairs.to_vec()), Vec::new(), 0);
                for stop in [700, 701, 3000, 4998] {
                    let mut chunk = ChunkEncoder::new(&mut track, &mut columns);
                    let mut end = at;
                    while end < stop {
                        take_timed(slots, &mut end, &mut clock, |time, event| {
                            level.is_none().then(|| chunk.event(time, event));
                        });
                    }
                    if level.is_some() {
                        assert_eq!(encode_slots(slots, at, end, &mut clock, &mut chunk), end);
                    }
                    at = end;
                    chunk.finish(&mut out, 0, at);
                }
                (out, track.last_lengths().get(1..).map(<[u64]>::to_vec))
            };
            let slow = encode(None);
            for level in Level::available() {
                assert!(encode(Some(level)) == slow, "seed {seed}, {level:?}");
            }
        }
    }
}
