//! Regions that begin and end when a CUDA stream reaches them.
//!
//! A region is two timed events. Once they are complete, they are put on the host's clock by their
//! distance from an event on an idle stream, which has just been watched to complete.
//!
//! The threads that end regions also collect them. A thread of ours does so only once the program has
//! long gone quiet, since nothing keeps it apart from a `cudaDeviceReset`, which frees the events.

use std::collections::HashMap;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::forward::unseen;
use crate::sys::fork::ProcessLocal;
use crate::sys::guest::lock;
use crate::sys::library::Library;
use crate::sys::time::monotonic_ns;
use crate::work::{Place, Work, note};
use crate::{Region, bindings};

/// One of the driver's objects. They may be used from any thread.
type Handle = usize;

bindings! {
    struct Driver {
        is_capturing = c"cuStreamIsCapturing"(Handle, &mut u32);
        exchange_capture_mode = c"cuThreadExchangeStreamCaptureMode"(&mut u32);
        stream_context = c"cuStreamGetCtx"(Handle, &mut Handle);
        stream_id = c"cuStreamGetId"(Handle, &mut u64);
        create_stream = c"cuStreamCreate"(&mut Handle, u32);
        context_id = c"cuCtxGetId"(Handle, &mut u64);
        current_device = c"cuCtxGetDevice"(&mut i32);
        push_context = c"cuCtxPushCurrent_v2"(Handle);
        pop_context = c"cuCtxPopCurrent_v2"(*mut Handle);
        primary_state = c"cuDevicePrimaryCtxGetState"(i32, &mut u32, &mut i32);
        retain_primary = c"cuDevicePrimaryCtxRetain"(&mut Handle, i32);
        release_primary = c"cuDevicePrimaryCtxRelease_v2"(i32);
        create_event = c"cuEventCreate"(&mut Handle, u32);
        destroy_event = c"cuEventDestroy_v2"(Handle);
        record_event = c"cuEventRecord"(Handle, Handle);
        query_event = c"cuEventQuery"(Handle);
        elapsed_ms = c"cuEventElapsedTime"(&mut f32, Handle, Handle);
    }
}

const NOT_READY: u32 = 600;
const NON_BLOCKING: u32 = 1;
const RELAXED_CAPTURE: u32 = 2;
const COLLECT_EVERY: Duration = Duration::from_millis(20);
const QUIET: Duration = Duration::from_secs(3);
/// How long to watch the idle stream, on the program's threads and on ours. It needs microseconds, but
/// streams share the device's queues, so even an idle one can be held up.
const BRIEFLY: Duration = Duration::from_micros(100);
const PATIENTLY: Duration = Duration::from_millis(20);

/// A primary context, which we retain so that its events outlive the program's use of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Context {
    handle: Handle,
    /// A reset of the device keeps the handle, and changes this.
    id: u64,
    device: i32,
}

/// A region whose start has been recorded on a stream.
pub struct Begun {
    region: Region,
    stream: Handle,
    context: Context,
    place: Place,
    /// The host's time just before that.
    earliest: u64,
    start: Handle,
    end: Handle,
}

struct Pending {
    /// The regions whose end has been recorded.
    regions: Vec<Begun>,
    collected: Instant,
    has_watcher: bool,
}

struct Regions {
    driver: Driver,
    /// By id. Nothing for one that is not primary.
    contexts: Mutex<HashMap<u64, Option<Context>>>,
    pending: Mutex<Pending>,
    /// For each context, an idle stream and an event of ours. Nothing once the process is exiting.
    anchors: Mutex<Option<HashMap<Context, (Handle, Handle)>>>,
}

static REGIONS: ProcessLocal<Option<Regions>> = ProcessLocal::new();

fn succeeded(status: u32) -> Option<()> {
    (status == 0).then_some(())
}

