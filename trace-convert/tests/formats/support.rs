//! Making, opening and converting the tests' files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tempfile::TempDir;
use trace_analysis::{Analysis, Listing, Messages, RegionProfile, Scope, Summary};
use trace_convert::{Error, Imports, Progress};
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event};

use crate::script::{Script, Shape, any_size};

/// The steps of `trace_source::open`, which is in a crate that depends on this one.
pub fn try_open_with(path: &Path, options: &Options) -> Result<Run, Error> {
    let imports = Imports::of(&[path], options, &Progress::default())?;
    let mut run = Run::read_native(&imports.paths, options)?;
    imports.attach_to(&mut run);
    trace_analysis::comms::fit_clocks(&mut run)?;
    Ok(run)
}

pub fn try_open(path: &Path) -> Result<Run, Error> {
    try_open_with(path, &Options::default())
}

#[track_caller]
pub fn open(path: &Path) -> Run {
    try_open(path).unwrap()
}

/// A path that lasts as long as this value.
pub struct TempFile {
    pub path: PathBuf,
    pub dir: TempDir,
}

/// A file with these bytes. Its name does not give its format away.
pub fn file(bytes: impl AsRef<[u8]>) -> TempFile {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("trace");
    fs::write(&path, bytes).unwrap();
    TempFile { path, dir }
}

#[track_caller]
pub fn import(bytes: impl AsRef<[u8]>) -> Run {
    open(&file(bytes).path)
}

/// The message with which opening `path` fails. It must start with the file's folder.
#[track_caller]
pub fn refusal(path: &Path) -> String {
    let message = try_open(path).err().expect("it opened").to_string();
    assert!(message.starts_with(path.parent().unwrap().to_str().unwrap()), "{message}");
    message
}

/// Writes what `scope` holds of a run as `name`, in a folder of its own.
#[track_caller]
pub fn convert(run: &Run, scope: &Scope, name: &str) -> TempFile {
    let dir = tempfile::tempdir().unwrap();
    let path = trace_convert::convert(run, scope, &dir.path().join(name)).unwrap().remove(0);
    TempFile { path, dir }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Three ranks with tracks of every shape. Their messages make no sense, and their polls are not folded.
pub fn random_run(rng: &mut Rng) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let mut first_start = None;
    for rank in 0..3 {
        let event_count = rng.usize(2..200);
        let chunk_events = 1 + any_size(rng, 8) as usize;
        let mut script = Script::random(rng, &Shape::ALL, event_count, chunk_events);
        // Ranks that are decades apart have times that JSON cannot give exactly to its other readers.
        let own_start = script.process.started;
        let common_start = *first_start.get_or_insert(own_start);
        script.process.rank = rank;
        script.process.started = common_start;
        for (_, category) in &mut script.names {
            if *category == Category::Tracer {
                *category = Category::User;
            }
        }
        script.names[0].0 = "a \"b\" \\ \u{1}\n µ😀;".into();
        for (_, events) in &mut script.tracks {
            events.retain(|(_, event)| !matches!(event, Event::Detail(Detail::Repeat { .. })));
            for (time, _) in events {
                *time = time.saturating_sub(own_start) + common_start;
            }
        }
        fs::write(dir.path().join(format!("{rank}.rtrace")), script.bytes()).unwrap();
    }
    (open(dir.path()), dir)
}

pub fn summary(run: &Run) -> Summary {
    trace_analysis::health::summary(run).unwrap()
}

pub fn profile(run: &Run, scope: &Scope) -> Vec<RegionProfile> {
    trace_analysis::profiles::profile(run, scope).unwrap()
}

pub fn analyze(run: &Run, threshold: f64) -> Analysis {
    trace_analysis::causality::analyze(run, &Scope::default(), threshold).unwrap()
}

pub fn all_messages(run: &Run) -> Messages {
    trace_analysis::comms::messages(run, &Listing { most: usize::MAX, ..Listing::default() }).unwrap()
}

/// The run's warnings, one on each line.
pub fn warnings(run: &Run) -> String {
    trace_report::wording::warnings(run, &summary(run)).join("\n")
}

/// A region's figures in the profile.
#[derive(Debug, PartialEq)]
pub struct Figures {
    pub calls: u64,
    pub total_ns: u64,
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
}

impl Figures {
    /// The figures of calls that each take `ns`, and have nothing inside.
    pub fn of_leaves(calls: u64, ns: u64) -> Self {
        Self { calls, total_ns: calls * ns, inclusive_ns: calls * ns, exclusive_ns: calls * ns }
    }
}

/// The figures of each region, by its name.
pub fn figures(run: &Run) -> BTreeMap<String, Figures> {
    let mut figures = BTreeMap::new();
    for RegionProfile { name, calls, total_ns, inclusive_ns, exclusive_ns, .. } in
        profile(run, &Scope::default())
    {
        figures.insert(name, Figures { calls, total_ns, inclusive_ns, exclusive_ns });
    }
    figures
}

/// Each track as its rank, its kind and its name.
pub fn tracks(run: &Run) -> Vec<String> {
    summary(run)
        .tracks
        .iter()
        .map(|track| format!("{} {:?} {}", track.rank, track.kind, track.name))
        .collect()
}
