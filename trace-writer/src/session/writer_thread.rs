//! The writer thread: when it runs, and what it does.
//!
//! Recording does not depend on it. Without it, threads write their own chunks whenever their rings fill.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::recording::Recording;
use crate::buffer::{Scratch, Thoroughness};
use crate::config::Mode;
use crate::sys::lock::lock;
use crate::sys::threads::{JoinableThread, JoinedThread, RunAsGuest, ThreadPlan};
use crate::sys::{descriptor, exit, memory, procfs, sanitizer, time};

/// The longest that an event waits in its ring.
const LONGEST_DRAIN_PERIOD: Duration = Duration::from_secs(1);
/// Early drains come quickly, to measure the counter's rate over ever longer stretches.
const FIRST_DRAIN_PERIOD: Duration = Duration::from_millis(2);
const DRAIN_PERIOD_GROWTH: u32 = 4;
/// How often the rings get the time, which tells a reader how long a killed process lived.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// The trace gets the time too, for readers on other hosts: after the process's age divided by this.
const SILENCE_DIVISOR: u32 = 16;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

const NO_STATUS: i32 = -1;
/// The lowest byte of the status of the last thread to leave, once any has been given to [`note_bare_thread_exit`].
static BARE_EXIT_STATUS: AtomicI32 = AtomicI32::new(NO_STATUS);

/// Says that the calling thread is about to leave by the `exit` system call, with this status.
///
/// If it is the program's last thread, the writer thread ends the process with that status. The kernel keeps only
/// the main thread's, so no other could be learned afterwards.
pub fn note_bare_thread_exit(status: i32) {
    BARE_EXIT_STATUS.store(i32::from(status as u8), Relaxed);
}

/// Says that the calling thread is leaving in the ordinary way, which gives the kernel the status 0.
pub(super) fn note_ordinary_thread_exit() {
    // Until a bare exit has been noted, a later one may go unnoted too, and the main thread's status is the best guess.
    if BARE_EXIT_STATUS.load(Relaxed) != NO_STATUS {
        BARE_EXIT_STATUS.store(0, Relaxed);
    }
}

/// The id of the process in which no writer thread may start for now, or 0. So a forked child is not held back.
static HELD_BACK_IN: AtomicU32 = AtomicU32::new(0);

/// Says whether the writer thread is kept from starting, even for a session that begins meanwhile.
pub fn hold_back_writer_thread(is_held_back: bool) {
    HELD_BACK_IN.store(if is_held_back { std::process::id() } else { 0 }, Relaxed);
}

fn is_held_back() -> bool {
    let process = HELD_BACK_IN.load(Relaxed);
    process != 0 && process == std::process::id()
}

/// What other threads ask of the writer thread.
#[derive(Default)]
struct Requests {
    has_work: bool,
    must_end: bool,
}

/// A session's hold on its writer thread.
pub struct WriterThread {
    /// Whoever starts or ends the thread holds this lock throughout. The thread itself never takes it.
    handle: Mutex<Option<JoinableThread>>,
    /// Whether the process records more than system calls, for which alone there is no thread.
    is_wanted: AtomicBool,
    requests: Mutex<Requests>,
    doorbell: Condvar,
    run_as_guest: RunAsGuest,
}

/// What the program's threads do to the writer thread.
impl WriterThread {
    /// No thread runs until [`WriterThread::start`].
    pub fn new(run_as_guest: RunAsGuest) -> Self {
        Self {
            handle: Mutex::default(),
            is_wanted: AtomicBool::new(false),
            requests: Mutex::default(),
            doorbell: Condvar::new(),
            run_as_guest,
        }
    }