/// What a call writes through its pointer, if it succeeds.
fn fetch<T: Default>(call: impl FnOnce(&mut T) -> u32) -> Option<T> {
    let mut value = T::default();
    succeeded(call(&mut value)).map(|()| value)
}

fn regions() -> Option<&'static Regions> {
    extern "C" fn at_exit() {
        unseen(|| REGIONS.get()?.as_ref().map(Regions::finish));
    }
    if let Some(regions) = REGIONS.get() {
        return regions.as_ref();
    }
    // Not while other threads wait for us: one of them may hold the loader's lock.
    let driver = Driver::bind(Library::if_loaded(super::DRIVER)?);
    let create = || {
        let driver = driver
            .map_err(|_| note("CUDA regions are not recorded: they need a driver for CUDA 12 or later"))
            .ok()?;
        // SAFETY: this code stays loaded. Being registered after the driver's, it runs before that.
        unsafe { libc::atexit(at_exit) };
        let pending =
            Mutex::new(Pending { regions: Vec::new(), collected: Instant::now(), has_watcher: false });
        Some(Regions {
            driver,
            contexts: Mutex::default(),
            pending,
            anchors: Mutex::new(Some(HashMap::new())),
        })
    };
    REGIONS.get_or_init(create)?.as_ref()
}

/// Begins `region` on `stream`, unless it is not to be recorded.
///
/// # Safety
/// `stream` is a `CUstream` that stays valid until [`end`].
pub unsafe fn begin(region: Region, stream: usize) -> Option<Begun> {
    if !crate::is_recording() {
        return None;
    }
    unseen(|| {
        static WARNED: AtomicBool = AtomicBool::new(false);
        // SAFETY: the caller promises the stream.
        let found = regions().and_then(|regions| Some((regions, unsafe { regions.describe(stream) }?)));
        if found.is_none() && !WARNED.swap(true, Ordering::Relaxed) {
            note(
                "a CUDA region is not recorded: CUDA had not started on its thread, or its stream was not valid",
            );
        }
        // During a capture, an event would become part of the graph, and have no time.
        let (regions, (handle, id)) = found.and_then(|(regions, stream)| Some((regions, stream?)))?;
        let context = regions.context(handle)?;
        let place = Place::device(context.device as u32, id, &format!("regions on stream {id}"));
        let earliest = monotonic_ns();
        Some(Begun {
            region,
            stream,
            context,
            place,
            earliest,
            start: regions.mark(context, stream)?,
            end: 0,
        })
    })
}

/// Ends the region once its stream has done all that it has been given until now.
pub fn end(mut begun: Begun) {
    unseen(|| {
        let regions = REGIONS.get()?.as_ref()?;
        // SAFETY: the caller of `begin` promised the stream.
        let capturing = fetch(|status| unsafe { (regions.driver.is_capturing)(begun.stream, status) });
        let Some(end) = (capturing == Some(0)).then(|| regions.mark(begun.context, begun.stream)).flatten()
        else {
            begun.place.count_dropped(1);
            return None;
        };
        begun.end = end;
        let mut pending = lock(&regions.pending);
        pending.regions.push(begun);
        if !pending.has_watcher {
            pending.has_watcher = crate::sys::spawn(c"rtrace-cuda", || _ = unseen(|| regions.watch()));
        }
        let is_due = pending.collected.elapsed() >= COLLECT_EVERY;
        drop(pending);
        if is_due && let Ok(mut anchors) = regions.anchors.try_lock() {
            regions.collect(anchors.as_mut()?, BRIEFLY);
        }
        Some(())
    });
}

// SAFETY, for every call into the driver below: the pointers are to locals; contexts are retained, and
// their ids checked; and events and streams are ours, or promised by the caller of `begin`.
impl Regions {
    fn within<R>(&self, context: Handle, act: impl FnOnce() -> Option<R>) -> Option<R> {
        // SAFETY: see above.
        succeeded(unsafe { (self.driver.push_context)(context) })?;
        let result = act();
        // SAFETY: see above.
        unsafe { (self.driver.pop_context)(null_mut()) };
        result
    }

