//! OTF2's codes and file names, which the importer and the exporter share.
//!
//! A file is chunks of one size, each a header and records. A record is a kind, a length and fields. An
//! integer (a "varint" here) is a count and that many low bytes, or 0xff for all ones.

use std::path::{Path, PathBuf};

use trace_core::model::meaning::Collective;

/// What an anchor file has after its first two bytes.
pub const MAGIC: &[u8] = b"OTF2\0";
pub const LITTLE_ENDIAN: u8 = 0x42;
pub const END_OF_CHUNK: u8 = 0;
pub const END_OF_FILE: u8 = 2;
/// The first byte of a chunk.
pub const CHUNK: u8 = 3;
/// The bytes of a chunk's header: the kind, the byte order, and the numbers of the first and the last event.
pub const CHUNK_HEADER: usize = 18;
/// An id that refers to nothing.
pub const UNDEFINED: u32 = u32::MAX;
/// In place of a varint's count, this stands for an integer of all ones.
pub const ALL_ONES: u8 = 0xff;
/// In place of a record's length, this says that the length follows in eight bytes.
pub const LONG_LENGTH: u8 = 0xff;
/// The latest trace format, which OTF2 2 and 3 both write.
pub const TRACE_FORMAT: u8 = 2;
/// The file substrate that has plain files for each location.
pub const PLAIN_FILES: u8 = 1;
pub const NO_COMPRESSION: u8 = 1;

/// The kinds of record in a location's events.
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
    pub const REQUEST_TEST: u8 = 20;
    pub const CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const OMP_FORK: u8 = 24;
    pub const OMP_TASK_CREATE: u8 = 28;
    pub const OMP_TASK_COMPLETE: u8 = 30;
    pub const METRIC: u8 = 31;
    pub const PARAMETER_STRING: u8 = 32;
    pub const PARAMETER_INT: u8 = 33;
    pub const PARAMETER_UNSIGNED: u8 = 34;
    pub const PUT: u8 = 46;
    pub const GET: u8 = 47;
    pub const ATOMIC: u8 = 48;
    pub const ONE_SIDED_COMPLETE: u8 = 49;
    pub const ONE_SIDED_COMPLETE_NONBLOCKING: u8 = 50;
    pub const ACQUIRE_LOCK: u8 = 57;
    pub const CONTEXT_ENTER: u8 = 66;
    pub const CONTEXT_LEAVE: u8 = 67;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const IO_CREATE_HANDLE: u8 = 69;
    pub const IO_DESTROY_HANDLE: u8 = 70;
    pub const IO_SEEK: u8 = 72;
    pub const IO_BEGIN: u8 = 75;
    pub const IO_COMPLETE: u8 = 78;
    pub const PROGRAM_BEGIN: u8 = 83;
    pub const PROGRAM_END: u8 = 84;
    pub const ICOLLECTIVE_REQUEST: u8 = 85;
    pub const ICOLLECTIVE_COMPLETE: u8 = 86;

    /// Whether a record of this kind is one varint, with no length before it.
    pub fn has_no_length(kind: u8) -> bool {
        matches!(
            kind,
            ENTER
                | LEAVE
                | ISEND_COMPLETE
                | IRECV_REQUEST
                | REQUEST_TEST
                | CANCELLED
                | OMP_FORK
                | OMP_TASK_CREATE..=OMP_TASK_COMPLETE
        )
    }

    /// The name by which users know a kind of record that rtrace does not show.
    pub fn family(kind: u8) -> String {
        let name = match kind {
            20 => "MpiRequestTest",
            24 | 25 | 53 | 54 => "ThreadFork and ThreadJoin",
            55 | 56 => "ThreadTeamBegin and ThreadTeamEnd",
            26 | 27 | 57 | 58 => "thread locks",
            28..=30 | 59..=61 => "task switches",
            35..=52 => "one-sided synchronisation",
            62..=65 => "thread creation",
            69..=82 => "other I/O records",
            87 | 88 => "CommCreate and CommDestroy",
            _ => return format!("kind {kind}"),
        };
        name.into()
    }
}

/// The kinds of record in the global definitions, and in a location's own.
pub mod definition {
    pub const CLOCK: u8 = 5;
    pub const IO_PARADIGM: u8 = 8;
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
    pub const WINDOW: u8 = 24;
    pub const LOCATION_GROUP_PROPERTY: u8 = 28;
    pub const CONTEXT: u8 = 34;
    pub const REGULAR_FILE: u8 = 38;
    pub const IO_HANDLE: u8 = 40;
    pub const PRE_CREATED_HANDLE: u8 = 41;
    pub const INTERCOMM: u8 = 43;

    // These two are in a location's own file.
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}

/// The kinds of group.
pub mod group {
    /// All locations of a paradigm, in the order of their ranks.
    pub const COMM_LOCATIONS: u8 = 4;
    /// A communicator's members, as ranks in that list of locations.
    pub const COMM_GROUP: u8 = 5;
    pub const COMM_SELF: u8 = 6;
}

/// The paradigms of regions and groups.
pub mod paradigm {
    pub const USER: u8 = 1;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const MEASUREMENT: u8 = 6;
    pub const PTHREAD: u8 = 7;
    pub const OPENACC: u8 = 18;
    pub const OPENCL: u8 = 19;
    /// For regions of no parallel paradigm, such as POSIX I/O.
    pub const NONE: u8 = 22;
    pub const HIP: u8 = 23;
    pub const KOKKOS: u8 = 24;
}

