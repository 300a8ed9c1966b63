//! Events to chunk frames.

use zerocopy::IntoBytes;

use super::batch::Batch;
use super::calls::Calls;
use super::lanes::Lanes;
use super::tiers::Packer;
use super::{ChunkHead, Close, DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE, MAX_NAMES};
use crate::frame::{self, FrameKind};
use crate::ring::Slot;
use crate::ticks::Line;
use crate::vector::Level;
use crate::{
    Detail, Event, LocalNs, LossCause, MAX_DEPTH, NameId, Open, TIME_LIMIT, TrackId, TrackKind, varint,
};

/// What a track carries from one chunk to the next.
pub struct TrackState {
    id: TrackId,
    unordered: bool,
    stack: Vec<Open>,
    /// The time of the last event, if there is one.
    last: Option<LocalNs>,
    events: u64,
    /// Enters past [`MAX_DEPTH`] whose leaves are still to come.
    too_deep: u64,
    lanes: Lanes,
    /// By name, the length of the last finished span.
    last_lengths: Vec<u64>,
}

impl TrackState {
    /// A track with no events.
    pub fn new(id: TrackId, kind: TrackKind) -> Self {
        Self {
            id,
            unordered: kind != TrackKind::Thread,
            stack: Vec::new(),
            last: None,
            events: 0,
            too_deep: 0,
            lanes: Lanes::default(),
            last_lengths: Vec::new(),
        }
    }

    /// The track as it stands after the chunk with this head, which leaves `stack` open.
    pub fn after(head: &ChunkHead, stack: Vec<Open>) -> Self {
        Self {
            unordered: head.is_unordered(),
            stack,
            last: Some(head.end.get()),
            events: head.first_event.get().saturating_add(head.events.get().into()),
            ..Self::new(TrackId(head.track.get()), TrackKind::Thread)
        }
    }

    /// The regions that are open, outermost first.
    pub fn stack(&self) -> &[Open] {
        &self.stack
    }

    /// By name's id, the length of the last finished span, or 0. That of id 0 means nothing.
    pub fn last_lengths(&self) -> &[u64] {
        &self.last_lengths
    }

    /// Notes an interval of an earlier chunk, so that later ones keep out of its lane.
    #[cfg(feature = "read")]
    pub(crate) fn recall_interval(&mut self, start: LocalNs, end: LocalNs) {
        self.lanes.place(start, end);
    }
}

/// Working space for encoding, which any number of tracks can share.
#[derive(Default)]
pub struct Columns {
    /// The stack, and then the whole body.
    body: Vec<u8>,
    codes: Vec<u8>,
    steps: Vec<u8>,
    details: Vec<u8>,
    closes: Vec<Close>,
    batch: Box<Batch>,
    calls: Box<Calls>,
    packer: Packer,
    level: Level,
}

#[cfg(test)]
impl Columns {
    pub(super) fn using(level: Level) -> Self {
        Self { level, ..Self::default() }
    }
}

/// One chunk in the making.
pub struct ChunkEncoder<'a> {
    track: &'a mut TrackState,
    columns: &'a mut Columns,
    /// The time from which the first step counts, once it is known.
    origin: Option<LocalNs>,
    now: LocalNs,
    /// The extent of an unordered chunk.
    extent: (LocalNs, LocalNs),
    events: u32,
    start_depth: usize,
    min_depth: usize,
    max_depth: usize,
    reversed: u64,
    dropped: u64,
    /// The time for drops on a track that has no event to take one from.
    dropped_near: Option<LocalNs>,
}

impl<'a> ChunkEncoder<'a> {
    /// Starts the track's next chunk.
    pub fn new(track: &'a mut TrackState, columns: &'a mut Columns) -> Self {
        for column in [&mut columns.body, &mut columns.codes, &mut columns.steps, &mut columns.details] {
            column.clear();
        }
        columns.closes.clear();
        // Steps in an unordered chunk count from zero, since its earliest time is not known yet.
        let origin = if track.unordered { Some(0) } else { track.last };
        let now = origin.unwrap_or(0);
        let mut later = now;
        for open in track.stack.iter().rev() {
            varint::put(&mut columns.body, open.name.0.into());
            varint::put(&mut columns.body, later - open.start);
            later = open.start;
        }
        let depth = track.stack.len();
        Self {
            track,
            columns,
            origin,
            now,
            extent: (LocalNs::MAX, 0),
            events: 0,
            start_depth: depth,
            min_depth: depth,
            max_depth: depth,
            reversed: 0,
            dropped: 0,
            dropped_near: None,
        }
    }