    /// A stream's context and id, or nothing within if it is being captured.
    ///
    /// # Safety
    /// As for [`begin`].
    unsafe fn describe(&self, stream: Handle) -> Option<Option<(Handle, u64)>> {
        let driver = &self.driver;
        // SAFETY: see above.
        unsafe {
            if fetch(|status| (driver.is_capturing)(stream, status))? != 0 {
                return Some(None);
            }
            fetch(|handle| (driver.stream_context)(stream, handle))
                .zip(fetch(|id| (driver.stream_id)(stream, id)))
                .map(Some)
        }
    }

    fn id_of(&self, context: Handle) -> Option<u64> {
        // SAFETY: see above.
        fetch(|id| unsafe { (self.driver.context_id)(context, id) })
    }

    fn context(&self, handle: Handle) -> Option<Context> {
        let (driver, id) = (&self.driver, self.id_of(handle)?);
        // SAFETY: see above.
        let retain = || unsafe {
            let device = self.within(handle, || fetch(|device| (driver.current_device)(device)))?;
            fetch(|active| (driver.primary_state)(device, &mut 0, active)).filter(|&active| active != 0)?;
            let primary = fetch(|primary| (driver.retain_primary)(primary, device))?;
            if primary != handle {
                (driver.release_primary)(device);
            }
            (primary == handle).then_some(Context { handle, id, device })
        };
        *lock(&self.contexts).entry(id).or_insert_with(|| {
            retain().or_else(|| {
                note(
                    "CUDA regions are recorded only in a device's primary context, and some were in another",
                );
                None
            })
        })
    }

    /// A new timed event, recorded on `stream`.
    fn mark(&self, context: Context, stream: Handle) -> Option<Handle> {
        // SAFETY: see above.
        self.within(context.handle, || unsafe {
            let event = fetch(|event| (self.driver.create_event)(event, 0))?;
            succeeded((self.driver.record_event)(event, stream)).map(|()| event)
        })
    }

    /// Ends, with nothing, when there is nothing left to collect.
    fn watch(&self) -> Option<()> {
        loop {
            std::thread::sleep(QUIET / 4);
            if lock(&self.pending).collected.elapsed() >= QUIET {
                self.collect(lock(&self.anchors).as_mut()?, PATIENTLY);
            }
            let mut pending = lock(&self.pending);
            pending.has_watcher = !pending.regions.is_empty();
            pending.has_watcher.then_some(())?;
        }
    }

    /// Records what is complete, and counts the rest as dropped: exit does not wait for the device.
    fn finish(&self) {
        if let Some(mut anchors) = lock(&self.anchors).take() {
            self.collect(&mut anchors, PATIENTLY);
            lock(&self.pending).regions.drain(..).for_each(|begun| begun.place.count_dropped(1));
        }
    }

    /// Records the regions that are complete.
    fn collect(&self, anchors: &mut HashMap<Context, (Handle, Handle)>, patience: Duration) {
        // Otherwise our queries would spoil a graph that is being captured.
        let mut mode = RELAXED_CAPTURE;
        // SAFETY: see above.
        unsafe { (self.driver.exchange_capture_mode)(&mut mode) };
        let taken = std::mem::take(&mut lock(&self.pending).regions);
        let waiting = self.record_complete(taken, anchors, patience);
        // SAFETY: see above.
        unsafe { (self.driver.exchange_capture_mode)(&mut mode) };
        let mut pending = lock(&self.pending);
        pending.regions.extend(waiting);
        pending.collected = Instant::now();
    }

