//! The chunks of the one process in a trace, from their writing until they are let go or kept for good.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;

use super::file::Prunable;
use super::gap::Gap;
use super::index::{Index, Place};
use super::messages::Messages;
use super::names::Names;
use super::slow_calls::SlowCalls;
use super::stretches::Stretches;
use super::sums::{RunningSums, Tallies};
use crate::Malformed;
use crate::codec::{Columns, Replay};
use crate::format::chunk::ChunkHead;
use crate::model::{Detail, LocalNs, Open, TrackId};

/// A chunk in the file.
#[derive(Clone, Copy)]
pub struct Listed {
    pub place: Place,
    pub head: ChunkHead,
}

impl Listed {
    fn track(&self) -> TrackId {
        TrackId(self.head.track.get())
    }

    fn replay(&self, index: &Index, file: &mut impl Prunable) -> io::Result<Replay> {
        let (_, body) = index.read(file, self.place)?;
        Replay::new(self.head, body).map_err(io::Error::other)
    }
}

/// A track's chunks that are not yet old.
#[derive(Default)]
struct Young {
    chunks: VecDeque<Listed>,
    latest_time: LocalNs,
    /// The regions that the last chunk leaves open, once it has been looked at.
    stack: Option<Vec<Open>>,
}

#[derive(Default)]
pub struct Chunks {
    pub names: Names,
    young: BTreeMap<TrackId, Young>,
    /// The time of the process's latest event.
    pub latest_time: LocalNs,
    /// Each track's latest gap, unless a chunk that stays has followed it.
    gaps: BTreeMap<TrackId, Gap>,
    sums: BTreeMap<TrackId, RunningSums>,
    messages: Messages,
    /// The latest mark of a pause or of its end, if it is in this track's latest gap.
    pause_mark: Option<(TrackId, LocalNs, Detail)>,
    tallies: Tallies,
    columns: Option<Columns>,
}

impl Chunks {
    pub fn add(&mut self, chunk: Listed) {
        let young = self.young.entry(chunk.track()).or_default();
        young.chunks.push_back(chunk);
        young.latest_time = young.latest_time.max(chunk.head.end.get());
        young.stack = None;
        self.latest_time = self.latest_time.max(young.latest_time);
    }

    /// The last chunks of the tracks whose open regions are not known.
    pub fn unseen_last_chunks(&self) -> impl Iterator<Item = Listed> {
        let unseen = self.young.values().filter(|young| young.stack.is_none());
        unseen.filter_map(|young| young.chunks.back().copied())
    }

    /// Reads a chunk, and returns the slow calls that end in it.
    pub fn look_at(
        &mut self,
        chunk: Listed,
        index: &Index,
        file: &mut impl Prunable,
    ) -> io::Result<Vec<Range<LocalNs>>> {
        let mut replay = chunk.replay(index, file)?;
        let mut slow_calls = SlowCalls::new(&self.names);
        replay.finish(&mut slow_calls).map_err(io::Error::other)?;
        if let Some(young) = self.young.get_mut(&chunk.track())
            && young.chunks.back().is_some_and(|last| last.place == chunk.place)
        {
            young.stack = Some(replay.stack().to_vec());
        }
        Ok(slow_calls.found)
    }

    /// The calls that are still open, and are slow already. The file has every event up to `now`.
    pub fn open_slow_calls(&self, now: LocalNs) -> Vec<Range<LocalNs>> {
        let mut slow_calls = SlowCalls::new(&self.names);
        for open in self.young.values().flat_map(|young| &young.stack).flatten() {
            slow_calls.offer(open.name, open.start, now);
        }
        slow_calls.found
    }

