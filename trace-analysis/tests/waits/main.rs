//! Waits, hangs and differences, on runs that are written down to the nanosecond.

mod causes;
#[path = "../common/mod.rs"]
mod common;
mod devices;
mod diff;
mod gaps;
mod gil;
mod meanings;
mod pools;
mod sampled;
mod simulated;
mod states;
mod stuck;
mod threads;
mod uneven_work;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use tempfile::TempDir;
use trace_analysis::causality::analyze;
use trace_analysis::{Analysis, Frame, Scope, WaitKind};
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, Meaning, NameId, TrackId, TrackKind, meta};

use crate::common::world;

/// Tracks 0 to 2 are threads, and these are two streams of one device.
const STREAMS: [u32; 2] = [3, 4];

/// One rank's trace.
#[derive(Clone, Default)]
struct Rank {
    names: Vec<String>,
    /// The meanings that the trace stores. Any other name is classified, in the category that its start says.
    meanings: HashMap<String, Meaning>,
    /// Each event with its track and its time.
    events: Vec<(u32, u64, Event)>,
    /// The thread that is written to.
    track: u32,
    /// Each thread's time.
    times: [u64; 3],
    collectives: u64,
}

fn system_id(track: u32) -> u64 {
    500 + u64::from(track)
}

fn send(peer: u32, tag: i64, request: u64) -> Detail {
    Detail::Send { communicator: 1, peer, tag, bytes: 8, request }
}

fn post(peer: i64, tag: i64, request: u64) -> Detail {
    Detail::ReceivePosted { communicator: 1, peer, tag, request }
}

fn receive(peer: u32, tag: i64, request: u64) -> Detail {
    Detail::Receive { communicator: 1, peer, tag, bytes: 8, request }
}

impl Rank {
    fn name(&mut self, text: &str) -> NameId {
        let index = self.names.iter().position(|name| name == text).unwrap_or_else(|| {
            self.names.push(text.into());
            self.names.len() - 1
        });
        NameId(index as u32 + 1)
    }

    fn now(&self) -> u64 {
        self.times[self.track as usize]
    }

    fn on(&mut self, track: u32) -> &mut Self {
        self.track = track;
        self
    }

    fn at(&mut self, time: u64) -> &mut Self {
        assert!(time >= self.now());
        self.times[self.track as usize] = time;
        self
    }

    fn add(&mut self, details: &[Detail]) -> &mut Self {
        for &detail in details {
            self.events.push((self.track, self.now(), Event::Detail(detail)));
        }
        self
    }

    fn enter(&mut self, name: &str) -> &mut Self {
        let event = Event::Enter(self.name(name));
        self.events.push((self.track, self.now(), event));
        self
    }

    fn leave(&mut self, name: &str) -> &mut Self {
        let event = Event::Leave(self.name(name));
        self.events.push((self.track, self.now(), event));
        self
    }

    /// A call from now until `end`, with details at its start and at its end.
    fn call(&mut self, name: &str, end: u64, first: &[Detail], last: &[Detail]) -> &mut Self {
        self.enter(name).add(first).at(end).add(last).leave(name)
    }

    fn work(&mut self, name: &str, ns: u64) -> &mut Self {
        self.call(name, self.now() + ns, &[], &[])
    }

    /// This rank's part in the world's next collective.
    fn part(&mut self, name: &str, root: i64, request: u64) -> Detail {
        self.collectives += 1;
        let operation = self.name(name);
        let sequence = self.collectives;
        Detail::Collective {
            communicator: 1,
            operation,
            root,
            sent_bytes: 8,
            received_bytes: 8,
            request,
            sequence,
        }
    }

    fn collective(&mut self, name: &str, end: u64) -> &mut Self {
        let part = self.part(name, -1, 0);
        self.call(name, end, &[part], &[])
    }

