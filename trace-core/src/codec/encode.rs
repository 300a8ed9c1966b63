//! Events to chunk frames.

use zerocopy::IntoBytes;

use super::batch::Batch;
use super::calls::{CallColumns, CallEncoder};
use super::entropy_packing::Packer;
use super::simd::Level;
use super::track_state::{MAX_NAMES, TrackState};
use crate::format::chunk::{ChunkHead, Close, DETAIL, DETAIL_AT_ONCE, ENTER, LEAVE, LetGo};
use crate::format::frame::{self, FrameKind};
use crate::format::ring::Slot;
use crate::format::varint;
use crate::model::stretch::Stretch;
use crate::model::ticks::TickSegment;
use crate::model::zigzag::zigzag;
use crate::model::{Detail, Event, LocalNs, LossCause, MAX_DEPTH, NameId, Open, TIME_LIMIT};

/// Working space for encoding, which any number of tracks can share.
#[derive(Default)]
pub struct Columns {
    /// The stack column, and in the end the whole body.
    body: Vec<u8>,
    codes: Vec<u8>,
    steps: Vec<u8>,
    details: Vec<u8>,
    closes: Vec<Close>,
    batch: Box<Batch>,
    calls: Box<CallEncoder>,
    packer: Packer,
    simd: Level,
}

impl Columns {
    #[cfg(test)]
    pub(super) fn using(simd: Level) -> Self {
        Self { simd, ..Self::default() }
    }

    fn clear(&mut self) {
        self.body.clear();
        self.codes.clear();
        self.steps.clear();
        self.details.clear();
        self.closes.clear();
    }
}

/// One chunk in the making.
pub struct ChunkEncoder<'a> {
    track: &'a mut TrackState,
    columns: &'a mut Columns,
    /// The time from which the first step counts, once that time is known.
    origin: Option<LocalNs>,
    /// The time of the last event so far.
    now: LocalNs,
    /// The earliest time in an unordered chunk.
    earliest: LocalNs,
    /// The latest time or end of an interval in an unordered chunk.
    latest: LocalNs,
    events: u32,
    start_depth: usize,
    min_depth: usize,
    max_depth: usize,
    /// How many events came with a time before that of the event before them.
    reversed: u64,
    /// How many events were left out.
    dropped: u64,
    /// How many dropped events the chunk's details tell of so far. The head repeats that sum.
    dropped_in_details: u64,
    /// The time to give the count of drops, on a track that has no event to take a time from.
    time_for_drops: Option<LocalNs>,
    /// Which part of its call the innermost region is, if that region is about to be left.
    stretch: Stretch,
    /// What the chunk takes the place of, if it is a stand-in.
    let_go: Option<LetGo>,
}

impl<'a> ChunkEncoder<'a> {
    /// Starts the track's next chunk.
    pub fn new(track: &'a mut TrackState, columns: &'a mut Columns) -> Self {
        columns.clear();
        // Steps in an unordered chunk count from zero, since the chunk's earliest time is not known yet.
        let origin = if track.is_unordered { Some(0) } else { track.last_time };
        let now = origin.unwrap_or(0);
        put_stack(&mut columns.body, &track.stack, now);
        let depth = track.stack.len();
        Self {
            track,
            columns,
            origin,
            now,
            earliest: LocalNs::MAX,
            latest: 0,
            events: 0,
            start_depth: depth,
            min_depth: depth,
            max_depth: depth,
            reversed: 0,
            dropped: 0,
            dropped_in_details: 0,
            time_for_drops: None,
            stretch: Stretch::Whole,
            let_go: None,
        }
    }

    /// Makes the chunk a stand-in.
    pub(crate) fn stand_in_for(&mut self, let_go: LetGo) {
        self.let_go = Some(let_go);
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

    /// Offers a time for the count of drops. At time 0 that count would stretch the run back to the clock's start.
    pub(super) fn offer_time_for_drops(&mut self, time: LocalNs) {
        self.time_for_drops.get_or_insert(time);
    }

    #[cold]
    fn drop_event(&mut self, time: LocalNs) {
        self.dropped(1);
        self.offer_time_for_drops(time);
    }

    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId) {
        if self.track.stack.len() >= MAX_DEPTH || self.track.is_unordered {
            self.track.too_deep += 1;
            self.drop_event(time);
            return;
        }
        self.put_in_order(time, ENTER + u64::from(name.0));
        self.track.stack.push(Open { name, start: self.now });
        self.max_depth = self.max_depth.max(self.track.stack.len());
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, name: NameId) {
        if self.track.too_deep == 0 && self.track.stack.last().is_some_and(|open| open.name == name) {
            self.leave_innermost(time);
        } else {
            self.repair_leave(time, name);
        }
    }

