//! The encoder's fast path for plain enters and leaves, a few hundred at a time.
//!
//! A batch goes through three steps: [`Batch::read`], [`Batch::nest`] and [`Batch::write`]. Each step is made of
//! small loops, so that each loop takes SIMD instructions or has its state in registers. A step cuts the batch
//! short at the first event that needs more care, and the encoder then adds that event alone.
//!
//! To keep the arrays narrow, a batch counts times and depths from its own start:
//!
//! - A *short time* has 32 bits, and is [`START_TIME`] at the batch's start.
//! - A *level* is the depth of an event's span in 8 bits. An enter at the batch's start has [`START_LEVEL`].

use super::fast_varint::{self, GROUP, MAX_U32_LEN};
use super::simd::{Level as SimdLevel, SimdOps, with_simd};
use super::track_state::MAX_NAMES;
use crate::format::chunk::{ENTER, LEAVE};
use crate::format::ring::Slot;
use crate::model::ticks::TickSegment;
use crate::model::{LocalNs, MAX_DEPTH, NameId, Open};

const MAX_EVENTS: usize = 32 * GROUP;
/// The short time of the batch's start. Spans that began up to about two seconds earlier still have a short time.
const START_TIME: u32 = 1 << 31;
/// The level that an enter at the batch's start has.
const START_LEVEL: usize = 128;
const LEVEL_COUNT: usize = 256;
/// From a level in this range, eight more events cannot leave the range of a byte.
const SAFE_LEVELS: std::ops::Range<u64> = 16..240;
/// The bit by which a leave's word in a ring differs from the enter's.
const LEAVE_BIT: u64 = 1 << 32;
/// An entry whose name no leave has.
const UNMATCHABLE_ENTRY: u64 = 1 << 63;
/// A 1 in each of eight bytes.
const ONES: u64 = u64::MAX / 0xff;
/// Each of eight bytes holds its own index.
const BYTE_INDEXES: u64 = 0x0706_0504_0302_0100;

/// One array for each property of the events. Each array has a group to spare, and holds anything past `len`.
#[repr(C, align(64))]
pub struct Batch {
    /// Each event's name in the top half, and its short time in the bottom half.
    /// A leave's entry less its enter's is the span's length, if their names agree.
    entries: [u64; MAX_EVENTS + GROUP],
    /// Each entry less the entry before it on its level.
    lengths: [u64; MAX_EVENTS + GROUP],
    /// Each event's short time, after a first group that ends with [`START_TIME`].
    times: [u32; GROUP + MAX_EVENTS + GROUP],
    /// Each event's name, and after [`Batch::nest`] its code.
    names: [u32; MAX_EVENTS + GROUP],
    /// Each event's time less that of the event before.
    steps: [u32; MAX_EVENTS + GROUP],
    /// 1 for a leave, and 0 for an enter.
    is_leave: [u8; MAX_EVENTS + 2 * GROUP],
    levels: [u8; MAX_EVENTS + 2 * GROUP],
    /// For each level, the last entry on that level.
    last_entries: [u64; LEVEL_COUNT],
    /// Space for the varints of one column.
    varints: [u8; MAX_U32_LEN * (MAX_EVENTS + GROUP)],
    len: usize,
    /// The time whose short time is 0. It may have wrapped.
    base: LocalNs,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            entries: [0; _],
            lengths: [0; _],
            times: [START_TIME; _],
            names: [0; _],
            steps: [0; _],
            is_leave: [0; _],
            levels: [0; _],
            last_entries: [0; _],
            varints: [0; _],
            len: 0,
            base: 0,
        }
    }
}

/// The lowest and highest level in a batch.
struct LevelRange {
    lowest: usize,
    highest: u8,
}

/// Cuts `len` short at the first index that is unfit.
#[inline(always)]
fn cut_at_first(len: &mut usize, mut is_unfit: impl Iterator<Item = bool> + Clone) {
    // There seldom is one, and a pass that never stops early takes SIMD instructions.
    let has_any = is_unfit.clone().fold(false, |any, is_unfit| any | is_unfit);
    if has_any {
        *len = is_unfit.position(|is_unfit| is_unfit).unwrap_or(*len);
    }
}

