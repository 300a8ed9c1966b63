//! The layer's wrappers of the calls that enqueue commands or wait for them.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::{Category, Detail};
use trace_writer::Region;
use trace_writer::adapter::{self, Work};

use super::api::{self, Word, address_of, call};
use super::layer::next;
use super::watch::{self, Outcome, Watched};

static LAST_LINK: AtomicU64 = AtomicU64::new(0);

/// What a command does on the device.
struct Command {
    region: Region,
    bytes: Option<u64>,
    /// The global and the local size. Zero is a size that was not given.
    sizes: [[u64; 3]; 2],
}

fn transfer(name: &str, bytes: Option<u64>) -> Command {
    Command { region: adapter::region_of(name.as_bytes(), Category::Copy), bytes, sizes: Default::default() }
}

/// # Safety
/// `list` is null, or has `len` sizes.
unsafe fn sizes(list: Word, len: usize) -> [u64; 3] {
    if list == 0 {
        return [0; 3];
    }
    // SAFETY: the caller promises it.
    let list: &[u64] = unsafe { std::slice::from_raw_parts(with_exposed_provenance(list), len) };
    [0, 1, 2].map(|index| list.get(index).copied().unwrap_or(0))
}

/// # Safety
/// The arguments are those of an enqueue that has succeeded. So for the next two.
unsafe fn kernel(kernel: Word, dimensions: Word, global: Word, local: Word) -> Command {
    // SAFETY: the caller promises it.
    unsafe {
        let region = next().with_kernel_name(kernel, |name| adapter::region_of(name, Category::Kernel));
        Command {
            region,
            bytes: None,
            sizes: [global, local].map(|list| sizes(list, dimensions as u32 as usize)),
        }
    }
}

unsafe fn volume(region: Word) -> Option<u64> {
    // SAFETY: a region has three sizes.
    unsafe { sizes(region, 3) }.into_iter().try_fold(1, u64::checked_mul)
}

unsafe fn image_bytes(image: Word, region: Word) -> Option<u64> {
    // SAFETY: the caller promises both.
    unsafe { volume(region)?.checked_mul(next().info(api::IMAGE_INFO, image, api::IMAGE_ELEMENT_SIZE)?) }
}

/// Runs an enqueue, to which `enqueue` passes the place for its event, and watches that event.
///
/// # Safety
/// `queue` and `wanted` are the program's arguments.
unsafe fn follow(
    function: &str,
    queue: Word,
    wanted: Word,
    enqueue: impl FnOnce(Word) -> Word,
    describe: impl FnOnce() -> Command,
) -> Word {
    if !trace_writer::is_recording() {
        return enqueue(wanted);
    }
    let _call = adapter::region_of(function.as_bytes(), Category::DeviceApi).scope();
    // Odd, since CUDA's are even.
    let link = LAST_LINK.fetch_add(2, Relaxed) + 1;
    adapter::detail(Detail::LinkSource { link });
    let (mut event, before): (Word, _) = (0, adapter::monotonic_ns());
    let result = enqueue(address_of(&raw mut event));
    let enqueue = Some((before, adapter::monotonic_ns()));
    if event == 0 {
        return result;
    }
    // SAFETY: the enqueue succeeded, so the queue is good, and the event is new.
    adapter::within_guest(|_| unsafe {
        if let Some(wanted) = with_exposed_provenance_mut::<Word>(wanted).as_mut() {
            *wanted = event;
            call!(next(), api::RETAIN_EVENT, event);
        }
        let queue = watch::queue(next(), queue)?;
        let (command, place) = (describe(), queue.place(""));
        let then = Box::new(move |outcome| match outcome {
            Outcome::Timed(times) => place.record(&command.work(&times, link)),
            Outcome::Untimed(_) | Outcome::Lost => place.count_dropped(1),
        });
        watch::watch(Watched { api: next(), event, queue, enqueue, then });
        Some(())
    });
    result
}

impl Command {
    fn work(&self, times: &watch::Times, link: u64) -> Work {
        let mut work = Work::new(self.region, times.start, times.end, link);
        let keys = ["global_x", "global_y", "global_z", "local_x", "local_y", "local_z"];
        keys.into_iter()
            .zip(self.sizes.as_flattened())
            .filter(|&(_, &size)| size > 0)
            .for_each(|(key, &size)| work.attach(key, size as i64));
        self.bytes.into_iter().for_each(|bytes| work.attach_bytes(bytes));
        work.attach("queued_before_ns", times.waits[0] as i64);
        work.attach("submitted_before_ns", times.waits[1] as i64);
        work
    }
}

