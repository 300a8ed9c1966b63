//! A small MPI that keeps a record of who really waited for whom, on seeded random programs.

use std::collections::BTreeMap;

use fastrand::Rng;
use trace_analysis::{Scope, WaitKind, analyze};
use trace_core::Detail;

use crate::{Rank, open, post, receive, send};

struct Wait {
    kind: WaitKind,
    rank: usize,
    from: u64,
    to: u64,
    cause: usize,
}

struct Job {
    rng: Rng,
    ranks: Vec<Rank>,
    waits: Vec<Wait>,
    /// Each stretch outside MPI: its rank, start and end.
    useful: Vec<(usize, u64, u64)>,
    requests: u64,
}

impl Job {
    fn work(&mut self, rank: usize) {
        let (start, ns) = (self.ranks[rank].now(), self.rng.u64(1..1 << 30));
        match self.rng.usize(..4) {
            0 => self.ranks[rank].at(start + ns),
            region => self.ranks[rank].work(["a", "b", "c"][region - 1], ns),
        };
        self.useful.push((rank, start, start + ns));
    }

    /// When a call that `rank` enters now returns, if it needs what `cause` does at `time`.
    fn end(&mut self, kind: WaitKind, rank: usize, (time, cause): (u64, usize)) -> u64 {
        let from = self.ranks[rank].now();
        self.waits.extend((time > from).then_some(Wait { kind, rank, from, to: time, cause }));
        from.max(time) + self.rng.u64(1..1 << 20)
    }

    /// Starts a nonblocking operation, lets the rank work, and returns the request.
    fn begin(&mut self, rank: usize, name: &str, detail: impl FnOnce(u64) -> Detail) -> u64 {
        self.requests += 1;
        let now = self.ranks[rank].now();
        self.ranks[rank].call(name, now + 5, &[detail(self.requests)], &[]);
        self.work(rank);
        self.requests
    }

    fn message(&mut self, from: usize, to: usize) {
        let (sent, posted, tag) = (self.ranks[from].now(), self.ranks[to].now(), self.rng.i64(0..2));
        let (peer, wanted) =
            (if self.rng.bool() { -1 } else { from as i64 }, if self.rng.bool() { -1 } else { tag });
        let request =
            if self.rng.bool() { self.begin(from, "MPI_Issend", |id| send(to as u32, tag, id)) } else { 0 };
        match (request, self.rng.bool()) {
            // It is buffered.
            (0, true) => self.ranks[from].call("MPI_Send", sent, &[send(to as u32, tag, 0)], &[]),
            _ => {
                let end = self.end(WaitKind::LateReceiver, from, (posted, to));
                match request {
                    0 => self.ranks[from].call("MPI_Ssend", end, &[send(to as u32, tag, 0)], &[]),
                    _ => self.ranks[from].call("MPI_Wait", end, &[], &[Detail::RequestCompleted { request }]),
                }
            }
        };
        let request =
            if self.rng.bool() { self.begin(to, "MPI_Irecv", |id| post(peer, wanted, id)) } else { 0 };
        let (end, last) =
            (self.end(WaitKind::LateSender, to, (sent, from)), [receive(from as u32, tag, request)]);
        match request {
            0 => self.ranks[to].call("MPI_Recv", end, &[post(peer, wanted, 0)], &last),
            _ => self.ranks[to].call("MPI_Wait", end, &[], &last),
        };
    }

    fn collective(&mut self, name: &str, root: Option<usize>) {
        let arrivals: Vec<_> = self.ranks.iter().map(Rank::now).zip(0..).collect();
        for rank in 0..self.ranks.len() {
            let (last, own) = (*arrivals.iter().max().unwrap(), arrivals[rank].0);
            // Some need only the root, and leave before the last has come.
            let early = root.filter(|&root| {
                root != rank && own.max(arrivals[root].0) + (1 << 20) < last.0 && self.rng.bool()
            });
            let needed = early.map_or(last, |root| arrivals[root]);
            let root = root.map_or(-1, |root| root as i64);
            if name == "MPI_Iallreduce" {
                let part = self.ranks[rank].part(name, root, self.requests + 1);
                let request = self.begin(rank, name, |_| part);
                let end = self.end(WaitKind::Collective, rank, needed);
                self.ranks[rank].call("MPI_Wait", end, &[], &[Detail::RequestCompleted { request }]);
            } else {
                let (end, part) =
                    (self.end(WaitKind::Collective, rank, needed), self.ranks[rank].part(name, root, 0));
                self.ranks[rank].call(name, end, &[part][..usize::from(name != "MPI_Finalize")], &[]);
            }
        }
    }

