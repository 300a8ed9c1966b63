//! Chunk bodies back to events.

use std::sync::Arc;

use super::{ChunkHead, DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE};
use crate::{Detail, LocalNs, Malformed, NameId, Open, varint};

/// Receives a track's events in the order in which they were recorded.
///
/// `stack` is always the regions that were open just before the event, outermost first.
#[allow(unused_variables)]
pub trait Visitor {
    /// A region was entered.
    fn enter(&mut self, time: LocalNs, name: NameId, stack: &[Open]) {}
    /// The region `open`, which is the last of `stack`, was left.
    fn leave(&mut self, time: LocalNs, open: Open, stack: &[Open]) {}
    /// Something else happened.
    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {}
}

/// Ignores everything.
impl Visitor for () {}

/// A position in one chunk. Cloning it is cheap, and gives a way to look ahead.
#[derive(Clone)]
pub struct Replay {
    pub(super) head: ChunkHead,
    pub(super) body: Arc<Vec<u8>>,
    /// The next byte of the codes, the time steps and the details.
    pub(super) at: [usize; 3],
    pub(super) remaining: u32,
    pub(crate) now: LocalNs,
    pub(super) stack: Vec<Open>,
}

const OUTSIDE: Malformed = Malformed("an event lies outside its chunk");

impl Replay {
    /// Starts before the first event of the chunk with this head and decompressed body.
    pub fn new(head: ChunkHead, body: Vec<u8>) -> Result<Self, Malformed> {
        let [stack_len, codes_len, steps_len] = head.column_lens.map(|len| len.get() as usize);
        let now = if head.is_unordered() { 0 } else { head.start.get() };
        let mut stack = Vec::new();
        let (mut at, mut start) = (0, now);
        for _ in 0..head.start_depth.get() {
            let name = NameId(varint::take_u32(&body, &mut at)?);
            start = start.checked_sub(varint::take(&body, &mut at)?).ok_or(OUTSIDE)?;
            stack.push(Open { name, start });
        }
        stack.reverse();
        Ok(Self {
            head,
            body: Arc::new(body),
            at: [stack_len, stack_len + codes_len, stack_len + codes_len + steps_len],
            remaining: head.events.get(),
            now,
            stack,
        })
    }

    /// The regions that are open here, outermost first.
    pub fn stack(&self) -> &[Open] {
        &self.stack
    }

    /// Whether every event has been visited.
    pub fn is_done(&self) -> bool {
        self.remaining == 0
    }

    /// Visits the remaining details without their times, which spares decoding the events between them.
    pub fn skim(&self, mut visit: impl FnMut(Detail)) {
        let mut at = self.at[2];
        while at < self.body.len()
            && let Ok(detail) = take_detail(&self.body, &mut at, &self.head, self.head.start.get())
        {
            detail.into_iter().for_each(&mut visit);
        }
    }

    /// Visits all remaining events.
    pub fn finish(&mut self, visitor: &mut impl Visitor) -> Result<(), Malformed> {
        self.run_while(visitor, |_, _| true)
    }

    /// Visits events for as long as `go` accepts the next one's time and the depth before it.
    #[inline]
    pub fn run_while(
        &mut self,
        visitor: &mut impl Visitor,
        go: impl Fn(LocalNs, usize) -> bool,
    ) -> Result<(), Malformed> {
        if self.head.is_unordered() { self.run::<true>(visitor, go) } else { self.run::<false>(visitor, go) }
    }

    #[inline]
    fn run<const UNORDERED: bool>(
        &mut self,
        visitor: &mut impl Visitor,
        go: impl Fn(LocalNs, usize) -> bool,
    ) -> Result<(), Malformed> {
        let body = self.body.as_slice();
        let (start, end) = (self.head.start.get(), self.head.end.get());
        let max_depth = self.head.max_depth.get() as usize;
        let [mut codes, mut steps, _] = self.at;
        let (mut now, mut remaining) = (self.now, self.remaining);
        let stack = &mut self.stack;
        // If an error returns early, nothing is left to visit.
        self.remaining = 0;
        while remaining > 0 {
            let (mut next_code, mut next_step) = (codes, steps);
            let code = varint::take(body, &mut next_code)?;
            let step = if code == DETAIL_AT_ONCE { 0 } else { varint::take(body, &mut next_step)? };
            let time = if UNORDERED {
                now.wrapping_add_signed(varint::unzigzag(step))
            } else {
                now.saturating_add(step)
            };
            if time.wrapping_sub(start) > end - start {
                return Err(OUTSIDE);
            }
            if !go(time, stack.len()) {
                break;
            }
            (codes, steps, now, remaining) = (next_code, next_step, time, remaining - 1);
            match code {
                LEAVE => {
                    let open = *stack.last().ok_or(Malformed("a leave has no enter"))?;
                    visitor.leave(time, open, stack);
                    stack.pop();
                }
                DETAIL | DETAIL_AT_ONCE => {
                    if let Some(detail) = take_detail(body, &mut self.at[2], &self.head, time)? {
                        visitor.detail(time, detail, stack);
                    }
                }
                _ if UNORDERED || stack.len() >= max_depth => return Err(OUTSIDE),
                code => {
                    let name = NameId((code - ENTER) as u32);
                    visitor.enter(time, name, stack);
                    stack.push(Open { name, start: time });
                }
            }
        }
        (self.at, self.now, self.remaining) = ([codes, steps, self.at[2]], now, remaining);
        Ok(())
    }
}

#[inline(never)]
fn take_detail(
    body: &[u8],
    at: &mut usize,
    head: &ChunkHead,
    time: LocalNs,
) -> Result<Option<Detail>, Malformed> {
    let kind = varint::take_u32(body, at)?;
    let count = varint::take(body, at)? as usize;
    let mut words = [0; Detail::MAX_WORDS];
    for word in words.get_mut(..count).ok_or(Malformed("a detail has too many words"))? {
        *word = varint::take(body, at)?;
    }
    let detail = Detail::from_words(kind, &words);
    if let Some(Detail::Interval { duration_ns, lane, .. }) = detail
        && (!head.is_unordered() || duration_ns > head.end.get() - time || lane >= head.max_depth.get())
    {
        return Err(OUTSIDE);
    }
    Ok(detail)
}
