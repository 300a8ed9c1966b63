//! Regions that a program puts on a CUDA stream or an OpenCL queue.

use trace_writer::adapter::cuda_regions;

use crate::device::opencl;
use crate::runtime::c_text::CText;

/// `rtrace_device_region`: a region whose start has been enqueued.
enum DeviceRegion {
    Cuda(cuda_regions::Begun),
    OpenCl(opencl::OpenRegion),
}

/// # Safety
/// `stream` is a CUDA stream that stays valid until the region's end.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_cuda_begin(name: CText, stream: usize) -> Option<Box<DeviceRegion>> {
    // SAFETY: the caller promises the stream.
    let region = unsafe { cuda_regions::begin(name.region(), stream) }?;
    Some(Box::new(DeviceRegion::Cuda(region)))
}

/// # Safety
/// `queue` is null, or a `cl_command_queue` that stays valid until the region's end.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_opencl_begin(name: CText, queue: usize) -> Option<Box<DeviceRegion>> {
    // SAFETY: the caller promises the queue.
    let region = unsafe { opencl::OpenRegion::begin(name.region(), queue) }?;
    Some(Box::new(DeviceRegion::OpenCl(region)))
}

/// # Safety
/// `event` is null or a `cl_event`.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_opencl_event(name: CText, event: usize) {
    // SAFETY: the caller promises the event.
    unsafe { opencl::record_event(name.region(), event) };
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_device_end(region: Option<Box<DeviceRegion>>) {
    let Some(region) = region else { return };
    match *region {
        DeviceRegion::Cuda(region) => cuda_regions::end(region),
        DeviceRegion::OpenCl(region) => region.end(),
    }
}
