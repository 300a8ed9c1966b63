//! Seeded random traces against slow models. A failure names its seed.

mod bytes;
mod cancelling;
mod damage;
mod golden;
mod meanings;
mod model;
mod opening;
mod problems;
mod pruning;
mod rings;
mod round_trip;
mod sample_script;
mod samples;
mod script;
mod zoom;

use std::path::{Path, PathBuf};

use trace_core::codec::Visitor;
use trace_core::read::{Options, Run, Track};
use trace_core::{Detail, Event, LocalNs, NameId, Open};

/// A directory of traces that lasts as long as a test.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path().join(name);
        // Truncating a file and writing it again makes some file systems flush it.
        let _ = std::fs::remove_file(&path);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    fn open(&self, bytes: &[u8]) -> Run {
        open(&self.write("trace.rtrace", bytes))
    }
}

fn open(path: &Path) -> Run {
    Run::read_native(&[path], &Options::default()).unwrap()
}

/// The trace in `bytes` with its tiles and directory.
fn sealed(bytes: &[u8]) -> Vec<u8> {
    let folder = Folder::new();
    let path = folder.write("trace.rtrace", bytes);
    assert!(trace_core::rewrite::seal(&path).unwrap());
    std::fs::read(path).unwrap()
}

fn is_incomplete(run: &Run) -> bool {
    run.problems().iter().any(|problem| problem.is_incomplete())
}

/// Whether the sentence of any of the run's problems contains `text`.
fn mentions(run: &Run, text: &str) -> bool {
    run.problems().iter().any(|problem| problem.to_string().contains(text))
}

/// The track with this id in the run's first process.
fn track_of(run: &Run, id: u32) -> &Track {
    run.processes()[0].tracks.iter().find(|track| track.meta.id.0 == id).unwrap()
}

/// A visitor that keeps every event.
#[derive(Default)]
struct Collected(Vec<(LocalNs, Event)>);

impl Visitor for Collected {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.0.push((time, Event::Enter(name)));
    }
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.0.push((time, Event::Leave(open.name)));
    }
    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        self.0.push((time, Event::Detail(detail)));
    }
}

fn events_of(track: &Track) -> Vec<(LocalNs, Event)> {
    let mut events = Collected::default();
    track.visit(&mut events);
    events.0
}
