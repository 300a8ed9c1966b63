//! Chunk bodies back to events.

use std::sync::Arc;

use super::entropy_packing;
use super::simd::{BLOCK_LEN, Level};
use super::window::Window;
use crate::Malformed;
use crate::format::chunk::{ChunkHead, DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE};
use crate::format::varint;
use crate::model::zigzag::unzigzag;
use crate::model::{Detail, LocalNs, NameId, Open};

const OUTSIDE_CHUNK: Malformed = Malformed("an event lies outside its chunk");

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

/// The visitor that ignores every event.
impl Visitor for () {}

/// A position in one chunk. Cloning a replay is cheap, and gives a way to look ahead.
#[derive(Clone)]
pub struct Replay {
    pub(super) head: ChunkHead,
    pub(super) bytes: Arc<ChunkBytes>,
    pub(super) windows: Box<Windows>,
    pub(super) simd: Level,
    /// The offset in the body of the next detail.
    next_detail: usize,
    /// How many events are still to be visited.
    pub(super) remaining: u32,
    /// The time of the last event that was visited.
    pub(crate) now: LocalNs,
    /// An entry for each depth that the chunk may reach, and one more. The first `depth` are the open regions.
    pub(super) stack_space: Vec<Open>,
    pub(super) depth: usize,
}

pub(super) struct ChunkBytes {
    pub body: Vec<u8>,
    /// The time steps, if the body has them entropy packed.
    unpacked_steps: Option<Vec<u8>>,
}

impl ChunkBytes {
    /// The buffer in which the time steps are plain varints.
    pub fn steps_buffer(&self) -> &[u8] {
        self.unpacked_steps.as_ref().unwrap_or(&self.body)
    }
}

/// The next values of the two columns that every event needs.
#[derive(Clone)]
pub(super) struct Windows {
    pub codes: Window,
    pub steps: Window,
}

/// The part of a replay that changes with every event.
#[derive(Clone, Copy)]
struct Cursor {
    now: LocalNs,
    depth: usize,
}

/// Reads the stack column of a chunk that starts at `chunk_start`. The regions come outermost first.
fn take_stack(body: &[u8], depth: u32, chunk_start: LocalNs) -> Result<Vec<Open>, Malformed> {
    let mut stack = Vec::new();
    let mut at = 0;
    let mut start = chunk_start;
    for _ in 0..depth {
        let name = NameId(varint::take_u32(body, &mut at)?);
        let age = varint::take(body, &mut at)?;
        start = start.checked_sub(age).ok_or(OUTSIDE_CHUNK)?;
        stack.push(Open { name, start });
    }
    stack.reverse();
    Ok(stack)
}

impl Replay {
    /// Starts before the first event of the chunk with this head and decompressed body.
    pub fn new(head: ChunkHead, body: Vec<u8>) -> Result<Self, Malformed> {
        let now = if head.is_unordered() { 0 } else { head.start.get() };
        let mut stack_space = take_stack(&body, head.start_depth.get(), now)?;
        let depth = stack_space.len();
        let claimed_depth = if head.is_unordered() { 0 } else { head.max_depth.get() as usize };
        let reachable_depth = claimed_depth.min(depth + head.events.get() as usize).max(depth);
        stack_space.resize(reachable_depth + 1, Open { name: NameId::NONE, start: 0 });

        let simd = Level::default();
        let codes_start = head.stack_len.get() as usize;
        let codes = codes_start..codes_start + head.codes_len.get() as usize;
        let mut steps = codes.end..head.details_offset();
        let stored_steps = body.get(steps.clone()).ok_or(Malformed("a column ends early"))?;
        let mut unpacked_steps = None;
        if head.flags.get() & ChunkHead::ENTROPY_PACKED != 0 {
            let unpacked = entropy_packing::unpack(simd, stored_steps)?;
            steps = 0..unpacked.len() - BLOCK_LEN;
            unpacked_steps = Some(unpacked);
        }
        Ok(Self {
            head,
            bytes: Arc::new(ChunkBytes { body, unpacked_steps }),
            windows: Box::new(Windows { codes: Window::new(codes), steps: Window::new(steps) }),
            simd,
            next_detail: head.details_offset(),
            remaining: head.events.get(),
            now,
            stack_space,
            depth,
        })
    }

    /// The regions that are open here, outermost first.
    pub fn stack(&self) -> &[Open] {
        &self.stack_space[..self.depth]
    }

    /// Whether every event has been visited.
    pub fn is_done(&self) -> bool {
        self.remaining == 0
    }

    /// Visits the remaining details without their times, which spares decoding the events between them.
    pub fn skim(&self, mut visit: impl FnMut(Detail)) {
        let body = &self.bytes.body;
        let mut at = self.next_detail;
        while at < body.len()
            && let Ok(known_detail) = take_detail(body, &mut at, &self.head, self.head.start.get())
        {
            if let Some(detail) = known_detail {
                visit(detail);
            }
        }
    }

    /// Visits all remaining events.
    pub fn finish(&mut self, visitor: &mut impl Visitor) -> Result<(), Malformed> {
        self.run_while(visitor, |_, _| true)
    }

