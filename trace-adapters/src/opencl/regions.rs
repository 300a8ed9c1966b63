//! Regions that begin and end when an OpenCL queue reaches them. They need no layer.

use std::sync::{Arc, Mutex};

use trace_writer::Region;
use trace_writer::adapter::{self, Place, Work, lock};

use super::api::{self, Api, Word, address_of, call};
use super::watch::{self, Outcome, Watched};

const TRACK: &str = "regions on ";

struct Edges {
    region: Region,
    place: Place,
    /// For the start and the end: nothing until it is settled, and then its time if it has one.
    times: Mutex<[Option<Option<u64>>; 2]>,
}

/// A region whose start has been enqueued.
pub struct Begun {
    queue: Word,
    edges: Arc<Edges>,
}

impl Edges {
    fn settle(&self, edge: usize, outcome: Outcome) {
        let mut times = lock(&self.times);
        times[edge] = Some(match outcome {
            Outcome::Timed(times) => Some(times.end),
            Outcome::Untimed(seen) => Some(seen),
            Outcome::Lost => None,
        });
        match *times {
            [Some(Some(start)), Some(Some(end))] => self.place.record(&Work::new(self.region, start, end, 0)),
            [Some(_), Some(_)] => self.place.count_dropped(1),
            _ => {}
        }
    }
}

impl Begun {
    /// Enqueues a marker, which completes once all before it has.
    fn mark(&self, edge: usize) {
        let (edges, mut event) = (self.edges.clone(), 0);
        // SAFETY: the caller of `begin` promised the queue, and the new event is ours.
        unsafe {
            let (api, before) = (Api::of(self.queue), adapter::monotonic_ns());
            call!(api, api::ENQUEUE_MARKER, self.queue, 0, 0, address_of(&raw mut event));
            let enqueue = Some((before, adapter::monotonic_ns()));
            match watch::queue(api, self.queue).filter(|_| event != 0) {
                Some(queue) => watch::watch(Watched {
                    api,
                    event,
                    queue,
                    enqueue,
                    then: Box::new(move |outcome| edges.settle(edge, outcome)),
                }),
                None => edges.settle(edge, Outcome::Lost),
            }
        }
    }

    pub fn end(self) {
        self.mark(1);
    }
}

/// # Safety
/// `queue` is null, or a `cl_command_queue` that stays valid until the region's end.
pub unsafe fn begin(region: Region, queue: Word) -> Option<Begun> {
    if queue == 0 || !trace_writer::is_recording() {
        return None;
    }
    // SAFETY: the caller promises it.
    let place = unsafe { watch::queue(Api::of(queue), queue) }?.place(TRACK);
    let begun = Begun { queue, edges: Arc::new(Edges { region, place, times: Mutex::default() }) };
    begun.mark(0);
    Some(begun)
}

/// Records the command behind `event`. Without profiling, that lasts from now until it is seen to end.
///
/// # Safety
/// `event` is null or a `cl_event`.
pub unsafe fn of_event(region: Region, event: Word) -> Option<()> {
    if event == 0 || !trace_writer::is_recording() {
        return None;
    }
    // SAFETY: the caller promises the event, which keeps its queue alive.
    unsafe {
        let api = Api::of(event);
        let queue = watch::queue(
            api,
            api.info(api::EVENT_INFO, event, api::EVENT_QUEUE).filter(|&queue| queue != 0)?,
        )?;
        let (place, now) = (queue.place(TRACK), adapter::monotonic_ns());
        let then = Box::new(move |outcome| match outcome {
            Outcome::Timed(times) => place.record(&Work::new(region, times.start, times.end, 0)),
            Outcome::Untimed(seen) => place.record(&Work::new(region, now, seen, 0)),
            Outcome::Lost => place.count_dropped(1),
        });
        call!(api, api::RETAIN_EVENT, event);
        watch::watch(Watched { api, event, queue, enqueue: None, then });
    }
    Some(())
}
