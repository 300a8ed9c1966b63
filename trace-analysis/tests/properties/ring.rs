//! A ring of ranks that compute for random times, pass a message on, and now and then reduce.

use fastrand::Rng;
use trace_core::{Category, Detail, Event, NameId, TrackKind};

use crate::communicator;
use crate::script::Script;

const NAMES: [&str; 5] = ["solve", "update", "MPI_Send", "MPI_Recv", "MPI_Allreduce"];
const SEND: NameId = NameId(3);
const RECEIVE: NameId = NameId(4);
const REDUCE: NameId = NameId(5);

/// Rank 1 is the slow one. Each two ranks have a clock of their own, whose date is a little wrong.
pub fn ring(rng: &mut Rng, ranks: u32, steps: u64) -> Vec<Script> {
    let mut events = vec![Vec::new(); ranks as usize];
    let mut now = vec![1_000_000; ranks as usize];
    for step in 0..steps {
        let mut call =
            |rank: usize, name, start: u64, end: u64, first: Option<Detail>, last: Option<Detail>| {
                let own: &mut Vec<(u64, Event)> = &mut events[rank];
                own.push((start, Event::Enter(name)));
                own.extend(first.map(|detail| (start, Event::Detail(detail))));
                own.extend(last.map(|detail| (end, Event::Detail(detail))));
                own.push((end, Event::Leave(name)));
                end
            };
        for (rank, time) in now.iter_mut().enumerate() {
            let work_ns = rng.u64(1..1000) * if rank == 1 { 3 } else { 1 };
            let done = call(rank, NameId(rng.u32(1..=2)), *time, *time + work_ns, None, None);
            let send = Detail::Send {
                communicator: 1,
                peer: (rank as u32 + 1) % ranks,
                tag: 0,
                bytes: 8,
                request: 0,
            };
            *time = call(rank, SEND, done, done + 20, Some(send), None);
        }
        let sent = now.clone();
        for (rank, time) in now.iter_mut().enumerate() {
            let peer = (rank as u32 + ranks - 1) % ranks;
            let posted = Detail::ReceivePosted { communicator: 1, peer: peer.into(), tag: 0, request: 0 };
            let received = Detail::Receive { communicator: 1, peer, tag: 0, bytes: 8, request: 0 };
            let end = (*time).max(sent[peer as usize]) + 30;
            *time = call(rank, RECEIVE, *time, end, Some(posted), Some(received));
        }
        if step % 10 == 9 {
            let end = now.iter().max().unwrap() + 50;
            let reduce = Detail::Collective {
                communicator: 1,
                operation: REDUCE,
                root: -1,
                sent_bytes: 8,
                received_bytes: 8,
                request: 0,
                sequence: step,
            };
            for (rank, time) in now.iter_mut().enumerate() {
                *time = call(rank, REDUCE, *time, end, Some(reduce), None);
            }
        }
    }
    let script = |(rank, events): (u32, _)| {
        let mut script = Script::new(5000);
        script.process.rank = rank;
        script.process.clock = format!("host {}", rank / 2);
        script.process.started = 1;
        script.process.started_unix_ns = 1 + u64::from(rank / 2) * 700;
        let category_of = |name: &str| if name.starts_with("MPI") { Category::Mpi } else { Category::User };
        script.names = NAMES.map(|name| (name.to_owned(), category_of(name))).into();
        script.communicators = vec![communicator(1, 5, &Vec::from_iter(0..ranks), &[])];
        script.tracks = vec![(TrackKind::Thread, events)];
        script
    };
    (0..).zip(events).map(script).collect()
}
