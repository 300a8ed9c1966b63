//! Regions that begin and end when a CUDA stream reaches them.
//!
//! The threads that end regions also collect them. A thread of ours does so only once the program has
//! long gone quiet, since nothing keeps it apart from a `cudaDeviceReset`, which frees the events.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::collector::{Collector, EndedRegion, StreamRegion};
use super::driver::{self, Driver, PrimaryContext, Stream, StreamContext};
use crate::api::control::is_recording;
use crate::api::device_work::note;
use crate::api::region::Region;
use crate::session::TrackKey;
use crate::sys::fork::ProcessLocal;
use crate::sys::library::Library;
use crate::sys::lock::lock;
use crate::sys::time::monotonic_ns;
use crate::thread::forwarding::as_guest_of_all;
use crate::thread::guest::spawn;

/// A thread that ends a region also collects, if nobody has for so long.
const COLLECTION_PERIOD: Duration = Duration::from_millis(20);
/// The watcher thread collects if nobody has for so long.
const QUIET_PERIOD: Duration = Duration::from_secs(3);
/// How long a thread of the program watches an anchor. That needs microseconds, but streams share the device's
/// queues, so even an idle one can be held up.
const SHORT_PATIENCE: Duration = Duration::from_micros(100);
/// How long the watcher thread, or a process that is exiting, watches an anchor.
const LONG_PATIENCE: Duration = Duration::from_millis(20);

/// A region that has begun on a stream, and is to be given to [`end`].
pub struct Begun {
    stream: Stream,
    region: StreamRegion,
}

/// The regions that wait to be collected.
struct Pending {
    regions: Vec<EndedRegion>,
    last_collected: Instant,
    /// Whether the thread `rtrace-cuda` is running.
    has_watcher: bool,
}

/// All of a process's CUDA regions.
struct CudaRegions {
    driver: Driver,
    /// By a context's id. One that is not primary has `None`.
    contexts: Mutex<HashMap<u64, Option<PrimaryContext>>>,
    pending: Mutex<Pending>,
    /// The collector is gone once the process is exiting.
    collector: Mutex<Option<Collector>>,
}

/// Holds `None` if the driver is too old.
static REGIONS: ProcessLocal<Option<CudaRegions>> = ProcessLocal::new();

/// Begins `region` on `stream`, unless it is not to be recorded.
///
/// # Safety
/// `stream` is a `CUstream` that stays valid until [`end`].
pub unsafe fn begin(region: Region, stream: usize) -> Option<Begun> {
    if !is_recording() {
        return None;
    }
    // SAFETY: the caller promises the stream.
    let stream = unsafe { Stream::from_raw(stream) };
    as_guest_of_all(|| {
        let regions = CudaRegions::get_or_create().or_else(note_unusable_stream)?;
        let region = regions.begin(region, &stream)?;
        Some(Begun { stream, region })
    })
}

/// Ends the region once its stream has done all that it has been given until now.
pub fn end(begun: Begun) {
    as_guest_of_all(|| {
        CudaRegions::get()?.end(begun);
        Some(())
    });
}

/// Notes, once, that a region has been left out. It gives nothing, to stand in for what the driver did not give.
fn note_unusable_stream<T>() -> Option<T> {
    static HAS_NOTED: AtomicBool = AtomicBool::new(false);
    if !HAS_NOTED.swap(true, Ordering::Relaxed) {
        note(
            "a CUDA region is not recorded: CUDA had not started on its thread, or its stream was not valid",
        );
    }
    None
}

extern "C" fn finish_at_exit() {
    as_guest_of_all(|| {
        CudaRegions::get()?.finish();
        Some(())
    });
}

