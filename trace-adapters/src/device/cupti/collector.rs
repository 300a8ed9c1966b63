//! The process's hold on CUPTI: getting the records back in good time, at exit, and before another profiler takes over.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use trace_core::meta::Note;
use trace_writer::adapter::{self, ProcessLocal, lock};

use super::api::{Cupti, Flush, Status, Subscriber};
use super::buffers::Buffers;
use super::clocks;
use super::records::{ACTIVITY_KINDS, WHOLE_GRAPH};

const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// An exit waits this long for CUPTI's next buffer, and [`LONGEST_EXIT`] for all of them.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);
const LONGEST_EXIT: Duration = Duration::from_secs(20);

/// What another client wants of CUPTI, which serves only one client with each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// The activity records.
    Activities,
    /// The callbacks too.
    Everything,
}

/// The process's use of CUPTI. A forked child has none.
pub struct Collector {
    pub cupti: &'static Cupti,
    buffers: &'static Buffers,
    /// A `vfork` child shares the collector, and not its thread.
    pid: u32,
    subscriber: Mutex<Option<Subscriber>>,
    /// Whether CUPTI's activity records still come here.
    is_collecting: AtomicBool,
    is_exiting: AtomicBool,
    /// Held during a flush by the collector's thread, and while the records are handed over.
    flushing: Mutex<()>,
    /// Wakes the collector's thread for the exit.
    doorbell: Condvar,
}

static COLLECTOR: ProcessLocal<Collector> = ProcessLocal::new();
/// Whether the program has made any call of its own that sets CUPTI up.
static HAS_OTHER_CLIENT: AtomicBool = AtomicBool::new(false);

/// Whether [`step_aside`] has been called.
pub fn has_other_client() -> bool {
    HAS_OTHER_CLIENT.load(SeqCst)
}

/// Gives up what another client is about to ask CUPTI for.
pub fn step_aside(claim: Claim) {
    HAS_OTHER_CLIENT.store(true, SeqCst);
    let Some(collector) = Collector::get() else { return };
    if claim == Claim::Everything {
        collector.unsubscribe();
    }
    if collector.stop_collecting() {
        let text = "the program has started a profiler of its own, which needs CUPTI, so later CUDA kernels and copies are not recorded";
        adapter::define(&Note { flags: Note::INCOMPLETE | Note::LACKS_DEVICE_WORK, text: text.into() });
        if adapter::launcher_rank().unwrap_or(0) == 0 {
            adapter::say(text);
        }
    }
}

impl Collector {
    /// Makes the process's collector, unless there is no memory for it.
    pub fn create(cupti: Cupti) -> Option<&'static Self> {
        let cupti: &Cupti = Box::leak(Box::new(cupti));
        let buffers = Buffers::create(cupti)?;
        COLLECTOR.get_or_init(|| Self {
            cupti,
            buffers,
            pid: std::process::id(),
            subscriber: Mutex::default(),
            is_collecting: AtomicBool::new(false),
            is_exiting: AtomicBool::new(false),
            flushing: Mutex::default(),
            doorbell: Condvar::new(),
        })
    }

    pub fn get() -> Option<&'static Self> {
        COLLECTOR.get()
    }

    /// Keeps the subscription, to give it up later.
    pub fn keep(&self, subscriber: Subscriber) {
        *lock(&self.subscriber) = Some(subscriber);
    }

    pub fn unsubscribe(&self) {
        let subscriber = lock(&self.subscriber).take();
        if let Some(subscriber) = subscriber {
            self.cupti.unsubscribe(subscriber);
        }
    }

    /// Has CUPTI record the device's work.
    pub fn start_collecting(&self, graph_nodes: bool) -> Result<(), Status> {
        self.cupti.use_clock(clocks::now_for_cupti);
        self.buffers.register()?;
        self.is_collecting.store(true, SeqCst);
        for kind in ACTIVITY_KINDS {
            self.cupti.enable_activity(kind)?;
        }
        if !graph_nodes && self.cupti.enable_activity(WHOLE_GRAPH).is_err() {
            adapter::note("this CUPTI or driver cannot time a graph as a whole, so each node is recorded");
        }
        Ok(())
    }

    /// Collects all that is left, leaves CUPTI's activities as they were at first, and says whether they were on.
    pub fn stop_collecting(&self) -> bool {
        if !self.is_collecting.load(SeqCst) {
            return false;
        }
        let _flushing = lock(&self.flushing);
        if !self.is_collecting.swap(false, SeqCst) {
            return false;
        }
        for kind in ACTIVITY_KINDS.into_iter().chain([WHOLE_GRAPH]) {
            self.cupti.disable_activity(kind);
        }
        self.cupti.flush(Flush::Forced);
        clocks::hand_over();
        true
    }

    /// The work of the collector's thread. CUPTI by itself hands over only full buffers, which a killed job would lose.
    pub fn flush_until_exit(&self) {
        let mut flushing = self.flushing.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let is_early = |_: &mut ()| !self.is_exiting.load(Relaxed);
            let woken = self.doorbell.wait_timeout_while(flushing, FLUSH_INTERVAL, is_early);
            (flushing, _) = woken.unwrap_or_else(PoisonError::into_inner);
            if !self.is_collecting.load(Relaxed) {
                return;
            }
            if self.is_exiting.load(Relaxed) {
                self.cupti.flush(Flush::Forced);
                // Pairs with the load in `wait_for_last_flush`.
                self.is_collecting.store(false, Release);
                return;
            }
            self.cupti.flush(Flush::Complete);
            self.buffers.read_withheld();
        }
    }

    /// Collects the work that is complete, before a context takes its records with it.
    pub fn flush_before_context_ends(&self) {
        if self.is_collecting.load(Relaxed) {
            adapter::within_guest(|_| self.cupti.flush(Flush::Complete));
        }
    }

    /// Collects all that is left, as the process ends.
    ///
    /// The caller may be a signal handler that has interrupted CUDA, which then holds what a flush needs. So the
    /// collector's thread flushes, and the caller waits only for so long.
    pub fn finish(&self) {
        if self.pid != std::process::id() || self.is_exiting.swap(true, Relaxed) {
            return;
        }
        adapter::within_guest(|_| {
            if !self.wait_for_last_flush() {
                let text = "CUPTI did not answer as the process ended, so its last kernels and copies may be missing";
                adapter::define(&Note { flags: Note::INCOMPLETE, text: text.into() });
            }
        });
    }

    /// Says whether the collector's thread has finished in time.
    fn wait_for_last_flush(&self) -> bool {
        let began = Instant::now();
        let mut last_progress = began;
        let mut returned_count = self.buffers.returned_count();
        while self.is_collecting.load(Acquire) {
            if self.buffers.returned_count() != returned_count {
                returned_count = self.buffers.returned_count();
                last_progress = Instant::now();
            }
            if last_progress.elapsed() > PATIENCE_AT_EXIT || began.elapsed() > LONGEST_EXIT {
                return false;
            }
            // This thread may not wait for the lock, and a ring without it can be missed. So it rings each time.
            self.doorbell.notify_one();
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}
