//! Collective operations, and the bytes that this rank sends and receives in each.
//!
//! Many arguments count only at the root, or not at all with `MPI_IN_PLACE`, and may then be anything. Only those
//! that MPI calls significant may be looked at.

use crate::mpi::communicators::{Communicator, NO_ROOT, Traffic};
use crate::mpi::invocation::Invocation;
use crate::mpi::table::{Parameter, Pattern};

/// The parameters that describe one buffer, which is made of a block for each of some ranks.
///
/// A call has either one count for all blocks or an array of counts, and likewise for datatypes.
#[derive(Clone, Copy)]
struct Buffer {
    address: Parameter,
    count: Parameter,
    counts: Parameter,
    datatype: Parameter,
    datatypes: Parameter,
}

/// The send buffer, or the only buffer whose size a call gives.
const SEND: Buffer = Buffer {
    address: Parameter::Buffer,
    count: Parameter::Count,
    counts: Parameter::Counts,
    datatype: Parameter::Type,
    datatypes: Parameter::Types,
};

const RECEIVE: Buffer = Buffer {
    address: Parameter::ReceiveBuffer,
    count: Parameter::ReceiveCount,
    counts: Parameter::ReceiveCounts,
    datatype: Parameter::ReceiveType,
    datatypes: Parameter::ReceiveTypes,
};

impl Invocation<'_> {
    /// The size of some blocks of a buffer.
    ///
    /// # Safety
    /// The buffer's counts and datatypes are significant at this rank, and it has these blocks.
    unsafe fn bytes_in(&self, buffer: Buffer, blocks: impl Iterator<Item = usize>) -> u64 {
        let mpi = self.mpi();
        let arguments = self.arguments();
        // SAFETY: the caller promises the arrays and the datatypes.
        unsafe {
            let items_in = |block| arguments.count_at(buffer.counts, block);
            if arguments.has(buffer.datatypes) {
                let bytes_in =
                    |block| mpi.bytes(items_in(block), arguments.handle_at(buffer.datatypes, block));
                return blocks.map(bytes_in).fold(0, u64::saturating_add);
            }
            let items = if arguments.has(buffer.counts) {
                blocks.map(items_in).fold(0, u64::saturating_add)
            } else {
                arguments.count(buffer.count).saturating_mul(blocks.count() as u64)
            };
            mpi.bytes(items, arguments.handle(buffer.datatype))
        }
    }

    /// `buffer`, unless the program has passed `MPI_IN_PLACE` for it. Then `other` describes its data.
    fn unless_in_place(&self, buffer: Buffer, other: Buffer) -> Buffer {
        if self.arguments().word(buffer.address) == self.mpi().abi.in_place { other } else { buffer }
    }

    /// What this rank sends and receives.
    ///
    /// # Safety
    /// The pattern and the communicator are those of the call.
    unsafe fn traffic(&self, pattern: Pattern, communicator: &Communicator) -> Traffic {
        let root = self.arguments().int(Parameter::Root);
        let is_root = if communicator.is_inter() {
            root == self.mpi().abi.root
        } else {
            root as u32 == communicator.rank
        };
        // Across an intercommunicator, the root's own side takes no other part. Its ranks give a negative root.
        let has_own_block = root >= 0;
        // SAFETY: each arm measures only the buffers that the standard makes significant for its pattern at this rank.
        let (sent, received) = unsafe {
            let own_block = |buffer| self.bytes_in(buffer, std::iter::once(communicator.rank as usize));
            let all_blocks = |buffer| self.bytes_in(buffer, 0..communicator.peer_count() as usize);
            let blocks_of_neighbours = |buffer, exists: &[bool]| {
                self.bytes_in(buffer, (0..exists.len()).filter(|&block| exists[block]))
            };
            let neighbours = || communicator.neighbours(self.mpi(), self.arguments().communicator());
            match pattern {
                Pattern::Barrier => (0, 0),
                Pattern::Broadcast if is_root => (own_block(SEND), 0),
                Pattern::Broadcast => (0, if has_own_block { own_block(SEND) } else { 0 }),
                Pattern::Gather => (
                    if has_own_block { own_block(self.unless_in_place(SEND, RECEIVE)) } else { 0 },
                    if is_root { all_blocks(RECEIVE) } else { 0 },
                ),
                Pattern::Scatter => (
                    if is_root { all_blocks(SEND) } else { 0 },
                    if has_own_block { own_block(self.unless_in_place(RECEIVE, SEND)) } else { 0 },
                ),
                Pattern::Allgather => (own_block(self.unless_in_place(SEND, RECEIVE)), all_blocks(RECEIVE)),
                Pattern::Alltoall => (all_blocks(self.unless_in_place(SEND, RECEIVE)), all_blocks(RECEIVE)),
                Pattern::Reduce => (
                    if has_own_block { own_block(SEND) } else { 0 },
                    if is_root { own_block(SEND) } else { 0 },
                ),
                Pattern::Exscan if communicator.rank == 0 => (own_block(SEND), 0),
                Pattern::Allreduce | Pattern::Exscan => {
                    let bytes = own_block(SEND);
                    (bytes, bytes)
                }
                Pattern::ReduceScatter => {
                    (self.bytes_in(SEND, 0..communicator.size as usize), own_block(SEND))
                }
                Pattern::NeighbourAllgather => {
                    (own_block(SEND), blocks_of_neighbours(RECEIVE, &neighbours().sources))
                }
                Pattern::NeighbourAlltoall => (
                    blocks_of_neighbours(SEND, &neighbours().destinations),
                    blocks_of_neighbours(RECEIVE, &neighbours().sources),
                ),
            }
        };
        Traffic { sent, received }
    }

    /// Records a collective operation.
    ///
    /// # Safety
    /// The pattern is that of the call.
    #[inline(never)]
    pub(super) unsafe fn collective(&self, pattern: Pattern) -> i32 {
        let arguments = self.arguments();
        let detail = self.communicator().map(|communicator| {
            // SAFETY: the caller promises the pattern, and the communicator is the call's.
            let traffic = unsafe { self.traffic(pattern, communicator) };
            let root = if arguments.has(Parameter::Root) {
                arguments.int(Parameter::Root).max(NO_ROOT)
            } else {
                NO_ROOT
            };
            communicator.next_collective(self.name(), root, traffic)
        });
        self.in_any_form(detail, || {})
    }
}
