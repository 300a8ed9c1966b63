//! A thread that meets each sample of one processor at once, while the sampled thread is still where it was.
//!
//! A *watcher* is bound to its processor, and the sample's own interrupt wakes it. So the scheduler nearly always runs
//! the watcher before the sampled thread gets any further, and the thread's memory then still matches the sample.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use trace_writer::adapter::monotonic_ns;

use super::event::{Event, wait_for_any};
use super::records::{Origin, Record, SAMPLE_BYTES};
use super::ring::RingView;
use super::scheduling;

/// A watcher that starts later than this after a sample has not preempted the thread. One that has takes 15 to 70 µs
/// in a virtual machine, and one that has not must wait for the scheduler's next tick.
pub const PROMPT_NS: u64 = 100_000;
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);
const STACK_BYTES: usize = 256 << 10;

/// What a watcher does with the samples that it meets.
pub trait Observer: Send {
    /// Looks at a sampled thread. `has_preempted` tells whether the watcher has had the processor ever since the
    /// sample, so that the thread cannot have run here.
    fn observe(&mut self, sample: &Record, has_preempted: &dyn Fn() -> bool) -> Urgency;
}

/// How soon the sampler's main thread should handle the records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    WhenFilling,
    Now,
}

/// Makes the observer for each new watcher.
pub type ObserverFactory = Box<dyn Fn() -> Box<dyn Observer>>;

/// The main thread's hold on a watcher, which ends when this is dropped.
pub struct Watcher {
    /// The watcher writes a byte to the other end when it wants the rings drained.
    bell: UnixStream,
    /// Whether such a byte waits. The watcher holds this lock while it observes.
    has_rung: Arc<Mutex<bool>>,
    thread: Option<JoinHandle<()>>,
}

/// What a watcher works with.
pub struct Post {
    pub cpu: u32,
    /// The event that becomes readable at each sample.
    pub owner: Arc<Event>,
    pub ring: RingView,
    /// What to add to a record's time to get the traces' clock.
    pub clock_offset_ns: i64,
    pub observer: Box<dyn Observer>,
}

impl Watcher {
    pub fn start(post: Post) -> io::Result<Self> {
        let (bell, watchers_end) = UnixStream::pair()?;
        let has_rung = Arc::new(Mutex::new(false));
        let shared = has_rung.clone();
        let builder = thread::Builder::new().name("rtrace-watcher".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn(move || post.watch(&watchers_end, &shared))?;
        Ok(Self { bell, has_rung, thread: Some(thread) })
    }

    /// The descriptor that becomes readable when the watcher wants the rings drained.
    pub fn descriptor(&self) -> RawFd {
        self.bell.as_raw_fd()
    }

    /// Waits for the end of an observation that is under way, and lets the watcher ring again.
    pub fn catch_up(&self) {
        let mut has_rung = self.has_rung.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::take(&mut *has_rung) {
            let _: io::Result<()> = (&self.bell).read_exact(&mut [0]);
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _: io::Result<()> = self.bell.shutdown(Shutdown::Both);
        if let Some(thread) = self.thread.take() {
            let _: thread::Result<()> = thread.join();
        }
    }
}

impl Post {
    /// Watches until the other end of `bell` is shut.
    fn watch(mut self, mut bell: &UnixStream, has_rung: &Mutex<bool>) {
        let is_bound = scheduling::bind_to(self.cpu);
        scheduling::ask_for_prompt_waking();
        let mut bytes = vec![0; SAMPLE_BYTES];
        while wait_for_any(&[bell.as_raw_fd(), self.owner.as_raw_fd()], LONGEST_SLEEP)[0] == 0 {
            let mut has_rung = has_rung.lock().unwrap_or_else(PoisonError::into_inner);
            let is_urgent = is_bound && self.observe_newest(&mut bytes) == Some(Urgency::Now);
            if !*has_rung && (is_urgent || self.ring.is_filling()) {
                *has_rung = bell.write_all(&[0]).is_ok();
            }
        }
    }

    /// Shows the observer the newest record, if that is a sample.
    fn observe_newest(&mut self, bytes: &mut [u8]) -> Option<Urgency> {
        let switches = scheduling::own_switches();
        let woken_at = monotonic_ns();
        if !self.ring.copy_newest(bytes) {
            return None;
        }
        let origin = Origin { cpu: self.cpu, is_sample_ring: true, counter_of: &|_| None };
        let mut sample = Record::parse(bytes, &origin)?;
        sample.time = sample.time.saturating_add_signed(self.clock_offset_ns);
        let is_prompt = woken_at.checked_sub(sample.time)? <= PROMPT_NS;
        Some(self.observer.observe(&sample, &|| is_prompt && scheduling::own_switches() == switches))
    }
}
