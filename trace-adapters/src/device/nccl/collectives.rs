//! NCCL's communicators and collectives, as definitions and details.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use trace_core::meta::Communicator;
use trace_core::model::meaning::group_collective;
use trace_core::{Detail, Meaning, Paradigm};
use trace_writer::adapter;

/// MPI's communicators count up from 1, and NCCL's from here.
const FIRST_ID: u32 = 1 << 30;

static NEXT_ID: AtomicU32 = AtomicU32::new(FIRST_ID);

/// How many times a call's count of elements one of a member's buffers holds.
#[derive(Clone, Copy)]
enum Buffer {
    Once,
    /// Once in the root, and not at all in the others.
    OnceInRoot,
    ForEachMember,
    ForEachMemberInRoot,
}

/// One of NCCL's collective functions.
struct Operation {
    /// What NCCL calls it.
    function: &'static str,
    /// What the trace calls it.
    name: &'static str,
    input: Buffer,
    output: Buffer,
}

const OPERATIONS: [Operation; 8] = [
    Operation::new("AllReduce", "all_reduce", Buffer::Once, Buffer::Once),
    Operation::new("AllGather", "all_gather", Buffer::Once, Buffer::ForEachMember),
    Operation::new("ReduceScatter", "reduce_scatter", Buffer::ForEachMember, Buffer::Once),
    Operation::new("Broadcast", "broadcast", Buffer::OnceInRoot, Buffer::Once),
    Operation::new("Reduce", "reduce", Buffer::Once, Buffer::OnceInRoot),
    Operation::new("AlltoAll", "all_to_all", Buffer::ForEachMember, Buffer::ForEachMember),
    Operation::new("Gather", "gather", Buffer::Once, Buffer::ForEachMemberInRoot),
    Operation::new("Scatter", "scatter", Buffer::ForEachMemberInRoot, Buffer::Once),
];

impl Operation {
    const fn new(function: &'static str, name: &'static str, input: Buffer, output: Buffer) -> Self {
        Self { function, name, input, output }
    }

    fn has_root(&self) -> bool {
        [self.input, self.output]
            .iter()
            .any(|buffer| matches!(buffer, Buffer::OnceInRoot | Buffer::ForEachMemberInRoot))
    }
}

/// The arguments of one call of a collective, as NCCL gives them.
pub struct Call<'a> {
    pub function: &'a [u8],
    pub count: u64,
    pub datatype: &'a [u8],
    pub root: i32,
}

/// How a collective gets the sequence that it has in every member.
#[derive(Clone, Copy)]
pub enum Numbering {
    /// The plugin hears of every call in the program's order, and counts them.
    InOrder,
    /// The plugin may not hear of the same calls in every member, so it goes by NCCL's count of this function's calls.
    ByFunction(u64),
}

/// One device's place in a communicator. A process has one for each of its devices in that communicator.
pub struct Member {
    /// The communicator's id in the trace.
    pub id: u32,
    rank: u32,
    size: u32,
    next_sequence: AtomicU64,
    /// Whether any of the member's kernels has been captured into a graph.
    pub has_graphs: AtomicBool,
}

impl Member {
    /// Defines a communicator in the trace. The reader fills in the other members.
    pub fn define(key: u64, name: &[u8], rank: u32, size: u32) -> Option<Self> {
        let mut members = vec![Communicator::UNKNOWN_MEMBER; size as usize];
        *members.get_mut(rank as usize)? = adapter::launcher_rank().unwrap_or(0);
        let name =
            if name.is_empty() { format!("NCCL {key:#x}") } else { String::from_utf8_lossy(name).into() };
        let id = NEXT_ID.fetch_add(1, Relaxed);
        adapter::define(&Communicator {
            id,
            parent: 0,
            key,
            name,
            members: members.into(),
            remote_members: Default::default(),
            paradigm: Paradigm::Nccl,
        });
        Some(Self { id, rank, size, next_sequence: AtomicU64::new(0), has_graphs: AtomicBool::new(false) })
    }

    /// Records on the calling thread that it has enqueued a collective, and returns the detail for that collective's
    /// kernel. A function that is no known collective has neither.
    pub fn enqueue(&self, call: &Call, numbering: Numbering) -> Option<Detail> {
        let index = OPERATIONS.iter().position(|operation| operation.function.as_bytes() == call.function)?;
        let kind = &OPERATIONS[index];
        let meaning = Meaning::of_collective(Paradigm::Nccl, group_collective(kind.name)?);
        let operation = adapter::name_of(adapter::region_of(kind.name.as_bytes(), meaning));
        let sequence = match numbering {
            Numbering::InOrder => self.next_sequence.fetch_add(1, Relaxed),
            Numbering::ByFunction(count) => count.wrapping_mul(OPERATIONS.len() as u64) + index as u64,
        };
        let root = if kind.has_root() { call.root.into() } else { -1 };
        adapter::detail(Detail::CollectiveEnqueued { communicator: self.id, operation, root, sequence });
        Some(Detail::IntervalCollective {
            communicator: self.id,
            operation,
            root,
            sent_bytes: self.bytes_in(kind.input, call),
            received_bytes: self.bytes_in(kind.output, call),
            sequence,
        })
    }

    fn bytes_in(&self, buffer: Buffer, call: &Call) -> u64 {
        let is_root = i64::from(call.root) == i64::from(self.rank);
        let times = match buffer {
            Buffer::OnceInRoot | Buffer::ForEachMemberInRoot if !is_root => 0,
            Buffer::Once | Buffer::OnceInRoot => 1,
            Buffer::ForEachMember | Buffer::ForEachMemberInRoot => self.size,
        };
        call.count.saturating_mul(element_bytes(call.datatype)).saturating_mul(times.into())
    }
}

/// The size of a type such as `ncclFloat8e4m3`, whose first number is its bits. NCCL has no name for `ncclUint8`
/// alone, and calls that `Unknown`.
fn element_bytes(datatype: &[u8]) -> u64 {
    let digits =
        datatype.iter().skip_while(|byte| !byte.is_ascii_digit()).take_while(|byte| byte.is_ascii_digit());
    let bits = digits.take(3).fold(0, |bits, digit| 10 * bits + u64::from(digit - b'0'));
    (bits / 8).max(1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_types_size_is_in_its_name() {
        let sizes = [
            ("ncclInt8", 1),
            ("Unknown", 1),
            ("ncclFloat8e5m2", 1),
            ("ncclBfloat16", 2),
            ("ncclUint32", 4),
            ("ncclFloat64", 8),
        ];
        for (name, bytes) in sizes {
            assert_eq!(super::element_bytes(name.as_bytes()), bytes, "{name}");
        }
    }
}
