//! Matching against a small MPI, which keeps the two queues that the standard describes.

use std::collections::BTreeSet;

use fastrand::Rng;
use trace_analysis::{Listing, Messages, messages};
use trace_core::Detail;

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

/// The ranks' events, the times of each send and its receive, and the number of sends.
fn simulate(rng: &mut Rng, steps: u64) -> (Vec<Rank>, BTreeSet<(u64, u64)>, u64) {
    let (mut ranks, mut queues) = (vec![Rank::default(); RANKS], vec![Queues::default(); RANKS]);
    let (mut pairs, mut sends) = (BTreeSet::new(), 0);
    for time in 1..steps + 1000 {
        let (rank, other, thread) = (rng.usize(..RANKS), rng.usize(..RANKS), rng.u32(..2));
        let (communicator, tag) = (rng.u32(1..=2), rng.i64(..2).rem_euclid(2));
        let within = |rank: usize| if communicator == 1 { rank } else { RANKS - 1 - rank } as i64;
        let request = (1..).find(|id| !queues[rank].in_use.contains(id)).unwrap();
        let mut record = |detail| ranks[rank].add(thread, time, detail);
        match if time < steps { rng.u8(..10) } else { 9 } {
            0..3 => {
                record(Detail::Send { communicator, peer: within(other) as u32, tag, bytes: time, request });
                let (message, there) = (
                    Operation { communicator, source: within(rank), tag, request, sent: time },
                    &mut queues[other],
                );
                match there.posted.iter().position(|receive| receive.takes(&message)) {
                    Some(first) => there
                        .matched
                        .push(Operation { request: there.posted.remove(first).request, ..message }),
                    None if rng.u8(..5) == 0 => {
                        record(Detail::RequestCancelled { request });
                        continue;
                    }
                    None => there.unexpected.push(message),
                }
                sends += 1;
                // Otherwise the program frees the request.
                if rng.bool() {
                    record(Detail::RequestCompleted { request });
                }
            }
            3..6 => {
                let (source, tag) = ([-1, within(other)][rng.usize(..2)], [-1, tag][rng.usize(..2)]);
                record(Detail::ReceivePosted { communicator, peer: source, tag, request });
                let (receive, here) =
                    (Operation { communicator, source, tag, request, sent: 0 }, &mut queues[rank]);
                here.in_use.insert(request);
                match here.unexpected.iter().position(|message| receive.takes(message)) {
                    Some(first) => here.matched.push(Operation { request, ..here.unexpected.remove(first) }),
                    None => here.posted.push(receive),
                }
            }
            6 if rng.u8(..3) == 0 && !queues[rank].posted.is_empty() => {
                let index = rng.usize(..queues[rank].posted.len());
                let request = queues[rank].posted.remove(index).request;
                queues[rank].in_use.remove(&request);
                record(Detail::RequestCancelled { request });
            }
            _ if !queues[rank].matched.is_empty() => {
                let index = rng.usize(..queues[rank].matched.len());
                let Operation { communicator, source, tag, request, sent } =
                    queues[rank].matched.remove(index);
                queues[rank].in_use.remove(&request);
                record(Detail::Receive { communicator, peer: source as u32, tag, bytes: sent, request });
                pairs.insert((sent, time));
            }
            _ => {}
        }
    }
    assert!(queues.iter().all(|queues| queues.matched.is_empty()));
    (ranks, pairs, sends)
}

fn pairs_of(found: &Messages) -> BTreeSet<(u64, u64)> {
    found.listed.iter().map(|message| (message.sent.time, message.received.time)).collect()
}

fn all() -> Listing {
    Listing { most: usize::MAX, ..Listing::default() }
}

#[test]
fn each_receive_gets_the_message_that_mpi_gave_it() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (ranks, pairs, sends) = simulate(rng, 3000);
        let (run, _dir) = open(&ranks, rng.usize(1..200));
        let found = messages(&run, &all());
        assert!(pairs.len() > 500 && pairs_of(&found) == pairs, "seed {seed}");
        assert_eq!((found.sent, found.unmatched, found.part), (sends, sends - pairs.len() as u64, 1.0));

        let sample = messages(&run, &Listing { most: 100, ..Listing::default() });
        assert!(
            (20..=100).contains(&sample.listed.len()) && pairs_of(&sample).is_subset(&pairs),
            "seed {seed}"
        );
        assert_eq!((sample.sent, sample.unmatched), (found.sent, found.unmatched));

        let start = run.processes()[0].local_from_run(0);
        let inside = |time: u64| (start + 500..start + 900).contains(&time);
        let within =
            pairs.iter().copied().filter(|&(sent, received)| inside(sent) && inside(received)).collect();
        assert_eq!(pairs_of(&messages(&run, &Listing { within: Some(500..900), ..all() })), within);
    }
}

#[test]
fn a_receive_that_stays_open_for_a_whole_run_keeps_its_place() {
    const MANY: u64 = 70_000;
    let send = |tag| Detail::Send { communicator: 1, peer: 1, tag, bytes: 0, request: 0 };
    let posted = |tag, request| Detail::ReceivePosted { communicator: 1, peer: 0, tag, request };
    let receive = |tag, request| Detail::Receive { communicator: 1, peer: 0, tag, bytes: 0, request };
    let (mut sender, mut receiver) = (Rank::default(), Rank::default());
    // The first takes the first message and is waited for last. The second is cancelled.
    [posted(0, 1), posted(1, 2)].into_iter().for_each(|detail| receiver.add(0, 0, detail));
    for time in 0..=MANY {
        sender.add(0, time, send(0));
        receiver.add(0, time + 1, receive(0, u64::from(time == MANY)));
    }
    receiver.add(0, MANY + 2, Detail::RequestCancelled { request: 2 });
    sender.add(0, MANY + 3, send(1));
    receiver.add(0, MANY + 4, receive(1, 0));
    let found = messages(&open(&[sender, receiver], 5000).0, &all());
    let wanted = (1..=MANY).map(|time| (time, time)).chain([(0, MANY + 1), (MANY + 3, MANY + 4)]);
    assert!(pairs_of(&found) == wanted.collect() && found.unmatched == 0);
}
