//! Made-up jobs for the viewer, written through the real format.
//!
//! Each step is deep calls at irregular times, an exchange around a ring, and a reduction. One rank is slow.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rayon::prelude::*;
use trace_core::codec::builder::Builder;
use trace_core::{Category, Event, NameId, TrackKind, meta};

use crate::simulated_job::{MpiStep, world};

const FUNCTIONS: u32 = 200;
const MAX_DEPTH: usize = 24;
/// The enters and leaves of functions in a step.
const CALL_EVENTS: usize = 492;
/// All events of a step, with those of its MPI calls.
const STEP_EVENTS: u64 = CALL_EVENTS as u64 + 8;
/// Each step follows one of this many walks through the program.
const WALKS: usize = 64;
const RANKS_PER_HOST: u32 = 32;

/// The size and the shape of a made-up job.
#[derive(Clone, Copy)]
pub struct Crowd {
    pub ranks: u32,
    pub events: u64,
    /// Whether one step in a hundred is ten thousand times as long, so that the rest take 1% of the time.
    pub is_bursty: bool,
}

/// One way through the program: a random walk up and down the stack, which ends with it empty.
fn random_walk(rng: &mut Rng) -> Vec<Event> {
    let mut stack = Vec::new();
    let mut events = Vec::new();
    for events_left in (1..=CALL_EVENTS).rev() {
        let has_room = stack.len() < MAX_DEPTH.min(events_left - 1);
        if stack.is_empty() || (has_room && rng.u8(..100) < 53) {
            let name = NameId(rng.u32(1..=FUNCTIONS));
            stack.push(name);
            events.push(Event::Enter(name));
        } else {
            events.push(Event::Leave(stack.pop().unwrap()));
        }
    }
    events
}

impl Crowd {
    /// When each step begins, and then when the last ends.
    pub fn step_starts(&self) -> Vec<u64> {
        let mut rng = Rng::with_seed(1);
        let steps = self.events.div_ceil(STEP_EVENTS * u64::from(self.ranks));
        let mut starts = Vec::new();
        let mut now = 0;
        for _ in 0..=steps {
            starts.push(now);
            let length = rng.u64(300_000..900_000);
            let is_long = self.is_bursty && rng.u8(..100) == 0;
            now += if is_long { length * 10_000 } else { length };
        }
        starts
    }

    /// Makes the folder `dir` with a trace for each rank, with no index, and returns their paths.
    pub fn write(&self, dir: &Path) -> Vec<PathBuf> {
        fs::create_dir(dir).unwrap();
        let starts = self.step_starts();
        let mut rng = Rng::with_seed(2);
        let walks: Vec<_> = (0..WALKS).map(|_| random_walk(&mut rng)).collect();
        let write = |rank| {
            let path = dir.join(format!("{rank}.rtrace"));
            self.write_rank(&path, rank, &starts, &walks);
            path
        };
        (0..self.ranks).into_par_iter().map(write).collect()
    }

    /// A rank's process. Each host has its own clock, and a date that is up to 20 µs off.
    fn process(&self, rank: u32) -> meta::Process {
        let host = rank / RANKS_PER_HOST;
        meta::Process {
            rank,
            world_size: self.ranks,
            pid: rank + 1,
            started: 1_000_000_007 * u64::from(host + 1),
            started_unix_ns: (1 << 60) + 5000 * u64::from(host % 5),
            run: "crowd".into(),
            clock: format!("node{host}"),
            host: format!("node{host}"),
            ..Default::default()
        }
    }

    fn write_rank(&self, path: &Path, rank: u32, starts: &[u64], walks: &[Vec<Event>]) {
        let process = self.process(rank);
        let mut trace = Builder::new(BufWriter::new(File::create(path).unwrap()), &process);
        trace.define(&world(self.ranks));
        // These get the ids from 1 that the walks use.
        for index in 1..=FUNCTIONS {
            trace.name(&format!("solver::level_{}::pass_{index}", index % 7), Category::User);
        }
        let exchange = trace.name("MPI_Sendrecv", Category::Mpi);
        let reduce = trace.name("MPI_Allreduce", Category::Mpi);
        let track = trace.track("main", TrackKind::Thread);
        let mut add = |time, event| trace.event(track, process.started + time, event).unwrap();

        let is_slow = rank == self.ranks * 2 / 3;
        let mut rng = Rng::with_seed(rank.into());
        for (sequence, &[start, end]) in (0..).zip(starts.array_windows()) {
            let working_share = if is_slow { 0.9 } else { 0.55 + 0.1 * rng.f64() };
            // Each gap between events is from 1 to 256 parts, about evenly in the logarithm.
            let gaps: Vec<f64> =
                (0..CALL_EVENTS).map(|_| f64::from(rng.u32(128..256) >> rng.u32(..8))).collect();
            let ns_per_part = working_share * (end - start) as f64 / gaps.iter().sum::<f64>();
            let mut elapsed = 0.0;
            for (&event, gap) in walks[rng.usize(..walks.len())].iter().zip(&gaps) {
                elapsed += gap * ns_per_part;
                add(start + elapsed as u64, event);
            }
            let mpi = MpiStep {
                exchange,
                reduce,
                rank,
                ranks: self.ranks,
                sequence,
                sent: start + elapsed as u64,
                arrived: start + (end - start) * 92 / 100 + rng.u64(..2000),
                message_bytes: rng.u64(..1 << 16),
                end: end - rng.u64(..2000),
            };
            for (time, event) in mpi.events() {
                add(time, event);
            }
        }
        trace.finish().unwrap();
    }
}
