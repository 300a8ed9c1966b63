//! A small MPI that keeps a record of who really waited for whom, on seeded random programs.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use trace_analysis::causality::analyze;
use trace_analysis::{Account, Analysis, Scope, WaitKind};
use trace_core::Detail;

use crate::{Rank, open, post, receive, send};

/// `MPI_Init` lasts from 0 until this time.
const INIT_END: u64 = 100;
/// A call takes less than this once it has what it needs.
const MAX_LATENCY_NS: u64 = 1 << 20;

/// When a rank does something that another needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    time: u64,
    rank: usize,
}

struct Wait {
    kind: WaitKind,
    rank: usize,
    from: u64,
    cause: Arrival,
}

/// A period outside MPI.
struct UsefulTime {
    rank: usize,
    period: Range<u64>,
}

struct Simulation {
    rng: Rng,
    ranks: Vec<Rank>,
    waits: Vec<Wait>,
    useful: Vec<UsefulTime>,
    requests: u64,
}

impl Simulation {
    fn present_of(&self, rank: usize) -> Arrival {
        Arrival { time: self.ranks[rank].now(), rank }
    }

    fn latest_rank(&self) -> Arrival {
        (0..self.ranks.len()).map(|rank| self.present_of(rank)).max().unwrap()
    }

    fn work(&mut self, rank: usize) {
        let start = self.ranks[rank].now();
        let ns = self.rng.u64(1..1 << 30);
        match self.rng.usize(..4) {
            0 => self.ranks[rank].at(start + ns),
            region => self.ranks[rank].work(["a", "b", "c"][region - 1], ns),
        };
        self.useful.push(UsefulTime { rank, period: start..start + ns });
    }

    /// When a call that `rank` enters now returns, if it needs `cause`.
    fn wait_for(&mut self, kind: WaitKind, rank: usize, cause: Arrival) -> u64 {
        let from = self.ranks[rank].now();
        if cause.time > from {
            self.waits.push(Wait { kind, rank, from, cause });
        }
        from.max(cause.time) + self.rng.u64(1..MAX_LATENCY_NS)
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
        let sent = self.present_of(from);
        let posted = self.present_of(to);
        let tag = self.rng.i64(0..2);
        let wanted_peer = if self.rng.bool() { -1 } else { from as i64 };
        let wanted_tag = if self.rng.bool() { -1 } else { tag };

        let request =
            if self.rng.bool() { self.begin(from, "MPI_Issend", |id| send(to as u32, tag, id)) } else { 0 };
        let is_buffered = self.rng.bool() && request == 0;
        if is_buffered {
            self.ranks[from].call("MPI_Send", sent.time, &[send(to as u32, tag, 0)], &[]);
        } else {
            let end = self.wait_for(WaitKind::LateReceiver, from, posted);
            match request {
                0 => self.ranks[from].call("MPI_Ssend", end, &[send(to as u32, tag, 0)], &[]),
                _ => self.ranks[from].call("MPI_Wait", end, &[], &[Detail::RequestCompleted { request }]),
            };
        }

        let request = if self.rng.bool() {
            self.begin(to, "MPI_Irecv", |id| post(wanted_peer, wanted_tag, id))
        } else {
            0
        };
        let end = self.wait_for(WaitKind::LateSender, to, sent);
        let received = [receive(from as u32, tag, request)];
        match request {
            0 => self.ranks[to].call("MPI_Recv", end, &[post(wanted_peer, wanted_tag, 0)], &received),
            _ => self.ranks[to].call("MPI_Wait", end, &[], &received),
        };
    }

