//! Made-up jobs for the viewer, written through the real format.
//!
//! Each step is deep calls at irregular times, an exchange around a ring, and a reduction. One rank is slow.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rayon::prelude::*;
use trace_core::builder::Builder;
use trace_core::{Category, Detail, Event, NameId, TrackKind, meta};

const FUNCTIONS: u32 = 200;
const DEPTH: usize = 24;
/// A step has so many enters and leaves of functions, and so many events in all.
const CALLS: usize = 492;
const EVENTS: u64 = CALLS as u64 + 8;
const RANKS_PER_HOST: u32 = 32;

#[derive(Clone, Copy)]
pub struct Job {
    pub ranks: u32,
    pub events: u64,
    /// Whether one step in a hundred is ten thousand times as long, so that the rest take 1% of the time.
    pub is_bursty: bool,
}

/// One way through the program: a random walk up and down the stack.
fn calls(rng: &mut Rng) -> Vec<Event> {
    let (mut stack, mut events) = (Vec::new(), Vec::new());
    for left in (1..=CALLS).rev() {
        if stack.is_empty() || (stack.len() < DEPTH.min(left - 1) && rng.u8(..100) < 53) {
            stack.push(NameId(rng.u32(1..=FUNCTIONS)));
            events.extend(stack.last().copied().map(Event::Enter));
        } else {
            events.extend(stack.pop().map(Event::Leave));
        }
    }
    events
}

impl Job {
    /// When each step begins, and then when the last ends.
    pub fn starts(&self) -> Vec<u64> {
        let (mut rng, mut now) = (Rng::with_seed(1), 0);
        let steps = self.events.div_ceil(EVENTS * u64::from(self.ranks));
        let next = |_| {
            let length =
                rng.u64(300_000..900_000) * if self.is_bursty && rng.u8(..100) == 0 { 10_000 } else { 1 };
            now += length;
            now - length
        };
        (0..=steps).map(next).collect()
    }

    /// Writes a file for each rank, with no index.
    pub fn write(&self, dir: &Path) -> Vec<PathBuf> {
        fs::create_dir(dir).unwrap();
        let (starts, mut rng) = (self.starts(), Rng::with_seed(2));
        let ways = Vec::from_iter((0..64).map(|_| calls(&mut rng)));
        let write = |rank| {
            let path = dir.join(format!("{rank}.rtrace"));
            self.write_rank(&path, rank, &starts, &ways);
            path
        };
        (0..self.ranks).into_par_iter().map(write).collect()
    }

    fn write_rank(&self, path: &Path, rank: u32, starts: &[u64], ways: &[Vec<Event>]) {
        let (ranks, host, mut rng) = (self.ranks, rank / RANKS_PER_HOST, Rng::with_seed(rank.into()));
        // Each host has its own clock, and a date that is up to 20 µs off.
        let (zero, date) = (1_000_000_007 * u64::from(host + 1), (1 << 60) + 5000 * u64::from(host % 5));
        let (name, run) = (format!("node{host}"), "crowd".into());
        let process = meta::Process {
            rank,
            world_size: ranks,
            pid: rank + 1,
            started: zero,
            started_unix_ns: date,
            run,
            clock: name.clone(),
            host: name,
            ..Default::default()
        };
        let mut trace = Builder::new(BufWriter::new(File::create(path).unwrap()), &process);
        let (name, members, remote_members) = (String::new(), (0..ranks).collect(), Vec::new());
        trace.define(&meta::Communicator { id: 1, parent: 0, key: 1, name, members, remote_members });
        (1..=FUNCTIONS).for_each(|index| {
            _ = trace.name(&format!("solver::level_{}::pass_{index}", index % 7), Category::User)
        });
        let [exchange, reduce] =
            ["MPI_Sendrecv", "MPI_Allreduce"].map(|name| trace.name(name, Category::Mpi));
        let track = trace.track("main", TrackKind::Thread);
        let (mut gaps, mut add) = (Vec::new(), |time, event| trace.event(track, zero + time, event).unwrap());
        for (sequence, &[start, end]) in (0..).zip(starts.array_windows()) {
            let share = if rank == ranks * 2 / 3 { 0.9 } else { 0.55 + 0.1 * rng.f64() };
            // From 1 to 256 parts, about evenly in the logarithm.
            gaps.splice(.., (0..CALLS).map(|_| f64::from(rng.u32(128..256) >> rng.u32(..8))));
            let (unit, mut now) = (share * (end - start) as f64 / gaps.iter().sum::<f64>(), 0.0);
            for (&event, gap) in ways[rng.usize(..ways.len())].iter().zip(&gaps) {
                now += gap * unit;
                add(start + now as u64, event);
            }
            let (sent, arrived) = (start + now as u64, start + (end - start) * 92 / 100 + rng.u64(..2000));
            let (communicator, tag, bytes, request, from) =
                (1, 0, rng.u64(..1 << 16), 0, (rank + ranks - 1) % ranks);
            let (operation, sent_bytes, received_bytes) = (reduce, 8, 8);
            let part = Detail::Collective {
                communicator,
                operation,
                root: -1,
                sent_bytes,
                received_bytes,
                request,
                sequence,
            };
            for (time, event) in [
                (sent, Event::Enter(exchange)),
                (
                    sent,
                    Event::Detail(Detail::Send {
                        communicator,
                        peer: (rank + 1) % ranks,
                        tag,
                        bytes,
                        request,
                    }),
                ),
                (
                    sent,
                    Event::Detail(Detail::ReceivePosted { communicator, peer: from.into(), tag, request }),
                ),
                (arrived, Event::Detail(Detail::Receive { communicator, peer: from, tag, bytes, request })),
                (arrived, Event::Leave(exchange)),
                (arrived, Event::Enter(reduce)),
                (arrived, Event::Detail(part)),
                (end - rng.u64(..2000), Event::Leave(reduce)),
            ] {
                add(time, event);
            }
        }
        trace.finish().unwrap();
    }
}
