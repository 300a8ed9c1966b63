//! The layer that the OpenCL loader puts between a program and its drivers.
//!
//! It makes every queue profile, takes an event for every command, and hides both from the program.

use std::collections::HashMap;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use trace_core::{Category, Detail};
use trace_writer::Region;
use trace_writer::adapter::{self, ProcessLocal, Work, lock};

use super::api::{self, Api, Word, address_of, call, succeeded};
use super::watch::{self, Outcome, Watched};

const INVALID_VALUE: Word = -30_isize as Word;
/// The entries of OpenCL 3.0's table.
const ENTRIES: usize = 149;

/// The table that we pass calls on to.
static NEXT: AtomicUsize = AtomicUsize::new(0);
static OURS: [AtomicUsize; ENTRIES] = [const { AtomicUsize::new(0) }; ENTRIES];
static LAST_LINK: AtomicU64 = AtomicU64::new(0);

/// What the program believes of a queue.
struct Asked {
    references: u32,
    profiling: bool,
    /// The list that it was created with, with its terminator.
    properties: Vec<u64>,
}

static QUEUES: ProcessLocal<Mutex<HashMap<Word, Asked>>> = ProcessLocal::new();

fn next() -> Api {
    Api(NEXT.load(Relaxed))
}

fn with_queues<R>(act: impl FnOnce(&mut HashMap<Word, Asked>) -> R) -> Option<R> {
    QUEUES.get_or_init(Mutex::default).map(|queues| act(&mut lock(queues)))
}

/// Answers a `clGet…Info` call with `bytes`.
///
/// # Safety
/// The last three are that call's arguments.
unsafe fn answer(bytes: &[u8], room: Word, value: Word, len: Word) -> Word {
    if value != 0 && room < bytes.len() {
        return INVALID_VALUE;
    }
    // SAFETY: each is null or has room, as was just checked.
    unsafe {
        if value != 0 {
            with_exposed_provenance_mut::<u8>(value).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        with_exposed_provenance_mut::<usize>(len).as_mut().into_iter().for_each(|len| *len = bytes.len());
    }
    0
}

fn created(queue: Word, flags: u64, properties: Vec<u64>) -> Word {
    if queue != 0 {
        watch::forget_queue(queue);
        with_queues(|queues| {
            queues.insert(
                queue,
                Asked { references: 1, profiling: flags & api::PROFILING_ENABLE != 0, properties },
            )
        });
    }
    queue
}

// SAFETY, for every function below: the loader calls each with the arguments that the program gave to
// the OpenCL function of its slot, and those are passed on as they are, but for what its name says.

unsafe extern "C" fn create_queue(context: Word, device: Word, flags: u64, error: Word) -> Word {
    // SAFETY: see above.
    created(
        unsafe {
            call!(next(), api::CREATE_QUEUE, context, device, (flags | api::PROFILING_ENABLE) as Word, error)
        },
        flags,
        Vec::new(),
    )
}

unsafe extern "C" fn create_queue_with_properties(
    context: Word,
    device: Word,
    list: *const u64,
    error: Word,
) -> Word {
    let mut asked: Vec<u64> = Vec::new();
    // SAFETY: the list is null, or pairs up to a zero.
    unsafe {
        while !list.is_null() && *list.add(asked.len()) != 0 {
            asked.extend([*list.add(asked.len()), *list.add(asked.len() + 1)]);
        }
    }
    let is_flags = |pair: &&[u64]| pair[0] == api::QUEUE_PROPERTIES as u64;
    let flags = asked.chunks(2).find(is_flags).map_or(0, |pair| pair[1]);
    let mut ours: Vec<u64> = asked.chunks(2).filter(|pair| !is_flags(pair)).flatten().copied().collect();
    ours.extend([api::QUEUE_PROPERTIES as u64, flags | api::PROFILING_ENABLE, 0]);
    asked.extend((!list.is_null()).then_some(0));
    // SAFETY: see above.
    created(
        unsafe {
            call!(
                next(),
                api::CREATE_QUEUE_WITH_PROPERTIES,
                context,
                device,
                address_of(ours.as_mut_ptr()),
                error
            )
        },
        flags,
        asked,
    )
}

unsafe extern "C" fn retain_queue(queue: Word) -> Word {
    with_queues(|queues| queues.get_mut(&queue).map(|asked| asked.references += 1));
    // SAFETY: see above.
    unsafe { call!(next(), api::RETAIN_QUEUE, queue) }
}

unsafe extern "C" fn release_queue(queue: Word) -> Word {
    let release = |queues: &mut HashMap<Word, Asked>| {
        let asked = queues.get_mut(&queue)?;
        asked.references -= 1;
        (asked.references == 0).then(|| queues.remove(&queue))
    };
    if with_queues(release).flatten().is_some() {
        watch::forget_queue(queue);
    }
    // SAFETY: see above.
    unsafe { call!(next(), api::RELEASE_QUEUE, queue) }
}

unsafe extern "C" fn queue_info(queue: Word, name: Word, room: Word, value: Word, len: Word) -> Word {
    let asked =
        with_queues(|queues| queues.get(&queue).map(|asked| (asked.profiling, asked.properties.clone())))
            .flatten();
    // SAFETY: see above. A call that succeeds with the flags has written their eight bytes.
    unsafe {
        match (name as u32 as Word, asked) {
            (api::QUEUE_PROPERTIES_ARRAY, Some((_, list)))
                if succeeded(call!(next(), api::QUEUE_INFO, queue, name, 0, 0, 0)) =>
            {
                answer(
                    &list.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<u8>>(),
                    room,
                    value,
                    len,
                )
            }
            (which, asked) => {
                let result = call!(next(), api::QUEUE_INFO, queue, name, room, value, len);
                if which == api::QUEUE_PROPERTIES
                    && matches!(asked, Some((false, _)))
                    && succeeded(result)
                    && value != 0
                {
                    let flags = with_exposed_provenance_mut::<u64>(value);
                    flags.write_unaligned(flags.read_unaligned() & !api::PROFILING_ENABLE);
                }
                result
            }
        }
    }
}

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
                // SAFETY: see above.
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
                // SAFETY: see above.
                unsafe { call!(next(), $slot $(, $argument)*) }
            }
            ($slot, wrapper as *const ())
        }),*]
    };
}

