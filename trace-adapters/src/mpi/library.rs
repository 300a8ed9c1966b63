//! The program's MPI library: which family it is of, that family's constants, and what we ask of it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};

use trace_core::text::name_from_bytes;

use super::arguments::{Arguments, Function};
use super::table::Role;
use crate::loaded::Scope;

/// The same in both families.
pub const ANY_TAG: i32 = -1;
pub const UNDEFINED: i32 = -32766;
/// The size of the larger family's status.
pub type StatusSpace = [u64; 3];

/// What a status says.
#[derive(Clone, Copy)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub bytes: u64,
    pub cancelled: bool,
}

/// What differs between the families.
pub struct Constants {
    /// Open MPI, whose handles are pointers. MPICH's are 32-bit numbers.
    pub wide: bool,
    pub any_source: i32,
    pub no_peer: i32,
    pub root: i32,
    pub in_place: u64,
    pub status_ignore: u64,
    pub truncated: i32,
    pub in_status: i32,
    cartesian: i32,
    graph: i32,
}

const OPEN_MPI: Constants = Constants {
    wide: true,
    any_source: -1,
    no_peer: -2,
    root: -4,
    in_place: 1,
    status_ignore: 0,
    truncated: 15,
    in_status: 18,
    cartesian: 1,
    graph: 2,
};

const MPICH: Constants = Constants {
    wide: false,
    any_source: -2,
    no_peer: -1,
    root: -3,
    in_place: u64::MAX,
    status_ignore: 1,
    truncated: 14,
    in_status: 17,
    cartesian: 2,
    graph: 1,
};

/// The first line of the version of each library that has MPICH's ABI holds one of these.
const MPICH_FAMILY: [&str; 4] = ["MPICH", "Intel(R) MPI", "MVAPICH", "ParaStation"];

/// Each handle's symbol in Open MPI, and its number in MPICH.
const HANDLES: [(&CStr, u64); 5] = [
    (c"ompi_mpi_comm_world", 0x4400_0000),
    (c"ompi_mpi_comm_self", 0x4400_0001),
    (c"ompi_mpi_comm_null", 0x0400_0000),
    (c"ompi_mpi_datatype_null", 0x0c00_0000),
    (c"ompi_mpi_byte", 0x4c00_010d),
];

macro_rules! functions {
    ($($field:ident = $symbol:literal($($argument:ty),*);)*) => {
        struct Functions { $($field: unsafe extern "C-unwind" fn($($argument),*) -> c_int,)* }

        impl Functions {
            fn bind(scope: Scope) -> Option<Self> {
                // SAFETY: the types are those of mpi.h, with a word for any handle.
                Some(unsafe { Self { $($field: scope.function($symbol)?,)* } })
            }
        }
    };
}

functions! {
    initialized = c"PMPI_Initialized"(&mut c_int);
    finalized = c"PMPI_Finalized"(&mut c_int);
    error_class = c"PMPI_Error_class"(c_int, &mut c_int);
    type_size = c"PMPI_Type_size_x"(u64, &mut i64);
    rank = c"PMPI_Comm_rank"(u64, &mut c_int);
    is_inter = c"PMPI_Comm_test_inter"(u64, &mut c_int);
    group = c"PMPI_Comm_group"(u64, &mut u64);
    remote_group = c"PMPI_Comm_remote_group"(u64, &mut u64);
    group_size = c"PMPI_Group_size"(u64, &mut c_int);
    translate = c"PMPI_Group_translate_ranks"(u64, c_int, *const c_int, u64, *mut c_int);
    free_group = c"PMPI_Group_free"(&mut u64);
    topology = c"PMPI_Topo_test"(u64, &mut c_int);
    dimensions = c"PMPI_Cartdim_get"(u64, &mut c_int);
    shift = c"PMPI_Cart_shift"(u64, c_int, c_int, &mut c_int, &mut c_int);
    degree = c"PMPI_Graph_neighbors_count"(u64, c_int, &mut c_int);
    degrees = c"PMPI_Dist_graph_neighbors_count"(u64, &mut c_int, &mut c_int, &mut c_int);
    duplicate = c"PMPI_Comm_dup"(u64, &mut u64);
    free = c"PMPI_Comm_free"(&mut u64);
    send = c"PMPI_Send"(&u64, c_int, u64, c_int, c_int, u64);
    receive = c"PMPI_Recv"(&mut u64, c_int, u64, c_int, c_int, u64, &mut StatusSpace);
}

