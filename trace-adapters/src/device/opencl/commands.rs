//! The layer's wrappers of the calls that enqueue commands or wait for them.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::model::meaning::device_call;
use trace_core::{Detail, Paradigm};
use trace_writer::Region;
use trace_writer::adapter;

use super::clock::EnqueueCall;
use super::completion::{self, Completion, PendingCommand};
use super::descriptions::{Command, image_bytes, volume};
use super::dispatch::{Dispatch, Word, Wrapper, address_of, call};
use super::handles::{Event, Queue};
use crate::runtime::cached_name::CachedName;

/// One of OpenCL's functions, with the region of its calls.
struct ApiFunction {
    name: &'static str,
    region: CachedName,
}

impl ApiFunction {
    const fn new(name: &'static str) -> Self {
        Self { name, region: CachedName::new() }
    }

    fn region(&self) -> Region {
        self.region
            .region(|| adapter::region_of(self.name.as_bytes(), device_call(Paradigm::OpenCl, self.name)))
    }
}

/// A new link between a call and its command. It is odd, since CUDA's links are even.
fn next_link() -> u64 {
    static NEXT_LINK: AtomicU64 = AtomicU64::new(1);
    NEXT_LINK.fetch_add(2, Relaxed)
}

/// Records a call that enqueues a command, and has the command recorded once it ends.
///
/// `enqueue` makes the call, given the address for the command's event. `describe` runs only if that succeeds.
///
/// # Safety
/// `queue` and `event_out` are the program's arguments, and `enqueue` passes the call on to the next layer.
unsafe fn record_enqueue(
    function: &ApiFunction,
    queue: Word,
    event_out: Word,
    enqueue: impl FnOnce(Word) -> Word,
    describe: impl FnOnce() -> Command,
) -> Word {
    if !trace_writer::is_recording() {
        return enqueue(event_out);
    }
    let _call = function.region().scope();
    let link = next_link();
    adapter::detail(Detail::LinkSource { link });
    let mut event_handle: Word = 0;
    let before = adapter::monotonic_ns();
    let result = enqueue(address_of(&raw mut event_handle));
    let call = EnqueueCall { before, after: adapter::monotonic_ns() };
    if event_handle == 0 {
        return result;
    }
    let program_wants_event = event_out != 0;
    if program_wants_event {
        // SAFETY: the program has given this address for the event.
        unsafe { with_exposed_provenance_mut::<Word>(event_out).write(event_handle) };
    }
    adapter::within_guest(|_| {
        // SAFETY: the enqueue has succeeded, so the queue is good. The new event has one reference, which is ours
        // unless the program has taken it.
        let (queue, event) = unsafe {
            let next = Dispatch::next_layer();
            let event = if program_wants_event {
                Event::retain(next, event_handle)
            } else {
                Event::adopt(next, event_handle)
            };
            (Queue::new(next, queue), event)
        };
        watch_command(queue, event, describe(), call, link);
    });
    result
}

fn watch_command(queue: Queue, event: Event, command: Command, call: EnqueueCall, link: u64) {
    let Some(queue) = completion::known_queue(queue) else { return };
    let track = queue.track("");
    let on_end = Box::new(move |completion| match completion {
        Completion::Timed(times) => track.record(&command.work(&times, link)),
        Completion::Untimed { .. } | Completion::Lost => track.count_dropped(1),
    });
    completion::watch(PendingCommand { event, queue, enqueue: Some(call), on_end });
}

/// The [`Command`] of a transfer with this name and size.
macro_rules! transfer {
    ($name:literal, $bytes:expr) => {{
        static REGION: CachedName = CachedName::new();
        Command::transfer(&REGION, $name, $bytes)
    }};
}

/// Makes a [`Wrapper`] of each line: `SLOT function(arguments) + last_argument => command;`.
///
/// The arguments in brackets are those between the queue and the wait list. A few functions have one after the event.
macro_rules! enqueue_wrappers {
    ($($slot:literal $name:ident($($argument:ident)*) $(+ $last:ident)? => $command:expr;)*) => {
        [$({
            /// # Safety
            /// The loader calls this with the program's arguments for its slot.
            unsafe extern "C" fn wrapper(
                queue: Word,
                $($argument: Word,)*
                wait_count: Word,
                wait_list: Word,
                event_out: Word,
                $($last: Word,)?
            ) -> Word {
                static FUNCTION: ApiFunction = ApiFunction::new(stringify!($name));
                // SAFETY: the program's arguments are passed on, and are read only once the driver has taken them.
                unsafe {
                    let next = Dispatch::next_layer();
                    let enqueue = |event| call!(next, $slot, queue, $($argument,)* wait_count, wait_list, event $(, $last)?);
                    record_enqueue(&FUNCTION, queue, event_out, enqueue, || $command)
                }
            }
            Wrapper { slot: $slot, function: wrapper as *const () }
        }),*]
    };
}