    /// Lets [`WriterThread::start`] start the thread from now on.
    pub fn want(&self) {
        self.is_wanted.store(true, Relaxed);
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    /// Starts the thread, unless it is running, is held back or is of no use.
    pub fn start(&'static self, recording: &'static Recording) {
        if !self.is_wanted() || is_held_back() {
            return;
        }
        // ThreadSanitizer treats the child of a process with several threads differently, and may kill it.
        if sanitizer::checks_threads() || recording.output().is_stopped() || !recording.threads.has_running()
        {
            return;
        }
        // Starting allocates, and the allocator's holder may be the caller, which so must not wait.
        // Whoever has the lock is starting the thread, or comes back here after ending it.
        let Ok(mut handle) = self.handle.try_lock() else { return };
        if handle.is_none() {
            let work = || self.run(recording);
            // The thread inherits the caller's signal mask, in which everything is blocked just now.
            *handle = ThreadPlan { name: c"rtrace-writer", run_as_guest: self.run_as_guest, work }.start();
        }
    }

    fn end(&self, handle: &mut Option<JoinableThread>) -> Option<JoinedThread> {
        let thread = handle.take()?;
        lock(&self.requests).must_end = true;
        self.doorbell.notify_one();
        let joined = thread.join();
        lock(&self.requests).must_end = false;
        Some(joined)
    }

    /// Ends the thread after the last recording one. It must not be the process's last thread: it would keep the
    /// process alive, and then run the program's exit handlers.
    pub fn end_if_idle(&'static self, recording: &'static Recording) {
        let mut handle = lock(&self.handle);
        if !recording.threads.has_running() {
            self.end(&mut handle);
        }
        drop(handle);
        self.start(recording);
    }

    /// Runs `act` while the thread does not exist.
    pub fn run_without(&'static self, recording: &'static Recording, act: impl FnOnce()) {
        let mut handle = lock(&self.handle);
        if let Some(joined) = self.end(&mut handle) {
            joined.wait_until_gone();
        }
        act();
        drop(handle);
        self.start(recording);
    }

    /// Has the thread look at the rings now.
    pub fn ring_doorbell(&self) {
        lock(&self.requests).has_work = true;
        self.doorbell.notify_one();
    }
}

/// What the writer thread itself does.
impl WriterThread {
    fn run(&self, recording: &Recording) {
        let output = recording.output();
        if recording.config.mode() == Mode::Time {
            // Rewriting the time table opens a file, at a moment that the program does not choose.
            descriptor::use_private_table();
        }
        lock(&output.ring_file).note_heartbeat(HEARTBEAT);
        let mut scratch = Scratch::default();
        let mut schedule = Schedule::new();
        while !output.is_stopped() && memory::may_allocate() {
            let nap = write_full_chunks(recording, &mut scratch, schedule.next_beat);
            let is_pruning = output.prune_a_little();
            if !self.rest(if is_pruning { Duration::ZERO } else { nap }) {
                break;
            }
            if Instant::now() >= schedule.next_beat && memory::may_allocate() {
                end_process_if_alone(recording);
                schedule.beat(recording, &mut scratch);
            }
        }
        let mut ring_file = lock(&output.ring_file);
        ring_file.note_heartbeat(Duration::ZERO);
        if memory::is_exhausted() {
            ring_file.note_lack_of_memory();
        }
    }

    /// Sleeps for up to `nap`, and says whether the thread is to go on.
    fn rest(&self, nap: Duration) -> bool {
        let is_quiet = |requests: &mut Requests| !requests.has_work && !requests.must_end;
        let requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        let woken = self.doorbell.wait_timeout_while(requests, nap, is_quiet);
        let (mut requests, _) = woken.unwrap_or_else(PoisonError::into_inner);
        requests.has_work = false;
        !requests.must_end
    }
}

/// Writes a chunk of each track that has a full one, and says how long to rest: until the next is due, or `latest`.
fn write_full_chunks(recording: &Recording, scratch: &mut Scratch, latest: Instant) -> Duration {
    let now = Instant::now();
    let mut nap = latest.saturating_duration_since(now);
    for track in recording.tracks_with_rings() {
        nap = nap.min(track.write_full_chunk(&recording.pipeline, scratch, now));
    }
    nap
}

/// Finishes the trace and ends the process, if the writer thread is all that keeps it alive.
///
/// That happens when a recording thread leaves by a bare `exit` system call, which runs no destructor.
fn end_process_if_alone(recording: &Recording) {
    let Some(main_status) = procfs::main_status_if_alone() else { return };
    let status = match BARE_EXIT_STATUS.load(Relaxed) {
        NO_STATUS => main_status,
        noted => noted,
    };
    recording.finish(Some(status));
    exit::end_last_thread(status);
}

/// When the writer thread next does each of its regular tasks.
struct Schedule {
    began: Instant,
    drain_period: Duration,
    next_beat: Instant,
    next_drain: Instant,
    next_sign_of_life: Instant,
}

impl Schedule {
    fn new() -> Self {
        let began = Instant::now();
        Self {
            began,
            drain_period: FIRST_DRAIN_PERIOD,
            next_beat: began + FIRST_DRAIN_PERIOD,
            next_drain: began + FIRST_DRAIN_PERIOD,
            next_sign_of_life: began + LONGEST_DRAIN_PERIOD / 2,
        }
    }

    /// Gives the rings the time, and drains them if that is due.
    fn beat(&mut self, recording: &Recording, scratch: &mut Scratch) {
        let now = Instant::now();
        // The trace's sign of life gets this time, which is before the heartbeat in the rings. A reader takes the
        // later of the two, and the heartbeat has the shorter period, so it bounds a death more closely.
        let before_beat = time::monotonic_ns();
        recording.pipeline.read_clock();
        if now >= self.next_drain {
            self.drain(recording, scratch, now, before_beat);
        }
        self.next_beat = self.next_drain.min(Instant::now() + HEARTBEAT);
    }

    /// Drains the rings, and renews the time table and the trace's sign of life if those are due.
    fn drain(&mut self, recording: &Recording, scratch: &mut Scratch, now: Instant, before_beat: u64) {
        recording.drain_all(scratch, Thoroughness::Routine);
        recording.refresh_time_table(before_beat);
        recording.output().begin_pruning(before_beat);
        if now >= self.next_sign_of_life {
            let silence = (now.duration_since(self.began) / SILENCE_DIVISOR).min(LONGEST_SILENCE);
            recording.output().define(&recording.sign_of_life(before_beat, silence + LONGEST_DRAIN_PERIOD));
            self.next_sign_of_life = now + silence;
        }
        self.drain_period = (self.drain_period * DRAIN_PERIOD_GROWTH).min(LONGEST_DRAIN_PERIOD);
        self.next_drain = Instant::now() + self.drain_period;
    }
}
