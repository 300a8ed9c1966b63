//! Where one process stands at the end of its trace, and what it has left open.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use trace_core::read::Process;
use trace_core::{Detail, LocalNs, NameId};

use crate::messages::{Addresses, Envelope};
use crate::paths::{Frame, Node, ROOT};
use crate::scope::Window;
use crate::steps::{Atlas, Role, Steps, What};

/// This many of the latest collectives on each communicator are remembered.
const REMEMBERED: usize = 256;
/// A rank that has waited this long is not merely between two things.
pub const SETTLED_NS: u64 = 500_000_000;

/// Something that has been started, and is not known to be complete.
#[derive(Clone, Copy)]
pub enum Operation {
    Send(Envelope),
    /// On the communicator with this id. A peer or tag of -1 is any.
    Receive {
        communicator: u32,
        peer: i64,
        tag: i64,
    },
    Collective {
        communicator: u32,
        sequence: u64,
        name: NameId,
        root: i64,
    },
}

pub struct Thread {
    pub track: usize,
    /// What it is in. Between two polls, the poll.
    pub stack: Vec<Frame>,
    /// The MPI call that it is in or keeps making, its role, and since when.
    pub call: Option<(Frame, Role, LocalNs)>,
    /// What that call itself has started.
    pub operations: Vec<Operation>,
    pub uses_mpi: bool,
    /// Whether its latest MPI call is one that never blocks.
    pub polls: bool,
}

#[derive(Default)]
pub struct Standing {
    pub threads: Vec<Thread>,
    /// By request, each with when it was started.
    pub requests: FxHashMap<u64, (LocalNs, Operation)>,
    /// Its sends less its receives.
    pub balance: FxHashMap<Envelope, i64>,
    /// By communicator's number, the sequence numbers, names and roots of its latest collectives.
    pub collectives: FxHashMap<u32, VecDeque<(u64, NameId, i64)>>,
    /// Whether it has called `MPI_Finalize`.
    pub has_finalized: bool,
}

#[derive(Clone, Default)]
struct Progress {
    /// Its present or latest MPI call, and since when it has made no other and completed nothing.
    call: Option<(Node, LocalNs)>,
    is_inside: bool,
    /// When it last left a call.
    left: LocalNs,
    has_completed: bool,
    operations: Vec<Operation>,
}

impl Standing {
    pub fn of(process: &Process, addresses: &Addresses) -> Self {
        let (mut standing, mut atlas) = (Self::default(), Atlas::default());
        let mut threads = vec![Progress::default(); process.tracks.len()];
        let mut steps = Steps::new(process, Window::ALL, 0);
        while let Some(step) = steps.next(&mut atlas) {
            let thread = &mut threads[step.track];
            match step.what {
                What::Enter { call } if atlas.facts(call).role.is_mpi() => {
                    standing.has_finalized |= atlas.facts(call).role == Role::Finalize;
                    let again = thread.call.filter(|last| {
                        !thread.has_completed && [last.0, call].iter().all(|&call| is_poll(&atlas, call))
                    });
                    let call = Some((call, again.map_or(step.time, |last| last.1)));
                    *thread = Progress { call, is_inside: true, ..Progress::default() };
                }
                What::Leave { .. } => (thread.is_inside, thread.left) = (false, step.time),
                What::Detail { detail, .. } => standing.note(addresses, thread, step.time, detail),
                What::End { path } => {
                    // A program polls in passing too. It waits only if it has done little else for a while.
                    let polled = if thread.is_inside { step.time } else { thread.left };
                    let is_polling = |since| {
                        !thread.has_completed
                            && polled.saturating_sub(since)
                                >= SETTLED_NS.max(step.time.saturating_sub(polled))
                    };
                    let polls = thread.call.is_some_and(|call| is_poll(&atlas, call.0));
                    let call = thread.call.filter(|call| {
                        if polls { is_polling(call.1) && !process.finished } else { thread.is_inside }
                    });
                    let path = call.filter(|_| !thread.is_inside).map_or(path, |call| call.0);
                    standing.threads.push(Thread {
                        track: step.track,
                        stack: if path == ROOT { Vec::new() } else { atlas.frames_of(path) },
                        call: call.map(|(node, since)| {
                            (atlas.paths.frame(node).clone(), atlas.facts(node).role, since)
                        }),
                        operations: if thread.is_inside {
                            std::mem::take(&mut thread.operations)
                        } else {
                            Vec::new()
                        },
                        uses_mpi: thread.call.is_some(),
                        polls,
                    });
                }
                _ => {}
            }
        }
        standing.threads.sort_by_key(|thread| thread.track);
        standing
    }

    fn count(&mut self, envelope: Envelope, sends: i64) {
        let balance = self.balance.entry(envelope).or_default();
        *balance = balance.saturating_add(sends);
    }

    fn note(&mut self, addresses: &Addresses, thread: &mut Progress, time: LocalNs, detail: Detail) {
        let (request, started) = match detail {
            Detail::Send { communicator, peer, tag, request, .. } => {
                let envelope = addresses.sent(communicator, peer, tag);
                self.count(envelope, 1);
                (request, Some(Operation::Send(envelope)))
            }
            Detail::ReceivePosted { communicator, peer, tag, request } => {
                (request, Some(Operation::Receive { communicator, peer, tag }))
            }
            Detail::Collective { communicator, operation: name, root, request, sequence, .. } => {
                let Some((number, _)) = addresses.communicator(communicator) else { return };
                let latest = self.collectives.entry(number).or_default();
                latest.drain(..latest.len().saturating_sub(REMEMBERED));
                latest.push_back((sequence, name, root));
                (request, Some(Operation::Collective { communicator, sequence, name, root }))
            }
            Detail::Receive { communicator, peer, tag, request, .. } => {
                self.count(addresses.received(communicator, peer, tag), -1);
                (request, None)
            }
            Detail::RequestCompleted { request } | Detail::RequestCancelled { request } => (request, None),
            Detail::Unrecorded { communicator, peer, tag, sends, receives } => {
                self.count(addresses.sent(communicator, peer, tag), sends.min(1 << 62) as i64);
                return self
                    .count(addresses.received(communicator, peer, tag), -(receives.min(1 << 62) as i64));
            }
            _ => return,
        };
        match started {
            Some(operation) if request == 0 => {
                // Without its spans, nothing else ends a thread's earlier operations.
                thread.operations.drain(..thread.operations.len().saturating_sub(1));
                thread.operations.push(operation);
            }
            Some(operation) => _ = self.requests.insert(request, (time, operation)),
            None => {
                thread.has_completed = true;
                let own = if request == 0 { thread.operations.pop() } else { None };
                let ended = own.or_else(|| Some(self.requests.remove(&request)?.1));
                if let (Detail::RequestCancelled { .. }, Some(Operation::Send(envelope))) = (detail, ended) {
                    self.count(envelope, -1);
                }
            }
        }
    }
}

fn is_poll(atlas: &Atlas, call: Node) -> bool {
    ["MPI_Test", "MPI_Iprobe", "MPI_Improbe"]
        .iter()
        .any(|name| atlas.paths.frame(call).name.starts_with(name))
}