    /// Visits events for as long as `accepts` is true of the next event's time and the depth before that event.
    /// `accepts` may be asked again about an event that it has refused.
    #[inline]
    pub fn run_while(
        &mut self,
        visitor: &mut impl Visitor,
        accepts: impl Fn(LocalNs, usize) -> bool,
    ) -> Result<(), Malformed> {
        if self.head.is_unordered() {
            self.run::<true>(visitor, accepts)
        } else {
            self.run::<false>(visitor, accepts)
        }
    }

    /// Each round checks the next event. It then visits that event if it is a detail, and otherwise all the plain
    /// enters and leaves that the windows hold from there on.
    #[inline]
    fn run<const UNORDERED: bool>(
        &mut self,
        visitor: &mut impl Visitor,
        accepts: impl Fn(LocalNs, usize) -> bool,
    ) -> Result<(), Malformed> {
        let body = self.bytes.body.as_slice();
        let steps_buffer = self.bytes.steps_buffer();
        let windows = &mut *self.windows;
        let start = self.head.start.get();
        let end = self.head.end.get();
        let mut cursor = Cursor { now: self.now, depth: self.depth };
        let mut remaining = self.remaining as usize;
        let max_depth = self.stack_space.len() - 1;
        let stack_space = &mut self.stack_space[..max_depth];
        let result = loop {
            if remaining == 0 {
                break Ok(());
            }
            let codes = windows.codes.values(self.simd, body);
            let steps = windows.steps.values(self.simd, steps_buffer);
            let (code, step) = match (codes.first(), steps.first()) {
                (None, _) => break Err(windows.codes.fault(body)),
                (Some(&DETAIL_AT_ONCE), _) => (DETAIL_AT_ONCE, 0),
                (_, None) => break Err(windows.steps.fault(steps_buffer)),
                (Some(&code), Some(&step)) => (code, step),
            };
            let time = cursor.now.wrapping_add(if UNORDERED { unzigzag(step) as u64 } else { step });
            let is_outside =
                if UNORDERED { time.wrapping_sub(start) > end - start } else { step > end - cursor.now };
            if is_outside {
                break Err(OUTSIDE_CHUNK);
            }
            let visited = if matches!(code, DETAIL | DETAIL_AT_ONCE) {
                if !accepts(time, cursor.depth) {
                    break Ok(());
                }
                cursor.now = time;
                match take_detail(body, &mut self.next_detail, &self.head, time) {
                    Ok(Some(detail)) => visitor.detail(time, detail, &stack_space[..cursor.depth]),
                    Ok(None) => {}
                    Err(fault) => break Err(fault),
                }
                1
            } else if code == LEAVE && cursor.depth == 0 {
                break Err(Malformed("a leave has no enter"));
            } else if UNORDERED || (code != LEAVE && cursor.depth == max_depth) {
                break Err(OUTSIDE_CHUNK);
            } else {
                let count = codes.len().min(steps.len()).min(remaining);
                match visit_plain_events(
                    &codes[..count],
                    steps,
                    stack_space,
                    &mut cursor,
                    end,
                    visitor,
                    &accepts,
                ) {
                    0 => break Ok(()),
                    visited => visited,
                }
            };
            windows.codes.advance(visited);
            windows.steps.advance(if code == DETAIL_AT_ONCE { 0 } else { visited });
            remaining -= visited;
        };
        self.now = cursor.now;
        self.depth = cursor.depth;
        // After an error, nothing is left to visit.
        self.remaining = if result.is_ok() { remaining as u32 } else { 0 };
        result
    }
}

/// Visits enters and leaves for as long as they are sound and `accepts` takes them, and returns how many.
///
/// This is a function of its own so that its state, and the visitor's, stay in registers.
#[inline(never)]
fn visit_plain_events(
    codes: &[u64],
    steps: &[u64],
    stack_space: &mut [Open],
    cursor: &mut Cursor,
    chunk_end: LocalNs,
    visitor: &mut impl Visitor,
    accepts: &impl Fn(LocalNs, usize) -> bool,
) -> usize {
    let Cursor { mut now, mut depth } = *cursor;
    let mut visited = 0;
    for (&code, &step) in codes.iter().zip(steps) {
        let time = now.wrapping_add(step);
        if step > chunk_end - now {
            break;
        }
        if code == LEAVE {
            // A depth of 0 wraps, so one comparison covers an empty stack and the bounds.
            if depth.wrapping_sub(1) >= stack_space.len() || !accepts(time, depth) {
                break;
            }
            visitor.leave(time, stack_space[depth - 1], &stack_space[..depth]);
            depth -= 1;
        } else {
            if code < ENTER || depth >= stack_space.len() || !accepts(time, depth) {
                break;
            }
            let name = NameId((code - ENTER) as u32);
            visitor.enter(time, name, &stack_space[..depth]);
            stack_space[depth] = Open { name, start: time };
            depth += 1;
        }
        now = time;
        visited += 1;
    }
    *cursor = Cursor { now, depth };
    visited
}

/// Reads the detail at `*at`, whose event is at `time`, and moves past it. A detail of unknown kind gives `None`.
#[inline(always)]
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
        return Err(OUTSIDE_CHUNK);
    }
    Ok(detail)
}
