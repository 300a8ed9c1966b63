//! Passing over enters and leaves whose sums are all that matters.
//!
//! Whether the next event is an enter cannot be predicted. So this loop does not branch on that, and leaves every
//! event that is out of the ordinary to [`Replay::run_while`].

use std::hint::select_unpredictable as select;

use super::{ENTER, LEAVE, Replay};
use crate::{Category, LocalNs, NameId, Open};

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
        let until = until.min(self.head.end.get());
        let [code_window, step_window] = &mut *self.windows;
        let (mut now, mut depth, mut left) = (self.now, self.depth, self.remaining as usize);
        let (levels, mut deepest) = (self.levels.as_mut_slice(), 0);
        while left > 0 && now <= until {
            let codes = code_window.values(self.level, &self.bytes.body);
            let steps = step_window.values(self.level, self.bytes.with_steps());
            let (count, mut taken) = (codes.len().min(steps.len()).min(left), 0);
            for (&code, &step) in codes[..count].iter().zip(steps) {
                let (is_enter, top) = (code != LEAVE, levels[depth.saturating_sub(1)]);
                let (time, after) =
                    (now.wrapping_add(step), select(is_enter, depth + 1, depth.wrapping_sub(1)));
                let is_plain = select(is_enter, code.wrapping_sub(ENTER), time.wrapping_sub(top.start))
                    < select(is_enter, 1 << 32, long);
                if !is_plain || step > until - now || after >= levels.len() {
                    break;
                }
                let category = categories.get(top.name.0 as usize).copied().unwrap_or_default();
                shares[category as usize] += select(depth > 0, step, 0);
                deepest = deepest.max(select(is_enter, after, select(step > 0, depth, 0)));
                // Every event writes the place above the top, and only an enter keeps it.
                levels[depth] = Open { name: NameId(code.wrapping_sub(ENTER) as u32), start: time };
                (depth, now, taken) = (after, time, taken + 1);
            }
            code_window.take(taken);
            step_window.take(taken);
            left -= taken;
            if taken < count.max(1) {
                break;
            }
        }
        let events = self.remaining - left as u32;
        (self.now, self.depth, self.remaining) = (now, depth, left as u32);
        (events, deepest)
    }
}
