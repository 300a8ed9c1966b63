//! One track's chunks, and the ways to visit their events.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::cancel::Cancel;
use super::chunk::Chunk;
use super::contents::{Contents, Survey};
use super::names::Names;
use super::problem::{Problem, ProblemKind, ProblemLog, ProblemPlace};
use super::samples::ThreadSamples;
use super::source::FrameRef;
use crate::codec::{Replay, Visitor};
use crate::format::tile_key::TileKey;
use crate::let_go::TrackSums;
use crate::model::meta;
use crate::{LocalNs, TrackKind};

/// What all tracks of a process share.
pub(crate) struct ProcessContext {
    /// The file that holds the process.
    pub path: PathBuf,
    pub names: Names,
    /// See [`Track::horizon`].
    pub horizon: LocalNs,
    /// The problems of the whole run.
    pub problems: Arc<ProblemLog>,
    pub index_cache: Option<IndexCache>,
}

/// Where the zoom indexes of one process are cached.
pub(crate) struct IndexCache {
    pub dir: PathBuf,
    /// What tells this process's indexes from any other process's.
    pub process_key: u64,
}

/// A thread, a device stream or a queue.
pub struct Track {
    /// The track's definition.
    pub meta: meta::Track,
    /// The track's calls that have no events: throttled calls, or all calls in a time table.
    pub totals: Vec<meta::Totals>,
    /// The thread's samples and states, if the sampler followed it. Such a thread may have no chunks.
    pub sampled: Option<ThreadSamples>,
    chunks: Vec<Chunk>,
    /// The indexes of the chunks that are followed by missing ones.
    pub(super) gaps: Vec<usize>,
    extent: Option<(LocalNs, LocalNs)>,
    /// The start of the first time that the flight recorder has let go.
    let_go_from: Option<LocalNs>,
    /// The frames with the sums of those times.
    pub(super) sum_frames: Vec<FrameRef>,
    depth: u32,
    survey: OnceLock<Survey>,
    met_damage: AtomicBool,
    pub(crate) context: Arc<ProcessContext>,
    /// Where each stored tile is. A track whose file has no index gets this when a tile is first needed.
    pub(crate) tiles: OnceLock<HashMap<TileKey, FrameRef>>,
}

/// The earliest start and the latest end of some stretches of time.
pub(super) fn hull(stretches: impl Iterator<Item = (LocalNs, LocalNs)>) -> Option<(LocalNs, LocalNs)> {
    stretches.reduce(|(start, end), (other_start, other_end)| (start.min(other_start), end.max(other_end)))
}

/// Drops the chunks that are of the wrong sort for the track, or that go back in time on a thread.
fn drop_misfits(chunks: &mut Vec<Chunk>, is_nested: bool) {
    let mut latest = 0;
    chunks.retain(|chunk| {
        let fits = chunk.head.is_unordered() != is_nested && chunk.head.start.get() >= latest;
        if fits && is_nested {
            latest = chunk.head.end.get();
        }
        fits
    });
}

/// The indexes of the chunks that are followed by missing ones.
fn find_gaps(chunks: &[Chunk]) -> Vec<usize> {
    let mut gaps = Vec::new();
    for (index, pair) in chunks.windows(2).enumerate() {
        if !pair[1].follows(&pair[0]) || pair[1].let_go.is_some() {
            gaps.push(index);
        }
    }
    gaps
}

/// Sets each chunk's `next_shallower`, by which the search for a long span's end skips most chunks.
fn link_shallower_chunks(chunks: &mut [Chunk]) {
    for index in (0..chunks.len()).rev() {
        let min_depth = chunks[index].head.min_depth;
        let mut next = index + 1;
        while let Some(later) = chunks.get(next)
            && later.head.min_depth >= min_depth
        {
            next = later.next_shallower;
        }
        chunks[index].next_shallower = next;
    }
}

impl Track {
    pub(super) fn new(meta: meta::Track, mut chunks: Vec<Chunk>, context: Arc<ProcessContext>) -> Self {
        let listed_count = chunks.len();
        drop_misfits(&mut chunks, meta.kind == TrackKind::Thread);
        link_shallower_chunks(&mut chunks);
        let gaps = find_gaps(&chunks);
        let lacks_start = chunks.first().is_some_and(|first| first.head.first_event != 0);
        let has_lost_chunks = chunks.len() < listed_count
            || gaps.iter().any(|&gap| !chunks[gap + 1].follows(&chunks[gap]))
            || lacks_start;
        let let_go_from = chunks.iter().filter_map(|chunk| Some(chunk.let_go.as_ref()?.from.get())).min();

        let start = chunks.iter().map(|chunk| chunk.head.start.get()).min();
        let end = chunks.iter().map(|chunk| chunk.head.end.get()).max();
        let depth = chunks.iter().map(|chunk| chunk.head.max_depth.get()).max().unwrap_or(0);
        let track = Self {
            meta,
            totals: Vec::new(),
            sampled: None,
            chunks,
            gaps,
            extent: start.zip(end),
            let_go_from,
            sum_frames: Vec::new(),
            depth,
            survey: OnceLock::new(),
            met_damage: AtomicBool::new(false),
            context,
            tiles: OnceLock::new(),
        };
        if has_lost_chunks {
            track.context.problems.add(Problem::new(ProblemKind::LostChunks, track.problem_place()));
        }
        track
    }