    /// Returns the others.
    fn record_complete(
        &self,
        pending: Vec<Begun>,
        anchors: &mut HashMap<Context, (Handle, Handle)>,
        patience: Duration,
    ) -> Vec<Begun> {
        let (mut complete, mut waiting) = (HashMap::<Context, Vec<Begun>>::new(), Vec::new());
        for begun in pending {
            let is_alive = self.id_of(begun.context.handle) == Some(begun.context.id);
            // SAFETY: see above.
            match is_alive.then(|| unsafe { (self.driver.query_event)(begun.end) }) {
                Some(0) => complete.entry(begun.context).or_default().push(begun),
                Some(NOT_READY) => waiting.push(begun),
                _ => begun.place.count_dropped(1),
            }
        }
        for (context, regions) in complete {
            let anchor = self.within(context.handle, || self.anchor(context, anchors, patience));
            let Some(anchor) = anchor else {
                waiting.extend(regions);
                continue;
            };
            self.within(context.handle, || {
                regions.iter().for_each(|begun| self.record(begun, anchor));
                Some(())
            });
        }
        waiting
    }

    /// An event that has just completed, and the host's time at which it did.
    fn anchor(
        &self,
        context: Context,
        anchors: &mut HashMap<Context, (Handle, Handle)>,
        patience: Duration,
    ) -> Option<(Handle, u64)> {
        let driver = &self.driver;
        // SAFETY: see above.
        unsafe {
            let create = || {
                Some((
                    fetch(|stream| (driver.create_stream)(stream, NON_BLOCKING))?,
                    fetch(|event| (driver.create_event)(event, 0))?,
                ))
            };
            let (stream, event) = anchors.get(&context).copied().or_else(create)?;
            anchors.insert(context, (stream, event));
            let (began, mut before) = (Instant::now(), monotonic_ns());
            succeeded((driver.record_event)(event, stream))?;
            loop {
                let asked = monotonic_ns();
                match (driver.query_event)(event) {
                    0 => return Some((event, before.midpoint(monotonic_ns()))),
                    NOT_READY if began.elapsed() < patience => before = asked,
                    _ => return None,
                }
            }
        }
    }

    fn record(&self, begun: &Begun, (anchor, anchor_ns): (Handle, u64)) {
        let between = |from, to| {
            // SAFETY: see above.
            fetch(|ms| unsafe { (self.driver.elapsed_ms)(ms, from, to) })
                .map(|ms| (f64::from(ms) * 1e6).round() as u64)
        };
        match between(begun.start, begun.end).zip(between(begun.end, anchor)) {
            Some((length, since)) => {
                let start = anchor_ns.saturating_sub(since + length).max(begun.earliest);
                begun.place.record(&Work::new(begun.region, start, start + length, 0));
            }
            None => begun.place.count_dropped(1),
        }
        for event in [begun.start, begun.end] {
            // SAFETY: see above.
            unsafe { (self.driver.destroy_event)(event) };
        }
    }
}

/// Ends its region, when dropped, after all that its stream has been given by then.
#[cfg(feature = "cudarc")]
#[must_use = "the region ends when this is dropped"]
pub struct StreamScope<'a>(Option<Begun>, &'a cudarc::driver::CudaStream);

#[cfg(feature = "cudarc")]
impl Region {
    /// Begins it on the device, when `stream` gets there. The host does not wait.
    #[inline(always)]
    pub fn on_stream(self, stream: &cudarc::driver::CudaStream) -> StreamScope<'_> {
        // The default stream is that of the thread's context. A failure shows in the calls that follow.
        let bound =
            crate::ENABLED && (!stream.cu_stream().is_null() || stream.context().bind_to_thread().is_ok());
        // SAFETY: the guard borrows the stream.
        StreamScope(if bound { unsafe { begin(self, stream.cu_stream().addr()) } } else { None }, stream)
    }
}

#[cfg(feature = "cudarc")]
impl Drop for StreamScope<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(begun) = self.0.take().filter(|_| crate::ENABLED) {
            if self.1.cu_stream().is_null() {
                let _ = self.1.context().bind_to_thread();
            }
            end(begun);
        }
    }
}
