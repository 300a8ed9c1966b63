//! Matching against a small MPI, which keeps the two queues that the standard describes.

use std::collections::BTreeSet;
use std::convert::Infallible;

use fastrand::Rng;
use trace_analysis::comms::{for_each_message, messages};
use trace_analysis::{Listing, Messages};
use trace_core::Detail;
use trace_core::read::{Options, Run};

use crate::pruning::pruned;
use crate::{Rank, open};

const RANKS: usize = 3;

/// A message, or a receive. In a receive, -1 is any source or tag.
#[derive(Clone, Copy)]
struct Operation {
    communicator: u32,
    source: i64,
    tag: i64,
    request: u64,
    /// When the message was sent, which no two share.
    sent: u64,
}

impl Operation {
    fn takes(&self, message: &Self) -> bool {
        self.communicator == message.communicator
            && [-1, message.source].contains(&self.source)
            && [-1, message.tag].contains(&self.tag)
    }
}

#[derive(Clone, Default)]
struct Queues {
    posted: Vec<Operation>,
    unexpected: Vec<Operation>,
    /// Receives that have their message, and have not been waited for.
    matched: Vec<Operation>,
    in_use: BTreeSet<u64>,
}

/// A small MPI, and the trace that it leaves.
struct Simulation {
    ranks: Vec<Rank>,
    queues: Vec<Queues>,
    /// The times of each send and its receive.
    pairs: BTreeSet<(u64, u64)>,
    /// The sends that were not cancelled.
    sends: u64,
    cancels_sends: bool,
}

/// The thread that acts at one time, and what it would address.
#[derive(Clone, Copy)]
struct Turn {
    time: u64,
    rank: usize,
    thread: u32,
    peer: usize,
    communicator: u32,
    tag: i64,
    /// An id that the rank is not using.
    request: u64,
}

impl Turn {
    /// A world rank's number in this turn's communicator.
    fn local(&self, rank: usize) -> i64 {
        (if self.communicator == 1 { rank } else { RANKS - 1 - rank }) as i64
    }
}

impl Simulation {
    /// Takes `steps` random turns, and then waits for every receive that has its message.
    fn run(rng: &mut Rng, steps: u64) -> Self {
        Self::run_with(rng, steps, 2, false)
    }

    /// Under the flight recorder each request has an id of its own. It cannot tell of a send that is cancelled after a cut.
    fn run_with(rng: &mut Rng, steps: u64, threads: u32, is_for_flight: bool) -> Self {
        let mut mpi = Self {
            ranks: vec![Rank::default(); RANKS],
            queues: vec![Queues::default(); RANKS],
            pairs: BTreeSet::new(),
            sends: 0,
            cancels_sends: !is_for_flight,
        };
        for time in 1..steps + 1000 {
            let rank = rng.usize(..RANKS);
            let turn = Turn {
                time,
                rank,
                peer: rng.usize(..RANKS),
                thread: rng.u32(..threads),
                communicator: rng.u32(1..=2),
                tag: rng.i64(..2).rem_euclid(2),
                request: (if is_for_flight { time } else { 1 }..)
                    .find(|id| !mpi.queues[rank].in_use.contains(id))
                    .unwrap(),
            };
            match if time < steps { rng.u8(..10) } else { 9 } {
                0..3 => mpi.send(rng, turn),
                3..6 => mpi.post_receive(rng, turn),
                6 if rng.u8(..3) == 0 && !mpi.queues[rank].posted.is_empty() => mpi.cancel_receive(rng, turn),
                _ if !mpi.queues[rank].matched.is_empty() => mpi.complete_receive(rng, turn),
                _ => {}
            }
        }
        assert!(mpi.queues.iter().all(|queues| queues.matched.is_empty()));
        mpi
    }

    fn record(&mut self, turn: Turn, detail: Detail) {
        self.ranks[turn.rank].add(turn.thread, turn.time, detail);
    }