/// Makes a [`Wrapper`] of each line, for a call that only takes the host's time: `SLOT function(arguments);`.
macro_rules! host_call_wrappers {
    ($($slot:literal $name:ident($($argument:ident)*);)*) => {
        [$({
            /// # Safety
            /// The loader calls this with the program's arguments for its slot.
            unsafe extern "C" fn wrapper($($argument: Word),*) -> Word {
                static FUNCTION: ApiFunction = ApiFunction::new(stringify!($name));
                let _call = FUNCTION.region().scope();
                // SAFETY: the program's arguments are passed on.
                unsafe { call!(Dispatch::next_layer(), $slot $(, $argument)*) }
            }
            Wrapper { slot: $slot, function: wrapper as *const () }
        }),*]
    };
}

pub fn wrappers() -> impl Iterator<Item = Wrapper> {
    let enqueues = enqueue_wrappers! {
        48 clEnqueueReadBuffer(buffer blocking offset size host) => transfer!("read buffer", Some(size as u64));
        49 clEnqueueWriteBuffer(buffer blocking offset size host) => transfer!("write buffer", Some(size as u64));
        50 clEnqueueCopyBuffer(from to from_offset to_offset size) => transfer!("copy buffer", Some(size as u64));
        51 clEnqueueReadImage(image blocking origin region row slice host) => transfer!("read image", image_bytes(image, region));
        52 clEnqueueWriteImage(image blocking origin region row slice host) => transfer!("write image", image_bytes(image, region));
        53 clEnqueueCopyImage(from to from_origin to_origin region) => transfer!("copy image", image_bytes(from, region));
        54 clEnqueueCopyImageToBuffer(from to origin region offset) => transfer!("copy image to buffer", image_bytes(from, region));
        55 clEnqueueCopyBufferToImage(from to offset origin region) => transfer!("copy buffer to image", image_bytes(to, region));
        // A mapping may move no data, so it gets no size.
        56 clEnqueueMapBuffer(buffer blocking flags offset size) + error => transfer!("map buffer", None);
        57 clEnqueueMapImage(image blocking flags origin region row slice) + error => transfer!("map image", None);
        58 clEnqueueUnmapMemObject(object host) => transfer!("unmap", None);
        59 clEnqueueNDRangeKernel(kernel dimensions offset global local) => Command::kernel(kernel, dimensions, global, local);
        60 clEnqueueTask(kernel) => Command::kernel(kernel, 0, 0, 0);
        61 clEnqueueNativeKernel(function arguments size objects list places) => Command::native_kernel();
        86 clEnqueueReadBufferRect(buffer blocking origin host_origin region row slice host_row host_slice host) =>
            transfer!("read buffer", volume(region));
        87 clEnqueueWriteBufferRect(buffer blocking origin host_origin region row slice host_row host_slice host) =>
            transfer!("write buffer", volume(region));
        88 clEnqueueCopyBufferRect(from to from_origin to_origin region from_row from_slice to_row to_slice) =>
            transfer!("copy buffer", volume(region));
        102 clEnqueueFillBuffer(buffer pattern pattern_size offset size) => transfer!("fill buffer", Some(size as u64));
        103 clEnqueueFillImage(image colour origin region) => transfer!("fill image", image_bytes(image, region));
        104 clEnqueueMigrateMemObjects(count objects flags) => transfer!("migrate", None);
        129 clEnqueueSVMMemcpy(blocking to from size) => transfer!("copy shared memory", Some(size as u64));
        130 clEnqueueSVMMemFill(to pattern pattern_size size) => transfer!("fill shared memory", Some(size as u64));
        131 clEnqueueSVMMap(blocking flags address size) => transfer!("map shared memory", None);
        132 clEnqueueSVMUnmap(address) => transfer!("unmap", None);
        139 clEnqueueSVMMigrateMem(count addresses lengths flags) => transfer!("migrate", None);
    };
    let host_calls = host_call_wrappers! {
        30 clBuildProgram(program count devices options callback data);
        41 clWaitForEvents(count events);
        46 clFlush(queue);
        47 clFinish(queue);
    };
    enqueues.into_iter().chain(host_calls)
}
