//! Fast-forwarding over enters and leaves whose sums are all that matters.
//!
//! Whether the next event is an enter cannot be predicted. So this loop does not branch on that, and leaves every
//! event that is out of the ordinary to [`Replay::run_while`].

use std::hint::select_unpredictable as select;

use super::decode::Replay;
use crate::format::chunk::{ENTER, LEAVE};
use crate::model::{Category, LocalNs, NameId, Open};

/// One more than the greatest id of a name.
const NAME_ID_LIMIT: u64 = 1 << 32;

/// What [`Replay::fast_forward`] has passed over.
pub(crate) struct Skipped {
    pub events: u32,
    /// The greatest depth that was entered, or at which any time was spent.
    pub max_depth: usize,
}

impl Replay {
    /// Passes over a thread's events up to the time `until`. It may stop sooner, and does stop before a detail and
    /// before the leave of a span that lasts `long_span_ns` or more.
    ///
    /// Each step of time is added to the entry in `shares` for the innermost region's category. `categories` has
    /// the category of each name id.
    #[inline]
    pub(crate) fn fast_forward(
        &mut self,
        until: LocalNs,
        long_span_ns: u64,
        categories: &[Category],
        shares: &mut [u64; Category::ALL.len()],
    ) -> Skipped {
        let until = until.min(self.head.end.get());
        let windows = &mut *self.windows;
        let stack_space = self.stack_space.as_mut_slice();
        let mut now = self.now;
        let mut depth = self.depth;
        let mut remaining = self.remaining as usize;
        let mut max_depth = 0;
        while remaining > 0 && now <= until {
            let codes = windows.codes.values(self.simd, &self.bytes.body);
            let steps = windows.steps.values(self.simd, self.bytes.steps_buffer());
            let count = codes.len().min(steps.len()).min(remaining);
            let mut skipped = 0;
            for (&code, &step) in codes[..count].iter().zip(steps) {
                // A detail counts as an enter here. Its name wraps to a huge number, so it is not plain.
                let is_enter = code != LEAVE;
                let name = code.wrapping_sub(ENTER);
                let innermost = stack_space[depth.saturating_sub(1)];
                let time = now.wrapping_add(step);
                let depth_after = select(is_enter, depth + 1, depth.wrapping_sub(1));
                let span_ns = time.wrapping_sub(innermost.start);
                let is_plain =
                    select(is_enter, name, span_ns) < select(is_enter, NAME_ID_LIMIT, long_span_ns);
                if !is_plain || step > until - now || depth_after >= stack_space.len() {
                    break;
                }
                let category = categories.get(innermost.name.0 as usize).copied().unwrap_or_default();
                shares[category as usize] += select(depth > 0, step, 0);
                max_depth = max_depth.max(select(is_enter, depth_after, select(step > 0, depth, 0)));
                // Every event writes the entry above the innermost, and only an enter keeps that entry.
                stack_space[depth] = Open { name: NameId(name as u32), start: time };
                depth = depth_after;
                now = time;
                skipped += 1;
            }
            windows.codes.advance(skipped);
            windows.steps.advance(skipped);
            remaining -= skipped;
            // Either an event needs more care, or a column has ended.
            if skipped < count.max(1) {
                break;
            }
        }
        let events = self.remaining - remaining as u32;
        self.now = now;
        self.depth = depth;
        self.remaining = remaining as u32;
        Skipped { events, max_depth }
    }
}
