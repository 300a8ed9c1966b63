//! Waiting for events without holding up the program, and putting their times on the host's clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use trace_writer::adapter::{self, Place, ProcessLocal, lock};

use super::api::{self, Api, Word, call};
use super::clock::{Bracket, DeviceClock};

/// A command queue. Its numbers count from 0, in the order in which they were met.
pub struct Queue {
    pub device: u32,
    pub number: u64,
    /// The device's start and the host's for the latest command that has been placed.
    latest: Mutex<(u64, u64)>,
}

impl Queue {
    pub fn place(&self, prefix: &str) -> Place {
        Place::device(self.device, self.number, &format!("{prefix}queue {}", self.number))
    }
}

/// When a command ran, on the host's clock.
pub struct Times {
    pub start: u64,
    pub end: u64,
    /// How long before its start it was queued, and submitted.
    pub waits: [u64; 2],
}

pub enum Outcome {
    Timed(Times),
    /// Its queue does not profile. It had ended by this time.
    Untimed(u64),
    /// It failed, or the process is exiting before it.
    Lost,
}

/// An event that we hold a reference to, and what to do when it completes.
pub struct Watched {
    pub api: Api,
    pub event: Word,
    pub queue: Arc<Queue>,
    pub enqueue: Option<(u64, u64)>,
    pub then: Box<dyn FnOnce(Outcome) + Send>,
}

#[derive(Default)]
struct State {
    devices: Vec<(Word, DeviceClock)>,
    queues: HashMap<Word, Arc<Queue>>,
    queues_met: u64,
    watched: BTreeMap<Word, Watched>,
    last_ticket: Word,
}

/// Never held across a call into the driver, which may call back at once.
static STATE: ProcessLocal<Mutex<State>> = ProcessLocal::new();
/// How many callbacks are at work.
static SETTLING: AtomicUsize = AtomicUsize::new(0);

fn with_state<R>(act: impl FnOnce(&mut State) -> R) -> Option<R> {
    let create = || {
        // SAFETY: this library is never unloaded. Being registered after the driver's, it runs first.
        unsafe { libc::atexit(at_exit) };
        Mutex::default()
    };
    adapter::within_guest(|_| STATE.get_or_init(create).map(|state| act(&mut lock(state))))?
}

/// # Safety
/// `handle` is a live queue, of the driver or layer that `api` leads to.
pub unsafe fn queue(api: Api, handle: Word) -> Option<Arc<Queue>> {
    if let Some(known) = with_state(|state| state.queues.get(&handle).cloned())? {
        return Some(known);
    }
    // SAFETY: the caller promises the queue.
    let device: Word = unsafe { api.info(api::QUEUE_INFO, handle, api::QUEUE_DEVICE) }?;
    with_state(|state| {
        if !state.devices.iter().any(|(known, _)| *known == device) {
            state.devices.push((device, DeviceClock::default()));
        }
        let device = state.devices.iter().take_while(|(known, _)| *known != device).count() as u32;
        let create = || {
            state.queues_met += 1;
            Arc::new(Queue { device, number: state.queues_met - 1, latest: Mutex::default() })
        };
        state.queues.entry(handle).or_insert_with(create).clone()
    })
}

/// A later queue may get the same handle.
pub fn forget_queue(handle: Word) {
    with_state(|state| state.queues.remove(&handle));
}

/// # Safety
/// The event is live, and this takes over a reference to it.
pub unsafe fn watch(watched: Watched) {
    extern "C" fn completed(_event: Word, status: i32, ticket: Word) {
        let seen = adapter::monotonic_ns();
        SETTLING.fetch_add(1, SeqCst);
        adapter::within_guest(|_| {
            with_state(|state| state.watched.remove(&ticket))?.map(|watched| settle(watched, status, seen))
        });
        SETTLING.fetch_sub(1, SeqCst);
    }
    let (api, event) = (watched.api, watched.event);
    let ticket = with_state(|state| {
        state.last_ticket += 1;
        state.watched.insert(state.last_ticket, watched);
        state.last_ticket
    });
    let Some(ticket) = ticket else { return };
    // SAFETY: the caller promises the event. The extra reference keeps it alive if the callback comes at once.
    unsafe {
        call!(api, api::RETAIN_EVENT, event);
        if !api::succeeded(call!(
            api,
            api::SET_EVENT_CALLBACK,
            event,
            0,
            completed as *const () as Word,
            ticket
        )) {
            completed(event, -1, ticket);
        }
        call!(api, api::RELEASE_EVENT, event);
    }
}

fn settle(Watched { api, event, queue, enqueue, then }: Watched, status: i32, seen: u64) {
    // SAFETY: we hold a reference to the event, which this gives up.
    let times = unsafe {
        let times = [0, 1, 2, 3]
            .map(|which| api.info::<u64>(api::PROFILING_INFO, event, api::PROFILING_QUEUED + which));
        call!(api, api::RELEASE_EVENT, event);
        times
    };
    then(match times {
        _ if status != 0 => Outcome::Lost,
        [Some(queued), Some(submitted), Some(start), Some(end)] if 0 < start && start <= end => {
            let place = |state: &mut State| {
                state.devices[queue.device as usize].1.place([queued, start, end], Bracket { enqueue, seen })
            };
            let placed = queue.keep_order(start, end, with_state(place).unwrap_or(seen));
            let placed = placed.max(enqueue.map_or(0, |(before, _)| before));
            Outcome::Timed(Times {
                start: placed,
                end: placed + (end - start),
                waits: [queued, submitted].map(|time| start.saturating_sub(time)),
            })
        }
        _ => Outcome::Untimed(seen),
    });
}

impl Queue {
    /// Callbacks come in any order, and the offset moves. That must not make a command overlap a later one.
    fn keep_order(&self, start: u64, end: u64, placed: u64) -> u64 {
        let mut latest = lock(&self.latest);
        if end <= latest.0 {
            return placed.min(latest.1.saturating_sub(end - start));
        }
        *latest = (start, placed).max(*latest);
        placed
    }
}

/// `clFinish` may return before the callbacks have run, so the last commands are collected here.
pub extern "C" fn at_exit() {
    adapter::within_guest(|_| {
        let left = std::mem::take(&mut lock(STATE.get()?).watched);
        for watched in left.into_values() {
            // SAFETY: we hold a reference to the event.
            let status = unsafe { watched.api.info(api::EVENT_INFO, watched.event, api::EVENT_STATUS) };
            settle(watched, status.unwrap_or(-1), adapter::monotonic_ns());
        }
        let began = Instant::now();
        while SETTLING.load(SeqCst) > 0 && began.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(Duration::from_micros(100));
        }
        Some(())
    });
}
