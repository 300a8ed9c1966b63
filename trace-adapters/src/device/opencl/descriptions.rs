//! What an enqueued command does on the device, from the arguments of the call that enqueued it.

use std::ptr::with_exposed_provenance;

use trace_core::{Meaning, Paradigm, Role};
use trace_writer::Region;
use trace_writer::adapter::{self, Work};

use super::completion::CommandTimes;
use super::dispatch::{Dispatch, Word, address_of, call, query, slot};
use crate::runtime::bytes::before_first;
use crate::runtime::cached_name::CachedName;

const KERNEL: Meaning = Meaning::new(Paradigm::OpenCl, Role::Kernel);
const COPY: Meaning = Meaning::new(Paradigm::OpenCl, Role::Copy);

/// A size in each of up to three dimensions. Zero is a size that was not given.
type Extent = [u64; 3];

/// What a command does on the device.
pub struct Command {
    region: Region,
    bytes: Option<u64>,
    global_size: Extent,
    local_size: Extent,
}

impl Command {
    fn new(region: Region) -> Self {
        Self { region, bytes: None, global_size: [0; 3], local_size: [0; 3] }
    }

    /// A copy, a fill or a mapping. `cache` remembers the region of `name`.
    pub fn transfer(cache: &CachedName, name: &str, bytes: Option<u64>) -> Self {
        let region = cache.region(|| adapter::region_of(name.as_bytes(), COPY));
        Self { bytes, ..Self::new(region) }
    }

    /// A function of the host's that runs on the queue.
    pub fn native_kernel() -> Self {
        Self::new(adapter::region_of(b"native kernel", KERNEL))
    }

    /// A kernel. Each of the last two arguments is null, or a size for each dimension.
    ///
    /// # Safety
    /// The arguments are those of an enqueue that has succeeded through the layer.
    pub unsafe fn kernel(kernel: Word, dimensions: Word, global_size: Word, local_size: Word) -> Self {
        // Only the low 32 bits of a `cl_uint` argument are defined.
        let dimensions = dimensions as u32 as usize;
        // SAFETY: the caller promises the kernel and both lists.
        unsafe {
            Self {
                global_size: read_extent(global_size, dimensions),
                local_size: read_extent(local_size, dimensions),
                ..Self::new(kernel_region(kernel))
            }
        }
    }

    /// The command's work, for the trace.
    pub fn work(&self, times: &CommandTimes, link: u64) -> Work {
        let mut work = Work::new(self.region, times.start, times.end, link);
        attach_extent(&mut work, ["global_x", "global_y", "global_z"], self.global_size);
        attach_extent(&mut work, ["local_x", "local_y", "local_z"], self.local_size);
        if let Some(bytes) = self.bytes {
            work.attach_bytes(bytes);
        }
        work.attach("queued_before_ns", times.queued_before_ns as i64);
        work.attach("submitted_before_ns", times.submitted_before_ns as i64);
        work
    }
}

fn attach_extent(work: &mut Work, keys: [&str; 3], extent: Extent) {
    for (key, size) in keys.into_iter().zip(extent) {
        if size > 0 {
            work.attach(key, size as i64);
        }
    }
}

/// # Safety
/// `list` is null, or has `len` sizes.
unsafe fn read_extent(list: Word, len: usize) -> Extent {
    if list == 0 {
        return [0; 3];
    }
    // SAFETY: the caller promises the list.
    let sizes: &[u64] = unsafe { std::slice::from_raw_parts(with_exposed_provenance(list), len) };
    std::array::from_fn(|dimension| sizes.get(dimension).copied().unwrap_or(0))
}

/// The product of the three sizes of a rectangular region.
///
/// # Safety
/// `region` is null, or has three sizes.
pub unsafe fn volume(region: Word) -> Option<u64> {
    // SAFETY: the caller promises the list.
    let [width, height, depth] = unsafe { read_extent(region, 3) };
    width.checked_mul(height)?.checked_mul(depth)
}

/// The size of a region of an image.
///
/// # Safety
/// The arguments are those of an enqueue that has succeeded through the layer.
pub unsafe fn image_bytes(image: Word, region: Word) -> Option<u64> {
    // SAFETY: the caller promises the region.
    let pixels = unsafe { volume(region) }?;
    // SAFETY: the caller promises the image.
    let pixel_bytes =
        unsafe { Dispatch::next_layer().info(slot::IMAGE_INFO, image, query::IMAGE_ELEMENT_SIZE) }?;
    pixels.checked_mul(pixel_bytes)
}

/// # Safety
/// `kernel` is live, and was made through the layer.
unsafe fn kernel_region(kernel: Word) -> Region {
    let mut len = 0_usize;
    // SAFETY: the caller promises the kernel, and the call writes only the length.
    unsafe {
        call!(
            Dispatch::next_layer(),
            slot::KERNEL_INFO,
            kernel,
            query::KERNEL_NAME,
            0,
            0,
            address_of(&raw mut len)
        )
    };
    // Most names fit on the stack.
    let mut short_buffer = [0_u8; 256];
    let mut long_buffer = Vec::new();
    let buffer = if len <= short_buffer.len() {
        &mut short_buffer[..]
    } else {
        long_buffer.resize(len, 0);
        &mut long_buffer[..]
    };
    let start = address_of(buffer.as_mut_ptr());
    // SAFETY: the call writes at most the length that it is given.
    unsafe {
        call!(Dispatch::next_layer(), slot::KERNEL_INFO, kernel, query::KERNEL_NAME, buffer.len(), start, 0)
    };
    let name = before_first(buffer, 0);
    adapter::region_of(if name.is_empty() { b"(unnamed kernel)" } else { name }, KERNEL)
}
