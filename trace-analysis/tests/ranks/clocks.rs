//! Hosts whose clocks are off and drift, in runs whose true times are known.

use fastrand::Rng;
use trace_analysis::Listing;
use trace_analysis::comms::{fit_clocks, messages};
use trace_analysis::health::summary;
use trace_core::read::{Cancel, Cancelled, Run};
use trace_core::{Detail, NameId};
use trace_report::wording::warnings;

use crate::{Rank, open, open_unfitted};

const SECOND: u64 = 1_000_000_000;
const BARRIER: NameId = NameId(4);
const BROADCAST: NameId = NameId(5);
const INIT: NameId = NameId(6);

#[derive(Clone, Copy, Default)]
struct Clock {
    offset: i64,
    drift_ppm: f64,
    /// By how many nanoseconds it swings to and fro, over twenty seconds.
    wander: f64,
}

impl Clock {
    fn reads(&self, time: u64) -> u64 {
        let swing = self.wander * (time as f64 / (20 * SECOND) as f64 * std::f64::consts::TAU).sin();
        (time + (1 << 60))
            .strict_add_signed(self.offset + (time as f64 * self.drift_ppm / 1e6 + swing) as i64)
    }
}

/// Builds a run from true times.
struct SkewedRun {
    clocks: Vec<Clock>,
    ranks: Vec<Rank>,
    collectives: u64,
}

impl SkewedRun {
    fn new(clocks: Vec<Clock>) -> Self {
        let ranks =
            (0..clocks.len()).map(|host| Rank { clock: host.to_string(), ..Rank::default() }).collect();
        Self { clocks, ranks, collectives: 0 }
    }

    fn message(&mut self, from: usize, to: usize, sent: u64, takes: u64) {
        let send = Detail::Send { communicator: 1, peer: to as u32, tag: 0, bytes: 8, request: 0 };
        self.ranks[from].add(0, self.clocks[from].reads(sent), send);
        let receive = Detail::Receive { communicator: 1, peer: from as u32, tag: 0, bytes: 8, request: 0 };
        self.ranks[to].add(0, self.clocks[to].reads(sent + takes), receive);
    }

    /// Each rank enters and leaves at the times that `times` gives it.
    fn collective(&mut self, operation: NameId, root: i64, times: impl Fn(usize) -> [u64; 2]) {
        self.collectives += 1;
        let detail = Detail::Collective {
            communicator: 1,
            operation,
            root,
            sent_bytes: 8,
            received_bytes: 8,
            request: 0,
            sequence: self.collectives,
        };
        for (index, (rank, clock)) in self.ranks.iter_mut().zip(&self.clocks).enumerate() {
            rank.call(operation, times(index).map(|time| clock.reads(time)), &[detail], &[]);
        }
    }

    /// How far each clock is from the first at a true time, as the run has it.
    fn errors(&self, run: &Run, time: u64) -> Vec<u64> {
        let on_axis = |host: usize| run.processes()[host].run_from_local(self.clocks[host].reads(time));
        (0..self.clocks.len()).map(|host| on_axis(host).abs_diff(on_axis(0))).collect()
    }
}

/// Hosts swap messages with those up to `reach` away on a ring, for twenty seconds. None takes under 1 µs.
fn chatter(rng: &mut Rng, hosts: usize, reach: usize, wander: f64) -> SkewedRun {
    let clock = |_| {
        // Some hosts' dates are wrong by a generation.
        let most = [10 * SECOND as i64, 1 << 59][rng.usize(..2)];
        Clock {
            offset: rng.i64(-most..most),
            drift_ppm: rng.f64() * 100.0 - 50.0,
            wander: wander * rng.f64(),
        }
    };
    let mut job = SkewedRun::new((0..hosts).map(clock).collect());
    for turn in 0..20_000 {
        let from = rng.usize(..hosts);
        let step = rng.usize(1..=reach);
        let to = (from + if rng.bool() { step } else { hosts - step }) % hosts;
        job.message(from, to, turn * SECOND / 1000, 1000 + (rng.u64(..500_000) >> rng.u32(..12)));
    }
    job
}