/// For each slot: the function, its arguments between the queue and the wait list, any after the
/// event, and what it does.
macro_rules! enqueues {
    ($($slot:literal $name:ident($($argument:ident)*) $(+ $after:ident)? => $command:expr;)*) => {
        [$({
            unsafe extern "C" fn wrapper(queue: Word, $($argument: Word,)* waits: Word, wait_list: Word, event: Word $(, $after: Word)?) -> Word {
                // SAFETY: the loader gives the program's arguments for this slot, which are passed on.
                unsafe {
                    let enqueue = |event| call!(next(), $slot, queue, $($argument,)* waits, wait_list, event $(, $after)?);
                    follow(stringify!($name), queue, event, enqueue, || $command)
                }
            }
            ($slot, wrapper as *const ())
        }),*]
    };
}

/// The calls that only take the host's time.
macro_rules! host_calls {
    ($($slot:literal $name:ident($($argument:ident)*);)*) => {
        [$({
            unsafe extern "C" fn wrapper($($argument: Word),*) -> Word {
                let _call = adapter::region_of(stringify!($name).as_bytes(), Category::DeviceApi).scope();
                // SAFETY: the loader gives the program's arguments for this slot, which are passed on.
                unsafe { call!(next(), $slot $(, $argument)*) }
            }
            ($slot, wrapper as *const ())
        }),*]
    };
}

pub fn wrappers() -> impl Iterator<Item = (usize, *const ())> {
    let enqueues = enqueues! {
        48 clEnqueueReadBuffer(buffer blocking offset size host) => transfer("read buffer", Some(size as u64));
        49 clEnqueueWriteBuffer(buffer blocking offset size host) => transfer("write buffer", Some(size as u64));
        50 clEnqueueCopyBuffer(from to from_offset to_offset size) => transfer("copy buffer", Some(size as u64));
        51 clEnqueueReadImage(image blocking origin region row slice host) => transfer("read image", image_bytes(image, region));
        52 clEnqueueWriteImage(image blocking origin region row slice host) => transfer("write image", image_bytes(image, region));
        53 clEnqueueCopyImage(from to from_origin to_origin region) => transfer("copy image", image_bytes(from, region));
        54 clEnqueueCopyImageToBuffer(from to origin region offset) => transfer("copy image to buffer", image_bytes(from, region));
        55 clEnqueueCopyBufferToImage(from to offset origin region) => transfer("copy buffer to image", image_bytes(to, region));
        // A mapping may move no data, so it gets no size.
        56 clEnqueueMapBuffer(buffer blocking flags offset size) + error => transfer("map buffer", None);
        57 clEnqueueMapImage(image blocking flags origin region row slice) + error => transfer("map image", None);
        58 clEnqueueUnmapMemObject(object host) => transfer("unmap", None);
        59 clEnqueueNDRangeKernel(which dimensions offset global local) => kernel(which, dimensions, global, local);
        60 clEnqueueTask(which) => kernel(which, 0, 0, 0);
        61 clEnqueueNativeKernel(function arguments size objects list places) =>
            Command { region: adapter::region_of(b"native kernel", Category::Kernel), bytes: None, sizes: Default::default() };
        86 clEnqueueReadBufferRect(buffer blocking origin host_origin region row slice host_row host_slice host) =>
            transfer("read buffer", volume(region));
        87 clEnqueueWriteBufferRect(buffer blocking origin host_origin region row slice host_row host_slice host) =>
            transfer("write buffer", volume(region));
        88 clEnqueueCopyBufferRect(from to from_origin to_origin region from_row from_slice to_row to_slice) =>
            transfer("copy buffer", volume(region));
        102 clEnqueueFillBuffer(buffer pattern pattern_size offset size) => transfer("fill buffer", Some(size as u64));
        103 clEnqueueFillImage(image colour origin region) => transfer("fill image", image_bytes(image, region));
        104 clEnqueueMigrateMemObjects(count objects flags) => transfer("migrate", None);
        129 clEnqueueSVMMemcpy(blocking to from size) => transfer("copy shared memory", Some(size as u64));
        130 clEnqueueSVMMemFill(to pattern pattern_size size) => transfer("fill shared memory", Some(size as u64));
        131 clEnqueueSVMMap(blocking flags address size) => transfer("map shared memory", None);
        132 clEnqueueSVMUnmap(address) => transfer("unmap", None);
        139 clEnqueueSVMMigrateMem(count addresses lengths flags) => transfer("migrate", None);
    };
    let host_calls = host_calls! {
        30 clBuildProgram(program count devices options callback data);
        41 clWaitForEvents(count events);
        46 clFlush(queue);
        47 clFinish(queue);
    };
    enqueues.into_iter().chain(host_calls)
}
