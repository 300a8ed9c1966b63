//! Waiting for events without holding up the program, and putting their times on the host's clock.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use trace_writer::adapter::{self, ProcessLocal, lock};

use super::clock::{DeviceTimes, EnqueueCall, HostBounds};
use super::dispatch::Word;
use super::handles::{COMPLETE, Event, Queue};
use super::queues::{KnownQueue, KnownQueues};

/// The status of a command whose own cannot be learned.
const FAILED: i32 = -1;
/// How long an exit waits for the callbacks that are at work.
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(1);

/// When a command ran, on the host's clock.
pub struct CommandTimes {
    pub start: u64,
    pub end: u64,
    /// How long before its start the command was queued.
    pub queued_before_ns: u64,
    /// How long before its start the command was submitted to the device.
    pub submitted_before_ns: u64,
}

/// How a command ended.
pub enum Completion {
    Timed(CommandTimes),
    /// The command's queue does not profile.
    Untimed {
        seen_complete: u64,
    },
    /// The command failed, or the process is exiting before its end.
    Lost,
}

/// A command whose end is being waited for.
pub struct PendingCommand {
    pub event: Event,
    pub queue: Arc<KnownQueue>,
    /// The call that enqueued the command, if rtrace saw that.
    pub enqueue: Option<EnqueueCall>,
    pub on_end: Box<dyn FnOnce(Completion) + Send>,
}

#[derive(Default)]
struct Watcher {
    queues: KnownQueues,
    /// By the ticket that each one's callback gets.
    pending: BTreeMap<Word, PendingCommand>,
    last_ticket: Word,
}

/// The lock is never held across a call into the driver, which may call back at once.
static WATCHER: ProcessLocal<Mutex<Watcher>> = ProcessLocal::new();
static CALLBACKS_AT_WORK: AtomicUsize = AtomicUsize::new(0);

fn with_watcher<R>(act: impl FnOnce(&mut Watcher) -> R) -> Option<R> {
    let create = || {
        // SAFETY: this library is never unloaded. Being registered after the driver's, the handler runs first.
        unsafe { libc::atexit(collect_at_exit) };
        Mutex::default()
    };
    adapter::within_guest(|_| {
        let mut watcher = lock(WATCHER.get_or_init(create)?);
        Some(act(&mut watcher))
    })?
}

/// What the trace knows a queue as. A queue that is met for the first time gets its number.
pub fn known_queue(queue: Queue) -> Option<Arc<KnownQueue>> {
    if let Some(known) = with_watcher(|watcher| watcher.queues.get(queue.handle()))? {
        return Some(known);
    }
    let device = queue.device()?;
    with_watcher(|watcher| watcher.queues.get_or_add(queue.handle(), device))
}

/// Forgets a queue, since a later one may get the same handle.
pub fn forget_queue(handle: Word) {
    with_watcher(|watcher| watcher.queues.forget(handle));
}

/// Has the command's `on_end` called once it has ended, which may be at once.
pub fn watch(command: PendingCommand) {
    // This reference keeps the event alive if the callback comes at once.
    let event = command.event.clone();
    let ticket = with_watcher(|watcher| {
        watcher.last_ticket += 1;
        watcher.pending.insert(watcher.last_ticket, command);
        watcher.last_ticket
    });
    if let Some(ticket) = ticket
        && !event.on_completion(on_completion, ticket)
    {
        on_completion(0, FAILED, ticket);
    }
}

extern "C" fn on_completion(_event: Word, status: i32, ticket: Word) {
    let seen_complete = adapter::monotonic_ns();
    CALLBACKS_AT_WORK.fetch_add(1, SeqCst);
    adapter::within_guest(|_| {
        let command = with_watcher(|watcher| watcher.pending.remove(&ticket)).flatten();
        if let Some(command) = command {
            finish(command, status, seen_complete);
        }
    });
    CALLBACKS_AT_WORK.fetch_sub(1, SeqCst);
}

/// Gives up a command's event, and says how the command ended.
fn finish(command: PendingCommand, status: i32, seen_complete: u64) {
    let PendingCommand { event, queue, enqueue, on_end } = command;
    let device_times = event.device_times();
    drop(event);
    let completion = match device_times {
        _ if status != COMPLETE => Completion::Lost,
        Some(times) => Completion::Timed(times_on_host(&queue, times, HostBounds { enqueue, seen_complete })),
        None => Completion::Untimed { seen_complete },
    };
    on_end(completion);
}

fn times_on_host(queue: &KnownQueue, times: DeviceTimes, bounds: HostBounds) -> CommandTimes {
    let by_clock = with_watcher(|watcher| watcher.queues.clock_of(queue).start_on_host(times, bounds));
    let mut start = queue.keep_order(times, by_clock.unwrap_or(bounds.seen_complete));
    if let Some(call) = bounds.enqueue {
        start = start.max(call.before);
    }
    CommandTimes {
        start,
        end: start + (times.end - times.start),
        queued_before_ns: times.start.saturating_sub(times.queued),
        submitted_before_ns: times.start.saturating_sub(times.submitted),
    }
}

/// Collects the last commands, since `clFinish` may return before their callbacks have run.
pub extern "C" fn collect_at_exit() {
    adapter::within_guest(|_| {
        let Some(watcher) = WATCHER.get() else { return };
        let pending = std::mem::take(&mut lock(watcher).pending);
        for command in pending.into_values() {
            let status = command.event.status().unwrap_or(FAILED);
            finish(command, status, adapter::monotonic_ns());
        }
        let wait_began = Instant::now();
        while CALLBACKS_AT_WORK.load(SeqCst) > 0 && wait_began.elapsed() < LONGEST_WAIT_AT_EXIT {
            std::thread::sleep(Duration::from_micros(100));
        }
    });
}
