//! Messages, clocks and polling loops, on runs whose truth is known.

mod clocks;
mod matching;
mod polls;

use std::fs::File;

use tempfile::TempDir;
use trace_core::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, NameId, TrackId, TrackKind, meta};

/// Their ids count from 1.
const NAMES: [&str; 7] = ["solve", "MPI_Test", "MPI_Iprobe", "MPI_Barrier", "MPI_Bcast", "MPI_Init", "poll"];

/// One rank's events, each with its thread and its time, and what its process frame says.
#[derive(Clone, Default)]
struct Rank {
    events: Vec<(u32, u64, Event)>,
    clock: String,
}

impl Rank {
    fn add(&mut self, thread: u32, time: u64, detail: Detail) {
        self.events.push((thread, time, Event::Detail(detail)));
    }

    /// A call on the first thread, with details at its start and at its end.
    fn call(&mut self, name: NameId, [start, end]: [u64; 2], first: &[Detail], last: &[Detail]) {
        self.events.push((0, start, Event::Enter(name)));
        first.iter().for_each(|&detail| self.add(0, start, detail));
        last.iter().for_each(|&detail| self.add(0, end, detail));
        self.events.push((0, end, Event::Leave(name)));
    }
}

/// Communicator 1 is the world, and 2 the world backwards. Every host's date is its clock's reading.
fn open(ranks: &[Rank], chunk_events: usize) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (rank, Rank { events, clock }) in (0..).zip(ranks) {
        let clock = format!("clock {clock}");
        let process = meta::Process { rank, clock, started: 1, started_unix_ns: 1, ..Default::default() };
        let file = File::create(dir.path().join(format!("{rank}.rtrace"))).unwrap();
        let mut trace = Builder::new(file, &process).with_chunk_events(chunk_events);
        NAMES.iter().for_each(|name| _ = trace.name(name, Category::Mpi));
        let world: Vec<u32> = (0..ranks.len() as u32).collect();
        for (id, members) in [(1, world.clone()), (2, world.into_iter().rev().collect())] {
            trace.define(&meta::Communicator {
                id,
                parent: 0,
                key: 9,
                name: String::new(),
                members,
                remote_members: vec![],
            });
        }
        (0..2).for_each(|_| _ = trace.track("thread", TrackKind::Thread));
        events
            .iter()
            .for_each(|&(thread, time, event)| trace.event(TrackId(thread + 1), time, event).unwrap());
        trace.finish().unwrap();
    }
    (trace_analysis::open(&[dir.path()], &Options::default()).unwrap(), dir)
}