#[test]
fn steady_clocks_end_up_within_the_bound_that_is_reported() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let hosts = [2, 3, 8, 24][seed as usize % 4];
        let job = chatter(rng, hosts, hosts.div_ceil(8), 0.0);
        let (run, _dir) = open(&job.ranks, 1000);
        let summary = summary(&run).unwrap();
        assert_eq!((summary.backward_messages, warnings(&run, &summary)), (0, vec![]), "seed {seed}");
        assert!(summary.clock_error_ns.unwrap() < 1500 * hosts as u64, "seed {seed}: {summary:?}");
        for time in [SECOND / 10, 7 * SECOND, 199 * SECOND / 10] {
            for (error, clock) in job.errors(&run, time).into_iter().zip(run.clocks()) {
                assert!(error <= clock.error_ns.unwrap(), "seed {seed}: {error}, {clock:?}");
            }
        }
        for (found, truth) in run.clocks().iter().zip(&job.clocks) {
            assert!(
                (found.drift_ppm - (truth.drift_ppm - job.clocks[0].drift_ppm)).abs() < 0.5,
                "seed {seed}"
            );
        }
        assert!(run.duration().abs_diff(20 * SECOND as i64) < 3_000_000);
    }
}

#[test]
fn wandering_clocks_leave_no_message_going_backwards() {
    for seed in 0..6 {
        let job = chatter(&mut Rng::with_seed(seed), 2 + seed as usize, 1, 100_000.0);
        let (run, _dir) = open(&job.ranks, 1000);
        assert_eq!(summary(&run).unwrap().backward_messages, 0, "seed {seed}");
        for (error, clock) in job.errors(&run, 5 * SECOND).into_iter().zip(run.clocks()) {
            assert!(error < 20_000 && error <= clock.error_ns.unwrap(), "seed {seed}: {error}");
        }
    }
}

fn one_behind() -> SkewedRun {
    SkewedRun::new(vec![Clock::default(), Clock { offset: -7 * SECOND as i64, ..Clock::default() }])
}

/// How long the run's one message takes.
fn flight(run: &Run) -> i64 {
    let [message] = messages(run, &Listing { most: 9, ..Listing::default() }).unwrap().listed[..] else {
        panic!("not one")
    };
    message.received.time_in(run) - message.sent.time_in(run)
}

#[test]
fn one_barrier_or_only_mpi_init_aligns_a_clock() {
    let mut job = one_behind();
    job.collective(BARRIER, -1, |_| [10_000, 14_000]);
    job.message(0, 1, 100_000, 50_000);
    assert_eq!(flight(&open(&job.ranks, 9).0), 50_000);

    let mut job = one_behind();
    job.collective(INIT, -1, |rank| [rank as u64 * SECOND / 10, SECOND / 2 + rank as u64 * 3000]);
    job.message(0, 1, SECOND, 50_000);
    let (run, _dir) = open(&job.ranks, 9);
    assert_eq!((flight(&run), warnings(&run, &summary(&run).unwrap())), (47_000, vec![]));
}

#[test]
fn what_goes_one_way_goes_forwards_and_leaves_the_clock_unaligned() {
    let mut job = one_behind();
    // The root leaves long before the other comes, which a broadcast allows.
    job.collective(BROADCAST, 0, |rank| [rank as u64 * 90_000, rank as u64 * 90_000 + 1000]);
    job.message(0, 1, 100_000, 50_000);
    let (run, _dir) = open(&job.ranks, 9);
    let summary = summary(&run).unwrap();
    assert!(flight(&run) > 0);
    assert_eq!(summary.clock_error_ns, None);
    assert!(warnings(&run, &summary)[0].contains("unaligned"));
}

#[test]
fn messages_that_no_clock_can_explain_are_reported() {
    let mut job = one_behind();
    job.message(0, 1, 0, 1000);
    job.message(1, 0, 10_000, 1000);
    // The clock jumps back a millisecond, and on again.
    job.clocks[1].offset -= 1_000_000;
    job.message(0, 1, 1_100_000, 1000);
    job.clocks[1].offset += 1_000_000;
    job.message(1, 0, 1_102_000, 1000);
    let (run, _dir) = open(&job.ranks, 9);
    let summary = summary(&run).unwrap();
    assert!(summary.backward_messages > 0, "{summary:?}");
    assert!(warnings(&run, &summary)[0].contains("arrive before they are sent"), "{summary:?}");
}

#[test]
fn a_cancelled_fit_leaves_the_clocks_as_they_were() {
    let mut job = one_behind();
    job.collective(BARRIER, -1, |_| [10_000, 14_000]);
    job.message(0, 1, 100_000, 50_000);
    let (mut run, _dir) = open_unfitted(&job.ranks, 9);
    let cancel = Cancel::default();
    cancel.set();
    let pool = rayon::ThreadPoolBuilder::new().start_handler(move |_| cancel.heed()).build().unwrap();
    assert_eq!(pool.install(|| fit_clocks(&mut run)), Err(Cancelled));
    assert_eq!(flight(&run), 50_000 - 7 * SECOND as i64);
    fit_clocks(&mut run).unwrap();
    assert_eq!(flight(&run), 50_000);
}