    fn send(&mut self, rng: &mut Rng, turn: Turn) {
        let Turn { time, communicator, tag, request, .. } = turn;
        self.record(
            turn,
            Detail::Send { communicator, peer: turn.local(turn.peer) as u32, tag, bytes: time, request },
        );
        let message = Operation { communicator, source: turn.local(turn.rank), tag, request, sent: time };
        let there = &mut self.queues[turn.peer];
        if let Some(first) = there.posted.iter().position(|receive| receive.takes(&message)) {
            let receive = there.posted.remove(first);
            there.matched.push(Operation { request: receive.request, ..message });
        } else if self.cancels_sends && rng.u8(..5) == 0 {
            self.record(turn, Detail::RequestCancelled { request });
            return;
        } else {
            there.unexpected.push(message);
        }
        self.sends += 1;
        // Otherwise the program frees the request.
        if rng.bool() {
            self.record(turn, Detail::RequestCompleted { request });
        }
    }

    fn post_receive(&mut self, rng: &mut Rng, turn: Turn) {
        let Turn { communicator, request, .. } = turn;
        let source = [-1, turn.local(turn.peer)][rng.usize(..2)];
        let tag = [-1, turn.tag][rng.usize(..2)];
        self.record(turn, Detail::ReceivePosted { communicator, peer: source, tag, request });
        let receive = Operation { communicator, source, tag, request, sent: 0 };
        let here = &mut self.queues[turn.rank];
        here.in_use.insert(request);
        match here.unexpected.iter().position(|message| receive.takes(message)) {
            Some(first) => here.matched.push(Operation { request, ..here.unexpected.remove(first) }),
            None => here.posted.push(receive),
        }
    }

    fn cancel_receive(&mut self, rng: &mut Rng, turn: Turn) {
        let here = &mut self.queues[turn.rank];
        let request = here.posted.remove(rng.usize(..here.posted.len())).request;
        here.in_use.remove(&request);
        self.record(turn, Detail::RequestCancelled { request });
    }

    fn complete_receive(&mut self, rng: &mut Rng, turn: Turn) {
        let here = &mut self.queues[turn.rank];
        let Operation { communicator, source, tag, request, sent } =
            here.matched.remove(rng.usize(..here.matched.len()));
        here.in_use.remove(&request);
        self.record(turn, Detail::Receive { communicator, peer: source as u32, tag, bytes: sent, request });
        self.pairs.insert((sent, turn.time));
    }
}

fn pairs_of(found: &Messages) -> BTreeSet<(u64, u64)> {
    found.listed.iter().map(|message| (message.sent.time, message.received.time)).collect()
}

/// The times of each send and its receive, in the order in which they are streamed.
fn streamed_pairs(run: &Run) -> Vec<(u64, u64)> {
    let mut pairs = Vec::new();
    let Ok(()) = for_each_message(run, |message| -> Result<(), Infallible> {
        pairs.push((message.sent.time, message.received.time));
        Ok(())
    });
    pairs
}

fn all() -> Listing {
    Listing { most: usize::MAX, ..Listing::default() }
}

#[test]
fn each_receive_gets_the_message_that_mpi_gave_it() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let Simulation { ranks, pairs, sends, .. } = Simulation::run(rng, 3000);
        let (run, _dir) = open(&ranks, rng.usize(1..200));
        let found = messages(&run, &all()).unwrap();
        assert!(pairs.len() > 500 && pairs_of(&found) == pairs, "seed {seed}");
        assert_eq!((found.sent, found.unmatched, found.part), (sends, sends - pairs.len() as u64, 1.0));
        assert_eq!(streamed_pairs(&run), Vec::from_iter(pairs.iter().copied()), "seed {seed}");

        let subset = messages(&run, &Listing { most: 100, ..Listing::default() }).unwrap();
        assert!(
            (20..=100).contains(&subset.listed.len()) && pairs_of(&subset).is_subset(&pairs),
            "seed {seed}"
        );
        assert_eq!((subset.sent, subset.unmatched), (found.sent, found.unmatched));

        let start = run.processes()[0].local_from_run(0);
        let inside = |time: u64| (start + 500..start + 900).contains(&time);
        let within =
            pairs.iter().copied().filter(|&(sent, received)| inside(sent) && inside(received)).collect();
        assert_eq!(pairs_of(&messages(&run, &Listing { within: Some(500..900), ..all() }).unwrap()), within);
    }
}