/// The roles of regions.
pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const LOOP: u8 = 3;
    pub const CODE: u8 = 4;
    pub const PARALLEL: u8 = 5;
    pub const SECTIONS: u8 = 6;
    pub const WORKSHARE: u8 = 8;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const TASK: u8 = 20;
    pub const TASK_WAIT: u8 = 22;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const ONE_SIDED: u8 = 29;
    pub const DATA_TRANSFER: u8 = 30;
    pub const ARTIFICIAL: u8 = 31;
    pub const THREAD_WAIT: u8 = 33;
    pub const FILE_IO_METADATA: u8 = 38;
}

/// I/O's codes, and the attributes of its operations.
pub mod io {
    pub const READ: u8 = 0;
    pub const WRITE: u8 = 1;
    /// What the paradigm of the system's own calls is known by.
    pub const POSIX: &str = "POSIX";
    /// Where the operation starts in its file. Score-P has this too.
    pub const OFFSET: &str = "Offset";
    /// How many of the calls were sequential.
    pub const SEQUENTIAL: &str = "rtrace sequential";
    /// For an operation that stands for calls which were only counted: their function, their number and their time.
    pub const CALL: &str = "rtrace call";
    pub const CALLS: &str = "rtrace calls";
    pub const BUSY_NS: &str = "rtrace busy ns";
    /// The code of their [`trace_core::files::Placement`].
    pub const PLACEMENT: &str = "rtrace placement";
}

/// The kinds of location group.
pub mod location_group {
    pub const PROCESS: u8 = 1;
    pub const ACCELERATOR: u8 = 2;
}

/// The kinds of location.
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

/// The bases of a metric's exponent.
pub mod base {
    pub const BINARY: u8 = 0;
    pub const DECIMAL: u8 = 1;
}

/// The types of parameters.
pub mod parameter {
    pub const STRING: u8 = 0;
    pub const INT64: u8 = 1;
}

/// The types of attributes' and metrics' values.
pub mod value {
    pub const UINT8: u8 = 1;
    pub const UINT16: u8 = 2;
    pub const UINT32: u8 = 3;
    pub const UINT64: u8 = 4;
    pub const INT8: u8 = 5;
    pub const INT16: u8 = 6;
    pub const INT32: u8 = 7;
    pub const INT64: u8 = 8;
    pub const FLOAT: u8 = 9;
    pub const DOUBLE: u8 = 10;
    pub const STRING: u8 = 11;
    pub const LOCATION: u8 = 13;
}

/// The collectives, each at the index that is its code, with its name in MPI.
pub const COLLECTIVES: [(Collective, &str); 17] = [
    (Collective::Barrier, "Barrier"),
    (Collective::Bcast, "Bcast"),
    (Collective::Gather, "Gather"),
    (Collective::Gatherv, "Gatherv"),
    (Collective::Scatter, "Scatter"),
    (Collective::Scatterv, "Scatterv"),
    (Collective::Allgather, "Allgather"),
    (Collective::Allgatherv, "Allgatherv"),
    (Collective::Alltoall, "Alltoall"),
    (Collective::Alltoallv, "Alltoallv"),
    (Collective::Alltoallw, "Alltoallw"),
    (Collective::Allreduce, "Allreduce"),
    (Collective::Reduce, "Reduce"),
    (Collective::ReduceScatter, "Reduce_scatter"),
    (Collective::Scan, "Scan"),
    (Collective::Exscan, "Exscan"),
    (Collective::ReduceScatterBlock, "Reduce_scatter_block"),
];
/// The code of a collective that makes a handle, such as a communicator. The later codes also make and free handles.
pub const CREATE_HANDLE: u8 = 17;

/// The code of a collective, if OTF2 has one of its own for it.
pub fn collective_code(operation: Collective) -> Option<u8> {
    let index = COLLECTIVES.iter().position(|&(listed, _)| listed == operation)?;
    Some(index as u8)
}

/// What the creator in the anchor of our own archives starts with.
pub const CREATOR_PREFIX: &str = "rtrace ";
/// The parameter that our marks are written as, since OTF2 has no event for them.
pub const MARK: &str = "rtrace mark";
/// The parameter that names what a thread waits for. OTF2's locks have only numbers.
pub const WAITS_FOR: &str = "waits for";
/// The property of a location group whose process did not end cleanly.
pub const UNFINISHED: &str = "rtrace unfinished";
/// The property of the first location group, if events of the run are missing.
pub const INCOMPLETE: &str = "rtrace incomplete";
/// What the name of a process's location group starts with, here and in Score-P.
pub const RANK_PREFIX: &str = "MPI Rank ";

/// The file of global definitions that goes with an anchor file.
pub fn definitions_path(anchor: &Path) -> PathBuf {
    anchor.with_extension("def")
}

/// The folder that goes with an anchor file, and holds each location's events and own definitions.
pub fn locations_folder(anchor: &Path) -> PathBuf {
    anchor.with_extension("")
}

/// Every file of an archive, sorted.
pub fn files_of(anchor: &Path) -> Vec<PathBuf> {
    let mut files = vec![anchor.into(), definitions_path(anchor)];
    if let Ok(entries) = locations_folder(anchor).read_dir() {
        files.extend(entries.flatten().map(|entry| entry.path()));
    }
    files.sort();
    files
}