    #[inline]
    fn leave_innermost(&mut self, time: LocalNs) {
        self.put_in_order(time, LEAVE);
        let Some(open) = self.track.stack.pop() else { return };
        let stretch = std::mem::take(&mut self.stretch);
        let name_index = open.name.0 as usize;
        if let Some(call_ns) = stretch.call_ns(self.now - open.start)
            && name_index < MAX_NAMES
        {
            let lengths = &mut self.track.last_lengths;
            lengths.resize(lengths.len().max(name_index + 1), 0);
            lengths[name_index] = call_ns;
        }
        if self.track.stack.len() < self.min_depth {
            self.min_depth -= 1;
            self.columns.closes.push(Close { start: open.start.into(), end: self.now.into() });
        }
    }

    /// Adds slots for as long as they are plain enters and leaves, and returns how many it added.
    ///
    /// This is the writer's inner loop. It does what [`ChunkEncoder::event`] would, a batch at a time.
    #[inline]
    pub(super) fn add_plain_events(&mut self, slots: &[Slot], segment: TickSegment) -> usize {
        // Only an enter's word has a top half of zero. A span of an earlier chunk must be left by the slow path,
        // which notes its close.
        let may_close_earlier_span = self.track.stack.len() == self.min_depth
            && slots.first().is_some_and(|slot| slot.word >> 32 != 0);
        if may_close_earlier_span || !self.allows_fast_paths() {
            return 0;
        }
        let Columns { batch, codes, steps, simd, .. } = self.columns;
        batch.read(*simd, slots, segment, self.now);
        if batch.is_empty() {
            return 0;
        }
        let deepest = batch.nest(*simd, &mut self.track.stack, self.min_depth, &mut self.track.last_lengths);
        let Some(last_time) = batch.write(*simd, codes, steps) else { return 0 };
        self.now = last_time;
        self.max_depth = self.max_depth.max(deepest);
        self.events += batch.len() as u32;
        batch.len()
    }

    /// Adds slots for as long as they are whole calls that start with a packed group, as MPI's calls do.
    /// Returns how many slots it added.
    #[inline]
    pub(super) fn add_packed_calls(&mut self, slots: &[Slot], segment: TickSegment) -> usize {
        let depth = self.track.stack.len() + 1;
        if !self.allows_fast_paths() || depth > MAX_DEPTH {
            return 0;
        }
        let Columns { calls, codes, steps, details, .. } = self.columns;
        let columns = CallColumns { codes, steps, details };
        let progress = calls.encode(slots, segment, self.now, &mut self.track.last_lengths, columns);
        if progress.events > 0 {
            self.now = progress.now;
            self.max_depth = self.max_depth.max(depth);
            self.events += progress.events;
        }
        progress.slots
    }

    #[inline]
    fn allows_fast_paths(&self) -> bool {
        self.track.too_deep == 0 && !self.track.is_unordered && self.origin.is_some()
    }

    /// Handles a leave that does not name the innermost region.
    #[cold]
    fn repair_leave(&mut self, time: LocalNs, name: NameId) {
        if self.track.too_deep > 0 {
            self.track.too_deep -= 1;
            self.drop_event(time);
            return;
        }
        let Some(depth) = self.track.stack.iter().rposition(|open| open.name == name) else {
            self.add_loss(time, LossCause::StrayLeave, 1, name);
            return;
        };
        let regions_inside = self.track.stack.len() - depth - 1;
        let outermost_inside = self.track.stack[depth + 1].name;
        self.add_loss(time, LossCause::MissingLeave, regions_inside as u64, outermost_inside);
        for _ in 0..=regions_inside {
            self.leave_innermost(self.now);
        }
    }

    fn add_loss(&mut self, time: LocalNs, cause: LossCause, count: u64, name: NameId) {
        self.detail(time, Detail::Loss { cause, count, name });
    }

