//! The encoder's fast path for whole calls: a packed enter, any packed details, and the leave.
//!
//! Nothing nests in such calls, so they need no stack. Like a batch, this path stops at the first event that needs
//! more care.

use super::fast_varint::{SHORT_LIMIT, ShortVarint};
use crate::format::chunk::{DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE};
use crate::format::packed::{Form, PackedWord, detail_bytes};
use crate::format::ring::{Slot, leave_word};
use crate::model::ticks::TickSegment;
use crate::model::{Detail, LocalNs, NameId};

/// No slot adds more than this many bytes to any column.
const MAX_BYTES_PER_SLOT: usize = 16;
/// The encoder takes this many slots at a time, and any call must end within them.
const MAX_SLOTS: usize = 1024;
const BUFFER_LEN: usize = MAX_BYTES_PER_SLOT * MAX_SLOTS;

/// Space for part of a column. The length in use is kept apart, in [`Progress`], so that it can stay in a register.
struct ColumnBuffer([u8; BUFFER_LEN + MAX_BYTES_PER_SLOT]);

impl Default for ColumnBuffer {
    fn default() -> Self {
        Self([0; _])
    }
}

impl ColumnBuffer {
    /// The free bytes after the first `len`.
    #[inline(always)]
    fn room(&mut self, len: usize) -> &mut [u8] {
        // The remainder changes nothing, but spares a bounds check.
        &mut self.0[len % BUFFER_LEN..][..MAX_BYTES_PER_SLOT]
    }

    /// Puts one byte at `len`, and returns the new length.
    #[inline(always)]
    fn put_byte(&mut self, len: usize, byte: u8) -> usize {
        self.room(len)[0] = byte;
        len + 1
    }

    /// Puts at `len` a varint whose length is easy to predict, and returns the new length.
    #[inline(always)]
    fn put_varint(&mut self, mut len: usize, mut value: u64) -> usize {
        while value >= 0x80 {
            len = self.put_byte(len, value as u8 | 0x80);
            value >>= 7;
        }
        self.put_byte(len, value as u8)
    }

    /// Puts at `len` the varint of a time step, whose length is hard to predict, and returns the new length.
    #[inline(always)]
    fn put_step(&mut self, len: usize, step: u64) -> usize {
        if step >= SHORT_LIMIT.into() {
            return self.put_varint(len, step);
        }
        let varint = ShortVarint::new(step);
        self.room(len)[..2].copy_from_slice(&varint.bytes);
        len + varint.len
    }
}

/// Working space for encoding calls.
#[derive(Default)]
pub struct CallEncoder {
    codes: ColumnBuffer,
    steps: ColumnBuffer,
    details: ColumnBuffer,
}

/// The columns of the chunk that the calls go into.
pub struct CallColumns<'a> {
    pub codes: &'a mut Vec<u8>,
    pub steps: &'a mut Vec<u8>,
    pub details: &'a mut Vec<u8>,
}

/// How far [`CallEncoder::encode`] has come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// How many slots are encoded.
    pub slots: usize,
    /// How many events those slots hold.
    pub events: u32,
    /// The time of the last of those events.
    pub now: LocalNs,
    codes_len: usize,
    steps_len: usize,
    details_len: usize,
}

/// The word and time of slot `index`, if there is such a slot, and its time is on `segment` and not before `now`.
#[inline(always)]
fn timed_word(slots: &[Slot], index: usize, segment: TickSegment, now: LocalNs) -> Option<(u64, LocalNs)> {
    let Slot { ticks, word } = *slots.get(index)?;
    let time = segment.local_from_ticks(ticks)?;
    if time >= now { Some((word, time)) } else { None }
}

impl CallEncoder {
    /// Appends to `columns` the calls at the start of `slots` whose times are on `segment`, and in order from `now`.
    #[inline(never)]
    pub fn encode(
        &mut self,
        slots: &[Slot],
        segment: TickSegment,
        now: LocalNs,
        last_lengths: &mut [u64],
        columns: CallColumns,
    ) -> Progress {
        let slots = &slots[..slots.len().min(MAX_SLOTS)];
        let mut progress = Progress { now, ..Progress::default() };
        while let Some(further) = self.encode_call(slots, segment, last_lengths, progress) {
            progress = further;
        }
        columns.codes.extend_from_slice(&self.codes.0[..progress.codes_len]);
        columns.steps.extend_from_slice(&self.steps.0[..progress.steps_len]);
        columns.details.extend_from_slice(&self.details.0[..progress.details_len]);
        progress
    }

    /// Encodes the next call, whole or not at all. `done` is a copy, so giving up leaves the caller's as it was.
    #[inline(always)]
    fn encode_call(
        &mut self,
        slots: &[Slot],
        segment: TickSegment,
        last_lengths: &mut [u64],
        mut done: Progress,
    ) -> Option<Progress> {
        let (word, start) = timed_word(slots, done.slots, segment, done.now)?;
        let enter = PackedWord::parse(word).filter(|packed| packed.form == Form::Enter)?;
        let name = enter.name;
        done.codes_len = self.codes.put_varint(done.codes_len, ENTER + u64::from(name.0));
        done.steps_len = self.steps.put_step(done.steps_len, start - done.now);
        done.now = start;
        if enter.site != NameId::NONE {
            self.put_call_site(&mut done, enter.site);
        }

        // Each round finishes one packed group by writing its detail, and reads the next group's word.
        let mut detail_len = enter.detail_len;
        let mut unwritten_step = 0;
        let mut is_leave = false;
        loop {
            done.slots += 1;
            if detail_len > 0 {
                let code = if unwritten_step == 0 { DETAIL_AT_ONCE } else { DETAIL };
                done.codes_len = self.codes.put_byte(done.codes_len, code as u8);
                if unwritten_step > 0 {
                    done.steps_len = self.steps.put_step(done.steps_len, unwritten_step);
                    unwritten_step = 0;
                }
                let bytes = detail_bytes(*slots.get(done.slots)?);
                self.details.room(done.details_len).copy_from_slice(&bytes);
                done.details_len += detail_len;
                done.slots += 1;
                done.events += 1;
            }
            if is_leave {
                break;
            }
            let (word, time) = timed_word(slots, done.slots, segment, done.now)?;
            unwritten_step = time - done.now;
            done.now = time;
            (is_leave, detail_len) = match PackedWord::parse(word) {
                None if word == leave_word(name) => (true, 0),
                Some(next) if next.form == Form::Leave && next.name == name => (true, next.detail_len),
                Some(next) if next.form == Form::Alone && next.detail_len > 0 => (false, next.detail_len),
                _ => return None,
            };
        }

        *last_lengths.get_mut(name.0 as usize)? = done.now - start;
        done.codes_len = self.codes.put_byte(done.codes_len, LEAVE as u8);
        done.steps_len = self.steps.put_step(done.steps_len, unwritten_step);
        // The enter and the leave.
        done.events += 2;
        Some(done)
    }

    #[inline(always)]
    fn put_call_site(&mut self, done: &mut Progress, site: NameId) {
        let kind_and_count =
            Detail::CallSite { name: site }.with_words(|kind, words| [kind as u8, words.len() as u8]);
        done.codes_len = self.codes.put_byte(done.codes_len, DETAIL_AT_ONCE as u8);
        self.details.room(done.details_len)[..2].copy_from_slice(&kind_and_count);
        done.details_len = self.details.put_varint(done.details_len + 2, site.0.into());
        done.events += 1;
    }
}