/// A library of a family that we know.
///
/// Its methods take handles that the program has given or is about to give to MPI, and no null one.
pub struct Mpi {
    /// Its `PMPI_Init`, which tells it from any other.
    pub identity: Function,
    pub is: Constants,
    pub world: u64,
    pub own: u64,
    pub no_communicator: u64,
    no_type: u64,
    byte: u64,
    functions: Functions,
}

/// Calls a function for what it leaves in its last argument.
macro_rules! ask {
    ($mpi:expr, $function:ident($($argument:expr),*)) => {{
        let mut answer = Default::default();
        // SAFETY: see `Mpi`. The only pointer is to a local.
        unsafe { ($mpi.functions.$function)($($argument,)* &mut answer) };
        answer
    }};
}

/// The first line of what the library in `scope` calls itself. It may be asked before `MPI_Init`.
pub fn version_in(scope: Scope) -> Option<String> {
    let (mut text, mut len) = (vec![0_u8; 1 << 16], 0);
    // SAFETY: that is its type, and no library's limit is near the buffer's size.
    unsafe {
        type Version = unsafe extern "C" fn(*mut c_char, &mut c_int) -> c_int;
        scope.function::<Version>(c"MPI_Get_library_version")?(text.as_mut_ptr().cast(), &mut len);
    }
    Some(name_from_bytes(text.split(|&byte| byte == 0 || byte == b'\n').next()?))
}

/// Whether the library has the MPI standard's own ABI, which is neither family's.
fn has_standard_abi(scope: Scope) -> bool {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: that is its type, and it may be called at any time.
    unsafe {
        type Version = unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int;
        scope.function::<Version>(c"MPI_Abi_get_version").map(|version| version(&mut major, &mut minor));
    }
    major > 0
}

impl Mpi {
    /// The library in `scope`, if we know its family.
    pub fn bind(scope: Scope, identity: Function) -> Option<Self> {
        let is = match version_in(scope)? {
            _ if has_standard_abi(scope) => return None,
            _ if scope.find(HANDLES[0].0).is_some() => OPEN_MPI,
            version if MPICH_FAMILY.iter().any(|name| version.contains(name)) => MPICH,
            _ => return None,
        };
        // An executable has its own copy of each of Open MPI's objects that it names.
        let address = |symbol| Scope::Global.find(symbol).or_else(|| scope.find(symbol));
        let [world, own, no_communicator, no_type, byte] = HANDLES.map(|(symbol, number)| {
            if is.wide { address(symbol).map(|at| at.addr().get() as u64) } else { Some(number) }
        });
        Some(Self {
            identity,
            is,
            world: world?,
            own: own?,
            no_communicator: no_communicator?,
            no_type: no_type?,
            byte: byte?,
            functions: Functions::bind(scope)?,
        })
    }

    /// One of the statuses that an argument points to.
    #[inline(always)]
    pub fn status(&self, arguments: Arguments, role: Role, index: usize) -> Status {
        if self.is.wide {
            let [source, tag, error, cancelled, low, high]: [i32; 6] = arguments.element(role, index);
            let bytes = u64::from(high as u32) << 32 | u64::from(low as u32);
            Status { source, tag, error, bytes, cancelled: cancelled != 0 }
        } else {
            let [low, high, source, tag, error]: [i32; 5] = arguments.element(role, index);
            let bytes = u64::from(high as u32 >> 1) << 32 | u64::from(low as u32);
            Status { source, tag, error, bytes, cancelled: high & 1 != 0 }
        }
    }

    /// Whether `MPI_COMM_WORLD` exists.
    pub fn has_world(&self) -> bool {
        let (initialized, finalized): (c_int, c_int) = (ask!(self, initialized()), ask!(self, finalized()));
        initialized != 0 && finalized == 0
    }

