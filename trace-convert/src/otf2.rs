//! OTF2's bytes, as reading and writing share them.
//!
//! A file is chunks of one size, each a header and records. A record is a kind, a length and fields. An
//! integer is a count and that many low bytes, or 0xff for all ones.

use std::path::{Path, PathBuf};

pub const MAGIC: &[u8] = b"OTF2\0";
pub const LITTLE_ENDIAN: u8 = 0x42;
pub const END_OF_CHUNK: u8 = 0;
pub const END_OF_FILE: u8 = 2;
pub const CHUNK: u8 = 3;
/// The kind, the byte order, and the numbers of the first and the last event.
pub const CHUNK_HEADER: usize = 18;
pub const UNDEFINED: u32 = u32::MAX;

pub mod event {
    pub const TIME: u8 = 5;
    pub const ATTRIBUTES: u8 = 6;
    pub const FLUSH: u8 = 10;
    pub const MEASUREMENT: u8 = 11;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND: u8 = 15;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const IRECV: u8 = 19;
    pub const CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const METRIC: u8 = 31;
    pub const PARAMETER_STRING: u8 = 32;
    pub const PARAMETER_INT: u8 = 33;
    pub const PARAMETER_UNSIGNED: u8 = 34;
    pub const PUT: u8 = 46;
    pub const GET: u8 = 47;
    pub const CONTEXT_ENTER: u8 = 66;
    pub const CONTEXT_LEAVE: u8 = 67;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const PROGRAM_BEGIN: u8 = 83;
    pub const PROGRAM_END: u8 = 84;
    pub const ICOLLECTIVE_REQUEST: u8 = 85;
    pub const ICOLLECTIVE_COMPLETE: u8 = 86;

    /// Whether it is one integer, with no length before it.
    pub fn is_bare(kind: u8) -> bool {
        matches!(kind, 12 | 13 | 16 | 17 | 20 | 21 | 24 | 28..=30)
    }

    /// What users know a kind by that rtrace does not show.
    pub fn family(kind: u8) -> String {
        let name = match kind {
            20 => "MpiRequestTest",
            24 | 25 | 53 | 54 => "ThreadFork and ThreadJoin",
            55 | 56 => "ThreadTeamBegin and ThreadTeamEnd",
            26 | 27 | 57 | 58 => "thread locks",
            28..=30 | 59..=61 => "task switches",
            35..=52 => "one-sided synchronisation",
            62..=65 => "thread creation",
            69..=82 => "I/O handles and operations",
            87 | 88 => "CommCreate and CommDestroy",
            _ => return format!("kind {kind}"),
        };
        name.into()
    }
}

pub mod definition {
    pub const CLOCK: u8 = 5;
    pub const STRING: u8 = 10;
    pub const ATTRIBUTE: u8 = 11;
    pub const NODE: u8 = 12;
    pub const LOCATION_GROUP: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const METRIC_INSTANCE: u8 = 21;
    pub const COMM: u8 = 22;
    pub const PARAMETER: u8 = 23;
    pub const LOCATION_GROUP_PROPERTY: u8 = 28;
    pub const CONTEXT: u8 = 34;
    pub const INTERCOMM: u8 = 43;
    /// In a location's own file.
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}

pub mod group {
    pub const COMM_LOCATIONS: u8 = 4;
    pub const COMM_GROUP: u8 = 5;
    pub const COMM_SELF: u8 = 6;
}

pub mod paradigm {
    pub const USER: u8 = 1;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const MEASUREMENT: u8 = 6;
    pub const OPENACC: u8 = 18;
    pub const OPENCL: u8 = 19;
    pub const HIP: u8 = 23;
}

pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const CODE: u8 = 4;
    pub const PARALLEL: u8 = 5;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const TASK_WAIT: u8 = 22;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const DATA_TRANSFER: u8 = 30;
    pub const ARTIFICIAL: u8 = 31;
    pub const THREAD_WAIT: u8 = 33;
    pub const FILE_IO_METADATA: u8 = 38;
}

pub mod location {
    pub const UNKNOWN: u8 = 0;
    pub const THREAD: u8 = 1;
    pub const STREAM: u8 = 2;
    pub const METRIC: u8 = 3;
}

/// What an instance of a metric measures.
pub mod scope {
    pub const LOCATION: u8 = 0;
    pub const LOCATION_GROUP: u8 = 1;
    pub const NODE: u8 = 2;
}

pub mod value {
    pub const UNSIGNED: u8 = 4;
    pub const SIGNED: u8 = 8;
    pub const DOUBLE: u8 = 10;
    pub const STRING: u8 = 11;
}

/// The collectives, each at its code. The codes after them make and free handles.
pub const COLLECTIVES: [&str; 17] = [
    "Barrier",
    "Bcast",
    "Gather",
    "Gatherv",
    "Scatter",
    "Scatterv",
    "Allgather",
    "Allgatherv",
    "Alltoall",
    "Alltoallv",
    "Alltoallw",
    "Allreduce",
    "Reduce",
    "Reduce_scatter",
    "Scan",
    "Exscan",
    "Reduce_scatter_block",
];

pub fn has_root(collective: u8) -> bool {
    matches!(collective, 1..=5 | 12)
}

/// The parameter that our marks are written as, since OTF2 has no event for them.
pub const MARK: &str = "rtrace mark";
/// The property of a location group whose process did not end cleanly.
pub const UNFINISHED: &str = "rtrace unfinished";
/// The property of the first group, if events of the run are missing.
pub const INCOMPLETE: &str = "rtrace incomplete";
/// What the name of a process's group starts with, here and in Score-P.
pub const RANK: &str = "MPI Rank ";

/// The global definitions and the folder of events that go with an anchor file.
pub fn beside(anchor: &Path) -> [PathBuf; 2] {
    [anchor.with_extension("def"), anchor.with_extension("")]
}

/// Every file of an archive, in order.
pub fn parts_of(anchor: &Path) -> Vec<PathBuf> {
    let [definitions, folder] = beside(anchor);
    let mut parts =
        Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    parts.extend([anchor.into(), definitions]);
    parts.sort();
    parts
}
