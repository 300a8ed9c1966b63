//! A run without its events: what a window needs of a trace that stays on another machine.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::axis::Clock;
use super::names::Names;
use super::problem::{Problem, ProblemLog};
use super::process::{Fate, Process};
use super::run::Run;
use super::samples::{ProcessSamples, ThreadSamples, ThreadSummary};
use super::track::{ProcessContext, Track};
use crate::model::meta;
use crate::samples::{Helpers, Sampling};
use crate::{Category, LocalNs, MAX_DEPTH, Malformed, Meaning, NameId, RunNs, TIME_LIMIT};

const CONTRADICTION: Malformed = Malformed("a run's outline contradicts itself");

/// A run's processes, tracks, names and clocks. What the ranks have in common is in the outline once.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    processes: Vec<ProcessOutline>,
    /// The distinct names of all processes.
    names: Vec<NameOutline<String>>,
    /// The distinct member lists of all communicators.
    member_lists: Vec<meta::Members>,
    clocks: Vec<Clock>,
    duration: RunNs,
    kept: Vec<Range<RunNs>>,
    problems: Vec<Problem>,
}

/// A [`meta::Name`] without its id, which differs from process to process.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct NameOutline<Text> {
    category: Category,
    line: u32,
    text: Text,
    file: Text,
    meaning: Meaning,
    caller: NameId,
}

#[derive(Serialize, Deserialize)]
struct ProcessOutline {
    meta: meta::Process,
    path: String,
    /// For each name id, an index in [`Outline::names`].
    names: Vec<usize>,
    communicators: Vec<CommunicatorOutline>,
    tracks: Vec<TrackOutline>,
    sampling: Option<Sampling>,
    helpers: Vec<Helpers>,
    finished: bool,
    running: bool,
    fate: Option<Fate>,
    exit: Option<meta::Exit>,
    alive: Option<meta::Alive>,
    horizon: LocalNs,
    table_ns: Option<u64>,
    clock: usize,
}

/// A [`meta::Communicator`] whose two lists of members are indexes in [`Outline::member_lists`].
#[derive(Serialize, Deserialize)]
struct CommunicatorOutline {
    id: u32,
    parent: u32,
    key: u64,
    name: String,
    members: usize,
    remote_members: usize,
    paradigm: crate::Paradigm,
}

#[derive(Serialize, Deserialize)]
struct TrackOutline {
    meta: meta::Track,
    extent: Option<(LocalNs, LocalNs)>,
    depth: u32,
    sampled: Option<ThreadSummary>,
}

/// Numbers distinct values in the order in which they first come.
struct Interner<T> {
    indexes: HashMap<T, usize>,
    values: Vec<T>,
}

impl<T: Copy + Eq + Hash> Interner<T> {
    fn new() -> Self {
        Self { indexes: HashMap::new(), values: Vec::new() }
    }

    fn index_of(&mut self, value: T) -> usize {
        let new_index = self.values.len();
        let index = *self.indexes.entry(value).or_insert(new_index);
        if index == new_index {
            self.values.push(value);
        }
        index
    }
}

impl<'a> NameOutline<&'a str> {
    fn of(name: &'a meta::Name) -> Self {
        let meta::Name { category, line, meaning, caller, .. } = *name;
        Self { category, line, text: &name.text, file: &name.file, meaning, caller }
    }

    fn into_owned(self) -> NameOutline<String> {
        let Self { category, line, text, file, meaning, caller } = self;
        NameOutline { category, line, text: text.into(), file: file.into(), meaning, caller }
    }
}

impl ProcessOutline {
    fn of<'a>(
        process: &'a Process,
        all_names: &mut Interner<NameOutline<&'a str>>,
        member_lists: &mut Interner<&'a meta::Members>,
    ) -> Self {
        let mut names = Vec::new();
        for name in process.names().all() {
            names.push(all_names.index_of(NameOutline::of(name)));
        }
        let mut communicators = Vec::new();
        for communicator in &process.communicators {
            communicators.push(CommunicatorOutline {
                id: communicator.id,
                parent: communicator.parent,
                key: communicator.key,
                name: communicator.name.clone(),
                members: member_lists.index_of(&communicator.members),
                remote_members: member_lists.index_of(&communicator.remote_members),
                paradigm: communicator.paradigm,
            });
        }
        Self {
            meta: process.meta.clone(),
            path: process.path().to_string_lossy().into(),
            names,
            communicators,
            tracks: process.tracks.iter().map(TrackOutline::of).collect(),
            sampling: process.samples.as_ref().map(|samples| samples.sampling.clone()),
            helpers: process.helpers.clone(),
            finished: process.finished,
            running: process.running,
            fate: process.fate,
            exit: process.exit,
            alive: process.alive,
            horizon: process.context.horizon,
            table_ns: process.table_ns,
            clock: process.clock,
        }
    }

    /// The process's horizon, moved if need be so that it is possible and no event lies past it.
    fn sound_horizon(&self) -> LocalNs {
        let mut horizon = self.horizon;
        for track in &self.tracks {
            if let Some((_, end)) = track.extent {
                horizon = horizon.max(end);
            }
        }
        horizon.min(TIME_LIMIT - 1)
    }
}