    fn collective(&mut self, name: &str, root: Option<usize>) {
        let last = self.latest_rank();
        let root_arrival = root.map(|root| self.present_of(root));
        let root = root.map_or(-1, |root| root as i64);
        for rank in 0..self.ranks.len() {
            let mut needed = last;
            // Some need only the root, and leave before the last has come.
            if let Some(root) = root_arrival
                && root.rank != rank
                && self.ranks[rank].now().max(root.time) + MAX_LATENCY_NS < last.time
                && self.rng.bool()
            {
                needed = root;
            }
            if name == "MPI_Iallreduce" {
                let part = self.ranks[rank].part(name, root, self.requests + 1);
                let request = self.begin(rank, name, |_| part);
                let end = self.wait_for(WaitKind::Collective, rank, needed);
                self.ranks[rank].call("MPI_Wait", end, &[], &[Detail::RequestCompleted { request }]);
            } else {
                let end = self.wait_for(WaitKind::Collective, rank, needed);
                let part = self.ranks[rank].part(name, root, 0);
                let recorded: &[Detail] = if name == "MPI_Finalize" { &[] } else { &[part] };
                self.ranks[rank].call(name, end, recorded, &[]);
            }
        }
    }

    /// Runs a program of so many steps, and returns when the last rank calls `MPI_Finalize`.
    fn run(&mut self, steps: usize) -> u64 {
        let size = self.ranks.len();
        for rank in 0..size {
            let part = self.ranks[rank].part("MPI_Init", -1, 0);
            self.ranks[rank].call("MPI_Init", INIT_END, &[], &[part]);
            self.work(rank);
        }
        for _ in 0..steps {
            let rank = self.rng.usize(..size);
            let other = (rank + self.rng.usize(1..size)) % size;
            match self.rng.u8(..20) {
                0 => self.collective("MPI_Barrier", None),
                1 => self.collective("MPI_Iallreduce", None),
                2 => self.collective("MPI_Bcast", Some(rank)),
                3..12 => self.message(rank, other),
                _ => self.work(rank),
            }
        }
        let end = self.latest_rank().time;
        self.collective("MPI_Finalize", None);
        end
    }

    /// Each rank's part of the critical path, by walking back from the end.
    fn critical_ns(&self) -> Vec<u64> {
        let mut at = self.latest_rank();
        let mut parts = vec![0; self.ranks.len()];
        while let Some(wait) =
            self.waits.iter().rfind(|wait| wait.rank == at.rank && wait.cause.time < at.time)
        {
            parts[at.rank] += at.time - wait.cause.time;
            at = wait.cause;
        }
        parts[at.rank] += at.time;
        parts
    }

    /// What the first `size` ranks did in `window`.
    fn truth(&self, size: usize, window: Range<u64>) -> Truth {
        let clipped =
            |period: Range<u64>| period.end.min(window.end).saturating_sub(period.start.max(window.start));
        let mut truth = Truth {
            wait_kinds: Vec::new(),
            ns_by_kind: BTreeMap::new(),
            waited_ns: vec![0; size],
            useful_ns: vec![0; size],
        };
        for wait in self.waits.iter().filter(|wait| wait.rank < size) {
            let ns = clipped(wait.from..wait.cause.time);
            if ns > 0 {
                truth.wait_kinds.push(wait.kind);
                *truth.ns_by_kind.entry(wait.kind).or_default() += ns;
                truth.waited_ns[wait.rank] += ns;
            }
        }
        for useful in self.useful.iter().filter(|useful| useful.rank < size) {
            truth.useful_ns[useful.rank] += clipped(useful.period.clone());
        }
        truth
    }
}

struct Truth {
    /// The kind of each wait.
    wait_kinds: Vec<WaitKind>,
    ns_by_kind: BTreeMap<WaitKind, u64>,
    /// By rank.
    waited_ns: Vec<u64>,
    /// By rank.
    useful_ns: Vec<u64>,
}

fn assert_waits(analysis: &Analysis, truth: &Truth, seed: u64) {
    let mut ns_by_kind = BTreeMap::new();
    for charge in &analysis.charges {
        *ns_by_kind.entry(charge.kind).or_insert(0) += charge.lost_ns;
    }
    assert_eq!((&ns_by_kind, analysis.unexplained_receives), (&truth.ns_by_kind, 0), "seed {seed}");
    let ranks = || analysis.ranks.values().take(truth.waited_ns.len());
    assert_eq!(Vec::from_iter(ranks().map(|rank| rank.waited_ns)), truth.waited_ns, "seed {seed}");
    assert_eq!(Vec::from_iter(ranks().map(|rank| rank.useful_ns)), truth.useful_ns, "seed {seed}");
}

