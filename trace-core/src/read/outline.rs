//! A run without its events: what a window needs of a trace that stays on another machine.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::Problems;
use super::track::Shared;
use super::{Clock, Names, Problem, Process, Run, Track};
use crate::{Category, LocalNs, MAX_DEPTH, Malformed, NameId, RunNs, TIME_LIMIT, meta};

/// A run's processes, tracks, names and clocks. What its ranks have in common is in it once.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    processes: Vec<ProcessOutline>,
    /// Each name's category, line, text and file.
    names: Vec<(Category, u32, String, String)>,
    /// The members of communicators.
    groups: Vec<Vec<u32>>,
    clocks: Vec<Clock>,
    duration: RunNs,
    problems: Vec<Problem>,
}

#[derive(Serialize, Deserialize)]
struct ProcessOutline {
    meta: meta::Process,
    path: String,
    /// By id, an index in [`Outline::names`].
    names: Vec<usize>,
    /// Each without its two lists of members, which are indexes in [`Outline::groups`].
    communicators: Vec<(meta::Communicator, [usize; 2])>,
    tracks: Vec<TrackOutline>,
    finished: bool,
    running: bool,
    table_ns: Option<u64>,
    clock: usize,
}

#[derive(Serialize, Deserialize)]
struct TrackOutline {
    meta: meta::Track,
    extent: Option<(LocalNs, LocalNs)>,
    depth: u32,
}

fn index_in<K: Hash + Eq, V>(
    indexes: &mut HashMap<K, usize>,
    all: &mut Vec<V>,
    key: K,
    value: impl FnOnce() -> V,
) -> usize {
    *indexes.entry(key).or_insert_with(|| {
        all.push(value());
        all.len() - 1
    })
}

impl Outline {
    /// That of `run`.
    pub fn of(run: &Run) -> Self {
        let (mut names, mut groups, mut name_indexes, mut group_indexes) = Default::default();
        let mut processes = Vec::new();
        for process in run.processes() {
            let mut own_names = Vec::new();
            for meta::Name { category, line, text, file, .. } in process.names().all() {
                let owned = || (*category, *line, text.clone(), file.clone());
                own_names.push(index_in(&mut name_indexes, &mut names, (category, line, text, file), owned));
            }
            let mut communicators = Vec::new();
            for known in &process.communicators {
                let sides = [&known.members, &known.remote_members]
                    .map(|side| index_in(&mut group_indexes, &mut groups, side, || side.clone()));
                let (name, members, remote_members) = (known.name.clone(), Vec::new(), Vec::new());
                communicators.push((meta::Communicator { name, members, remote_members, ..*known }, sides));
            }
            let track = |track: &Track| TrackOutline {
                meta: track.meta.clone(),
                extent: track.extent(),
                depth: track.depth(),
            };
            processes.push(ProcessOutline {
                meta: process.meta.clone(),
                path: process.path().to_string_lossy().into(),
                names: own_names,
                communicators,
                tracks: process.tracks.iter().map(track).collect(),
                finished: process.finished,
                running: process.running,
                table_ns: process.table_ns,
                clock: process.clock,
            });
        }
        let (clocks, duration) = (run.clocks().to_vec(), run.duration());
        Self { processes, names, groups, clocks, duration, problems: run.problems() }
    }

    /// The run, with no chunks in its tracks.
    pub fn into_run(self) -> Result<Run, Malformed> {
        const BAD: Malformed = Malformed("a run's outline contradicts itself");
        let problems = Arc::new(Problems::default());
        self.problems.into_iter().for_each(|problem| problems.add(problem.text, problem.incomplete));
        let mut processes = Vec::new();
        for outline in self.processes {
            let name = |(id, &index): (u32, &usize)| {
                let (category, line, text, file) = self.names.get(index).cloned().ok_or(BAD)?;
                Ok(meta::Name { id: NameId(id), category, line, text, file })
            };
            let communicator = |(known, sides): (meta::Communicator, [usize; 2])| {
                let [members, remote_members] = sides.map(|index| self.groups.get(index).cloned().ok_or(BAD));
                Ok(meta::Communicator { members: members?, remote_members: remote_members?, ..known })
            };
            let shared = Arc::new(Shared {
                path: outline.path.into(),
                names: Names::new((0..).zip(&outline.names).map(name).collect::<Result<_, _>>()?),
                horizon: outline.tracks.iter().filter_map(|track| Some(track.extent?.1)).max().unwrap_or(0),
                problems: problems.clone(),
                cache: None,
            });
            let track = |TrackOutline { meta, extent, depth }| {
                let is_sound = extent.is_none_or(|(start, end)| start <= end && end < TIME_LIMIT);
                let track = Track::outlined(meta, extent, depth, shared.clone());
                (is_sound && depth as usize <= MAX_DEPTH).then_some(track).ok_or(BAD)
            };
            processes.push(Process {
                meta: outline.meta,
                tracks: outline.tracks.into_iter().map(track).collect::<Result<_, _>>()?,
                communicators: outline
                    .communicators
                    .into_iter()
                    .map(communicator)
                    .collect::<Result<_, _>>()?,
                clock_syncs: Vec::new(),
                finished: outline.finished,
                running: outline.running,
                table_ns: outline.table_ns,
                slot: 0,
                clock: outline.clock,
                axis: self.clocks.get(outline.clock).ok_or(BAD)?.axis.clone(),
                shared,
            });
        }
        Ok(Run::outlined(processes, self.clocks, self.duration.max(0), problems))
    }
}