    fn detail(&mut self, time: LocalNs, mut detail: Detail) {
        let mut end = time;
        self.stretch = Stretch::of(&detail);
        if let Detail::Loss { cause: LossCause::Dropped, count, .. } = detail {
            self.dropped_in_details = self.dropped_in_details.saturating_add(count);
        }
        if let Detail::Interval { duration_ns, lane, .. } = &mut detail {
            if !self.track.is_unordered {
                self.drop_event(time);
                return;
            }
            *duration_ns = (*duration_ns).min(TIME_LIMIT - 1 - time);
            end += *duration_ns;
            *lane = self.track.lanes.place(time, end);
            self.max_depth = self.max_depth.max(*lane as usize + 1);
        }
        if self.track.is_unordered {
            self.earliest = self.earliest.min(time);
            self.latest = self.latest.max(end);
            self.put(DETAIL, zigzag(time as i64 - self.now as i64));
            self.now = time;
        } else {
            self.put_in_order(time, DETAIL);
        }
        let details = &mut self.columns.details;
        detail.with_words(|kind, words| {
            varint::put(details, kind.into());
            varint::put(details, words.len() as u64);
            for &word in words {
                varint::put(details, word);
            }
        });
    }

    /// Adds an event's code and time step on a thread. A time that goes backwards is moved up, and counted.
    #[inline]
    fn put_in_order(&mut self, time: LocalNs, code: u64) {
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
        if code == DETAIL && step == 0 {
            varint::put(&mut self.columns.codes, DETAIL_AT_ONCE);
        } else {
            varint::put(&mut self.columns.codes, code);
            varint::put(&mut self.columns.steps, step);
        }
        self.events += 1;
    }

    /// Appends the chunk's frame to `out`, unless the chunk has no events and no losses.
    pub fn finish(mut self, out: &mut Vec<u8>, process: u32, ring_position: u64) {
        let last_time = if self.events > 0 {
            self.now
        } else {
            self.track.last_time.or(self.time_for_drops).unwrap_or(0)
        };
        if self.reversed > 0 {
            self.add_loss(last_time, LossCause::TimeReversed, self.reversed, NameId::NONE);
        }
        if self.dropped > 0 {
            self.add_loss(last_time, LossCause::Dropped, self.dropped, NameId::NONE);
        }
        if self.events == 0 {
            return;
        }
        let head = self.assemble_body(last_time, ring_position);
        let mut whole_head = [head.as_bytes(), self.columns.closes.as_bytes()].concat();
        if self.dropped_in_details > 0 {
            whole_head.extend(self.dropped_in_details.to_le_bytes());
        }
        if let Some(let_go) = self.let_go {
            whole_head.extend(let_go.as_bytes());
        }
        frame::append(out, FrameKind::Chunk, process, &whole_head, &self.columns.body);
        self.track.last_time = Some(last_time);
        self.track.events = self.track.events.saturating_add(self.events.into());
    }

    /// Joins the columns into the body, and returns the head that describes that body.
    fn assemble_body(&mut self, last_time: LocalNs, ring_position: u64) -> ChunkHead {
        let Columns { body, codes, steps, details, packer, simd, .. } = self.columns;
        let mut flags = 0;
        if self.dropped_in_details > 0 {
            flags |= ChunkHead::COUNTS_DROPS;
        }
        if self.let_go.is_some() {
            flags |= ChunkHead::STANDS_IN;
        }
        let stack_len = body.len();
        body.extend_from_slice(codes);
        let steps_start = body.len();
        if packer.pack(*simd, steps, body) {
            flags |= ChunkHead::ENTROPY_PACKED;
        } else {
            body.extend_from_slice(steps);
        }
        let steps_len = body.len() - steps_start;
        body.extend_from_slice(details);

        let mut start = self.origin.unwrap_or(last_time);
        let mut end = last_time;
        if self.track.is_unordered {
            flags |= ChunkHead::UNORDERED;
            start = self.earliest;
            end = self.latest;
        }
        ChunkHead {
            track: self.track.id.0.into(),
            flags: flags.into(),
            first_event: self.track.events.into(),
            ring_position: ring_position.into(),
            start: start.into(),
            end: end.into(),
            events: self.events.into(),
            start_depth: (self.start_depth as u32).into(),
            min_depth: (self.min_depth as u32).into(),
            max_depth: (self.max_depth as u32).into(),
            stack_len: (stack_len as u32).into(),
            codes_len: (codes.len() as u32).into(),
            steps_len: (steps_len as u32).into(),
        }
    }
}

/// Writes the stack column of a chunk that starts at `chunk_start`: each open region's name and age, innermost first.
fn put_stack(out: &mut Vec<u8>, stack: &[Open], chunk_start: LocalNs) {
    let mut later = chunk_start;
    for open in stack.iter().rev() {
        varint::put(out, open.name.0.into());
        varint::put(out, later - open.start);
        later = open.start;
    }
}
