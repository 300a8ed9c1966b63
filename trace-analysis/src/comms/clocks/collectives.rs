//! The calls of blocking collectives whose members must wait for each other.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancelled, Process};
use trace_core::text::mix;
use trace_core::{Collective, Detail, LocalNs, Meaning, Open, Role};

use super::moment::Moment;
use crate::base::addresses::Addresses;
use crate::base::readers::{OwnProcess, Pass, Readers};
use crate::base::subset::Subset;
use crate::base::{Ending, SpanEnd, SpanStream, SpanVisitor, is_mpi_call};

/// Whose data each member of a collective operation must wait for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataFlow {
    /// `MPI_Init`, which waits for all ranks in practice and need not.
    Init,
    Everyone,
    FromRoot,
    ToRoot,
}

impl DataFlow {
    /// The flow of a blocking call, if it says anything about order.
    fn of(meaning: Meaning, has_data: bool) -> Option<Self> {
        use Collective::*;
        if !is_mpi_call(meaning) {
            return None;
        }
        if meaning.role == Role::Init {
            return Some(Self::Init);
        }
        match meaning.collective? {
            Barrier | CommSplit => Some(Self::Everyone),
            // With no data, an operation need not wait for anyone.
            _ if !has_data => None,
            Allreduce | Allgather | Alltoall | ReduceScatterBlock => Some(Self::Everyone),
            Bcast | Scatter | Scatterv => Some(Self::FromRoot),
            Reduce | Gather | Gatherv => Some(Self::ToRoot),
            _ => None,
        }
    }
}

/// One collective operation of the whole run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OperationId {
    /// The communicator's number in the run.
    communicator: u32,
    sequence: u64,
}

/// One process's call of a blocking collective.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub operation: OperationId,
    pub flow: DataFlow,
    pub is_root: bool,
    pub entered: Moment,
    pub left: Moment,
}

impl CollectiveCall {
    /// Decides whether the call is kept. It is the same for all members, and `MPI_Init` is always kept.
    fn hash(&self) -> u64 {
        if self.flow == DataFlow::Init {
            return 0;
        }
        mix(mix(self.operation.communicator.into()) ^ self.operation.sequence)
    }
}

/// Finds a subset of the calls.
#[derive(Serialize, Deserialize)]
pub struct CollectivePass {
    max_calls: usize,
}

impl Pass for CollectivePass {
    const NAME: &str = "collectives";
    type Sums = Subset<CollectiveCall>;

    fn read(&self, processes: &[OwnProcess]) -> Self::Sums {
        let empty = || Subset::new(self.max_calls);
        let add_process = |mut found, own: &OwnProcess| {
            add_calls_of(own.process, &own.addresses, &mut found);
            found
        };
        let merged = |mut all: Self::Sums, more| {
            all.merge(more);
            all
        };
        processes.par_iter().fold(empty, add_process).reduce(empty, merged)
    }

    fn merge(found: &mut Self::Sums, later: Self::Sums) {
        found.merge(later);
    }
}

/// About `max_calls` of the run's calls at most. Those of one operation are together, with the root's first.
pub fn collective_calls(readers: &Readers, max_calls: usize) -> Result<Vec<CollectiveCall>, Cancelled> {
    let found = readers.pass(&CollectivePass { max_calls })?;
    let mut calls: Vec<CollectiveCall> = found.into_items().into_iter().map(|hashed| hashed.item).collect();
    calls
        .par_sort_unstable_by_key(|call| (call.operation, !call.is_root, call.entered.clock, call.left.time));
    Ok(calls)
}

fn add_calls_of(process: &Process, addresses: &Addresses, found: &mut Subset<CollectiveCall>) {
    for track in &process.tracks {
        let mut finder = CallFinder { process, addresses, open: None, found };
        let mut spans = SpanStream::new(track);
        for chunk in track.chunks() {
            if chunk.has_details() || finder.open.is_some() {
                spans.advance_while(&mut finder, || true);
            } else {
                spans.skip_chunk();
            }
        }
    }
}

/// A call that has not returned yet.
struct OpenCall {
    call: CollectiveCall,
    depth: usize,
}

/// Finds the calls on one thread.
struct CallFinder<'a> {
    process: &'a Process,
    addresses: &'a Addresses<'a>,
    open: Option<OpenCall>,
    found: &'a mut Subset<CollectiveCall>,
}

impl SpanVisitor for CallFinder<'_> {
    #[inline]
    fn end(&mut self, span: SpanEnd) {
        if let Some(open) = self.open.take_if(|open| open.depth == span.depth)
            && span.ending == Ending::Left
        {
            let call = CollectiveCall { left: Moment::new(self.process, span.end), ..open.call };
            self.found.offer(call.hash(), call);
        }
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        let Detail::Collective {
            communicator,
            operation,
            root,
            sent_bytes,
            received_bytes,
            request,
            sequence,
        } = detail
        else {
            return;
        };
        let Some(communicator) = self.addresses.communicator(communicator) else { return };
        let Some(span) = stack.last() else { return };
        let is_blocking_call = request == 0 && span.name == operation;
        if !is_blocking_call || !communicator.definition.remote_members.is_empty() {
            return;
        }
        let has_data = sent_bytes > 0 || received_bytes > 0;
        let Some(flow) = DataFlow::of(self.process.names().get(operation).meaning, has_data) else { return };

        let root_rank = usize::try_from(root).ok().and_then(|root| communicator.definition.members.get(root));
        let entered = Moment::new(self.process, span.start);
        let call = CollectiveCall {
            operation: OperationId { communicator: communicator.number, sequence },
            flow,
            is_root: root_rank == Some(self.process.meta.rank),
            entered,
            left: entered,
        };
        self.open = Some(OpenCall { call, depth: stack.len() - 1 });
    }
}