    #[cold]
    pub fn class_of(&self, error: i32) -> i32 {
        ask!(self, error_class(error))
    }

    /// Whether a receive that ended with this code has taken a message.
    #[inline(always)]
    pub fn has_received(&self, error: i32) -> bool {
        error == 0 || self.class_of(error) == self.is.truncated
    }

    /// The size of so many items. The type of none need not be valid.
    #[inline(always)]
    pub fn bytes(&self, count: u64, datatype: u64) -> u64 {
        if count == 0 || datatype == self.no_type || datatype == 0 {
            return 0;
        }
        let size: i64 = ask!(self, type_size(datatype));
        count.saturating_mul(size.max(0) as u64)
    }

    pub fn rank_in(&self, communicator: u64) -> u32 {
        let rank: c_int = ask!(self, rank(communicator));
        rank as u32
    }

    /// The world ranks of a communicator's members, and of those on its other side if it has one.
    /// A member of another job is `u32::MAX`.
    pub fn members_of(&self, communicator: u64) -> (Vec<u32>, Vec<u32>) {
        let mut world: u64 = ask!(self, group(self.world));
        let in_world = |mut group: u64| {
            let size: c_int = ask!(self, group_size(group));
            let (own, mut ranks): (Vec<c_int>, Vec<c_int>) = ((0..size).collect(), (0..size).collect());
            // SAFETY: both arrays have that many elements, and the group is ours to free.
            unsafe {
                if communicator != self.world {
                    (self.functions.translate)(group, size, own.as_ptr(), world, ranks.as_mut_ptr());
                }
                (self.functions.free_group)(&mut group);
            }
            ranks.into_iter().map(|rank| u32::try_from(rank).unwrap_or(u32::MAX)).collect()
        };
        let is_inter: c_int = ask!(self, is_inter(communicator));
        let remote =
            if is_inter != 0 { in_world(ask!(self, remote_group(communicator))) } else { Vec::new() };
        let members = (in_world(ask!(self, group(communicator))), remote);
        // SAFETY: the group is ours to free.
        unsafe { (self.functions.free_group)(&mut world) };
        members
    }

    /// For each neighbour that sends to this rank, and each that it sends to, whether it exists.
    pub fn neighbours_in(&self, communicator: u64) -> [Vec<bool>; 2] {
        let (topology, mut one, mut other): (c_int, _, _) = (ask!(self, topology(communicator)), 0, 0);
        if topology == self.is.cartesian {
            let sides = |dimension| {
                other = ask!(self, shift(communicator, dimension, 1, &mut one));
                [one, other].map(|rank| rank != self.is.no_peer)
            };
            let exist: Vec<bool> = (0..ask!(self, dimensions(communicator))).flat_map(sides).collect();
            return [exist.clone(), exist];
        }
        if topology == self.is.graph {
            one = ask!(self, degree(communicator, self.rank_in(communicator) as c_int));
            other = one;
        } else if topology != UNDEFINED {
            let _weighted: c_int = ask!(self, degrees(communicator, &mut one, &mut other));
        }
        [one, other].map(|degree| vec![true; degree.max(0) as usize])
    }

    /// Runs `talk` on a copy of the world. Every rank must call it.
    pub fn in_private(&self, talk: impl FnOnce(&Private)) {
        let mut private = Private { mpi: self, communicator: ask!(self, duplicate(self.world)) };
        talk(&private);
        // SAFETY: the communicator is ours to free.
        unsafe { (self.functions.free)(&mut private.communicator) };
    }
}

/// A communicator that the program knows nothing of.
pub struct Private<'a> {
    mpi: &'a Mpi,
    communicator: u64,
}

impl Private<'_> {
    pub fn send(&self, value: u64, to: u32) {
        // SAFETY: the buffer has eight bytes.
        unsafe { (self.mpi.functions.send)(&value, 8, self.mpi.byte, to as c_int, 0, self.communicator) };
    }

    pub fn receive(&self, from: u32) -> u64 {
        let mut value = 0;
        let _status: StatusSpace =
            ask!(self.mpi, receive(&mut value, 8, self.mpi.byte, from as c_int, 0, self.communicator));
        value
    }
}
