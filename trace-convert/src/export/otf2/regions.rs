//! OTF2's paradigm and role for each meaning.

use trace_core::model::meaning::{Collective, Meaning, Paradigm, Role};

use crate::otf2::{self, paradigm, role};

/// A region's paradigm and role, as OTF2's codes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegionKind {
    pub paradigm: u8,
    pub role: u8,
}

/// The kind of a region that is used on a device's stream, or elsewhere.
pub fn kind_of(meaning: Meaning, is_on_device: bool) -> RegionKind {
    let kind = |paradigm, role| RegionKind { paradigm, role };
    match (meaning.paradigm, meaning.role) {
        (Paradigm::Tracer, _) => kind(paradigm::MEASUREMENT, role::ARTIFICIAL),
        (Paradigm::Mpi, _) => kind(paradigm::MPI, mpi_role(meaning)),
        (_, Role::Read | Role::Write) => kind(paradigm::NONE, role::FILE_IO),
        (_, Role::FileMetadata) => kind(paradigm::NONE, role::FILE_IO_METADATA),
        (Paradigm::Posix, Role::Lock | Role::Barrier | Role::Idle) => {
            kind(paradigm::PTHREAD, role::THREAD_WAIT)
        }
        (Paradigm::OpenMp, Role::ImplicitBarrier) => kind(paradigm::OPENMP, role::IMPLICIT_BARRIER),
        (Paradigm::OpenMp, Role::Barrier) => kind(paradigm::OPENMP, role::BARRIER),
        (Paradigm::OpenMp, Role::TaskWait | Role::Lock) => kind(paradigm::OPENMP, role::TASK_WAIT),
        (runtime, Role::DeviceWait | Role::DeviceCall | Role::Fence) => {
            kind(device_paradigm(runtime), role::WRAPPER)
        }
        (runtime, Role::Kernel) => kind(device_paradigm(runtime), role::FUNCTION),
        (runtime, Role::Copy) => kind(device_paradigm(runtime), role::DATA_TRANSFER),
        // A reader takes any other role on a stream for a kernel's.
        _ if is_on_device => kind(paradigm::USER, role::CODE),
        (Paradigm::OpenMp, Role::Parallel) => kind(paradigm::OPENMP, role::PARALLEL),
        _ => kind(paradigm::USER, role::FUNCTION),
    }
}

/// OTF2 has no paradigm for an unknown device runtime, so that is written as CUDA.
fn device_paradigm(runtime: Paradigm) -> u8 {
    match runtime {
        Paradigm::Hip => paradigm::HIP,
        Paradigm::OpenCl => paradigm::OPENCL,
        _ => paradigm::CUDA,
    }
}

fn mpi_role(meaning: Meaning) -> u8 {
    if let Some(operation) = meaning.collective {
        return collective_role(operation);
    }
    match meaning.role {
        Role::Send | Role::Receive | Role::SendReceive => role::POINT_TO_POINT,
        Role::Read | Role::Write | Role::FileMetadata => role::FILE_IO,
        Role::OneSided => role::ONE_SIDED,
        _ => role::FUNCTION,
    }
}

fn collective_role(operation: Collective) -> u8 {
    match operation {
        Collective::Barrier => role::BARRIER,
        Collective::Bcast | Collective::Scatter | Collective::Scatterv => role::ONE_TO_ALL,
        Collective::Gather | Collective::Gatherv | Collective::Reduce => role::ALL_TO_ONE,
        Collective::Scan | Collective::Exscan => role::OTHER_COLLECTIVE,
        _ if otf2::collective_code(operation).is_some() => role::ALL_TO_ALL,
        _ => role::FUNCTION,
    }
}

/// The code in the events of a collective whose operation has this meaning. `None` if it is to have no events: OTF2
/// has no code for the collectives of neighbourhoods, and `MPI_Init` is no collective to it.
pub fn collective_event_code(meaning: Meaning) -> Option<u8> {
    if meaning.role == Role::Init || meaning.collective == Some(Collective::Neighborhood) {
        return None;
    }
    Some(meaning.collective.and_then(otf2::collective_code).unwrap_or(otf2::CREATE_HANDLE))
}
