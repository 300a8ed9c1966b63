//! A made-up MPI job whose figures are known exactly, written through the real format.
//!
//! Each step is work, an exchange around a ring, and a reduction. One rank works at half the speed.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, NameId, Paradigm, TrackKind, meta};

/// A rank calls this many functions in each step, from [`CALLERS`] others.
pub const FUNCTIONS: u64 = 200;
const CALLERS: u64 = 10;
/// The call paths: each function, each caller, and two MPI calls.
pub const CALL_PATHS: u64 = FUNCTIONS + CALLERS + 2;
/// The events of one rank in one step: two for each path, and four details.
pub const EVENTS_PER_STEP: u64 = 2 * CALL_PATHS + 4;
pub const STEP_NS: u64 = 100_000;
/// How long a function takes on every rank but [`SLOW_RANK`], which takes twice that.
pub const CALL_NS: u64 = 200;
pub const SLOW_RANK: u32 = 5;
const LATENCY_NS: u64 = 100;
const WORLD: u32 = 1;

/// The MPI calls of one rank in one step: an `MPI_Sendrecv` around a ring, and then an `MPI_Allreduce`.
pub struct MpiStep {
    pub exchange: NameId,
    pub reduce: NameId,
    pub rank: u32,
    pub ranks: u32,
    /// The step's number.
    pub sequence: u64,
    pub message_bytes: u64,
    /// When the exchange begins.
    pub sent: u64,
    /// When the exchange ends and the reduction begins.
    pub arrived: u64,
    /// When the reduction ends.
    pub end: u64,
}

impl MpiStep {
    /// The step's events, each with its time.
    pub fn events(&self) -> [(u64, Event); 8] {
        let Self { exchange, reduce, sent, arrived, message_bytes: bytes, .. } = *self;
        let next = (self.rank + 1) % self.ranks;
        let previous = previous_rank(self.rank, self.ranks);
        let send = Detail::Send { communicator: WORLD, peer: next, tag: 0, bytes, request: 0 };
        let posted = Detail::ReceivePosted { communicator: WORLD, peer: previous.into(), tag: 0, request: 0 };
        let receive = Detail::Receive { communicator: WORLD, peer: previous, tag: 0, bytes, request: 0 };
        let reduction = Detail::Collective {
            communicator: WORLD,
            operation: reduce,
            root: -1,
            sent_bytes: 8,
            received_bytes: 8,
            request: 0,
            sequence: self.sequence,
        };
        [
            (sent, Event::Enter(exchange)),
            (sent, Event::Detail(send)),
            (sent, Event::Detail(posted)),
            (arrived, Event::Detail(receive)),
            (arrived, Event::Leave(exchange)),
            (arrived, Event::Enter(reduce)),
            (arrived, Event::Detail(reduction)),
            (self.end, Event::Leave(reduce)),
        ]
    }
}

/// The communicator of all ranks, which [`MpiStep`] uses.
pub fn world(ranks: u32) -> meta::Communicator {
    let members = (0..ranks).collect();
    meta::Communicator {
        id: WORLD,
        parent: 0,
        key: 1,
        name: String::new(),
        members,
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    }
}

fn previous_rank(rank: u32, ranks: u32) -> u32 {
    (rank + ranks - 1) % ranks
}

fn call_ns(rank: u32) -> u64 {
    if rank == SLOW_RANK { 2 * CALL_NS } else { CALL_NS }
}

/// Makes the folder `dir`, with a trace for each rank.
pub fn write(dir: &Path, ranks: u32, steps: u64) {
    fs::create_dir(dir).unwrap();
    for rank in 0..ranks {
        write_rank(&dir.join(format!("{rank}.rtrace")), rank, ranks, steps);
    }
}

fn write_rank(path: &Path, rank: u32, ranks: u32, steps: u64) {
    let process = meta::Process { rank, world_size: ranks, clock: "boot".into(), ..Default::default() };
    let mut trace = Builder::new(BufWriter::new(File::create(path).unwrap()), &process);
    trace.define(&world(ranks));
    let track = trace.track("main", TrackKind::Thread);

    // Each rank defines the functions in another order, and so gives them other ids.
    let mut order: Vec<usize> = (0..FUNCTIONS as usize).collect();
    fastrand::Rng::with_seed(rank.into()).shuffle(&mut order);
    let mut functions = vec![NameId(0); order.len()];
    for index in order {
        functions[index] = trace.name(&format!("f{index}"), Category::User);
    }
    let exchange = trace.name("MPI_Sendrecv", Category::Mpi);
    let reduce = trace.name("MPI_Allreduce", Category::Mpi);

    let mut add = |time, event| trace.event(track, time, event).unwrap();
    for step in 0..steps {
        let start = step * STEP_NS;
        let mut now = start;
        // The first few functions are also the callers.
        for (callees, &caller) in functions.chunks((FUNCTIONS / CALLERS) as usize).zip(&functions) {
            add(now, Event::Enter(caller));
            for &callee in callees {
                add(now, Event::Enter(callee));
                now += call_ns(rank);
                add(now, Event::Leave(callee));
            }
            add(now, Event::Leave(caller));
        }
        let previous_sent = start + FUNCTIONS * call_ns(previous_rank(rank, ranks));
        let mpi = MpiStep {
            exchange,
            reduce,
            rank,
            ranks,
            sequence: step,
            message_bytes: 8,
            sent: now,
            arrived: now.max(previous_sent) + LATENCY_NS,
            end: start + STEP_NS,
        };
        for (time, event) in mpi.events() {
            add(time, event);
        }
    }
    trace.finish().unwrap();
}
