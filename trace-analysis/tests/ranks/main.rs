//! Messages, clocks, call paths and polling loops, on runs whose truth is known.

mod call_paths;
mod clocks;
#[path = "../common/mod.rs"]
mod common;
mod matching;
mod polls;
#[path = "../../../trace-core/tests/properties/pruning.rs"]
mod pruning;

use std::fs::File;
use std::path::Path;

use tempfile::TempDir;
use trace_analysis::comms::fit_clocks;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, NameId, TrackId, TrackKind, meta};

use crate::common::world;

/// The names of every rank. Their ids count from 1.
const NAMES: [&str; 7] = ["solve", "MPI_Test", "MPI_Iprobe", "MPI_Barrier", "MPI_Bcast", "MPI_Init", "poll"];
const THREADS: u32 = 2;

/// One rank's trace.
#[derive(Clone, Default)]
struct Rank {
    /// Each event with its thread and its time.
    events: Vec<(u32, u64, Event)>,
    /// Ranks with the same text share a clock.
    clock: String,
}

impl Rank {
    fn add(&mut self, thread: u32, time: u64, detail: Detail) {
        self.events.push((thread, time, Event::Detail(detail)));
    }

    /// A call on the first thread, with details at its start and at its end.
    fn call(&mut self, name: NameId, [start, end]: [u64; 2], first: &[Detail], last: &[Detail]) {
        self.events.push((0, start, Event::Enter(name)));
        for &detail in first {
            self.add(0, start, detail);
        }
        for &detail in last {
            self.add(0, end, detail);
        }
        self.events.push((0, end, Event::Leave(name)));
    }

    /// Communicator 1 is the world, and 2 the world backwards. The host's date is its clock's reading.
    fn write(&self, dir: &Path, rank: u32, world_size: u32, chunk_events: usize) {
        let clock = format!("clock {}", self.clock);
        let process = meta::Process { rank, clock, started: 1, started_unix_ns: 1, ..Default::default() };
        let file = File::create(dir.join(format!("{rank}.rtrace"))).unwrap();
        let mut trace = Builder::new(file, &process).with_chunk_events(chunk_events);
        for name in NAMES {
            trace.name(name, Category::Mpi);
        }
        trace.define(&world(world_size));
        trace.define(&meta::Communicator {
            id: 2,
            members: (0..world_size).rev().collect(),
            ..world(world_size)
        });
        for _ in 0..THREADS {
            trace.track("thread", TrackKind::Thread);
        }
        for &(thread, time, event) in &self.events {
            trace.event(TrackId(thread + 1), time, event).unwrap();
        }
        trace.finish().unwrap();
    }
}

/// Opens these ranks as one run, whose clocks are where the dates put them. It lasts as long as the directory.
fn open_unfitted(ranks: &[Rank], chunk_events: usize) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (number, rank) in (0..).zip(ranks) {
        rank.write(dir.path(), number, ranks.len() as u32, chunk_events);
    }
    (Run::read_native(&[dir.path()], &Options::default()).unwrap(), dir)
}

/// Opens these ranks as one run, with its clocks fitted.
fn open(ranks: &[Rank], chunk_events: usize) -> (Run, TempDir) {
    let (mut run, dir) = open_unfitted(ranks, chunk_events);
    fit_clocks(&mut run).unwrap();
    (run, dir)
}