    /// A track whose chunks are on another machine.
    pub(super) fn outlined(
        meta: meta::Track,
        extent: Option<(LocalNs, LocalNs)>,
        depth: u32,
        context: Arc<ProcessContext>,
    ) -> Self {
        Self { extent, depth, ..Self::new(meta, Vec::new(), context) }
    }

    /// How many records the track's chunks hold, of every kind.
    pub fn records(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.head.events.get())).sum()
    }

    /// How many events the track has dropped, as its chunks' heads say. No chunk is read for that.
    pub fn dropped(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.dropped).fold(0, u64::saturating_add)
    }

    /// The names that the track's events refer to.
    pub fn names(&self) -> &Names {
        &self.context.names
    }

    /// The track's chunks, in the order in which they were recorded.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// The indexes of the chunks that hold anything but enters and leaves.
    pub fn chunks_with_details(&self) -> impl Iterator<Item = usize> {
        (0..self.chunks.len()).filter(|&index| self.chunks[index].has_details())
    }

    /// Whether the track holds nested calls rather than whole intervals.
    pub fn is_nested(&self) -> bool {
        self.meta.kind == TrackKind::Thread
    }

    /// The track's earliest and latest time, if it has any event.
    pub fn extent(&self) -> Option<(LocalNs, LocalNs)> {
        self.extent
    }

    /// The earliest and latest time at which the track has an event, a sample or a state.
    pub fn lifetime(&self) -> Option<(LocalNs, LocalNs)> {
        let sampled = self.sampled.as_ref().map(|sampled| (sampled.summary.start, sampled.summary.end));
        let let_go = self.let_go_from.map(|from| (from, from));
        hull(self.extent.into_iter().chain(sampled).chain(let_go))
    }

    /// From when on the flight recorder has let go of any of the track's events.
    pub fn let_go_from(&self) -> Option<LocalNs> {
        self.let_go_from
    }

    /// Whether the flight recorder has let go of any of the track's events, samples or states.
    pub fn has_let_go(&self) -> bool {
        self.let_go_from.is_some() || self.periods_without_samples().next().is_some()
    }

    /// The start and the end of each time whose events have been let go.
    pub(super) fn periods_without_events(&self) -> impl Iterator<Item = (LocalNs, LocalNs)> {
        let chunks = if self.let_go_from.is_some() { &self.chunks[..] } else { &[] };
        chunks.iter().filter_map(|chunk| Some((chunk.let_go.as_ref()?.from.get(), chunk.head.start.get())))
    }

    /// The same for its samples and states. These times may overlap.
    pub(super) fn periods_without_samples(&self) -> impl Iterator<Item = (LocalNs, LocalNs)> {
        self.sampled.iter().flat_map(|thread| thread.summary.let_go.periods.iter().copied())
    }

    /// The time of the track's last event, if that is kept although the samples of that time have been let go.
    pub(super) fn last_event_without_samples(&self) -> Option<LocalNs> {
        let last = self.chunks.last().filter(|chunk| chunk.let_go.is_none())?.head.end.get();
        self.periods_without_samples().any(|(from, to)| (from..to).contains(&last)).then_some(last)
    }

    /// The sums of the events that have been let go. A damaged frame is left out, and becomes a problem of the run.
    pub fn let_go_sums(&self) -> TrackSums {
        let mut sums = TrackSums::default();
        for frame in &self.sum_frames {
            let added = frame.body().and_then(|body| sums.add_body(&body).map_err(std::io::Error::other));
            if let Err(cause) = added {
                let kind = ProblemKind::DamagedFrame { offset: frame.offset, cause: cause.to_string() };
                self.context.problems.add(Problem::in_file(kind, &self.context.path));
            }
        }
        sums
    }

    /// The most telling kind of event that the track has. The first call reads the track up to such an event.
    pub fn contents(&self) -> Contents {
        if self.extent.is_none() { Contents::Nothing } else { self.survey().contents }
    }

    /// Whether the thread belongs to a runtime's pool, and so is idle whenever it is in no region.
    pub fn is_pool_thread(&self) -> bool {
        self.survey().is_pool_thread
    }

    /// What [`Track::contents`] and [`Track::is_pool_thread`] go by.
    pub fn survey(&self) -> Survey {
        *self.survey.get_or_init(|| Survey::of(&self.chunks, self.names()))
    }

    /// Takes the survey that another process has made of this track, which then need not be read here.
    pub fn adopt_survey(&self, survey: Survey) {
        self.survey.get_or_init(|| survey);
    }

    /// The track's deepest nesting, or its number of lanes.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// The time up to which unfinished spans count. That is the last time at which the track's process is known
    /// to have had a span open, or the time of the process's last event if that is later.
    pub fn horizon(&self) -> LocalNs {
        self.context.horizon
    }

    /// Whether any query so far has met a chunk of this track that cannot be read.
    pub(crate) fn met_damage(&self) -> bool {
        self.met_damage.load(Ordering::Relaxed)
    }

    /// The indexes of the chunks to replay for all that touches `from..to`.
    ///
    /// A thread's last chunk reaches to the horizon, because of the spans that it leaves open.
    pub fn chunks_in(&self, from: LocalNs, to: LocalNs) -> impl Iterator<Item = usize> {
        let is_nested = self.is_nested();
        let candidates: Range<usize> = if is_nested {
            let first = self.chunks.partition_point(|chunk| chunk.head.end.get() < from);
            let end = self.chunks.partition_point(|chunk| chunk.head.start.get() < to);
            let last_chunk = self.chunks.len().saturating_sub(1);
            first.min(last_chunk)..end
        } else {
            0..self.chunks.len()
        };
        candidates.filter(move |&index| {
            let head = &self.chunks[index].head;
            is_nested || (head.start.get() < to && head.end.get() >= from)
        })
    }

    /// Reads chunk `index`. A damaged chunk gives `None`, and becomes a problem of the run.
    ///
    /// On a thread whose work is [cancelled](Cancel) every chunk gives `None`, and none becomes a problem.
    pub fn replay(&self, index: usize) -> Option<Replay> {
        Cancel::check_here().ok()?;
        match self.chunks[index].replay() {
            Ok(replay) => Some(replay),
            Err(cause) => {
                self.report_damage(index, &cause);
                None
            }
        }
    }

    /// Visits the events of chunk `index` that are before `to`, from where `replay` stands.
    ///
    /// A track of intervals has its events in any order, so there all of the chunk's events are visited.
    #[inline]
    pub fn advance(&self, index: usize, replay: &mut Replay, to: LocalNs, visitor: &mut impl Visitor) {
        let to = if self.is_nested() { to } else { LocalNs::MAX };
        if let Err(cause) = replay.run_while(visitor, |time, _| time < to) {
            self.report_damage(index, &cause);
        }
    }

    /// Visits the events of chunk `index` from where `replay` stands, for as long as `accepts` is true of the
    /// next event's time.
    #[inline]
    pub fn advance_while(
        &self,
        index: usize,
        replay: &mut Replay,
        visitor: &mut impl Visitor,
        accepts: impl Fn(LocalNs) -> bool,
    ) {
        if let Err(cause) = replay.run_while(visitor, |time, _| accepts(time)) {
            self.report_damage(index, &cause);
        }
    }

    /// Whether no chunk is missing just before chunk `index`.
    pub fn follows_on(&self, index: usize) -> bool {
        index == 0 || self.gaps.binary_search(&(index - 1)).is_err()
    }

    /// Visits every event of the track.
    pub fn visit(&self, visitor: &mut impl Visitor) {
        for index in 0..self.chunks.len() {
            self.visit_chunk(index, visitor);
        }
    }

    /// Visits every event of one chunk.
    pub fn visit_chunk(&self, index: usize, visitor: &mut impl Visitor) {
        if let Some(mut replay) = self.replay(index) {
            self.advance(index, &mut replay, LocalNs::MAX, visitor);
        }
    }

    /// Adds the problem that chunk `index` cannot be read.
    #[cold]
    pub(super) fn report_damage(&self, index: usize, cause: &dyn Display) {
        self.met_damage.store(true, Ordering::Relaxed);
        let chunk = &self.chunks[index];
        let kind = ProblemKind::UnreadableChunk { offset: chunk.frame.offset, cause: cause.to_string() };
        let events = u64::from(chunk.head.events.get());
        self.context.problems.add(Problem::new(kind, self.problem_place()).with_count(events));
    }

    fn problem_place(&self) -> ProblemPlace {
        ProblemPlace::Track { file: self.context.path.clone(), name: self.meta.name.clone() }
    }
}