    /// The chunks that are older than `age_ns`, from the oldest of each track.
    ///
    /// Age counts from the process's latest event, so a hang leaves what led up to it. For a stream, or a thread that is in
    /// a call, it counts from the track's own: that one may hang while a watchdog goes on.
    pub fn older_than(&self, age_ns: u64) -> VecDeque<Listed> {
        let mut old = Vec::new();
        for young in self.young.values() {
            let is_thread = young.chunks.front().is_some_and(|chunk| !chunk.head.is_unordered());
            let is_idle = is_thread && young.stack.as_ref().is_some_and(Vec::is_empty);
            let now = if is_idle { self.latest_time } else { young.latest_time };
            old.extend(young.chunks.iter().take_while(|chunk| chunk.head.end.get() + age_ns < now));
        }
        old.sort_by_key(|chunk: &Listed| chunk.place);
        old.into()
    }

    /// Lets go of a track's oldest young chunk, unless it touches `kept`. Says whether it did.
    pub fn settle(
        &mut self,
        chunk: Listed,
        kept: &Stretches,
        index: &mut Index,
        file: &mut impl Prunable,
    ) -> io::Result<bool> {
        let track = chunk.track();
        let mut replay = chunk.replay(index, file)?;
        if let Some(young) = self.young.get_mut(&track) {
            young.chunks.pop_front();
            if young.chunks.is_empty() {
                self.young.remove(&track);
            }
        }
        let ChunkHead { start, end, .. } = chunk.head;
        // A stream may have had no work during a stretch that is kept.
        let would_span_stretch =
            |gap: &Gap| kept.touch(gap.head.start.min(start).get(), gap.head.end.max(end).get());
        if self.gaps.get(&track).is_some_and(would_span_stretch) {
            self.close_gap(track, index);
        }
        if kept.touch(start.get(), end.get()) {
            replay.skim(|detail| self.keep(detail));
            return Ok(false);
        }
        index.remove(chunk.place);
        self.let_go(chunk, &mut replay).map_err(io::Error::other)?;
        Ok(true)
    }

    fn keep(&mut self, detail: Detail) {
        self.messages.keep(detail);
        if matches!(detail, Detail::Mark { name } if self.names.get(name).is_about_pauses) {
            self.pause_mark = None;
        }
    }

    fn let_go(&mut self, chunk: Listed, replay: &mut Replay) -> Result<(), Malformed> {
        let track = chunk.track();
        let Self { names, gaps, sums, messages, pause_mark, tallies, .. } = self;
        let gap = gaps.entry(track).or_insert_with(|| Gap::before(chunk.place, chunk.head));
        let take_detail = |time, detail| {
            gap.note(time, detail);
            messages.let_go(track, detail);
            if matches!(detail, Detail::Mark { name } if names.get(name).is_about_pauses)
                && pause_mark.is_none_or(|(_, latest, _)| latest <= time)
            {
                *pause_mark = Some((track, time, detail));
            }
        };
        tallies.add_chunk(&chunk.head, replay, names, sums.entry(track).or_default(), take_detail)?;
        gap.extend(&chunk.head, replay.stack());
        Ok(())
    }

    fn close_gap(&mut self, track: TrackId, index: &mut Index) {
        self.put_stand_in(track, index);
        self.gaps.remove(&track);
        self.messages.close_gap(track);
        self.pause_mark.take_if(|(own, ..)| *own == track);
    }

    fn put_stand_in(&mut self, track: TrackId, index: &mut Index) {
        let Some(gap) = self.gaps.get(&track) else { return };
        let mut details = self.messages.details_of_gap(track);
        details.extend(self.pause_mark.filter(|&(own, ..)| own == track).map(|(.., mark)| mark));
        index.put(gap.place, gap.stand_in(self.columns.get_or_insert_default(), details));
    }

    /// Brings the stand-ins in `index` up to date, and appends the frames of all sums to `sums`.
    pub fn sum_up(&mut self, index: &mut Index, sums: &mut Vec<u8>) {
        for track in Vec::from_iter(self.gaps.keys().copied()) {
            self.put_stand_in(track, index);
        }
        for (&track, of_track) in &self.sums {
            of_track.to_sums().append(sums, 0, track);
        }
    }
}
