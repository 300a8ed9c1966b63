//! A few hundred plain enters and leaves on their way into a chunk.
//!
//! Each step is a small loop of its own, so that it takes vector instructions or its state fits the registers. Each
//! stops at the first event that needs more care, which the encoder then adds alone.

use super::{ENTER, LEAVE, MAX_NAMES};
use crate::ring::Slot;
use crate::ticks::Line;
use crate::varint::{self, GROUP};
use crate::vector::{Level, Vectors, vectorised};
use crate::{LocalNs, MAX_DEPTH, NameId, Open};

const EVENTS: usize = 32 * GROUP;
/// Times are kept in 32 bits, in which the batch starts here.
const START: u32 = 1 << 31;
/// Levels are kept in 8 bits, in which the first enter would take this one.
const MIDDLE: usize = 128;
const ONES: u64 = u64::MAX / 0xff;

/// Each column has a group to spare, and holds anything past `len`.
#[repr(C, align(64))]
pub struct Batch {
    /// A name above a time. A leave's less its enter's is the span's length, if their names agree.
    entries: [u64; EVENTS + GROUP],
    /// Each entry less the one before it on its level.
    lengths: [u64; EVENTS + GROUP],
    /// The times again, after a group that ends with [`START`].
    times: [u32; GROUP + EVENTS + GROUP],
    names: [u32; EVENTS + GROUP],
    steps: [u32; EVENTS + GROUP],
    /// 1 for a leave, and 0 for an enter.
    leaves: [u8; EVENTS + 2 * GROUP],
    levels: [u8; EVENTS + 2 * GROUP],
    /// By level, the last entry on it.
    tops: [u64; 256],
    column: [u8; 5 * (EVENTS + GROUP)],
    len: usize,
    /// The time that is 0 in 32 bits. It may have wrapped.
    base: LocalNs,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            entries: [0; _],
            lengths: [0; _],
            times: [START; _],
            names: [0; _],
            steps: [0; _],
            leaves: [0; _],
            levels: [0; _],
            tops: [0; _],
            column: [0; _],
            len: 0,
            base: 0,
        }
    }
}

/// Cuts `len` short at the first index for which `is_odd` holds. It seldom does.
#[inline(always)]
fn cut(len: &mut usize, mut is_odd: impl Iterator<Item = bool> + Clone) {
    if is_odd.clone().fold(false, |any, is_odd| any | is_odd) {
        *len = is_odd.position(|is_odd| is_odd).unwrap_or(*len);
    }
}

impl Batch {
    /// Takes enters and leaves whose times are on `line`, and in order from `now`.
    #[inline(never)]
    pub fn read(&mut self, level: Level, slots: &[Slot], line: Line, now: LocalNs) {
        let slots = &slots[..slots.len().min(EVENTS)];
        (self.len, self.base) = (0, now.wrapping_sub(START.into()));
        if slots.first().is_none_or(|&slot| self.read_one(0, slot, line)) {
            return;
        }
        vectorised!(level, |_| {
            let mut len = 0;
            for group in slots.as_chunks::<GROUP>().0 {
                let (first, mut is_odd) = (len.min(EVENTS), false);
                for (index, &slot) in group.iter().enumerate() {
                    is_odd |= self.read_one(first + index, slot, line);
                }
                if is_odd {
                    break;
                }
                len += GROUP;
            }
            while slots.get(len).is_some_and(|&slot| !self.read_one(len, slot, line)) {
                len += 1;
            }
            let times = self.times[GROUP - 1..].iter().zip(&self.times[GROUP..]);
            for (step, (before, time)) in self.steps[..len].iter_mut().zip(times) {
                *step = time.wrapping_sub(*before);
            }
            self.len = len;
            cut(&mut self.len, self.steps[..len].iter().map(|&step| step >= START));
        });
    }