fn wrappers() -> impl Iterator<Item = (usize, *const ())> {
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
    let queues = [
        (api::CREATE_QUEUE, create_queue as *const ()),
        (api::CREATE_QUEUE_WITH_PROPERTIES, create_queue_with_properties as *const ()),
        (api::RETAIN_QUEUE, retain_queue as *const ()),
        (api::RELEASE_QUEUE, release_queue as *const ()),
        (api::QUEUE_INFO, queue_info as *const ()),
    ];
    enqueues.into_iter().chain(host_calls).chain(queues)
}

/// # Safety
/// As `cl_layer.h` says. So for the next two.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, room: Word, value: Word, len: Word) -> Word {
    let version = 100_u32.to_ne_bytes();
    let bytes: &[u8] = match name {
        0x4240 => &version,
        0x4241 => b"rtrace\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: the caller promises it.
    unsafe { answer(bytes, room, value, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(entries: u32, target: Word, our_entries: &mut u32, ours: &mut Word) -> Word {
    // A second loader in the process has a chain of its own, which our wrappers would leave.
    if (entries as usize) < ENTRIES || NEXT.compare_exchange(0, target, Relaxed, Relaxed).is_err() {
        return INVALID_VALUE;
    }
    // SAFETY: the table has these entries.
    let is_there = |&(slot, _): &(usize, _)| unsafe { next().entry(slot) } != 0;
    wrappers().filter(is_there).for_each(|(slot, wrapper)| OURS[slot].store(wrapper as Word, Relaxed));
    (*our_entries, *ours) = (ENTRIES as u32, OURS.as_ptr().expose_provenance());
    0
}

/// Newer loaders reject a layer that lacks this or the next.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: u32,
    target: Word,
    our_entries: &mut u32,
    ours: &mut Word,
    _: Word,
) -> Word {
    // SAFETY: the caller promises it.
    unsafe { clInitLayer(entries, target, our_entries, ours) }
}

#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Word {
    watch::at_exit();
    0
}