impl Batch {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Fills the batch with enters and leaves whose times are on `segment`, and in order from `now`.
    #[inline(never)]
    pub fn read(&mut self, simd: SimdLevel, slots: &[Slot], segment: TickSegment, now: LocalNs) {
        let slots = &slots[..slots.len().min(MAX_EVENTS)];
        self.len = 0;
        self.base = now.wrapping_sub(START_TIME.into());
        let Some(&first) = slots.first() else { return };
        let is_first_unfit = self.read_slot(0, first, segment);
        if is_first_unfit {
            return;
        }
        with_simd!(simd, |_| {
            // Whole groups go first, with no branch within a group.
            let mut len = 0;
            let (groups, _) = slots.as_chunks::<GROUP>();
            for group in groups {
                // The `min` changes nothing, but spares the loop its bounds checks.
                let first = len.min(MAX_EVENTS);
                let mut has_unfit = false;
                for (index, &slot) in group.iter().enumerate() {
                    has_unfit |= self.read_slot(first + index, slot, segment);
                }
                if has_unfit {
                    break;
                }
                len += GROUP;
            }
            // Single slots follow, up to the first that is unfit.
            while slots.get(len).is_some_and(|&slot| !self.read_slot(len, slot, segment)) {
                len += 1;
            }
            self.find_steps(len);
        });
    }

    /// Stores a slot as event `index`, and returns true if the slot is unfit for a batch.
    #[inline(always)]
    fn read_slot(&mut self, index: usize, Slot { ticks, word }: Slot, segment: TickSegment) -> bool {
        let time = segment.convert(ticks).wrapping_sub(self.base);
        self.entries[index] = word << 32 | time;
        self.times[GROUP + index] = time as u32;
        self.names[index] = word as u32;
        self.is_leave[index] = (word >> 32) as u8;
        let is_off_segment = !segment.contains(ticks);
        let is_too_early_or_late = time >> 31 != 1;
        let is_not_plain = word & !LEAVE_BIT >= MAX_NAMES as u64;
        is_off_segment | is_too_early_or_late | is_not_plain
    }

    /// Fills `steps` for the first `len` events, and ends the batch there or where time goes backwards.
    #[inline(always)]
    fn find_steps(&mut self, len: usize) {
        let time_pairs = self.times[GROUP - 1..].iter().zip(&self.times[GROUP..]);
        for (step, (before, time)) in self.steps[..len].iter_mut().zip(time_pairs) {
            *step = time.wrapping_sub(*before);
        }
        self.len = len;
        cut_at_first(&mut self.len, self.steps[..len].iter().map(|&step| step >= START_TIME));
    }

    /// Keeps the events that nest properly and leave `min_depth` regions open, applies them to `stack` and
    /// `last_lengths`, and returns the greatest depth.
    ///
    /// Whether the next event is an enter cannot be predicted, so both kinds of event do the same: each becomes
    /// the last entry on its level, and an enter's meaningless length goes to name 0.
    #[inline(never)]
    pub fn nest(
        &mut self,
        simd: SimdLevel,
        stack: &mut Vec<Open>,
        min_depth: usize,
        last_lengths: &mut Vec<u64>,
    ) -> usize {
        let depth = stack.len();
        let LevelRange { lowest, highest } = with_simd!(simd, |_| {
            self.find_levels(depth - min_depth, MAX_DEPTH - depth);
            let lowest = self.match_leaves(stack);
            self.note_lengths(last_lengths);
            let highest = self.levels[..self.len].iter().fold(0, |most, &level| most.max(level));
            LevelRange { lowest, highest }
        });
        let Some(last) = self.len.checked_sub(1) else { return depth };
        let first_free_level = usize::from(self.levels[last]) + 1 - usize::from(self.is_leave[last]);
        let open_region =
            |&entry: &u64| Open { name: NameId((entry >> 32) as u32), start: self.time_of(entry) };
        stack.truncate(depth + lowest - START_LEVEL);
        stack.extend(self.last_entries[lowest..first_free_level].iter().map(open_region));
        depth + usize::from(highest) + 1 - START_LEVEL
    }

    #[inline(always)]
    fn time_of(&self, entry: u64) -> LocalNs {
        self.base.wrapping_add(u64::from(entry as u32))
    }

    /// Fills `levels`, and cuts the batch where it goes too many levels below or above its start.
    #[inline(always)]
    fn find_levels(&mut self, room_below: usize, room_above: usize) {
        let mut next_level = START_LEVEL as u64;
        let mut len = 0;
        let (is_leave_by_eights, _) = self.is_leave.as_chunks::<8>();
        let (levels_by_eights, _) = self.levels.as_chunks_mut::<8>();
        for (is_leave, levels) in is_leave_by_eights.iter().zip(levels_by_eights).take(self.len.div_ceil(8)) {
            if !SAFE_LEVELS.contains(&next_level) {
                break;
            }
            // One multiplication gives each byte the number of leaves up to and including its event.
            let is_leave = u64::from_le_bytes(*is_leave) & ONES;
            let leaves_so_far = is_leave.wrapping_mul(ONES);
            // Eight enters would climb by one each. Each leave goes down instead, and has its enter's level.
            *levels = (next_level * ONES + BYTE_INDEXES + is_leave - 2 * leaves_so_far).to_le_bytes();
            next_level = next_level + 8 - 2 * (leaves_so_far >> 56);
            len += 8;
        }
        len = len.min(self.len);
        self.len = len;
        let lowest_allowed = START_LEVEL.saturating_sub(room_below) as u8;
        let too_high = (START_LEVEL + room_above).min(LEVEL_COUNT - 1) as u8;
        let is_unfit = self.levels[..len].iter().map(|&level| (level < lowest_allowed) | (level >= too_high));
        cut_at_first(&mut self.len, is_unfit);
    }