impl TrackOutline {
    fn of(track: &Track) -> Self {
        let sampled = track.sampled.as_ref().map(|sampled| sampled.summary.clone());
        Self { meta: track.meta.clone(), extent: track.extent(), depth: track.depth(), sampled }
    }

    fn into_track(self, context: &Arc<ProcessContext>) -> Result<Track, Malformed> {
        let sampled_life = self.sampled.as_ref().map(|summary| (summary.start, summary.end));
        let is_sound = |(start, end)| start <= end && end < TIME_LIMIT;
        if !self.extent.into_iter().chain(sampled_life).all(is_sound) || self.depth as usize > MAX_DEPTH {
            return Err(CONTRADICTION);
        }
        let mut track = Track::outlined(self.meta, self.extent, self.depth, context.clone());
        track.sampled = self.sampled.map(ThreadSamples::outlined);
        Ok(track)
    }
}

impl Outline {
    /// The outline of `run`.
    pub fn of(run: &Run) -> Self {
        let mut names = Interner::new();
        let mut member_lists = Interner::new();
        let mut processes = Vec::new();
        for process in run.processes() {
            processes.push(ProcessOutline::of(process, &mut names, &mut member_lists));
        }
        Self {
            processes,
            names: names.values.into_iter().map(NameOutline::into_owned).collect(),
            member_lists: member_lists.values.into_iter().cloned().collect(),
            clocks: run.clocks().to_vec(),
            duration: run.duration(),
            kept: run.kept_stretches().to_vec(),
            problems: run.problems(),
        }
    }

    /// The run that this outlines, with no chunks in its tracks. The outline came from elsewhere, so it is checked.
    pub fn into_run(mut self) -> Result<Run, Malformed> {
        let problems = Arc::new(ProblemLog::default());
        problems.add_all(std::mem::take(&mut self.problems));
        let mut processes = Vec::new();
        for outline in std::mem::take(&mut self.processes) {
            processes.push(self.restore_process(outline, &problems)?);
        }
        let duration = self.duration.max(0);
        let edges = self.kept.iter().flat_map(|stretch| [stretch.start, stretch.end]);
        if !std::iter::once(0).chain(edges).chain([duration]).is_sorted() {
            return Err(CONTRADICTION);
        }
        let mut run = Run::from_parts(processes, self.clocks, duration, problems);
        run.kept = self.kept;
        Ok(run)
    }

    fn restore_process(
        &self,
        outline: ProcessOutline,
        problems: &Arc<ProblemLog>,
    ) -> Result<Process, Malformed> {
        let context = Arc::new(ProcessContext {
            names: self.restore_names(&outline.names)?,
            horizon: outline.sound_horizon(),
            path: outline.path.into(),
            problems: problems.clone(),
            index_cache: None,
        });
        let mut tracks = Vec::new();
        for track in outline.tracks {
            tracks.push(track.into_track(&context)?);
        }
        let mut communicators = Vec::new();
        for communicator in outline.communicators {
            communicators.push(self.restore_communicator(communicator)?);
        }
        let clock = self.clocks.get(outline.clock).ok_or(CONTRADICTION)?;
        Ok(Process {
            meta: outline.meta,
            tracks,
            samples: outline.sampling.map(ProcessSamples::new),
            helpers: outline.helpers,
            file_totals: Vec::new(),
            communicators,
            places: Default::default(),
            devices: Default::default(),
            lacks_device_work: false,
            clock_syncs: Vec::new(),
            finished: outline.finished,
            running: outline.running,
            fate: outline.fate,
            exit: outline.exit,
            alive: outline.alive,
            table_ns: outline.table_ns,
            number_in_file: 0,
            fingerprint: 0,
            clock: outline.clock,
            axis: clock.axis.clone(),
            lookups: Default::default(),
            context,
        })
    }

    fn restore_names(&self, indexes: &[usize]) -> Result<Names, Malformed> {
        let mut names = Vec::new();
        for (id, &index) in (0..).zip(indexes) {
            let outline = self.names.get(index).ok_or(CONTRADICTION)?;
            let NameOutline { category, line, text, file, meaning, caller } = outline.clone();
            names.push(meta::Name { id: NameId(id), category, line, text, file, meaning, caller });
        }
        Ok(Names::new(names))
    }

    fn restore_communicator(&self, outline: CommunicatorOutline) -> Result<meta::Communicator, Malformed> {
        let member_list = |index: usize| self.member_lists.get(index).cloned().ok_or(CONTRADICTION);
        Ok(meta::Communicator {
            id: outline.id,
            parent: outline.parent,
            key: outline.key,
            name: outline.name,
            members: member_list(outline.members)?,
            remote_members: member_list(outline.remote_members)?,
            paradigm: outline.paradigm,
        })
    }
}
