//! The MPI job that this command is a process of, through the launcher's own library.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result, anyhow, ensure};
use trace_analysis::shared::Peers;
use trace_writer::adapter::{Library, launcher_size};

const OPEN_MPI: [&str; 2] = ["libmpi.so.40", "libmpi.so"];
const MPICH: [&str; 4] = ["libmpich.so.12", "libmpi.so.12", "libmpi_cray.so.12", "libmpi.so"];
/// `MPI_THREAD_FUNNELED`, in both families.
const FUNNELED: c_int = 1;
/// A count is an `int`, so a message goes in pieces of this size.
const PIECE: usize = 1 << 30;

trace_writer::bindings! {
    struct Functions {
        init = c"MPI_Init_thread"(*mut c_int, *mut c_void, c_int, &mut c_int);
        finalize = c"MPI_Finalize"();
        rank = c"MPI_Comm_rank"(usize, &mut c_int);
        size = c"MPI_Comm_size"(usize, &mut c_int);
        send = c"MPI_Send"(*const u8, c_int, usize, c_int, c_int, usize);
        receive = c"MPI_Recv"(*mut u8, c_int, usize, c_int, c_int, usize, &mut [u64; 4]);
        broadcast = c"MPI_Bcast"(*mut u8, c_int, usize, c_int, usize);
    }
}

/// MPI ends the job if one of its calls fails, so none of their results needs a check.
pub struct Job {
    functions: Functions,
    /// `MPI_COMM_WORLD` and `MPI_BYTE`.
    world: usize,
    byte: usize,
    rank: c_int,
    size: c_int,
}

/// The address of one of Open MPI's objects.
fn address(library: Library, name: &CStr) -> Option<usize> {
    // SAFETY: it is never called.
    unsafe { library.function::<extern "C" fn()>(name) }.map(|object| object as usize)
}

/// `MPI_COMM_WORLD` and `MPI_BYTE`, and whether they are Open MPI's, if the library is of a family that we know.
fn handles(library: Library) -> Option<([usize; 2], bool)> {
    if let Some(world) = address(library, c"ompi_mpi_comm_world") {
        return Some(([world, address(library, c"ompi_mpi_byte")?], true));
    }
    // MPICH's ABI has this function, and the standard's ABI has not.
    address(library, c"MPIR_Dup_fn").map(|_| ([0x4400_0000, 0x4c00_010d], false))
}

fn find(named: &Path) -> Result<Library> {
    if !named.as_os_str().is_empty() {
        return Library::load(named).with_context(|| format!("--mpi: {} cannot be loaded", named.display()));
    }
    let is_set = |name| std::env::var_os(name).is_some();
    let (names, is_open_mpi) = match () {
        () if is_set("OMPI_COMM_WORLD_RANK") => (OPEN_MPI.to_vec(), Some(true)),
        () if is_set("PMI_RANK") => (MPICH.to_vec(), Some(false)),
        () => ([&OPEN_MPI[..1], &MPICH].concat(), None),
    };
    let fits =
        |&library: &Library| handles(library).is_some_and(|found| is_open_mpi.is_none_or(|is| is == found.1));
    let found = names.iter().filter_map(Library::load).find(fits);
    found.with_context(|| {
        format!("--mpi: none of {} is the launcher's library; name it with --mpi=PATH", names.join(", "))
    })
}

impl Job {
    /// Joins the job, through the library at `named` unless that is empty.
    pub fn join(named: &Path) -> Result<Self> {
        let library = find(named)?;
        let foreign = || anyhow!("--mpi: {} is of neither Open MPI's family nor MPICH's", named.display());
        let ([world, byte], _) = handles(library).ok_or_else(foreign)?;
        let functions = Functions::bind(library).map_err(|_| foreign())?;
        let (mut rank, mut size) = (0, 0);
        // SAFETY: MPI takes null for the program's arguments, and the other pointers are to locals.
        unsafe {
            ensure!(
                (functions.init)(null_mut(), null_mut(), FUNNELED, &mut 0) == 0,
                "--mpi: MPI_Init failed"
            );
            (functions.rank)(world, &mut rank);
            (functions.size)(world, &mut size);
        }
        let job = Self { functions, world, byte, rank, size };
        // With another launcher's library, each process is a job of its own.
        ensure!(
            size > 1 || launcher_size().is_none_or(|started| started == 1),
            "--mpi: the MPI library does not know this launcher's other processes; name the right one with --mpi=PATH"
        );
        Ok(job)
    }

    /// Fills `bytes` through `transfer`: first their length, and then each piece.
    fn fill(bytes: &mut Vec<u8>, transfer: impl Fn(&mut [u8])) {
        let mut length = (bytes.len() as u64).to_le_bytes();
        transfer(&mut length);
        bytes.resize(u64::from_le_bytes(length) as usize, 0);
        bytes.chunks_mut(PIECE).for_each(transfer);
    }
}

impl Peers for Job {
    fn index(&self) -> usize {
        self.rank as usize
    }

    fn count(&self) -> usize {
        self.size as usize
    }

    fn send(&self, to: usize, bytes: &[u8]) {
        for piece in [&(bytes.len() as u64).to_le_bytes()[..]].into_iter().chain(bytes.chunks(PIECE)) {
            // SAFETY: the count is the buffer's length.
            unsafe {
                (self.functions.send)(
                    piece.as_ptr(),
                    piece.len() as c_int,
                    self.byte,
                    to as c_int,
                    0,
                    self.world,
                )
            };
        }
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        Self::fill(&mut bytes, |piece| {
            let (count, from) = (piece.len() as c_int, from as c_int);
            // SAFETY: the count is the buffer's length, and neither family's status is larger.
            unsafe {
                (self.functions.receive)(
                    piece.as_mut_ptr(),
                    count,
                    self.byte,
                    from,
                    0,
                    self.world,
                    &mut [0; 4],
                )
            };
        });
        bytes
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        Self::fill(bytes, |piece| {
            // SAFETY: the count is the buffer's length.
            unsafe {
                (self.functions.broadcast)(piece.as_mut_ptr(), piece.len() as c_int, self.byte, 0, self.world)
            };
        });
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // After a panic the others may be anywhere. The launcher ends them when this process exits without it.
        if !std::thread::panicking() {
            // SAFETY: MPI is initialised, and is not called again.
            unsafe { (self.functions.finalize)() };
        }
    }
}
