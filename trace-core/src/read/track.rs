//! One track's chunks, and the questions about spans that cross them.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::Cancel;
use super::error::Problems;
use super::names::Names;
use super::source::FrameRef;
use crate::chunk::{ChunkHead, Close, Replay, Visitor};
use crate::zoom::TileKey;
use crate::{Detail, LocalNs, Malformed, Open, Span, TrackKind, meta};

/// A chunk that is still on disk.
pub struct Chunk {
    /// What its head says.
    pub head: ChunkHead,
    closes: Vec<Close>,
    frame: FrameRef,
    /// The next chunk whose `min_depth` is lower, or the number of chunks.
    next_shallower: usize,
}

impl Chunk {
    pub(crate) fn new(frame: FrameRef, head: &[u8]) -> Result<Self, Malformed> {
        let (head, closes) = ChunkHead::parse(head)?;
        Ok(Self { head, closes: closes.to_vec(), frame, next_shallower: 0 })
    }

    pub(crate) fn replay(&self) -> io::Result<Replay> {
        Replay::new(self.head, self.frame.body()?).map_err(io::Error::other)
    }

    /// Whether it holds anything but enters and leaves.
    pub fn has_details(&self) -> bool {
        self.frame.header.raw_len() > self.head.column_lens.iter().map(|len| len.get() as usize).sum()
    }

    fn follows(&self, earlier: &Self) -> bool {
        self.head.first_event.get()
            == earlier.head.first_event.get().wrapping_add(earlier.head.events.get().into())
    }
}

/// What all tracks of a process share.
pub(crate) struct Shared {
    pub path: PathBuf,
    pub names: Names,
    /// The time of the process's last event.
    pub horizon: LocalNs,
    pub problems: Arc<Problems>,
    /// Where indexes are cached, and what tells this process's from any other's.
    pub cache: Option<(PathBuf, u64)>,
}

/// A thread, a device stream or a queue.
pub struct Track {
    /// Its definition.
    pub meta: meta::Track,
    /// Its calls that have no events: throttled ones, or all of them in a time table.
    pub totals: Vec<meta::Totals>,
    chunks: Vec<Chunk>,
    /// The chunks that are followed by missing ones.
    gaps: Vec<usize>,
    extent: Option<(LocalNs, LocalNs)>,
    depth: u32,
    damaged: AtomicBool,
    pub(crate) shared: Arc<Shared>,
    pub(crate) tiles: OnceLock<HashMap<TileKey, FrameRef>>,
}

impl Track {
    pub(crate) fn new(meta: meta::Track, mut chunks: Vec<Chunk>, shared: Arc<Shared>) -> Self {
        let nested = meta.kind == TrackKind::Thread;
        let mut latest = 0;
        let listed = chunks.len();
        chunks.retain(|chunk| {
            let fits = chunk.head.is_unordered() != nested && chunk.head.start.get() >= latest;
            if fits && nested {
                latest = chunk.head.end.get();
            }
            fits
        });
        let gaps: Vec<usize> =
            (1..chunks.len()).filter(|&i| !chunks[i].follows(&chunks[i - 1])).map(|i| i - 1).collect();
        if chunks.len() < listed
            || !gaps.is_empty()
            || chunks.first().is_some_and(|first| first.head.first_event != 0)
        {
            shared
                .problems
                .add(format!("{}: track \"{}\" has lost chunks", shared.path.display(), meta.name), true);
        }
        for index in (0..chunks.len()).rev() {
            let mut next = index + 1;
            while chunks.get(next).is_some_and(|later| later.head.min_depth >= chunks[index].head.min_depth) {
                next = chunks[next].next_shallower;
            }
            chunks[index].next_shallower = next;
        }
        let heads = || chunks.iter().map(|chunk| &chunk.head);
        Self {
            extent: heads().map(|head| head.start.get()).min().zip(heads().map(|head| head.end.get()).max()),
            depth: heads().map(|head| head.max_depth.get()).max().unwrap_or(0),
            meta,
            totals: Vec::new(),
            chunks,
            gaps,
            damaged: AtomicBool::new(false),
            shared,
            tiles: OnceLock::new(),
        }
    }