    /// Returns when the last rank calls `MPI_Finalize`. `MPI_Init` lasts from 0 to 100.
    fn run(&mut self, steps: usize) -> u64 {
        let size = self.ranks.len();
        for rank in &mut self.ranks {
            let part = rank.part("MPI_Init", -1, 0);
            rank.call("MPI_Init", 100, &[], &[part]);
        }
        (0..size).for_each(|rank| self.work(rank));
        for _ in 0..steps {
            let (rank, other) = (self.rng.usize(..size), self.rng.usize(1..size));
            match self.rng.u8(..20) {
                0 => self.collective("MPI_Barrier", None),
                1 => self.collective("MPI_Iallreduce", None),
                2 => self.collective("MPI_Bcast", Some(rank)),
                3..12 => self.message(rank, (rank + other) % size),
                _ => self.work(rank),
            }
        }
        let end = self.ranks.iter().map(Rank::now).max().unwrap();
        self.collective("MPI_Finalize", None);
        end
    }

    /// Each rank's part of the critical path, by walking back from the end.
    fn critical(&self) -> Vec<u64> {
        let (mut now, mut rank) = self.ranks.iter().map(Rank::now).zip(0..).max().unwrap();
        let mut parts = vec![0; self.ranks.len()];
        while let Some(wait) = self.waits.iter().rfind(|wait| wait.rank == rank && wait.to < now) {
            parts[rank] += now - wait.to;
            (now, rank) = (wait.to, wait.cause);
        }
        parts[rank] += now;
        parts
    }
}

#[test]
fn waits_the_critical_path_and_efficiency_equal_the_simulation() {
    let mut seen = BTreeMap::new();
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (size, steps, chunk_events) =
            (rng.usize(2..8), if seed == 0 { 20_000 } else { 300 }, rng.usize(1..200));
        let mut job =
            Job { rng, ranks: vec![Rank::default(); size], waits: vec![], useful: vec![], requests: 0 };
        let last = job.run(steps);
        let (run, _dir) = open(&job.ranks, chunk_events);
        let mut times = [job.rng.u64(100..last), job.rng.u64(100..last)];
        times.sort_unstable();
        let part =
            Scope { ranks: "0-1".parse().unwrap(), from: Some(times[0] as i64), to: Some(times[1] as i64) };
        for (scope, [from, to], size) in [(Scope::default(), [100, last], size), (part, times, 2)] {
            let analysis = analyze(&run, &scope, 0.02);
            let clipped = |start: u64, end: u64| end.min(to).saturating_sub(start.max(from));
            let (mut kinds, mut waited, mut useful) = (BTreeMap::new(), vec![0; size], vec![0; size]);
            for wait in job.waits.iter().filter(|wait| wait.rank < size && clipped(wait.from, wait.to) > 0) {
                *kinds.entry(wait.kind).or_insert(0) += clipped(wait.from, wait.to);
                waited[wait.rank] += clipped(wait.from, wait.to);
                *seen.entry(wait.kind).or_insert(0) += 1;
            }
            job.useful
                .iter()
                .filter(|it| it.0 < size)
                .for_each(|&(rank, start, end)| useful[rank] += clipped(start, end));

            let mut found = BTreeMap::new();
            analysis
                .charges
                .iter()
                .for_each(|charge| *found.entry(charge.kind).or_insert(0) += charge.lost_ns);
            assert_eq!((found, analysis.unexplained_receives), (kinds, 0), "seed {seed}");
            let ranks = || analysis.ranks.values().take(size);
            assert!(
                ranks()
                    .map(|rank| (rank.waited_ns, rank.useful_ns))
                    .eq(waited.into_iter().zip(useful.clone())),
                "seed {seed}"
            );
            if scope.from.is_none() {
                assert_eq!(
                    Vec::from_iter(ranks().map(|rank| rank.critical_ns)),
                    job.critical(),
                    "seed {seed}"
                );
                let (figures, most) = (analysis.efficiency.unwrap(), *useful.iter().max().unwrap() as f64);
                let mean = useful.iter().sum::<u64>() as f64 / size as f64;
                let wanted = [mean / most, most / (last - 100) as f64, mean / (last - 100) as f64];
                let found = [figures.load_balance, figures.communication, figures.parallel];
                assert!(
                    found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-9),
                    "seed {seed}"
                );
            } else {
                assert_eq!(
                    analysis.critical_path.iter().map(|it| it.ns).sum::<u64>(),
                    to - from,
                    "seed {seed}"
                );
            }
        }
    }
    assert!(seen.len() == 3 && seen.values().all(|&count| count > 1000), "{seen:?}");
}
