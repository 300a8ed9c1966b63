//! Beginning the process's session, and running its writer thread for as long as any thread records.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::{TrackKind, meta};

use super::recording::{CountSuspendedCalls, Recording};
use super::writer_thread::{WriterThread, note_ordinary_thread_exit};
use crate::buffer::Track;
use crate::buffer::ring::RingProducer;
use crate::config::launch::Launch;
use crate::config::{Mode, identity};
use crate::sys::fork::ProcessLocal;
use crate::sys::guest::Guest;
use crate::sys::hooks::ProcessHooks;
use crate::sys::stderr::say;
use crate::sys::threads::{self, RunAsGuest};
use crate::sys::{exit, memory};

/// Holds `None` if the process's files could not be created.
static SESSION: ProcessLocal<Option<Session>> = ProcessLocal::new();

/// Whether an event may come from inside the program's `calloc`, which starting a thread calls.
static ALLOCATOR_RECORDS: AtomicBool = AtomicBool::new(false);

/// What a session needs of the layer above it, which keeps each thread's state.
pub struct SessionHooks {
    pub process: ProcessHooks,
    pub run_as_guest: RunAsGuest,
    pub count_suspended_calls: CountSuspendedCalls,
}

/// A process's recording, and the writer thread that serves it. A forked child begins a session of its own.
pub struct Session {
    pub recording: Recording,
    writer_thread: WriterThread,
}

/// What a thread is given at its first event.
pub struct NewThread {
    pub track: Arc<Track>,
    pub ring: RingProducer,
}

/// This process's session, if it has begun one.
pub fn current() -> Option<&'static Session> {
    SESSION.get()?.as_ref()
}

/// The session, if this very process began it. A `vfork` child shares its parent's memory, session included.
pub fn own() -> Option<&'static Session> {
    current().filter(|session| session.recording.process.pid == std::process::id())
}

/// Whether this process has tried to record, and can no longer.
pub fn has_stopped() -> bool {
    match SESSION.get() {
        None => false,
        Some(None) => true,
        Some(Some(session)) => session.is_stopped(),
    }
}

/// This process's session, begun now if need be, unless recording is off or its files cannot be created.
pub fn start(_: &Guest, launch: &'static Launch, hooks: &'static SessionHooks) -> Option<&'static Session> {
    if launch.config.mode() == Mode::Off {
        return None;
    }
    if memory::is_exhausted() {
        return current();
    }
    SESSION.get_or_init(|| Session::create(launch, hooks))?.as_ref()
}

/// Says that the program's allocator may record while it holds its lock. From now on, a thread's first event does not
/// start the writer thread.
pub fn allocator_records() {
    ALLOCATOR_RECORDS.store(true, Relaxed);
}

impl Session {
    fn create(launch: &'static Launch, hooks: &'static SessionHooks) -> Option<Self> {
        match Recording::create(launch, hooks.count_suspended_calls) {
            Ok(recording) => {
                exit::watch_process(&hooks.process);
                Some(Self { recording, writer_thread: WriterThread::new(hooks.run_as_guest) })
            }
            Err(cause) => {
                say(&format!("cannot record into {}: {cause}", launch.directory.display()));
                None
            }
        }
    }

    /// Whether threads should stop recording.
    pub fn is_stopped(&self) -> bool {
        self.recording.output().is_stopped()
    }

    /// Gives the calling thread a track and a ring, unless recording has stopped.
    pub fn add_thread(&'static self) -> Option<NewThread> {
        let recording = &self.recording;
        let output = recording.output();
        let free_ring = recording.pipeline.take_first_ring()?;
        let system_id = threads::thread_id();
        let name = identity::default_thread_name();
        let meta =
            meta::Track { id: output.new_track_id(), kind: TrackKind::Thread, device: 0, system_id, name };
        let track = Arc::new(Track::define(output, meta, recording.config.mode().has(Mode::Time)));
        let ring = track.give_ring(free_ring);
        let early_name = recording.threads.add(system_id, track.clone());
        if let Some(name) = early_name {
            track.rename(output, name);
        }
        Some(NewThread { track, ring })
    }

    /// Notes that a recording thread has begun to exit. The last one ends the writer thread.
    pub fn note_thread_exiting(&'static self) {
        note_ordinary_thread_exit();
        self.recording.threads.note_exiting();
        if !self.recording.threads.has_running() {
            self.writer_thread.end_if_idle(&self.recording);
        }
    }

    /// Says that a thread records more than system calls, which starts the writer thread wherever that is safe.
    pub fn want_writer_thread(&'static self) {
        self.writer_thread.want();
        if !ALLOCATOR_RECORDS.load(Relaxed) {
            self.writer_thread.start(&self.recording);
        }
    }

    /// Whether any thread has recorded more than system calls.
    pub fn wants_writer_thread(&self) -> bool {
        self.writer_thread.is_wanted()
    }

    /// Starts the writer thread, unless it is running.
    pub fn start_writer_thread(&'static self) {
        self.writer_thread.want();
        self.writer_thread.start(&self.recording);
    }

    /// Starts the writer thread if it is wanted and is not running, as after it was held back.
    pub fn restart_writer_thread(&'static self) {
        self.writer_thread.start(&self.recording);
    }

    /// Has the writer thread look at the rings now.
    pub fn ring_doorbell(&self) {
        self.writer_thread.ring_doorbell();
    }

    /// Runs `act` while this process has no writer thread.
    pub fn without_writer_thread(&'static self, act: impl FnOnce()) {
        self.writer_thread.run_without(&self.recording, act);
    }
}
