//! What Score-P's regions for CUDA, HIP, OpenCL and OpenACC do. OTF2 has one role for nearly all, so their names tell.

use trace_core::{Paradigm, Role};

use super::definitions::Region;
use crate::otf2::{paradigm, role};

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
    /// Between two devices, or within one.
    BetweenDevices,
}

/// What a call gives a device to do, or what a stream does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    Kernel,
    /// One copy, whose direction may be unknown.
    Copy(Option<Direction>),
    /// Any number of kernels and copies, as in a CUDA graph.
    Several,
}

/// The runtime that has this code in OTF2, if rtrace has a paradigm for it.
pub fn device_runtime(otf2_paradigm: u8) -> Option<Paradigm> {
    match otf2_paradigm {
        paradigm::CUDA => Some(Paradigm::Cuda),
        paradigm::HIP => Some(Paradigm::Hip),
        paradigm::OPENCL => Some(Paradigm::OpenCl),
        paradigm::KOKKOS => Some(Paradigm::Kokkos),
        _ => None,
    }
}

/// Whether a thread's region is a call into a device's runtime.
pub fn is_device_call(region: &Region, text: &str) -> bool {
    let is_of_runtime =
        matches!(region.paradigm, paradigm::CUDA | paradigm::OPENCL | paradigm::OPENACC | paradigm::HIP);
    is_of_runtime && (region.role == role::WRAPPER || is_scoreps_wait(region, text))
}

/// Score-P waits for a device itself, before it reads the device's times. Those waits have regions of their own.
fn is_scoreps_wait(region: &Region, text: &str) -> bool {
    region.role == role::IMPLICIT_BARRIER || matches!(text, "DEVICE SYNCHRONIZE" | "WAIT FOR COMMAND QUEUE")
}

/// The role of a device call whose name is not that of a runtime's function.
pub fn special_role(region: &Region, text: &str) -> Option<Role> {
    if is_scoreps_wait(region, text) {
        return Some(Role::DeviceWait);
    }
    Some(match openacc_event(text)? {
        "launch_kernel" => Role::DeviceCall,
        "wait" | "upload" | "download" => Role::DeviceWait,
        // A construct holds the calls that launch and wait.
        _ => Role::Fence,
    })
}

/// The event in a name such as `acc_wait@solve.c:12`.
fn openacc_event(text: &str) -> Option<&str> {
    text.strip_prefix("acc_")?.split('@').next()
}

/// The work that Score-P writes on a stream for a device call of this name.
pub fn work_of_call(text: &str) -> Option<WorkKind> {
    let copy = |direction| Some(WorkKind::Copy(Some(direction)));
    match openacc_event(text).unwrap_or(text) {
        "launch_kernel" | "clEnqueueNDRangeKernel" => Some(WorkKind::Kernel),
        "upload" | "clEnqueueWriteBuffer" => copy(Direction::ToDevice),
        "download" | "clEnqueueReadBuffer" => copy(Direction::ToHost),
        other => work_of_cuda_call(other),
    }
}

/// HIP's functions have CUDA's names, with another prefix.
fn work_of_cuda_call(text: &str) -> Option<WorkKind> {
    let function = ["cuda", "cu", "hip"].iter().find_map(|prefix| text.strip_prefix(prefix))?;
    if function.starts_with("Memcpy") {
        if function.contains("Batch") {
            return Some(WorkKind::Several);
        }
        let directions = [
            ("HtoD", Direction::ToDevice),
            ("DtoH", Direction::ToHost),
            ("DtoD", Direction::BetweenDevices),
            ("Peer", Direction::BetweenDevices),
        ];
        let named = directions.into_iter().find(|(part, _)| function.contains(part));
        return Some(WorkKind::Copy(named.map(|(_, direction)| direction)));
    }
    if !function.contains("Launch") || function.contains("HostFunc") {
        return None;
    }
    let is_several = function.contains("Graph") || function.contains("Multi");
    Some(if is_several { WorkKind::Several } else { WorkKind::Kernel })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_calls_that_start_work_have_any() {
        for (name, work) in [
            ("cudaLaunchKernel", Some(WorkKind::Kernel)),
            ("cuLaunchGridAsync", Some(WorkKind::Kernel)),
            ("hipModuleLaunchKernel", Some(WorkKind::Kernel)),
            ("acc_launch_kernel@cuMemcpy.c:3", Some(WorkKind::Kernel)),
            ("cudaMemcpyAsync", Some(WorkKind::Copy(None))),
            ("cuMemcpyDtoHAsync_v2", Some(WorkKind::Copy(Some(Direction::ToHost)))),
            ("acc_upload", Some(WorkKind::Copy(Some(Direction::ToDevice)))),
            ("cudaGraphLaunch", Some(WorkKind::Several)),
            ("cudaLaunchHostFunc", None),
            ("cudaGraphAddMemcpyNode", None),
            ("clEnqueueCopyBuffer", None),
            ("acc_wait@Launch.c:9", None),
        ] {
            assert_eq!(work_of_call(name), work, "{name}");
        }
    }
}