#[test]
fn after_the_flight_recorders_cuts_each_receive_still_gets_its_own_message() {
    const TURN_NS: u64 = 100_000_000;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let threads = 1 + seed as u32 % 2;
        let Simulation { mut ranks, pairs, sends, .. } = Simulation::run_with(rng, 3000, threads, true);
        for (_, time, _) in ranks.iter_mut().flat_map(|rank| &mut rank.events) {
            *time *= TURN_NS;
        }
        let (_, dir) = open(&ranks, rng.usize(1..40));
        let wanted = [500..800, 1500..1700].map(|turns| turns.start * TURN_NS..turns.end * TURN_NS);
        for rank in 0..RANKS {
            let path = dir.path().join(format!("{rank}.rtrace"));
            let last_ns = rng.u64(400..900) * TURN_NS;
            std::fs::write(&path, pruned(&std::fs::read(&path).unwrap(), last_ns, &wanted, rng)).unwrap();
        }
        let run = Run::read_native(&[dir.path()], &Options::default()).unwrap();
        let found = messages(&run, &all()).unwrap();
        assert_eq!(found.unmatched, sends - pairs.len() as u64, "seed {seed}");
        // The order in which two threads have posted their receives is lost with a gap.
        if threads == 2 {
            continue;
        }
        let found =
            BTreeSet::from_iter(pairs_of(&found).iter().map(|(sent, got)| (sent / TURN_NS, got / TURN_NS)));
        assert!(found.is_subset(&pairs) && found.len() < pairs.len() * 2 / 3, "seed {seed}");
        let is_kept = |turn: u64| {
            let time = run.processes()[0].run_from_local(turn * TURN_NS);
            run.kept_stretches().iter().any(|stretch| stretch.start < time && time < stretch.end)
        };
        let kept =
            BTreeSet::from_iter(pairs.iter().copied().filter(|&(sent, got)| is_kept(sent) && is_kept(got)));
        assert!(
            kept.len() > 50 && kept.is_subset(&found),
            "seed {seed}: {} {:?}",
            kept.len(),
            kept.difference(&found)
        );
    }
}

#[test]
fn a_receive_that_stays_open_for_a_whole_run_keeps_its_place() {
    const MANY: u64 = 70_000;
    let send = |tag| Detail::Send { communicator: 1, peer: 1, tag, bytes: 0, request: 0 };
    let posted = |tag, request| Detail::ReceivePosted { communicator: 1, peer: 0, tag, request };
    let receive = |tag, request| Detail::Receive { communicator: 1, peer: 0, tag, bytes: 0, request };
    let mut sender = Rank::default();
    let mut receiver = Rank::default();
    // The first takes the first message and is waited for last. The second is cancelled.
    receiver.add(0, 0, posted(0, 1));
    receiver.add(0, 0, posted(1, 2));
    for time in 0..=MANY {
        sender.add(0, time, send(0));
        receiver.add(0, time + 1, receive(0, u64::from(time == MANY)));
    }
    receiver.add(0, MANY + 2, Detail::RequestCancelled { request: 2 });
    sender.add(0, MANY + 3, send(1));
    receiver.add(0, MANY + 4, receive(1, 0));
    let (run, _dir) = open(&[sender, receiver], 5000);
    let found = messages(&run, &all()).unwrap();
    let wanted = (1..=MANY).map(|time| (time, time)).chain([(0, MANY + 1), (MANY + 3, MANY + 4)]);
    assert!(pairs_of(&found) == wanted.collect() && found.unmatched == 0);
}

#[test]
fn more_messages_than_one_batch_are_each_streamed_once() {
    const MANY: u64 = 300_000;
    let mut ranks = vec![Rank::default(); RANKS];
    // This one is never received.
    ranks[0].add(0, 0, Detail::Send { communicator: 1, peer: 2, tag: 0, bytes: 0, request: 0 });
    for sent in (1..=MANY).map(|number| 10 * number) {
        ranks[0].add(0, sent, Detail::Send { communicator: 1, peer: 1, tag: 0, bytes: 0, request: 0 });
        ranks[1].add(
            0,
            sent + 25,
            Detail::Receive { communicator: 1, peer: 0, tag: 0, bytes: 0, request: 0 },
        );
    }
    let (run, _dir) = open(&ranks, 10_000);
    assert!(streamed_pairs(&run).into_iter().eq((1..=MANY).map(|number| (10 * number, 10 * number + 25))));
}