    /// A track whose chunks are elsewhere.
    pub(super) fn outlined(
        meta: meta::Track,
        extent: Option<(LocalNs, LocalNs)>,
        depth: u32,
        shared: Arc<Shared>,
    ) -> Self {
        Self { extent, depth, ..Self::new(meta, Vec::new(), shared) }
    }

    /// How many records its chunks hold, of every kind.
    pub fn records(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.head.events.get())).sum()
    }

    /// The names that its events refer to.
    pub fn names(&self) -> &Names {
        &self.shared.names
    }

    /// Its chunks, in the order in which they were recorded.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// The indexes of those that hold anything but enters and leaves.
    pub fn chunks_with_details(&self) -> impl Iterator<Item = usize> {
        (0..self.chunks.len()).filter(|&chunk| self.chunks[chunk].has_details())
    }

    /// Whether it holds nested calls rather than whole intervals.
    pub fn is_nested(&self) -> bool {
        self.meta.kind == TrackKind::Thread
    }

    /// Its earliest and latest time, if it has any event.
    pub fn extent(&self) -> Option<(LocalNs, LocalNs)> {
        self.extent
    }

    /// Its deepest nesting, or its number of lanes.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// The time of its process's last event, up to which unfinished spans count.
    pub fn horizon(&self) -> LocalNs {
        self.shared.horizon
    }

    pub(crate) fn met_damage(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    /// The chunks to replay for all that touches `from..to`.
    ///
    /// A thread's last chunk reaches to the horizon, because of the spans that it leaves open.
    pub fn chunks_in(&self, from: LocalNs, to: LocalNs) -> impl Iterator<Item = usize> {
        let nested = self.is_nested();
        let candidates: Range<usize> = if nested {
            let first = self.chunks.partition_point(|chunk| chunk.head.end.get() < from);
            first.min(self.chunks.len().saturating_sub(1))
                ..self.chunks.partition_point(|chunk| chunk.head.start.get() < to)
        } else {
            0..self.chunks.len()
        };
        candidates.filter(move |&index| {
            let head = &self.chunks[index].head;
            nested || (head.start.get() < to && head.end.get() >= from)
        })
    }

    /// Reads a chunk. A damaged one gives nothing, and becomes a problem of the run. So does every chunk,
    /// without the problem, on a thread whose work is cancelled.
    pub fn replay(&self, index: usize) -> Option<Replay> {
        if Cancel::is_set_here() {
            return None;
        }
        self.chunks[index].replay().map_err(|cause| self.report(index, &cause)).ok()
    }

    /// Visits the events of chunk `index` that are before `to`, from where `replay` stands.
    #[inline]
    pub fn advance(&self, index: usize, replay: &mut Replay, to: LocalNs, visitor: &mut impl Visitor) {
        let to = if self.is_nested() { to } else { LocalNs::MAX };
        if let Err(cause) = replay.run_while(visitor, |time, _| time < to) {
            self.report(index, &cause);
        }
    }

    /// Visits the events of chunk `index` from where `replay` stands, for as long as `go` takes the next
    /// one's time.
    #[inline]
    pub fn advance_while(
        &self,
        index: usize,
        replay: &mut Replay,
        visitor: &mut impl Visitor,
        go: impl Fn(LocalNs) -> bool,
    ) {
        if let Err(cause) = replay.run_while(visitor, |time, _| go(time)) {
            self.report(index, &cause);
        }
    }

    /// Whether no chunk is missing just before chunk `index`.
    pub fn follows_on(&self, index: usize) -> bool {
        index.checked_sub(1).is_none_or(|before| self.gaps.binary_search(&before).is_err())
    }

    /// Visits every event of the track.
    pub fn visit(&self, visitor: &mut impl Visitor) {
        (0..self.chunks.len()).for_each(|index| self.visit_chunk(index, visitor));
    }

    /// Visits every event of one chunk.
    pub fn visit_chunk(&self, index: usize, visitor: &mut impl Visitor) {
        if let Some(mut replay) = self.replay(index) {
            self.advance(index, &mut replay, LocalNs::MAX, visitor);
        }
    }

    #[cold]
    fn report(&self, index: usize, cause: &dyn std::fmt::Display) {
        let Chunk { head, frame, .. } = &self.chunks[index];
        self.damaged.store(true, Ordering::Relaxed);
        let text = format!(
            "{}: the chunk at byte {} ({} events of track \"{}\") cannot be read: {cause}",
            self.shared.path.display(),
            frame.offset,
            head.events,
            self.meta.name
        );
        self.shared.problems.add(text, true);
    }

    /// The spans that are open where `replay` stands in chunk `index`, with their true ends.
    pub fn open_spans(&self, index: usize, replay: &Replay) -> Vec<Span> {
        /// Notes the end of each span that was open at the start.
        struct Ends(usize, Vec<LocalNs>);
        impl Visitor for Ends {
            fn leave(&mut self, time: LocalNs, _: Open, stack: &[Open]) {
                if stack.len() == self.0 {
                    self.0 -= 1;
                    self.1.push(time);
                }
            }
        }
        let stack = replay.stack();
        let floor = self.chunks[index].head.min_depth.get() as usize;
        let mut ends = Ends(stack.len(), Vec::new());
        if let Err(cause) = replay.clone().run_while(&mut ends, |_, depth| depth > floor) {
            self.report(index, &cause);
        }
        let mut ends = ends.1.into_iter();
        let mut later = index + 1;
        let mut spans = Vec::with_capacity(stack.len());
        for (depth, open) in stack.iter().enumerate().rev() {
            let end = ends.next().or_else(|| self.close_of(depth as u32, open.start, &mut later));
            spans.push(Span {
                depth: depth as u32,
                start: open.start,
                end: end.unwrap_or_else(|| self.known_until(index)).max(open.start),
                name: open.name,
                finished: end.is_some(),
            });
        }
        spans.reverse();
        spans
    }

    /// When the span at `depth` that is open before chunk `*later` ends. Moves to that chunk.
    fn close_of(&self, depth: u32, start: LocalNs, later: &mut usize) -> Option<LocalNs> {
        while self.chunks.get(*later)?.head.min_depth.get() > depth {
            *later = self.chunks[*later].next_shallower;
        }
        let chunk = &self.chunks[*later];
        let close = chunk.closes.get(chunk.head.start_depth.get().checked_sub(depth + 1)? as usize)?;
        // After lost chunks, another span may have taken its place.
        (close.start.get() == start).then(|| close.end.get())
    }

    /// Up to when a span that is open after chunk `index`, and has no end, is known to last.
    fn known_until(&self, index: usize) -> LocalNs {
        let gap = self.gaps.get(self.gaps.partition_point(|&gap| gap < index));
        gap.map_or(self.horizon(), |&gap| self.chunks[gap].head.end.get())
    }

    /// The earliest span at `depth` that touches `from..to`, however short it is.
    pub fn first_span(&self, depth: u32, from: LocalNs, to: LocalNs) -> Option<Span> {
        let mut best: Option<Span> = None;
        for index in self.chunks_in(from, to).filter(|&index| self.chunks[index].head.max_depth.get() > depth)
        {
            let Some(mut replay) = self.replay(index) else { continue };
            let mut offer = |span: Span| {
                if span.depth == depth && span.touches(from, to) && best.is_none_or(|best| span < best) {
                    best = Some(span);
                }
            };
            self.advance(index, &mut replay, to, &mut Finished(&mut offer));
            self.open_spans(index, &replay).into_iter().for_each(offer);
            if best.is_some() && self.is_nested() {
                break;
            }
        }
        best
    }
}

/// Passes each finished span to a closure.
pub(crate) struct Finished<F>(pub F);

impl<F: FnMut(Span)> Visitor for Finished<F> {
    #[inline]
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        self.0(Span { depth: stack.len() as u32 - 1, start, end, name, finished: true });
    }

    #[inline]
    fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Interval { name, duration_ns, lane, .. } = detail {
            self.0(Span { depth: lane, start, end: start + duration_ns, name, finished: true });
        }
    }
}