    /// Adds any event.
    #[inline]
    pub fn event(&mut self, time: LocalNs, event: Event) {
        let time = time.min(TIME_LIMIT - 1);
        match event {
            Event::Enter(name) => self.enter(time, name),
            Event::Leave(name) => self.leave(time, name),
            Event::Detail(detail) => self.detail(time, detail),
        }
    }

    /// Counts events that were never recorded.
    pub fn dropped(&mut self, count: u64) {
        self.dropped = self.dropped.saturating_add(count);
    }

    /// Offers a time for drops. At time 0 they would stretch the run back to the clock's start.
    pub(crate) fn dropped_near(&mut self, time: LocalNs) {
        self.dropped_near.get_or_insert(time);
    }

    #[cold]
    fn drop_event(&mut self, time: LocalNs) {
        self.dropped(1);
        self.dropped_near(time);
    }

    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId) {
        if self.track.stack.len() >= MAX_DEPTH || self.track.unordered {
            self.track.too_deep += 1;
            return self.drop_event(time);
        }
        self.step(time, ENTER + u64::from(name.0));
        self.track.stack.push(Open { name, start: self.now });
        self.max_depth = self.max_depth.max(self.track.stack.len());
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, name: NameId) {
        if self.track.too_deep == 0 && self.track.stack.last().is_some_and(|open| open.name == name) {
            self.pop(time);
        } else {
            self.repair(time, name);
        }
    }

    #[inline]
    fn pop(&mut self, time: LocalNs) {
        self.step(time, LEAVE);
        let Some(open) = self.track.stack.pop() else { return };
        if let slot @ ..MAX_NAMES = open.name.0 as usize {
            let lengths = &mut self.track.last_lengths;
            lengths.resize(lengths.len().max(slot + 1), 0);
            lengths[slot] = self.now - open.start;
        }
        if self.track.stack.len() < self.min_depth {
            self.min_depth -= 1;
            self.columns.closes.push(Close { start: open.start.into(), end: self.now.into() });
        }
    }

    /// Adds slots for as long as they are plain enters and leaves, and returns how many.
    ///
    /// This is the writer's inner loop. It does what [`ChunkEncoder::event`] would, a batch at a time.
    #[inline]
    pub(crate) fn plain_run(&mut self, slots: &[Slot], line: Line) -> usize {
        let closes = self.track.stack.len() == self.min_depth
            && slots.first().is_some_and(|slot| slot.word >> 32 != 0);
        if closes || !self.takes_runs() {
            return 0;
        }
        let Columns { batch, codes, steps, level, .. } = self.columns;
        batch.read(*level, slots, line, self.now);
        if batch.is_empty() {
            return 0;
        }
        let deepest = batch.nest(*level, &mut self.track.stack, self.min_depth, &mut self.track.last_lengths);
        let Some((count, now)) = batch.write(*level, codes, steps) else { return 0 };
        (self.now, self.max_depth) = (now, self.max_depth.max(deepest));
        self.events += count as u32;
        count
    }

    /// The same for as long as they are whole calls that start with a packed group, as MPI's do.
    #[inline]
    pub(crate) fn packed_run(&mut self, slots: &[Slot], line: Line) -> usize {
        let depth = self.track.stack.len() + 1;
        if !self.takes_runs() || depth > MAX_DEPTH {
            return 0;
        }
        let Columns { calls, codes, steps, details, .. } = self.columns;
        let run = calls.run(slots, (line, self.now), &mut self.track.last_lengths, [codes, steps, details]);
        if run.events > 0 {
            (self.now, self.max_depth) = (run.now, self.max_depth.max(depth));
            self.events += run.events;
        }
        run.reached
    }

    #[inline]
    fn takes_runs(&self) -> bool {
        self.track.too_deep == 0 && !self.track.unordered && self.origin.is_some()
    }

    /// Handles a leave that does not name the innermost region.
    #[cold]
    fn repair(&mut self, time: LocalNs, name: NameId) {
        if self.track.too_deep > 0 {
            self.track.too_deep -= 1;
            return self.drop_event(time);
        }
        let Some(depth) = self.track.stack.iter().rposition(|open| open.name == name) else {
            return self.loss(time, LossCause::StrayLeave, 1, name);
        };
        let inner = self.track.stack.len() - depth - 1;
        self.loss(time, LossCause::MissingLeave, inner as u64, self.track.stack[depth + 1].name);
        for _ in 0..=inner {
            self.pop(self.now);
        }
    }

    fn loss(&mut self, time: LocalNs, cause: LossCause, count: u64, name: NameId) {
        self.detail(time, Detail::Loss { cause, count, name });
    }

    fn detail(&mut self, time: LocalNs, mut detail: Detail) {
        let mut end = time;
        if let Detail::Interval { duration_ns, lane, .. } = &mut detail {
            if !self.track.unordered {
                return self.drop_event(time);
            }
            *duration_ns = (*duration_ns).min(TIME_LIMIT - 1 - time);
            end += *duration_ns;
            *lane = self.track.lanes.place(time, end);
            self.max_depth = self.max_depth.max(*lane as usize + 1);
        }
        if self.track.unordered {
            self.extent = (self.extent.0.min(time), self.extent.1.max(end));
            self.put(DETAIL, varint::zigzag(time as i64 - self.now as i64));
            self.now = time;
        } else {
            self.step(time, DETAIL);
        }
        let details = &mut self.columns.details;
        detail.with_words(|kind, words| {
            varint::put(details, kind.into());
            varint::put(details, words.len() as u64);
            words.iter().for_each(|&word| varint::put(details, word));
        });
    }

    #[inline]
    fn step(&mut self, time: LocalNs, code: u64) {
        if self.origin.is_none() {
            self.origin = Some(time);
            self.now = time;
        }
        self.reversed += u64::from(time < self.now);
        let step = time.saturating_sub(self.now);
        self.now += step;
        self.put(code, step);
    }

    #[inline]
    fn put(&mut self, code: u64, step: u64) {
        if (code, step) == (DETAIL, 0) {
            varint::put(&mut self.columns.codes, DETAIL_AT_ONCE);
        } else {
            varint::put(&mut self.columns.codes, code);
            varint::put(&mut self.columns.steps, step);
        }
        self.events += 1;
    }

    /// Appends the chunk's frame to `out`, unless there is nothing to say.
    pub fn finish(mut self, out: &mut Vec<u8>, process: u32, ring_position: u64) {
        let unordered = self.track.unordered;
        let now =
            if self.events == 0 { self.track.last.or(self.dropped_near).unwrap_or(0) } else { self.now };
        for (cause, count) in [(LossCause::TimeReversed, self.reversed), (LossCause::Dropped, self.dropped)] {
            if count > 0 {
                self.loss(now, cause, count, NameId::NONE);
            }
        }
        if self.events == 0 {
            return;
        }
        let (start, end) = if unordered { self.extent } else { (self.origin.unwrap_or(now), now) };
        let Columns { body, codes, steps, details, closes, packer, level, .. } = self.columns;
        let stack_len = body.len();
        body.extend_from_slice(codes);
        let tiered = packer.pack(*level, steps, body);
        if !tiered {
            body.extend_from_slice(steps);
        }
        let head = ChunkHead {
            track: self.track.id.0.into(),
            flags: (u32::from(unordered) * ChunkHead::UNORDERED + u32::from(tiered) * ChunkHead::TIERED)
                .into(),
            first_event: self.track.events.into(),
            ring_position: ring_position.into(),
            start: start.into(),
            end: end.into(),
            events: self.events.into(),
            start_depth: (self.start_depth as u32).into(),
            min_depth: (self.min_depth as u32).into(),
            max_depth: (self.max_depth as u32).into(),
            column_lens: [stack_len, codes.len(), body.len() - stack_len - codes.len()]
                .map(|len| (len as u32).into()),
        };
        body.extend_from_slice(details);
        let head = [head.as_bytes(), closes.as_bytes()].concat();
        frame::append(out, FrameKind::Chunk, process, &head, body);
        self.track.last = Some(now);
        self.track.events = self.track.events.saturating_add(self.events.into());
    }
}