/// The accounts of the waits and of useful time are the simulation's, and the rest of the elapsed time is MPI's own.
fn assert_accounting(analysis: &Analysis, truth: &Truth, elapsed_ns: u64, seed: u64) {
    let accounting = &analysis.accounting;
    assert_eq!(accounting.total_ns(), truth.useful_ns.len() as u64 * elapsed_ns, "seed {seed}");
    assert_eq!(accounting.ns(Account::Useful), truth.useful_ns.iter().sum::<u64>(), "seed {seed}");
    for (&kind, &ns) in &truth.ns_by_kind {
        assert_eq!(accounting.ns(Account::Wait(kind)), ns, "seed {seed}");
    }
    assert_eq!(accounting.ns(Account::Unexplained), 0, "seed {seed}");
    let of_waits: u64 = analysis.findings.iter().map(|finding| finding.lost_ns).sum();
    let explained_ns = of_waits + analysis.symptoms.iter().map(|symptom| symptom.lost_ns).sum::<u64>();
    assert!(accounting.is_well() || explained_ns >= accounting.lost_ns() / 10 * 9, "seed {seed}");
}

fn assert_efficiency(analysis: &Analysis, useful_ns: &[u64], elapsed_ns: u64, seed: u64) {
    let found = analysis.efficiency.unwrap();
    let most = *useful_ns.iter().max().unwrap() as f64;
    let mean = useful_ns.iter().sum::<u64>() as f64 / useful_ns.len() as f64;
    assert!((found.load_balance - mean / most).abs() < 1e-9, "seed {seed}");
    assert!((found.communication - most / elapsed_ns as f64).abs() < 1e-9, "seed {seed}");
    assert!((found.parallel - mean / elapsed_ns as f64).abs() < 1e-9, "seed {seed}");
}

#[test]
fn waits_the_critical_path_and_efficiency_equal_the_simulation() {
    let mut counts_by_kind = BTreeMap::new();
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let size = rng.usize(2..8);
        let chunk_events = rng.usize(1..200);
        let mut mpi = Simulation {
            rng,
            ranks: vec![Rank::default(); size],
            waits: vec![],
            useful: vec![],
            requests: 0,
        };
        let end = mpi.run(if seed == 0 { 20_000 } else { 300 });
        let (run, _dir) = open(&mpi.ranks, chunk_events);

        let whole = analyze(&run, &Scope::default(), 0.02).unwrap();
        let whole_truth = mpi.truth(size, INIT_END..end);
        assert_waits(&whole, &whole_truth, seed);
        assert_accounting(&whole, &whole_truth, end - INIT_END, seed);
        assert_eq!(
            Vec::from_iter(whole.ranks.values().map(|rank| rank.critical_ns)),
            mpi.critical_ns(),
            "seed {seed}"
        );
        assert_efficiency(&whole, &whole_truth.useful_ns, end - INIT_END, seed);

        let mut times = [mpi.rng.u64(INIT_END..end), mpi.rng.u64(INIT_END..end)];
        times.sort_unstable();
        let [from, to] = times;
        let scope = Scope { ranks: "0-1".parse().unwrap(), from: Some(from as i64), to: Some(to as i64) };
        let part = analyze(&run, &scope, 0.02).unwrap();
        let part_truth = mpi.truth(2, from..to);
        assert_waits(&part, &part_truth, seed);
        assert_accounting(&part, &part_truth, to - from, seed);
        assert_eq!(part.critical_ns(), to - from, "seed {seed}");

        for kind in whole_truth.wait_kinds.into_iter().chain(part_truth.wait_kinds) {
            *counts_by_kind.entry(kind).or_insert(0) += 1;
        }
    }
    assert!(
        counts_by_kind.len() == 3 && counts_by_kind.values().all(|&count| count > 1000),
        "{counts_by_kind:?}"
    );
}
