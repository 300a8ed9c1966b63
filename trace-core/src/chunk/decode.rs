//! Chunk bodies back to events.

use std::sync::Arc;

use super::window::Window;
use super::{ChunkHead, DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE, tiers};
use crate::vector::{Level, WIDTH};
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
    pub(super) bytes: Arc<Bytes>,
    /// The codes and the time steps.
    pub(super) windows: Box<[Window; 2]>,
    pub(super) level: Level,
    /// The next byte of the details.
    details: usize,
    pub(super) remaining: u32,
    pub(crate) now: LocalNs,
    /// A place for each level that the chunk may reach, and one more. The first `depth` are open.
    pub(super) levels: Vec<Open>,
    pub(super) depth: usize,
}

pub(super) struct Bytes {
    pub body: Vec<u8>,
    /// The time steps, if the body has them in tiers.
    steps: Option<Vec<u8>>,
}

impl Bytes {
    pub fn with_steps(&self) -> &[u8] {
        self.steps.as_ref().unwrap_or(&self.body)
    }
}

const OUTSIDE: Malformed = Malformed("an event lies outside its chunk");

impl Replay {
    /// Starts before the first event of the chunk with this head and decompressed body.
    pub fn new(head: ChunkHead, body: Vec<u8>) -> Result<Self, Malformed> {
        let [stack_len, codes_len, steps_len] = head.column_lens.map(|len| len.get() as usize);
        let now = if head.is_unordered() { 0 } else { head.start.get() };
        let mut levels = Vec::new();
        let (mut at, mut start) = (0, now);
        for _ in 0..head.start_depth.get() {
            let name = NameId(varint::take_u32(&body, &mut at)?);
            start = start.checked_sub(varint::take(&body, &mut at)?).ok_or(OUTSIDE)?;
            levels.push(Open { name, start });
        }
        levels.reverse();
        let depth = levels.len();
        let deepest = if head.is_unordered() { 0 } else { head.max_depth.get() as usize };
        levels.resize(
            deepest.min(depth + head.events.get() as usize).max(depth) + 1,
            Open { name: NameId::NONE, start: 0 },
        );

        let (level, details) = (Level::default(), stack_len + codes_len + steps_len);
        let (codes, mut steps) = (stack_len..stack_len + codes_len, stack_len + codes_len..details);
        let stored = body.get(steps.clone()).ok_or(Malformed("a column ends early"))?;
        let unpacked =
            (head.flags.get() & ChunkHead::TIERED != 0).then(|| tiers::unpack(level, stored)).transpose()?;
        if let Some(unpacked) = &unpacked {
            steps = 0..unpacked.len() - WIDTH;
        }
        Ok(Self {
            head,
            bytes: Arc::new(Bytes { body, steps: unpacked }),
            windows: Box::new([Window::new(codes), Window::new(steps)]),
            level,
            details,
            remaining: head.events.get(),
            now,
            levels,
            depth,
        })
    }

    /// The regions that are open here, outermost first.
    pub fn stack(&self) -> &[Open] {
        &self.levels[..self.depth]
    }

    /// Whether every event has been visited.
    pub fn is_done(&self) -> bool {
        self.remaining == 0
    }

    /// Visits the remaining details without their times, which spares decoding the events between them.
    pub fn skim(&self, mut visit: impl FnMut(Detail)) {
        let (body, mut at) = (&self.bytes.body, self.details);
        while at < body.len()
            && let Ok(detail) = take_detail(body, &mut at, &self.head, self.head.start.get())
        {
            detail.into_iter().for_each(&mut visit);
        }
    }

    /// Visits all remaining events.
    pub fn finish(&mut self, visitor: &mut impl Visitor) -> Result<(), Malformed> {
        self.run_while(visitor, |_, _| true)
    }

    /// Visits events for as long as `go` accepts the next one's time and the depth before it. It may be asked again
    /// about one that it has refused.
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
        let (body, with_steps) = (self.bytes.body.as_slice(), self.bytes.with_steps());
        let [code_window, step_window] = &mut *self.windows;
        let (start, end) = (self.head.start.get(), self.head.end.get());
        let (mut at, mut remaining) = (Place { now: self.now, depth: self.depth }, self.remaining as usize);
        let room = self.levels.len() - 1;
        let levels = &mut self.levels[..room];
        let result = loop {
            if remaining == 0 {
                break Ok(());
            }
            let (codes, steps) =
                (code_window.values(self.level, body), step_window.values(self.level, with_steps));
            let (code, step) = match (codes.first(), steps.first()) {
                (None, _) => break Err(code_window.fault(body)),
                (Some(&DETAIL_AT_ONCE), _) => (DETAIL_AT_ONCE, 0),
                (_, None) => break Err(step_window.fault(with_steps)),
                (Some(&code), Some(&step)) => (code, step),
            };
            let time = at.now.wrapping_add(if UNORDERED { varint::unzigzag(step) as u64 } else { step });
            if if UNORDERED { time.wrapping_sub(start) > end - start } else { step > end - at.now } {
                break Err(OUTSIDE);
            }
            let taken = if matches!(code, DETAIL | DETAIL_AT_ONCE) {
                if !go(time, at.depth) {
                    break Ok(());
                }
                at.now = time;
                match take_detail(body, &mut self.details, &self.head, time) {
                    Ok(detail) => detail
                        .into_iter()
                        .for_each(|detail| visitor.detail(time, detail, &levels[..at.depth])),
                    Err(fault) => break Err(fault),
                }
                1
            } else if code == LEAVE && at.depth == 0 {
                break Err(Malformed("a leave has no enter"));
            } else if UNORDERED || (code != LEAVE && at.depth == room) {
                break Err(OUTSIDE);
            } else {
                let count = codes.len().min(steps.len()).min(remaining);
                match plain_run(&codes[..count], steps, levels, &mut at, end, visitor, &go) {
                    0 => break Ok(()),
                    taken => taken,
                }
            };
            code_window.take(taken);
            step_window.take(if code == DETAIL_AT_ONCE { 0 } else { taken });
            remaining -= taken;
        };
        // After an error, nothing is left to visit.
        (self.now, self.depth, self.remaining) =
            (at.now, at.depth, if result.is_ok() { remaining as u32 } else { 0 });
        result
    }
}

#[derive(Clone, Copy)]
struct Place {
    now: LocalNs,
    depth: usize,
}

/// Visits enters and leaves for as long as they are sound and `go` takes them, and returns how many.
///
/// It is a function of its own so that its state, and the visitor's, stay in registers.
#[inline(never)]
fn plain_run(
    codes: &[u64],
    steps: &[u64],
    levels: &mut [Open],
    at: &mut Place,
    end: LocalNs,
    visitor: &mut impl Visitor,
    go: &impl Fn(LocalNs, usize) -> bool,
) -> usize {
    let (Place { mut now, mut depth }, mut taken) = (*at, 0);
    for (&code, &step) in codes.iter().zip(steps) {
        let time = now.wrapping_add(step);
        if step > end - now {
            break;
        }
        if code == LEAVE {
            if depth.wrapping_sub(1) >= levels.len() || !go(time, depth) {
                break;
            }
            visitor.leave(time, levels[depth - 1], &levels[..depth]);
            depth -= 1;
        } else {
            if code < ENTER || depth >= levels.len() || !go(time, depth) {
                break;
            }
            let name = NameId((code - ENTER) as u32);
            visitor.enter(time, name, &levels[..depth]);
            (levels[depth], depth) = (Open { name, start: time }, depth + 1);
        }
        (now, taken) = (time, taken + 1);
    }
    *at = Place { now, depth };
    taken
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
