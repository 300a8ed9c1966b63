//! Passing over enters and leaves whose sums are all that matters.
//!
//! Whether the next event is an enter, and how many bytes its numbers take, cannot be predicted. So this loop
//! branches on neither, and leaves every event that is out of the ordinary to [`Replay::run_while`].

use std::hint::select_unpredictable as select;

use super::{ENTER, LEAVE, Replay};
use crate::{Category, LocalNs, NameId, Open};

/// One glide goes at most this many levels deeper than it starts.
const DEEPER: usize = 16;

impl Replay {
    /// Passes over a thread's events up to the time `until`. It may stop sooner, and does before a detail and
    /// before the leave of a span that lasts `long`.
    ///
    /// Adds the time to the `shares` of the innermost regions' categories, which are by name. Returns how many
    /// events it has passed, and the deepest level that it has entered or spent any time at.
    #[inline]
    pub(crate) fn glide(
        &mut self,
        until: LocalNs,
        long: u64,
        categories: &[Category],
        shares: &mut [u64; Category::ALL.len()],
    ) -> (u32, usize) {
        let (body, until) = (self.body.as_slice(), until.min(self.head.end.get()));
        let ([mut codes, mut steps, details], mut now, mut left) = (self.at, self.now, self.remaining);
        let (mut depth, mut deepest) = (self.stack.len(), 0);
        let room = (self.head.max_depth.get() as usize).clamp(depth, depth + DEEPER);
        // Every event writes the place above the top, and only an enter keeps it.
        self.stack.resize(room + 1, Open { name: NameId::NONE, start: 0 });
        let stack = self.stack.as_mut_slice();
        while left > 0
            && let Some(&code) = body.get(codes..).and_then(<[u8]>::first_chunk)
            && let Some(&step) = body.get(steps..).and_then(<[u8]>::first_chunk)
        {
            let code = u64::from(u16::from_le_bytes(code));
            let is_two = code >> 7 & 1;
            let code = code & 0x7f | (code >> 8 << 7) & is_two.wrapping_neg();
            let step = u32::from_le_bytes(step);
            let ends = !step & 0x8080_8080;
            let bits = step & (ends ^ ends.wrapping_sub(1));
            let step =
                u64::from(bits & 0x7f | bits >> 1 & 0x3f80 | bits >> 2 & 0x1f_c000 | bits >> 3 & 0xfe0_0000);

            let (time, is_enter, top) = (now + step, code != LEAVE, stack[depth.saturating_sub(1)]);
            let after = select(is_enter, depth + 1, depth.wrapping_sub(1));
            let is_plain = select(is_enter, code.wrapping_sub(ENTER), time - top.start)
                < select(is_enter, (1 << 14) - ENTER, long);
            if !is_plain || ends == 0 || time > until || after > room {
                break;
            }
            let category = categories.get(top.name.0 as usize).copied().unwrap_or_default();
            shares[category as usize] += select(depth > 0, step, 0);
            deepest = deepest.max(select(is_enter, after, select(step > 0, depth, 0)));
            stack[depth] = Open { name: NameId(code.wrapping_sub(ENTER) as u32), start: time };
            (depth, now, left) = (after, time, left - 1);
            (codes, steps) = (codes + 1 + is_two as usize, steps + 1 + ends.trailing_zeros() as usize / 8);
        }
        self.stack.truncate(depth);
        let events = self.remaining - left;
        (self.at, self.now, self.remaining) = ([codes, steps, details], now, left);
        (events, deepest)
    }
}
