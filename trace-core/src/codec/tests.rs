//! The encoder's fast paths against its slow path, on seeded random rings.

use super::simd::Level;
use super::{ChunkEncoder, Columns, TrackState, encode_slots, take_timed};
use crate::format::packed::{Form, PackedGroup, PackedWord};
use crate::format::ring::{Slot, Slots, detail_word, enter_word, leave_word};
use crate::model::ticks::{ClockPair, TickMap};
use crate::model::{Detail, NameId, TrackId, TrackKind};

/// A ring that is being filled at random.
struct RandomRing {
    random: fastrand::Rng,
    ticks: u64,
    open: Vec<NameId>,
    slots: Vec<Slot>,
}

impl RandomRing {
    fn push(&mut self, word: u64) {
        self.slots.push(Slot { ticks: self.ticks, word });
    }

    fn random_detail(&mut self, name: NameId) -> Detail {
        let communicator = name.0;
        let request = self.random.u64(..) >> self.random.u32(..64);
        match self.random.usize(..4) {
            0 => Detail::Mark { name },
            1 => Detail::Send { communicator, peer: 1, tag: -3, bytes: self.ticks >> 9, request },
            2 => Detail::ReceivePosted { communicator, peer: -1, tag: 300, request },
            _ => Detail::Repeat { calls: 9, busy_ns: 700, name, site: name },
        }
    }

    fn push_plain_detail(&mut self, detail: Detail) {
        detail.with_words(|kind, words| {
            self.push(detail_word(kind, words.len()));
            for pair in words.chunks(2) {
                self.slots.push(Slot { ticks: pair[0], word: pair[pair.len() - 1] });
            }
        });
    }

    /// Adds a packed group, or only its detail if the group cannot be packed.
    fn push_group(&mut self, name: NameId) {
        let detail = self.random_detail(name);
        let (form, name) = match self.open.last() {
            Some(&innermost) if self.random.bool() => (Form::Leave, innermost),
            _ => ([Form::Enter, Form::Alone][self.random.usize(..2)], name),
        };
        let site = NameId(self.random.u32(..300) * u32::from(form == Form::Enter));
        let group = PackedGroup { form, name, site, detail: self.random.bool().then_some(detail) };
        let packed = if matches!(detail, Detail::Repeat { .. }) { None } else { group.pack() };
        let Some((word, second_slot)) = packed else {
            self.push_plain_detail(detail);
            return;
        };
        let unpacked = PackedGroup::unpack(PackedWord::parse(word).unwrap(), || second_slot.unwrap());
        assert!(unpacked.events().eq(group.events()), "{group:?}");
        self.push(word);
        self.slots.extend(second_slot);
        match form {
            Form::Enter => self.open.push(name),
            Form::Leave => drop(self.open.pop()),
            Form::Alone => {}
        }
    }
}

fn random_slots(seed: u64) -> Vec<Slot> {
    let mut random = fastrand::Rng::with_seed(seed);
    // With odd seeds, most slots are packed groups and details.
    let (max_plain_weight, group_weight) = if seed.is_multiple_of(2) { (3000, 1) } else { (4, 40) };
    let plain_weight = random.u32(3..max_plain_weight);
    let name_bits = random.u32(1..20);
    let step_bits = random.u32(1..36);
    let mut ring = RandomRing { random, ticks: 1000, open: Vec::new(), slots: Vec::new() };
    while ring.slots.len() < 5000 {
        // Some rings go hundreds of levels down and up again.
        let leave_percent = if seed.is_multiple_of(3) { [10, 90][ring.slots.len() / 700 % 2] } else { 50 };
        ring.ticks += ring.random.u64(..1 << step_bits) >> ring.random.u32(..step_bits);
        let name = NameId(ring.random.u32(..1 << name_bits));
        match ring.random.u32(..plain_weight + 3 + group_weight).checked_sub(plain_weight) {
            // Three faults: time goes backwards, a leave has no enter, and an enter has no leave.
            Some(0) => ring.ticks = ring.ticks.saturating_sub(ring.random.u64(..100)),
            Some(1) => ring.push(leave_word(name)),
            Some(2) => drop(ring.open.pop()),
            Some(_) => ring.push_group(name),
            None if ring.random.u64(..100) < leave_percent => {
                if let Some(innermost) = ring.open.pop() {
                    ring.push(leave_word(innermost));
                }
            }
            None => {
                ring.open.push(name);
                ring.push(enter_word(name));
            }
        }
    }
    ring.slots
}

#[derive(PartialEq)]
struct Encoded {
    frames: Vec<u8>,
    last_lengths: Vec<u64>,
}

/// Encodes the slots as four chunks: by the fast paths with the given instructions, or else one event at a time.
fn encode(slots: Slots, fast_paths: Option<Level>) -> Encoded {
    let pairs = [(0, 5), (30_000, 10_000), (1 << 34, 1 << 32)].map(|(ticks, ns)| ClockPair { ticks, ns });
    let mut clock = TickMap::new(pairs.to_vec());
    let mut track = TrackState::new(TrackId(1), TrackKind::Thread);
    let mut columns = Columns::using(fast_paths.unwrap_or(Level::Portable));
    let mut frames = Vec::new();
    let mut start = 0;
    for stop in [700, 701, 3000, 4998] {
        let mut chunk = ChunkEncoder::new(&mut track, &mut columns);
        let mut end = start;
        while end < stop {
            take_timed(slots, &mut end, &mut clock, |time, event| {
                if fast_paths.is_none() {
                    chunk.event(time, event);
                }
            });
        }
        if fast_paths.is_some() {
            assert_eq!(encode_slots(slots, start, end, &mut clock, &mut chunk), end);
        }
        chunk.finish(&mut frames, 0, end);
        start = end;
    }
    Encoded { frames, last_lengths: track.last_lengths().get(1..).unwrap_or_default().to_vec() }
}

#[test]
fn batches_give_the_same_bytes_as_single_events() {
    for seed in 0..200 {
        let ring = random_slots(seed);
        let (before_end, after_end) = ring.split_at(seed as usize * 23);
        let slots = Slots::new(0, before_end, after_end);
        let slow = encode(slots, None);
        for level in Level::available() {
            assert!(encode(slots, Some(level)) == slow, "seed {seed}, {level:?}");
        }
    }
}
