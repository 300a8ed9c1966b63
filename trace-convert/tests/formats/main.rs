//! Imports against figures worked out from their inputs, and exports and cuts against plain loops.

mod chrome;
mod cuts;
mod files;
mod nsys;
mod round_trips;
mod saved;
#[allow(dead_code, reason = "other crates use the rest")]
#[path = "../../../trace-core/tests/properties/script.rs"]
mod script;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use script::{Script, Shape, any_size};
use tempfile::TempDir;
use trace_analysis::{Scope, profile, summary};
use trace_convert::{Error, Progress};
use trace_core::chunk::Visitor;
use trace_core::read::{Options, Process, Run};
use trace_core::{Category, Detail, Event, LocalNs, NameId, Open, RunNs, TrackKind};

fn try_open(path: &Path) -> Result<Run, Error> {
    trace_convert::open(&[path], &Options::default(), &Progress::default())
}

#[track_caller]
fn open(path: &Path) -> Run {
    try_open(path).unwrap()
}

/// A file that lasts as long as the directory. Its name does not give its format away.
fn file(bytes: impl AsRef<[u8]>) -> (PathBuf, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("trace"), bytes).unwrap();
    (dir.path().join("trace"), dir)
}

#[track_caller]
fn import(bytes: impl AsRef<[u8]>) -> Run {
    open(&file(bytes).0)
}

#[track_caller]
fn refusal(path: &Path) -> String {
    let message = try_open(path).err().expect("it opened").to_string();
    assert!(message.starts_with(path.parent().unwrap().to_str().unwrap()), "{message}");
    message
}

fn warnings(run: &Run) -> String {
    summary(run).warnings.join("\n")
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// By name: the calls, and the total, inclusive and exclusive time.
fn figures(run: &Run) -> BTreeMap<String, [u64; 4]> {
    let regions = profile(run, &Scope::default()).into_iter();
    regions.map(|it| (it.name, [it.calls, it.total_ns, it.inclusive_ns, it.exclusive_ns])).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    rank: u32,
    kind: u8,
    start: RunNs,
    end: RunNs,
    /// The names around it and its own, with slashes between them.
    path: String,
}

/// All that a run holds, with times on its axis.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    /// The finished ones, sorted.
    spans: Vec<Span>,
    /// Each as its span's name, and a mark, a counter or an attribute, such as `solve: size=4`. Sorted.
    notes: Vec<String>,
}

struct Walk<'a>(&'a Process, TrackKind, &'a mut Contents, NameId);

impl Walk<'_> {
    fn text(&self, name: NameId) -> &str {
        &self.0.names().get(name).text
    }

    fn add(&mut self, start: LocalNs, end: LocalNs, path: String) {
        let [start, end] = [start, end].map(|time| self.0.run_from_local(time));
        self.2.spans.push(Span { rank: self.0.meta.rank, kind: self.1 as u8, start, end, path });
    }
}

impl Visitor for Walk<'_> {
    fn leave(&mut self, time: LocalNs, open: Open, stack: &[Open]) {
        self.add(open.start, time, Vec::from_iter(stack.iter().map(|open| self.text(open.name))).join("/"));
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        let owner = stack.last().map_or(self.3, |open| open.name);
        let owner = if owner == NameId::NONE { "" } else { self.text(owner) };
        let note = match detail {
            Detail::Interval { name, duration_ns, .. } => {
                self.3 = name;
                return self.add(time, time + duration_ns, self.text(name).into());
            }
            Detail::Mark { name } => format!("{owner}: {}", self.text(name)),
            Detail::Counter { name, value } => format!("{} is {value}", self.text(name)),
            Detail::CounterInt { name, value } => format!("{} is {value}", self.text(name)),
            Detail::AttributeInt { key, value } => format!("{owner}: {}={value}", self.text(key)),
            Detail::AttributeFloat { key, value } => format!("{owner}: {}={value:?}", self.text(key)),
            Detail::AttributeText { key, value } => {
                format!("{owner}: {}='{}'", self.text(key), self.text(value))
            }
            _ => return,
        };
        self.2.notes.push(note);
    }
}

fn contents(run: &Run) -> Contents {
    let mut all = Contents::default();
    for (process, track) in run.track_indexes().map(|index| run.track(index)) {
        track.visit(&mut Walk(process, track.meta.kind, &mut all, NameId::NONE));
    }
    all.spans.sort();
    all.notes.sort();
    all
}

/// Each finished span as its path, its start and its end, in the order of their starts.
fn timeline(run: &Run) -> Vec<String> {
    let mut spans = contents(run).spans;
    spans.sort_by_key(|span| (span.start, -span.end, span.path.len()));
    spans.iter().map(|span| format!("{} {}-{}", span.path, span.start, span.end)).collect()
}

/// Each track as its rank, its kind and its name.
fn tracks(run: &Run) -> Vec<String> {
    summary(run)
        .tracks
        .iter()
        .map(|track| format!("{} {:?} {}", track.rank, track.kind, track.name))
        .collect()
}

/// Three ranks with tracks of every shape. Their messages make no sense, and their polls are not folded.
fn random_run(rng: &mut Rng) -> (Run, TempDir) {
    let (dir, mut start) = (tempfile::tempdir().unwrap(), None);
    for rank in 0..3 {
        let (events, chunk_events) = (rng.usize(2..200), 1 + any_size(rng, 8) as usize);
        let mut script = Script::random(rng, &Shape::ALL, events, chunk_events);
        // Ranks that are decades apart have times that JSON cannot give exactly to its other readers.
        let (own, common) = (script.process.started, *start.get_or_insert(script.process.started));
        (script.process.rank, script.process.started) = (rank, common);
        script
            .names
            .iter_mut()
            .filter(|name| name.1 == Category::Tracer)
            .for_each(|name| name.1 = Category::User);
        script.names[0].0 = "a \"b\" \\ \u{1}\n µ😀;".into();
        for (_, events) in &mut script.tracks {
            events.retain(|(_, event)| !matches!(event, Event::Detail(Detail::Repeat { .. })));
            events.iter_mut().for_each(|(time, _)| *time = time.saturating_sub(own) + common);
        }
        std::fs::write(dir.path().join(format!("{rank}.rtrace")), script.bytes()).unwrap();
    }
    (open(dir.path()), dir)
}

/// Writes what `scope` holds of a run as `name`, in a folder of its own.
#[track_caller]
fn convert(run: &Run, scope: &Scope, name: &str) -> (PathBuf, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (trace_convert::convert(run, scope, &dir.path().join(name)).unwrap().remove(0), dir)
}

/// The same spans, with the first starting at 0.
fn from_zero(mut spans: Vec<Span>) -> Vec<Span> {
    let first = spans.iter().map(|span| span.start).min().unwrap_or(0);
    spans.iter_mut().for_each(|span| (span.start, span.end) = (span.start - first, span.end - first));
    spans.sort();
    spans
}

/// Says only where two long lists first differ.
#[track_caller]
fn assert_same(found: &[Span], wanted: &[Span], what: &str) {
    let at = (0..found.len().max(wanted.len())).find(|&at| found.get(at) != wanted.get(at));
    assert_eq!(at.and_then(|at| found.get(at)), at.and_then(|at| wanted.get(at)), "{what}");
}