    fn kernel(&mut self, stream: u32, name: &str, [start, end]: [u64; 2], link: u64) -> &mut Self {
        let work = Detail::Interval { name: self.name(name), duration_ns: end - start, lane: 0, link };
        self.events.push((stream, start, Event::Detail(work)));
        self
    }

    /// The process has finished cleanly only if its last new name is `exit`.
    fn write(&self, dir: &Path, rank: u32, world_size: u32, chunk_events: usize) {
        let process =
            meta::Process { rank, pid: system_id(0) as u32, clock: "boot".into(), ..Default::default() };
        let file = File::create(dir.join(format!("{rank}.rtrace"))).unwrap();
        let mut trace = Builder::new(&file, &process).with_chunk_events(chunk_events);
        for text in &self.names {
            let id = trace.name(text, category_of(text));
            if let Some(&meaning) = self.meanings.get(text) {
                trace.define(&meta::Name {
                    meaning,
                    ..meta::Name::classified(id, text.clone(), meaning.category())
                });
            }
        }
        trace.define(&world(world_size));
        for track in 0..=STREAMS[1] {
            let kind = if track < STREAMS[0] { TrackKind::Thread } else { TrackKind::Device };
            let id = trace.track("track", kind);
            trace.define(&meta::Track {
                id,
                kind,
                device: 0,
                system_id: system_id(track),
                name: "track".into(),
            });
        }
        for &(track, time, event) in &self.events {
            trace.event(TrackId(track + 1), time, event).unwrap();
        }
        trace.finish().unwrap();
        if self.names.last().is_none_or(|name| name != "exit") {
            let end_frame_bytes = trace_core::format::frame::FrameHeader::LEN as u64;
            file.set_len(file.metadata().unwrap().len() - end_frame_bytes).unwrap();
        }
    }
}

fn category_of(name: &str) -> Category {
    let by_start = [
        ("MPI_", Category::Mpi),
        ("omp barrier", Category::OpenMp),
        ("cuda", Category::DeviceApi),
        ("kernel", Category::Kernel),
    ];
    by_start
        .into_iter()
        .find(|(start, _)| name.starts_with(start))
        .map_or(Category::User, |(_, category)| category)
}

/// Opens these ranks as one run, which lasts as long as the directory. A rank with no events leaves no file.
fn open(ranks: &[Rank], chunk_events: usize) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (number, rank) in (0..).zip(ranks) {
        if !rank.events.is_empty() {
            rank.write(dir.path(), number, ranks.len() as u32, chunk_events);
        }
    }
    (Run::read_native(&[dir.path()], &Options::default()).unwrap(), dir)
}

fn analysis_of(ranks: &[Rank]) -> Analysis {
    let (run, _dir) = open(ranks, 5);
    analyze(&run, &Scope::default(), 0.02).unwrap()
}

fn text(path: &[Frame]) -> String {
    path.iter().map(|frame| frame.name.as_str()).collect::<Vec<_>>().join("/")
}

/// Each of `wanted` is a kind, the waiting path, the causing rank and path, and the time.
#[track_caller]
fn assert_charges(analysis: &Analysis, wanted: &[(WaitKind, &str, u32, &str, u64)]) {
    let paths: Vec<String> = analysis.paths.iter().map(|path| text(&path)).collect();
    let mut found = Vec::new();
    for charge in &analysis.charges {
        found.push((
            charge.kind,
            &*paths[charge.path],
            charge.cause_rank,
            &*paths[charge.cause_path],
            charge.lost_ns,
        ));
    }
    let mut wanted = wanted.to_vec();
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

/// Each of `wanted` is a rank, a track, a path and its time, from the most time.
#[track_caller]
fn assert_critical(analysis: &Analysis, wanted: &[(usize, usize, &str, u64)]) {
    let paths: Vec<String> = analysis.paths.iter().map(|path| text(&path)).collect();
    let mut found = Vec::new();
    for critical in &analysis.critical_path {
        found.push((critical.track.process, critical.track.track, &*paths[critical.path], critical.ns));
    }
    assert_eq!(found, wanted);
}