    /// Pairs each leave with its enter, and returns the lowest level. The batch is cut at a leave that has the
    /// wrong name, or whose enter is too long ago for a short time.
    #[inline(always)]
    fn match_leaves(&mut self, stack: &[Open]) -> usize {
        // The loop goes round again only after a cut, to forget the events past that cut.
        loop {
            let len = self.len;
            let lowest = self.levels[..len].iter().fold(START_LEVEL as u8, |least, &level| least.min(level));
            let lowest = usize::from(lowest);
            self.find_lengths(lowest, &stack[stack.len() + lowest - START_LEVEL..]);
            let events = self.lengths[..len].iter().zip(&self.is_leave);
            let is_mismatched = events.map(|(&length, &is_leave)| (length >> 32 != 0) & (is_leave != 0));
            cut_at_first(&mut self.len, is_mismatched);
            if self.len == len {
                return lowest;
            }
        }
    }

    /// Fills `lengths` and `last_entries`, given the regions that are open from level `lowest` up.
    #[inline(always)]
    fn find_lengths(&mut self, lowest: usize, open_regions: &[Open]) {
        for (last_entry, open) in self.last_entries[lowest..].iter_mut().zip(open_regions) {
            *last_entry = match u32::try_from(open.start.wrapping_sub(self.base)) {
                Ok(time) => u64::from(open.name.0) << 32 | u64::from(time),
                Err(_) => UNMATCHABLE_ENTRY,
            };
        }
        let events = self.lengths[..self.len].iter_mut().zip(&self.entries).zip(&self.levels);
        for ((length, &entry), &level) in events {
            let previous_entry = std::mem::replace(&mut self.last_entries[usize::from(level)], entry);
            *length = entry.wrapping_sub(previous_entry);
        }
    }

    /// Stores each leave's length in `last_lengths`, and turns `names` into codes.
    #[inline(always)]
    fn note_lengths(&mut self, last_lengths: &mut Vec<u64>) {
        // The times have served, so their space takes each event's index in `last_lengths`.
        let indexes = &mut self.times[GROUP..][..self.len];
        let mut highest_index = 0;
        for ((index, name), &is_leave) in indexes.iter_mut().zip(&mut self.names).zip(&self.is_leave) {
            *index = if is_leave == 0 { 0 } else { *name };
            *name = if is_leave == 0 { *name + ENTER as u32 } else { LEAVE as u32 };
            highest_index = highest_index.max(*index);
        }
        last_lengths.resize(last_lengths.len().max(highest_index as usize + 1), 0);
        let last_lengths = last_lengths.as_mut_slice();
        // Four events at a time, since the compiler does not unroll this loop by itself.
        let (indexes_by_fours, other_indexes) = indexes.as_chunks::<4>();
        let (lengths_by_fours, _) = self.lengths.as_chunks::<4>();
        for (indexes, lengths) in indexes_by_fours.iter().zip(lengths_by_fours) {
            for (&index, &length) in indexes.iter().zip(lengths) {
                last_lengths[index as usize] = length;
            }
        }
        for (&index, &length) in other_indexes.iter().zip(&self.lengths[4 * indexes_by_fours.len()..]) {
            last_lengths[index as usize] = length;
        }
    }

    /// Appends the events to the two columns, and returns the last event's time. An empty batch gives `None`.
    #[inline(never)]
    pub fn write(&mut self, simd: SimdLevel, codes: &mut Vec<u8>, steps: &mut Vec<u8>) -> Option<LocalNs> {
        let len = self.len;
        let last_time = self.time_of(self.entries[len.checked_sub(1)?]);
        with_simd!(simd, |ops| {
            put_column(ops, codes, &mut self.varints, &mut self.names, len);
            put_column(ops, steps, &mut self.varints, &mut self.steps, len);
        });
        Some(last_time)
    }
}

/// Appends the first `len` of `values` to `out` as varints, by way of `space`.
#[inline(always)]
fn put_column(simd: impl SimdOps, out: &mut Vec<u8>, space: &mut [u8], values: &mut [u32], len: usize) {
    // What fills the last group must not make that group's values look long.
    values[len..][..GROUP].fill(0);
    let (groups, _) = values.as_chunks();
    let mut end = 0;
    for (first, group) in (0..len).step_by(GROUP).zip(groups) {
        end = fast_varint::put_group(simd, space, end, group, GROUP.min(len - first));
    }
    out.extend_from_slice(&space[..end]);
}
