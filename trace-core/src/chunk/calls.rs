//! Whole calls on their way into a chunk: a packed enter, any packed details, and the leave.
//!
//! Nothing nests in them, so they need no stack. Like a batch, it stops at the first event that needs
//! more care.

use super::{DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE};
use crate::packed::{Form, Head, bytes_of};
use crate::ring::{Slot, leave_word};
use crate::ticks::Line;
use crate::{Detail, LocalNs, NameId, varint};

/// No slot adds more than this to any column.
const MOST: usize = 16;
/// It takes this many slots at a time, and any call must end within them.
const SLOTS: usize = 1024;

/// Part of a column. Its length is kept apart, so that it can stay in a register.
struct Bytes([u8; MOST * SLOTS + MOST]);

impl Bytes {
    #[inline(always)]
    fn room(&mut self, len: usize) -> &mut [u8] {
        &mut self.0[len % (MOST * SLOTS)..][..MOST]
    }

    /// Puts a varint whose length is easy to predict at `len`, and returns where it ends.
    #[inline(always)]
    fn put(&mut self, mut len: usize, mut value: u64) -> usize {
        while value >= 0x80 {
            self.room(len)[0] = value as u8 | 0x80;
            (len, value) = (len + 1, value >> 7);
        }
        self.room(len)[0] = value as u8;
        len + 1
    }

    /// The same for a step, whose length is not.
    #[inline(always)]
    fn put_step(&mut self, len: usize, value: u64) -> usize {
        if value >= 1 << 14 {
            return self.put(len, value);
        }
        let (pair, bytes) = varint::short(value);
        self.room(len)[..2].copy_from_slice(&pair);
        len + bytes
    }
}

/// The codes, the steps and the details.
pub struct Calls([Bytes; 3]);

impl Default for Calls {
    fn default() -> Self {
        Self([(); 3].map(|()| Bytes([0; _])))
    }
}

/// How far [`Calls::run`] has come.
#[derive(Clone, Copy)]
pub struct Taken {
    pub reached: usize,
    pub events: u32,
    pub now: LocalNs,
    lens: [usize; 3],
}

impl Calls {
    /// Appends to the three columns the calls whose times are on `line` and in order from `now`.
    #[inline(never)]
    pub fn run(
        &mut self,
        slots: &[Slot],
        (line, now): (Line, LocalNs),
        last_lengths: &mut [u64],
        columns: [&mut Vec<u8>; 3],
    ) -> Taken {
        let slots = &slots[..slots.len().min(SLOTS)];
        let mut taken = Taken { reached: 0, events: 0, now, lens: [0; 3] };
        while let Some(further) = self.call(slots, line, last_lengths, taken) {
            taken = further;
        }
        for ((column, bytes), len) in columns.into_iter().zip(&self.0).zip(taken.lens) {
            column.extend_from_slice(&bytes.0[..len]);
        }
        taken
    }

    /// Takes one call, whole or not at all.
    #[inline(always)]
    fn call(
        &mut self,
        slots: &[Slot],
        line: Line,
        last_lengths: &mut [u64],
        Taken { reached: mut at, mut events, now, lens: [mut code, mut step, mut detail] }: Taken,
    ) -> Option<Taken> {
        let [codes, steps, details] = &mut self.0;
        let next = |at: usize, now| {
            let Slot { ticks, word } = *slots.get(at)?;
            Some((word, line.local_from_ticks(ticks).filter(|&time| time >= now)?))
        };
        let (word, start) = next(at, now)?;
        let Head { name, site, mut len, .. } = Head::of(word).filter(|head| head.form == Form::Enter)?;
        (code, step) = (codes.put(code, ENTER + u64::from(name.0)), steps.put_step(step, start - now));
        if site != NameId::NONE {
            codes.room(code)[0] = DETAIL_AT_ONCE as u8;
            details.room(detail)[..2]
                .copy_from_slice(&[Detail::CallSite { name }.with_words(|kind, _| kind as u8), 1]);
            (code, detail, events) = (code + 1, details.put(detail + 2, site.0.into()), events + 1);
        }
        let (mut now, mut ahead, mut leaves) = (start, 0, false);
        loop {
            at += 1;
            if len > 0 {
                codes.room(code)[0] = if ahead == 0 { DETAIL_AT_ONCE } else { DETAIL } as u8;
                if ahead > 0 {
                    step = steps.put_step(step, std::mem::take(&mut ahead));
                }
                details.room(detail).copy_from_slice(&bytes_of(*slots.get(at)?));
                (at, code, detail, events) = (at + 1, code + 1, detail + len, events + 1);
            }
            if leaves {
                break;
            }
            let (word, time) = next(at, now)?;
            (now, ahead) = (time, time - now);
            (leaves, len) = match Head::of(word) {
                None if word == leave_word(name) => (true, 0),
                Some(Head { form: Form::Leave, name: left, len, .. }) if left == name => (true, len),
                Some(Head { form: Form::Alone, len: len @ 1.., .. }) => (false, len),
                _ => return None,
            };
        }
        *last_lengths.get_mut(name.0 as usize)? = now - start;
        codes.room(code)[0] = LEAVE as u8;
        Some(Taken {
            reached: at,
            events: events + 2,
            now,
            lens: [code + 1, steps.put_step(step, ahead), detail],
        })
    }
}
