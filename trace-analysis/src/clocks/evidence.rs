//! What a run says about its clocks: moments that are known to have come before others.

use rayon::prelude::*;
use trace_core::chunk::Visitor;
use trace_core::meta::ClockSync;
use trace_core::read::{Process, Run};
use trace_core::text::mix;
use trace_core::{Detail, LocalNs, Open, RunNs};

use crate::messages::{Addresses, End, Listing, messages};
use crate::sample::Sample;

/// Past this many messages, or calls of collectives, a sample is used.
const MOST: usize = 1 << 21;

/// A reading of one of the run's clocks, on the axis that the hosts' dates give.
#[derive(Clone, Copy)]
pub struct Moment {
    pub clock: usize,
    pub time: RunNs,
}

/// The first came no later than the second. They are on different clocks.
pub type Order = (Moment, Moment);

#[derive(Default)]
pub struct Evidence {
    pub orders: Vec<Order>,
    /// The same from `MPI_Init`, which waits for all ranks in practice and need not.
    pub likely: Vec<Order>,
    /// Moments that were about simultaneous: the ends of `MPI_Init`.
    pub near: Vec<Order>,
}

/// Whose data each member of a collective operation must wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Init,
    Everyone,
    FromRoot,
    ToRoot,
}

/// One process's call of a blocking collective.
#[derive(Clone, Copy)]
struct Part {
    /// The communicator's number, and the operation's on it.
    operation: (u32, u64),
    flow: Flow,
    is_root: bool,
    entered: Moment,
    left: Moment,
}

fn moment(process: &Process, time: LocalNs) -> Moment {
    Moment { clock: process.clock, time: process.run_from_local(time) }
}

struct Parts<'a> {
    process: &'a Process,
    addresses: &'a Addresses<'a>,
    /// The call that the thread is in, and its depth.
    open: Option<(Part, usize)>,
    found: &'a mut Sample<Part>,
}

impl Visitor for Parts<'_> {
    fn leave(&mut self, time: LocalNs, _: Open, stack: &[Open]) {
        if let Some((part, _)) = self.open.take_if(|open| open.1 == stack.len()) {
            let hash = if part.flow == Flow::Init {
                0
            } else {
                mix(mix(part.operation.0.into()) ^ part.operation.1)
            };
            self.found.offer(hash, Part { left: moment(self.process, time), ..part });
        }
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        let Detail::Collective {
            communicator,
            operation,
            root,
            sent_bytes,
            received_bytes,
            request: 0,
            sequence,
        } = detail
        else {
            return;
        };
        let Some(((number, communicator), call)) =
            self.addresses.communicator(communicator).zip(stack.last())
        else {
            return;
        };
        // With no data, an operation need not wait for anyone.
        let flow = match self.process.names().get(operation).text.trim_start_matches("MPI_") {
            _ if !communicator.remote_members.is_empty() || call.name != operation => return,
            "Init" | "Init_thread" => Flow::Init,
            "Barrier" | "Comm_split" => Flow::Everyone,
            _ if sent_bytes == 0 && received_bytes == 0 => return,
            "Allreduce" | "Allgather" | "Alltoall" | "Reduce_scatter_block" => Flow::Everyone,
            "Bcast" | "Scatter" | "Scatterv" => Flow::FromRoot,
            "Reduce" | "Gather" | "Gatherv" => Flow::ToRoot,
            _ => return,
        };
        let is_root = usize::try_from(root)
            .is_ok_and(|root| communicator.members.get(root) == Some(&self.process.meta.rank));
        let entered = moment(self.process, call.start);
        self.open = Some((
            Part { operation: (number, sequence), flow, is_root, entered, left: entered },
            stack.len(),
        ));
    }
}

fn collectives(run: &Run) -> Vec<Part> {
    let addresses = Addresses::of(run);
    let add = |mut found, (process, addresses): (&Process, &Addresses)| {
        for track in &process.tracks {
            let mut parts = Parts { process, addresses, open: None, found: &mut found };
            for (index, chunk) in track.chunks().iter().enumerate() {
                if chunk.has_details() || parts.open.is_some() {
                    track.visit_chunk(index, &mut parts);
                }
            }
        }
        found
    };
    let merge = |mut all: Sample<Part>, more| {
        all.merge(more);
        all
    };
    let found = run
        .processes()
        .par_iter()
        .zip(&addresses)
        .fold(|| Sample::new(MOST), add)
        .reduce(|| Sample::new(MOST), merge);
    let mut parts: Vec<Part> = found.into_items().into_iter().map(|(_, part)| part).collect();
    parts
        .par_sort_unstable_by_key(|part| (part.operation, !part.is_root, part.entered.clock, part.left.time));
    parts
}

impl Evidence {
    pub fn of(run: &Run) -> Self {
        let mut evidence = Self::default();
        let of_end = |end: End| moment(run.track(end.track).0, end.time);
        let listed = messages(run, &Listing { most: MOST, ..Listing::default() }).listed;
        evidence
            .orders
            .extend(listed.into_iter().map(|message| (of_end(message.sent), of_end(message.received))));
        collectives(run)
            .chunk_by(|a, b| a.operation == b.operation)
            .for_each(|parts| evidence.add_collective(parts));
        run.processes().iter().for_each(|process| evidence.add_syncs(run, process));
        for orders in [&mut evidence.orders, &mut evidence.likely, &mut evidence.near] {
            orders.retain(|(first, second)| first.clock != second.clock);
        }
        evidence
    }

    /// Relates each member to the first, which is the root if there is one.
    fn add_collective(&mut self, parts: &[Part]) {
        let [first, others @ ..] = parts else { return };
        // Of the members on the first's clock, the last to come says the most.
        let beside =
            parts.iter().map(|part| part.entered).filter(|entered| entered.clock == first.entered.clock);
        let last = beside.max_by_key(|entered| entered.time).unwrap_or(first.entered);
        for other in others.iter().filter(|other| other.flow == first.flow) {
            let both_ways = [(last, other.left), (other.entered, first.left)];
            match first.flow {
                Flow::Init => {
                    self.likely.extend(both_ways);
                    self.near.push((first.left, other.left));
                }
                Flow::Everyone => self.orders.extend(both_ways),
                Flow::FromRoot if first.is_root => self.orders.push((first.entered, other.left)),
                Flow::ToRoot if first.is_root => self.orders.push((other.entered, first.left)),
                _ => {}
            }
        }
    }

    fn add_syncs(&mut self, run: &Run, process: &Process) {
        for sync in process.clock_syncs.iter().filter(|sync| sync.reference_rank != ClockSync::REAL_TIME) {
            let Some(other) = run
                .processes()
                .iter()
                .find(|other| (other.meta.rank, &other.meta.run) == (sync.reference_rank, &process.meta.run))
            else {
                continue;
            };
            let [before, after] =
                [sync.local.saturating_sub(sync.error_ns), sync.local.saturating_add(sync.error_ns)];
            if after.max(sync.reference) < trace_core::TIME_LIMIT {
                let reference = moment(other, sync.reference);
                self.orders
                    .extend([(moment(process, before), reference), (reference, moment(process, after))]);
            }
        }
    }
}