    /// Says whether the slot is unfit for a batch.
    #[inline(always)]
    fn read_one(&mut self, index: usize, Slot { ticks, word }: Slot, line: Line) -> bool {
        let time = line.at(ticks).wrapping_sub(self.base);
        (self.entries[index], self.times[GROUP + index]) = (word << 32 | time, time as u32);
        (self.names[index], self.leaves[index]) = (word as u32, (word >> 32) as u8);
        !line.holds(ticks) | (time >> 31 != 1) | (word & !(1 << 32) >= MAX_NAMES as u64)
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Keeps the events that nest and stay above `floor`, and returns the greatest depth.
    ///
    /// Whether the next event is an enter cannot be predicted, so both kinds do the same: each takes its level's place
    /// on the stack, and an enter's length goes to name 0.
    #[inline(never)]
    pub fn nest(
        &mut self,
        level: Level,
        stack: &mut Vec<Open>,
        floor: usize,
        last_lengths: &mut Vec<u64>,
    ) -> usize {
        let depth = stack.len();
        let (lowest, highest) = vectorised!(level, |_| {
            self.find_levels(depth - floor, MAX_DEPTH - depth);
            // A second time only if a leave has the wrong name, or its enter is too long ago.
            loop {
                let len = self.len;
                let lowest = usize::from(
                    self.levels[..len].iter().fold(MIDDLE as u8, |least, &level| least.min(level)),
                );
                self.pair_up(lowest, &stack[depth + lowest - MIDDLE..]);
                let pairs = self.lengths[..len].iter().zip(&self.leaves);
                cut(&mut self.len, pairs.map(|(&length, &leaves)| (length >> 32 != 0) & (leaves != 0)));
                if self.len == len {
                    self.note_lengths(last_lengths);
                    break (lowest, self.levels[..len].iter().fold(0, |most, &level| most.max(level)));
                }
            }
        });
        let Some(last) = self.len.checked_sub(1) else { return depth };
        let after = usize::from(self.levels[last]) + 1 - usize::from(self.leaves[last]);
        stack.truncate(depth + lowest - MIDDLE);
        let open = |&entry: &u64| Open {
            name: NameId((entry >> 32) as u32),
            start: self.base.wrapping_add(u64::from(entry as u32)),
        };
        stack.extend(self.tops[lowest..after].iter().map(open));
        depth + usize::from(highest) + 1 - MIDDLE
    }

    /// Gives each event the level of its span, for as long as that is at most so far below and above the start.
    #[inline(always)]
    fn find_levels(&mut self, below: usize, above: usize) {
        let (mut depth, mut len) = (MIDDLE as u64, 0);
        let eights = self.leaves.as_chunks().0.iter().zip(self.levels.as_chunks_mut().0);
        for (leaves, levels) in eights.take(self.len.div_ceil(8)) {
            if !(16..240).contains(&depth) {
                break;
            }
            // Eight running sums in one multiplication.
            let leaves = u64::from_le_bytes(*leaves) & ONES;
            let so_far = leaves.wrapping_mul(ONES);
            *levels = (depth * ONES + 0x0706_0504_0302_0100 + leaves - 2 * so_far).to_le_bytes();
            (depth, len) = (depth + 8 - 2 * (so_far >> 56), len + 8);
        }
        len = len.min(self.len);
        self.len = len;
        let (least, past) = (MIDDLE.saturating_sub(below) as u8, (MIDDLE + above).min(255) as u8);
        cut(&mut self.len, self.levels[..len].iter().map(|&level| (level < least) | (level >= past)));
    }

    /// Fills `lengths` and `tops`, given the regions that are open from level `lowest` up.
    #[inline(always)]
    fn pair_up(&mut self, lowest: usize, open: &[Open]) {
        for (top, open) in self.tops[lowest..].iter_mut().zip(open) {
            let time = u32::try_from(open.start.wrapping_sub(self.base));
            // No leave has that name.
            *top = time.map_or(1 << 63, |time| u64::from(open.name.0) << 32 | u64::from(time));
        }
        for ((length, &entry), &level) in
            self.lengths[..self.len].iter_mut().zip(&self.entries).zip(&self.levels)
        {
            *length = entry.wrapping_sub(std::mem::replace(&mut self.tops[usize::from(level)], entry));
        }
    }

    /// Notes the leaves' lengths, and turns the names into codes.
    #[inline(always)]
    fn note_lengths(&mut self, last_lengths: &mut Vec<u64>) {
        let (places, mut most) = (&mut self.times[GROUP..][..self.len], 0);
        for ((place, name), &leaves) in places.iter_mut().zip(&mut self.names).zip(&self.leaves) {
            (*place, *name) = if leaves == 0 { (0, *name + ENTER as u32) } else { (*name, LEAVE as u32) };
            most = most.max(*place);
        }
        last_lengths.resize(last_lengths.len().max(most as usize + 1), 0);
        let last_lengths = last_lengths.as_mut_slice();
        let (fours, rest) = places.as_chunks::<4>();
        let mut note = |(&place, &length): (&u32, &u64)| last_lengths[place as usize] = length;
        for (places, lengths) in fours.iter().zip(self.lengths.as_chunks::<4>().0) {
            places.iter().zip(lengths).for_each(&mut note);
        }
        rest.iter().zip(&self.lengths[4 * fours.len()..]).for_each(note);
    }

    /// Appends the events to two columns, and returns their number and the last time, unless there are none.
    #[inline(never)]
    pub fn write(
        &mut self,
        level: Level,
        codes: &mut Vec<u8>,
        steps: &mut Vec<u8>,
    ) -> Option<(usize, LocalNs)> {
        let len = self.len;
        let now = self.base.wrapping_add(u64::from(self.entries[len.checked_sub(1)?] as u32));
        vectorised!(level, |vectors| {
            put_column(vectors, codes, &mut self.column, &mut self.names, len);
            put_column(vectors, steps, &mut self.column, &mut self.steps, len);
        });
        Some((len, now))
    }
}

#[inline(always)]
fn put_column(vectors: impl Vectors, out: &mut Vec<u8>, space: &mut [u8], values: &mut [u32], len: usize) {
    // What fills the last group must not make it look long.
    values[len..][..GROUP].fill(0);
    let mut end = 0;
    for (first, group) in (0..len).step_by(GROUP).zip(values.as_chunks().0) {
        end = varint::put_group(vectors, space, end, group, GROUP.min(len - first));
    }
    out.extend_from_slice(&space[..end]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::{ChunkEncoder, Columns, TrackState};
    use crate::packed::{Form, Group, Head};
    use crate::ring::{Slots, detail_word, encode_slots, enter_word, leave_word, take_timed};
    use crate::ticks::{ClockPair, TickMap};
    use crate::{Detail, TrackId, TrackKind};

    fn random_slots(seed: u64) -> Vec<Slot> {
        let mut random = fastrand::Rng::with_seed(seed);
        // With odd seeds, most slots are packed groups and details.
        let (most, details) = [(3000, 1), (4, 40)][seed as usize % 2];
        let (rare, name_bits, step_bits) = (random.u32(3..most), random.u32(1..20), random.u32(1..36));
        let (mut ticks, mut open, mut slots) = (1000_u64, Vec::new(), Vec::new());
        while slots.len() < 5000 {
            // Some go hundreds of levels down and up again.
            let leaving = if seed.is_multiple_of(3) { [10, 90][slots.len() / 700 % 2] } else { 50 };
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
                None if random.u64(..100) < leaving => {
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
                (out, track.last_lengths().get(1..).unwrap_or_default().to_vec())
            };
            let slow = encode(None);
            for level in Level::available() {
                assert!(encode(Some(level)) == slow, "seed {seed}, {level:?}");
            }
        }
    }
}
