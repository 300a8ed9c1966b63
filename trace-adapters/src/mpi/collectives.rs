//! Collective operations, and the bytes that this rank gives to and gets from each.
//!
//! Many arguments count only at the root, or not at all with `MPI_IN_PLACE`, and may then be anything.

use super::Invocation;
use super::communicators::Communicator;
use super::table::{Pattern, Role};

/// The arguments that describe one buffer. A call has one of each pair.
#[derive(Clone, Copy)]
struct Side {
    count: [Role; 2],
    datatype: [Role; 2],
}

const GIVEN: Side = Side { count: [Role::Count, Role::Counts], datatype: [Role::Type, Role::Types] };
const GOT: Side = Side { count: [Role::RCount, Role::RCounts], datatype: [Role::RType, Role::RTypes] };

impl Invocation {
    /// The size of these blocks of a buffer.
    fn bytes_in(&self, Side { count, datatype }: Side, blocks: impl Iterator<Item = usize>) -> u64 {
        let (mpi, arguments) = (self.mpi, self.arguments);
        let items = |block| arguments.count_at(count[1], block);
        if arguments.has(datatype[1]) {
            let bytes = |block| mpi.bytes(items(block), arguments.handle_at(datatype[1], block));
            return blocks.map(bytes).fold(0, u64::saturating_add);
        }
        let items = match arguments.has(count[1]) {
            true => blocks.map(items).fold(0, u64::saturating_add),
            false => arguments.count(count[0]).saturating_mul(blocks.count() as u64),
        };
        mpi.bytes(items, arguments.handle(datatype[0]))
    }

    /// What this rank gives, and what it gets.
    fn bytes_of(&self, pattern: Pattern, communicator: &Communicator) -> (u64, u64) {
        let (is, arguments) = (&self.mpi.is, self.arguments);
        let own = |side| self.bytes_in(side, std::iter::once(communicator.rank as usize));
        let all = |side| self.bytes_in(side, 0..communicator.peers() as usize);
        let near = |side, direction: usize| {
            let exist = &communicator.neighbours(self.mpi, arguments.handle(Role::Comm))[direction];
            self.bytes_in(side, (0..exist.len()).filter(|&block| exist[block]))
        };
        let in_place = |buffer| arguments.word(buffer) == is.in_place;
        let own_or = |buffer, side, other| own(if in_place(buffer) { other } else { side });
        // Across an intercommunicator, the root's own side takes no other part.
        let (root, is_inter) = (arguments.int(Role::Root), communicator.remote_size > 0);
        let is_root = if is_inter { root == is.root } else { root as u32 == communicator.rank };
        let is_member = root >= 0;
        let when = |takes_part: bool, bytes: &dyn Fn() -> u64| if takes_part { bytes() } else { 0 };
        match pattern {
            Pattern::Barrier => (0, 0),
            Pattern::Broadcast => {
                (when(is_root, &|| own(GIVEN)), when(is_member && !is_root, &|| own(GIVEN)))
            }
            Pattern::Gather => {
                (when(is_member, &|| own_or(Role::Buffer, GIVEN, GOT)), when(is_root, &|| all(GOT)))
            }
            Pattern::Scatter => {
                (when(is_root, &|| all(GIVEN)), when(is_member, &|| own_or(Role::RBuffer, GOT, GIVEN)))
            }
            Pattern::Allgather => (own_or(Role::Buffer, GIVEN, GOT), all(GOT)),
            Pattern::Alltoall => (all(if in_place(Role::Buffer) { GOT } else { GIVEN }), all(GOT)),
            Pattern::Reduce => (when(is_member, &|| own(GIVEN)), when(is_root, &|| own(GIVEN))),
            Pattern::Allreduce | Pattern::Exscan => {
                let bytes = own(GIVEN);
                (bytes, if pattern == Pattern::Exscan && communicator.rank == 0 { 0 } else { bytes })
            }
            Pattern::ReduceScatter => (self.bytes_in(GIVEN, 0..communicator.size as usize), own(GIVEN)),
            Pattern::NearGather => (own(GIVEN), near(GOT, 0)),
            Pattern::NearAlltoall => (near(GIVEN, 1), near(GOT, 0)),
        }
    }

    #[inline(never)]
    pub(super) fn collective(&self, pattern: Pattern) -> i32 {
        let detail = self.communicator().map(|communicator| {
            let (sent, received) = self.bytes_of(pattern, communicator);
            let root =
                if self.arguments.has(Role::Root) { self.arguments.int(Role::Root).max(-1) } else { -1 };
            communicator.collective(self.name, root.into(), sent, received)
        });
        self.operation(detail, || {})
    }
}
