//! The questions about a region's meaning that several analyses ask. None of them looks at a name's text.

use trace_core::read::Process;
use trace_core::{Meaning, Paradigm, Role};

/// Whether a region is a call into MPI, MPI-IO included. Call paths tell such calls apart by their call sites.
#[inline]
pub fn is_mpi_call(meaning: Meaning) -> bool {
    meaning.paradigm == Paradigm::Mpi
}

/// Whether `process` has started MPI.
pub fn uses_mpi(process: &Process) -> bool {
    process.has_mpi_communicator()
}

/// Whether an interval keeps its device busy: a kernel or a copy, and not a region that is put around those.
pub(crate) fn is_device_work(meaning: Meaning) -> bool {
    matches!(meaning.role, Role::Kernel | Role::Copy)
}