impl CudaRegions {
    fn get() -> Option<&'static Self> {
        REGIONS.get()?.as_ref()
    }

    /// The process's regions, if it has loaded a driver that will do.
    fn get_or_create() -> Option<&'static Self> {
        if let Some(regions) = REGIONS.get() {
            return regions.as_ref();
        }
        // The loader is not asked while other threads wait for us: one of them may hold its lock.
        let driver = Driver::bind(Library::if_loaded(driver::LIBRARY)?);
        REGIONS.get_or_init(|| Self::create(driver))?.as_ref()
    }

    fn create(driver: Option<Driver>) -> Option<Self> {
        let Some(driver) = driver else {
            note("CUDA regions are not recorded: they need a driver for CUDA 12 or later");
            return None;
        };
        // SAFETY: this code stays loaded. Being registered after the driver's handler, ours runs before that.
        unsafe { libc::atexit(finish_at_exit) };
        let pending = Pending { regions: Vec::new(), last_collected: Instant::now(), has_watcher: false };
        Some(Self {
            driver,
            contexts: Mutex::default(),
            pending: Mutex::new(pending),
            collector: Mutex::new(Some(Collector::default())),
        })
    }

    fn begin(&self, region: Region, stream: &Stream) -> Option<StreamRegion> {
        // During a capture, an event would become part of the graph, and have no time.
        if self.driver.is_capturing(stream).or_else(note_unusable_stream)? {
            return None;
        }
        let stream_context = self.driver.context_of(stream).or_else(note_unusable_stream)?;
        let stream_id = self.driver.stream_id(stream).or_else(note_unusable_stream)?;
        let context = self.primary_context(stream_context)?;
        let track =
            TrackKey::device(context.device as u32, stream_id, &format!("regions on stream {stream_id}"));
        let earliest = monotonic_ns();
        let start = self.driver.record_new_event(context, stream)?;
        Some(StreamRegion { region, context, track, earliest, start })
    }

    /// A stream's context, retained, if it is a primary one.
    fn primary_context(&self, context: StreamContext) -> Option<PrimaryContext> {
        let id = self.driver.context_id(context)?;
        *lock(&self.contexts).entry(id).or_insert_with(|| {
            let retained = self.driver.retain_if_primary(context, id);
            if retained.is_none() {
                note(
                    "CUDA regions are recorded only in a device's primary context, and some were in another",
                );
            }
            retained
        })
    }

    fn end(&'static self, Begun { stream, region }: Begun) {
        let end = match self.driver.is_capturing(&stream) {
            Some(false) => self.driver.record_new_event(region.context, &stream),
            Some(true) | None => None,
        };
        let Some(end) = end else {
            region.track.count_dropped(1);
            return;
        };
        let mut pending = lock(&self.pending);
        pending.regions.push(EndedRegion { begun: region, end });
        if !pending.has_watcher {
            pending.has_watcher = self.start_watcher();
        }
        let is_collection_due = pending.last_collected.elapsed() >= COLLECTION_PERIOD;
        drop(pending);
        if is_collection_due
            && let Ok(mut collector) = self.collector.try_lock()
            && let Some(collector) = collector.as_mut()
        {
            self.collect(collector, SHORT_PATIENCE);
        }
    }

    fn start_watcher(&'static self) -> bool {
        spawn(c"rtrace-cuda", || {
            as_guest_of_all(|| {
                self.watch();
                Some(())
            });
        })
    }

    /// The watcher thread's work. It ends when there is nothing left to collect.
    fn watch(&self) {
        loop {
            std::thread::sleep(QUIET_PERIOD / 4);
            let is_quiet = lock(&self.pending).last_collected.elapsed() >= QUIET_PERIOD;
            if is_quiet {
                let mut collector = lock(&self.collector);
                let Some(collector) = collector.as_mut() else { return };
                self.collect(collector, LONG_PATIENCE);
            }
            let mut pending = lock(&self.pending);
            if pending.regions.is_empty() {
                pending.has_watcher = false;
                return;
            }
        }
    }

    /// Records what is complete, and counts the rest as dropped: exit does not wait for the device.
    fn finish(&self) {
        let mut slot = lock(&self.collector);
        let Some(mut collector) = slot.take() else { return };
        self.collect(&mut collector, LONG_PATIENCE);
        for region in lock(&self.pending).regions.drain(..) {
            region.count_as_dropped();
        }
    }

    /// Records the regions that are complete.
    fn collect(&self, collector: &mut Collector, patience: Duration) {
        let waiting = self.driver.with_relaxed_capture(|| {
            let regions = std::mem::take(&mut lock(&self.pending).regions);
            collector.collect(&self.driver, regions, patience)
        });
        let mut pending = lock(&self.pending);
        pending.regions.extend(waiting);
        pending.last_collected = Instant::now();
    }
}
