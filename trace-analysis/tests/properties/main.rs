//! The analyses against plain loops over seeded random runs.

mod cancelling;
mod distributed;
mod flat;
mod flight;
mod functions;
#[path = "../../../trace-core/tests/properties/model.rs"]
mod model;
mod nonsense;
mod program;
#[path = "../../../trace-core/tests/properties/pruning.rs"]
mod pruning;
mod rates;
mod remembered;
mod ring;
mod roles;
mod sampled_runs;
mod sampled_trees;
#[path = "../../../trace-core/tests/properties/script.rs"]
mod script;
mod search;
mod spans;
mod summaries;
mod system_calls;
mod teamwork;
mod thread_time;
mod trees;

use fastrand::Rng;
use model::TrackModel;
use script::{Events, Script, Shape, any_size};
use tempfile::TempDir;
use trace_analysis::Scope;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, NameId, Paradigm, Span, TrackKind, meta};

/// Opens these traces as one run, which lasts as long as the directory.
fn open_files(files: impl IntoIterator<Item = Vec<u8>>) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (index, file) in files.into_iter().enumerate() {
        std::fs::write(dir.path().join(format!("{index}.rtrace")), file).unwrap();
    }
    (Run::read_native(&[dir.path()], &Options::default()).unwrap(), dir)
}

fn open(scripts: &[Script]) -> (Run, TempDir) {
    open_files(scripts.iter().map(Script::bytes))
}

fn communicator(id: u32, key: u64, members: &[u32], remote: &[u32]) -> meta::Communicator {
    meta::Communicator {
        id,
        parent: 0,
        key,
        name: String::new(),
        members: members.to_vec().into(),
        remote_members: remote.to_vec().into(),
        paradigm: Paradigm::Mpi,
    }
}

/// Three ranks on one clock, which give different ids to the same names and communicators.
fn random_run(rng: &mut Rng) -> Vec<Script> {
    let script = |rank| {
        let events = rng.usize(..300);
        let chunk_events = 1 + any_size(rng, 8) as usize;
        let mut script = Script::random(rng, &Shape::ALL, events, chunk_events);
        script.process.rank = rank;
        script.names[8].0 = script.names[0].0.clone();
        script.names[10].0 = script.names[1].0.clone();
        rng.shuffle(&mut script.names);
        // These mean something only in the right place, and `ranks` tests them there.
        let is_plain = |event: &Event| {
            use Detail::{Repeat, RequestCancelled, Unrecorded};
            !matches!(event, Event::Detail(Repeat { .. } | RequestCancelled { .. } | Unrecorded { .. }))
        };
        for (_, events) in &mut script.tracks {
            events.retain(|(_, event)| is_plain(event));
        }
        let id = rng.u32(1..=2);
        script.communicators =
            vec![communicator(id, 5, &[2, 0, 1], &[]), communicator(3 - id, 5, &[1, 2, 0], &[])];
        script
    };
    (0..3).map(script).collect()
}

/// The times of the run's first and last event.
fn extent(models: &[Vec<TrackModel>]) -> (u64, u64) {
    let extents = || models.iter().flatten().filter_map(TrackModel::extent);
    (extents().map(|(first, _)| first).min().unwrap(), extents().map(|(_, last)| last).max().unwrap())
}

/// The times of `scope` on the one clock of a run with these models.
fn local_window(scope: &Scope, models: &[Vec<TrackModel>]) -> std::ops::Range<u64> {
    let (origin, _) = extent(models);
    let local = |time: i64| origin.saturating_add_signed(time);
    scope.from.map_or(0, local)..scope.to.map_or(u64::MAX, local)
}

fn name_of<'a>(script: &'a Script, span: &Span) -> &'a (String, Category) {
    &script.names[span.name.0 as usize - 1]
}

/// The whole run, and `count` more.
fn random_scopes(rng: &mut Rng, models: &[Vec<TrackModel>], count: usize) -> Vec<Scope> {
    let origin = extent(models).0;
    let mut scopes = vec![Scope::default()];
    for _ in 0..count {
        // Edges fall on events, where the rules are finest, or near them.
        let events = &models[rng.usize(..3)][rng.usize(1..Shape::ALL.len())].events;
        let mut edge = || {
            let time = (rng.choice(events)?.0 - origin) as i64;
            [None, Some(time), Some(time), Some(time + rng.i64(-3000..3000))][rng.usize(..4)]
        };
        let mut from = edge();
        let mut to = edge();
        if from > to && rng.u8(..4) > 0 {
            std::mem::swap(&mut from, &mut to);
        }
        scopes.push(Scope { ranks: ["all", "1", "0,2-9"][rng.usize(..3)].parse().unwrap(), from, to });
    }
    scopes
}

const A: NameId = NameId(1);
const B: NameId = NameId(2);

/// A process with these threads, and two events to a chunk.
fn threads(tracks: Vec<Events>) -> Script {
    Script {
        tracks: tracks.into_iter().map(|events| (TrackKind::Thread, events)).collect(),
        ..Script::new(2)
    }
}
