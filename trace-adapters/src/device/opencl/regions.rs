//! Regions that begin and end when an OpenCL queue reaches them. They need no layer.

use std::sync::{Arc, Mutex};

use trace_writer::Region;
use trace_writer::adapter::{self, TrackKey, Work, lock};

use super::clock::EnqueueCall;
use super::completion::{self, Completion, PendingCommand};
use super::dispatch::{Dispatch, Word};
use super::handles::{Event, Queue};

const TRACK_PREFIX: &str = "regions on ";
/// The link of work that no recorded call has launched.
const NO_LINK: u64 = 0;

/// What has become of the marker at one end of a region.
#[derive(Clone, Copy)]
enum Marker {
    Pending,
    ReachedAt(u64),
    Lost,
}

struct Markers {
    start: Marker,
    end: Marker,
}

#[derive(Clone, Copy)]
enum Edge {
    Start,
    End,
}

/// A region on a queue, which is recorded once both its markers have ended. They may end in either order.
struct MarkedRegion {
    region: Region,
    track: TrackKey,
    markers: Mutex<Markers>,
}

impl MarkedRegion {
    fn on_marker_end(&self, edge: Edge, completion: Completion) {
        let marker = match completion {
            Completion::Timed(times) => Marker::ReachedAt(times.end),
            Completion::Untimed { seen_complete } => Marker::ReachedAt(seen_complete),
            Completion::Lost => Marker::Lost,
        };
        let mut markers = lock(&self.markers);
        match edge {
            Edge::Start => markers.start = marker,
            Edge::End => markers.end = marker,
        }
        match (markers.start, markers.end) {
            (Marker::Pending, _) | (_, Marker::Pending) => {}
            (Marker::ReachedAt(start), Marker::ReachedAt(end)) => {
                self.track.record(&Work::new(self.region, start, end, NO_LINK));
            }
            (Marker::Lost, _) | (_, Marker::Lost) => self.track.count_dropped(1),
        }
    }
}

/// A region whose start has been enqueued.
pub struct OpenRegion {
    queue: Queue<'static>,
    marked: Arc<MarkedRegion>,
}

impl OpenRegion {
    /// Enqueues the start of a region, unless nothing is being recorded.
    ///
    /// # Safety
    /// `queue` is null, or a `cl_command_queue` that stays valid until the region's end.
    pub unsafe fn begin(region: Region, queue: Word) -> Option<Self> {
        if queue == 0 || !trace_writer::is_recording() {
            return None;
        }
        // SAFETY: the caller promises the queue, for as long as the result lives.
        let queue = unsafe { Queue::new(Dispatch::of_object(queue), queue) };
        let track = completion::known_queue(queue)?.track(TRACK_PREFIX);
        let markers = Mutex::new(Markers { start: Marker::Pending, end: Marker::Pending });
        let open = Self { queue, marked: Arc::new(MarkedRegion { region, track, markers }) };
        open.enqueue_marker(Edge::Start);
        Some(open)
    }

    /// Enqueues the region's end.
    pub fn end(self) {
        self.enqueue_marker(Edge::End);
    }

    fn enqueue_marker(&self, edge: Edge) {
        let before = adapter::monotonic_ns();
        let event = self.queue.enqueue_marker();
        let enqueue = Some(EnqueueCall { before, after: adapter::monotonic_ns() });
        if let Some(queue) = completion::known_queue(self.queue)
            && let Some(event) = event
        {
            let marked = self.marked.clone();
            let on_end = Box::new(move |completion| marked.on_marker_end(edge, completion));
            completion::watch(PendingCommand { event, queue, enqueue, on_end });
        } else {
            self.marked.on_marker_end(edge, Completion::Lost);
        }
    }
}

/// Records the command behind `event`. Without profiling, that lasts from now until it is seen to end.
///
/// # Safety
/// `event` is null or a `cl_event`.
pub unsafe fn record_event(region: Region, event: Word) {
    if event == 0 || !trace_writer::is_recording() {
        return;
    }
    // SAFETY: the caller promises the event.
    let event = unsafe { Event::retain(Dispatch::of_object(event), event) };
    let Some(queue) = event.queue().and_then(completion::known_queue) else { return };
    let track = queue.track(TRACK_PREFIX);
    let now = adapter::monotonic_ns();
    let on_end = Box::new(move |completion| match completion {
        Completion::Timed(times) => track.record(&Work::new(region, times.start, times.end, NO_LINK)),
        Completion::Untimed { seen_complete } => {
            track.record(&Work::new(region, now, seen_complete, NO_LINK))
        }
        Completion::Lost => track.count_dropped(1),
    });
    completion::watch(PendingCommand { event, queue, enqueue: None, on_end });
}
