//! One process's recording: its file, its tracks and its background thread.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use trace_core::frame::{self, FileHeader, FrameKind};
use trace_core::meta::{self, Definition};
use trace_core::ticks::TickMap;
use trace_core::{MAX_TRACKS, TrackId, TrackKind, ring};
use zerocopy::IntoBytes;

use crate::clock::Clock;
use crate::config::{Config, Mode};
use crate::launch::Launch;
use crate::queues::Queues;
use crate::rings::{Ring, RingFile};
use crate::sink::Sink;
use crate::sys::fork::{Page, ProcessLocal};
use crate::sys::guest::{Guest, lock, say};
use crate::sys::{self, exit, time};
use crate::times::TimesFile;
use crate::track::{Scratch, Track};
use crate::work::Place;
use crate::{identity, names, producer};

/// The longest that an event waits in its ring.
const DRAIN_EVERY: Duration = Duration::from_secs(1);
/// How long the writer thread outlives the last recording thread.
const LINGER: Duration = Duration::from_millis(20);

static SESSION: ProcessLocal<Option<Session>> = ProcessLocal::new();

/// Whether an event may come from inside the program's `calloc`, which starting a thread calls.
pub static ALLOCATOR_RECORDS: AtomicBool = AtomicBool::new(false);

/// Whether the system has refused us memory, so that we are living on a small reserve.
pub static OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

/// Locks are taken in this order: `times`, `queues`, a track's, `threads`, the clock's, `sink`, `rings`.
pub struct Session {
    pub config: &'static Config,
    pub clock: Clock,
    pub rings: Mutex<RingFile>,
    pub queues: Mutex<Queues>,
    /// Gone once the trace is finished or has failed.
    sink: Mutex<Option<Sink>>,
    /// There in time mode, until it is finished.
    times: Mutex<Option<TimesFile>>,
    threads: Mutex<Threads>,
    doorbell: (Sender<()>, Receiver<()>),
    path: PathBuf,
    process: meta::Process,
    last_track: AtomicU32,
    /// Whether events are meant to go into a trace: not in time mode alone, nor past the size cap.
    tracing: AtomicBool,
    stopped: AtomicBool,
    failed: AtomicBool,
    warned_of_memory: AtomicBool,
}

#[derive(Default)]
struct Threads {
    tracks: Vec<Arc<Track>>,
    pages: Vec<Page>,
    /// The names given to threads that have no track yet.
    early_names: HashMap<u64, String>,
    /// The recording threads that have not begun to exit.
    running: usize,
    has_writer: bool,
}

/// This process's session, if it has begun one.
pub fn current() -> Option<&'static Session> {
    SESSION.get()?.as_ref()
}

/// Whether this process has tried to record, and can no longer.
pub fn has_stopped() -> bool {
    SESSION.get().is_some_and(|session| session.as_ref().is_none_or(Session::is_stopped))
}

/// This process's session, begun now if need be, unless recording is off or its files cannot be created.
pub fn start(guest: &Guest) -> Option<&'static Session> {
    let launch = Some(Launch::get(guest)).filter(|launch| launch.config.mode() != Mode::Off)?;
    let failed = |cause| say(&format!("cannot record into {}: {cause}", launch.directory.display()));
    SESSION.get_or_init(|| Session::create(launch).map_err(failed).ok())?.as_ref()
}

/// Creates a trace, and writes what it must start with.
fn begin_trace(launch: &Launch, process: &meta::Process, file_id: u64) -> io::Result<Sink> {
    let mut sink = Sink::create(&launch.directory, &launch.file_stem(process), &launch.config)?;
    let mut first = FileHeader::new(file_id).as_bytes().to_vec();
    process.append(&mut first, 0);
    // A forked child goes on using the ids that its parent defined.
    names::all().iter().for_each(|name| name.append(&mut first, 0));
    let written = if sink.has_room_for(&first) {
        sink.write(&first)
    } else {
        Err(io::Error::other("the program's names alone pass max-size"))
    };
    written.inspect_err(|_| drop(std::fs::remove_file(sink.path())))?;
    Ok(sink)
}

/// Finishes the trace. It runs when the process exits.
pub fn finish() {
    if let Some(session) = own() {
        producer::end_loop();
        producer::as_guest(|_| session.finish());
    }
}

/// The session, if this process began it. A `vfork` child shares its parent's memory, session included.
fn own() -> Option<&'static Session> {
    current().filter(|session| session.process.pid == std::process::id())
}

impl Session {
    fn create(launch: &'static Launch) -> io::Result<Self> {
        let (config, mode) = (&launch.config, launch.config.mode());
        let clock = Clock::new(!config.monotonic_clock);
        let (process, file_id) = (identity::describe_process(&launch.run), identity::unique_number());
        let times = mode
            .has(Mode::Time)
            .then(|| TimesFile::create(&launch.directory, &launch.file_stem(&process), &process));
        let times = times.transpose()?;
        let sink = mode.has(Mode::Trace).then(|| begin_trace(launch, &process, file_id)).transpose()?;
        let places = sink.iter().flat_map(|sink| {
            let beside = sink.is_mapped().then(|| ring::path_beside(&sink.path()));
            beside.into_iter().chain([ring::path_in_memory(file_id)])
        });
        let rings = RingFile::create(places, file_id, clock.first(), config.ring_slots());
        let path = sink
            .as_ref()
            .map(Sink::path)
            .or(times.as_ref().map(|times| times.path.clone()))
            .unwrap_or_default();
        if launch.announces(&process) {
            say(&format!("recording to {}", path.display()));
        }
        exit::watch_process();
        Ok(Self {
            config,
            clock,
            rings: Mutex::new(rings),
            tracing: AtomicBool::new(sink.is_some()),
            sink: Mutex::new(sink),
            times: Mutex::new(times),
            threads: Mutex::default(),
            queues: Mutex::default(),
            last_track: AtomicU32::new(0),
            doorbell: crossbeam_channel::bounded(1),
            path,
            process,
            stopped: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            warned_of_memory: AtomicBool::new(false),
        })
    }

    /// Whether threads should stop recording.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed) || OUT_OF_MEMORY.load(Relaxed)
    }

    pub fn is_tracing(&self) -> bool {
        self.tracing.load(Relaxed)
    }

    /// Whether the trace can take nothing more.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    /// Appends a frame, and says whether it is in the file. The first failure stops recording.
    pub fn append(&self, frame: &[u8]) -> bool {
        let mut sink = lock(&self.sink);
        if let Some(full) = sink.take_if(|sink| !sink.has_room_for(frame)) {
            let cap = self.config.max_size.unwrap_or(0);
            self.end_early(full, &format!("its size cap (max-size={cap})"));
        }
        let Some(result) = sink.as_mut().map(|sink| sink.append(frame)) else { return false };
        if let Err(cause) = &result {
            *sink = None;
            self.fail(cause);
        }
        result.is_ok()
    }

    pub fn define(&self, definition: &impl Definition) {
        let mut frame = Vec::new();
        definition.append(&mut frame, 0);
        self.append(&frame);
    }

    /// Corrects what the launcher said of the process.
    pub fn set_rank(&self, rank: u32, world_size: u32) {
        if (rank, world_size) != (self.process.rank, self.process.world_size) {
            let process = meta::Process { rank, world_size, ..self.process.clone() };
            self.define(&process);
            lock(&self.times).iter_mut().for_each(|times| times.process = process.clone());
        }
    }

    /// Finishes the trace early. A time table goes on.
    fn end_early(&self, sink: Sink, limit: &str) {
        self.tracing.store(false, Relaxed);
        if !self.config.mode().has(Mode::Time) {
            self.stopped.store(true, Relaxed);
        }
        let text = format!("the trace reached {limit}, so it ends early");
        say(&format!("{}: {text}; the program goes on", self.path.display()));
        let mut note = Vec::new();
        meta::Note { flags: meta::Note::INCOMPLETE, text }.append(&mut note, 0);
        self.end_trace(sink, note);
    }

    fn end_trace(&self, sink: Sink, mut last: Vec<u8>) {
        time::sync_with_real_time().append(&mut last, 0);
        frame::append(&mut last, FrameKind::End, 0, &[], &[]);
        match sink.finish(&last) {
            Ok(()) => lock(&self.rings).unlink(),
            Err(cause) => self.fail(&cause),
        }
    }

    fn fail(&self, cause: &io::Error) {
        self.stopped.store(true, Relaxed);
        if !self.failed.swap(true, Relaxed) {
            let mut rings = lock(&self.rings);
            // Without their trace, nobody would ever read them or remove them.
            if cause.kind() == io::ErrorKind::NotFound {
                rings.unlink()
            } else {
                rings.note_failure(cause)
            }
            drop(rings);
            say(&format!(
                "cannot write {}: {cause}; recording stops and the program goes on",
                self.path.display()
            ));
        }
    }

    /// Reads the clocks, and gives a map for all ticks from `since` until now.
    pub fn tick_map(&self, since: u64) -> TickMap {
        self.clock.map(since, |pair| {
            // Not worth waiting for a thread that is making a ring: the next reading will do.
            if let Ok(mut rings) = self.rings.try_lock() {
                rings.note_clock(pair);
            }
        })
    }

    pub fn ring_doorbell(&self) {
        // If it is full, the writer is about to look anyway.
        let _ = self.doorbell.0.try_send(());
    }

    pub fn take_page(&self) -> Option<Page> {
        lock(&self.threads).pages.pop().or_else(Page::new)
    }

    pub fn new_track_id(&self) -> TrackId {
        let id = self.last_track.fetch_add(1, Relaxed) + 1;
        if id as usize > MAX_TRACKS {
            let mut sink = lock(&self.sink);
            sink.take().into_iter().for_each(|sink| self.end_early(sink, &format!("{MAX_TRACKS} tracks")));
        }
        TrackId(id)
    }

    /// A free ring of the smallest size, unless recording has stopped.
    pub fn take_ring(&self) -> Option<Ring> {
        if self.is_stopped() {
            return None;
        }
        let taken = lock(&self.rings).take_first();
        let (ring, only_in_memory) = taken.map_err(|cause| self.fail(&cause)).ok()?;
        if let Some(cause) = only_in_memory.filter(|_| !self.warned_of_memory.swap(true, Relaxed)) {
            let text =
                format!("events are buffered in plain memory, so a kill may lose the last second: {cause}");
            self.define(&meta::Note { flags: 0, text });
        }
        // The rings need a second clock reading before they hold an event.
        self.tick_map(u64::MAX);
        Some(ring)
    }

    /// Gives the calling thread a track and a ring.
    pub fn add_thread(&'static self) -> Option<(Arc<Track>, Ring)> {
        let ring = self.take_ring()?;
        let (system_id, name) = identity::describe_thread();
        let meta =
            meta::Track { id: self.new_track_id(), kind: TrackKind::Thread, device: 0, system_id, name };
        self.define(&meta);
        ring.assign(meta.id, 0);
        let track = Arc::new(Track::new(meta, Some(ring), self.config.mode().has(Mode::Time)));
        let mut threads = lock(&self.threads);
        let given = threads.early_names.remove(&system_id);
        threads.tracks.push(track.clone());
        threads.running += 1;
        drop(threads);
        if !ALLOCATOR_RECORDS.load(Relaxed) {
            self.start_writer();
        }
        given.into_iter().for_each(|name| track.rename(self, name));
        Some((track, ring))
    }

    pub fn name_thread(&self, system_id: u64, name: String) {
        match self.thread_tracks().iter().find(|track| track.system_id() == system_id) {
            Some(track) => track.rename(self, name),
            None => drop(lock(&self.threads).early_names.insert(system_id, name)),
        }
    }

    /// Starts the background thread, unless it is running. Without it, threads write their own
    /// chunks whenever their rings fill.
    pub fn start_writer(&'static self) {
        // No lock is held while it starts: that allocates, and the allocator's holder may want ours.
        if std::mem::replace(&mut lock(&self.threads).has_writer, true) {
            return;
        }
        // It inherits this thread's signal mask, in which everything is blocked just now.
        if !sys::spawn(c"rtrace-writer", || self.run_writer()) {
            lock(&self.threads).has_writer = false;
        }
    }

    pub fn thread_is_leaving(&self) {
        let mut threads = lock(&self.threads);
        threads.running -= 1;
        if threads.running == 0 {
            self.ring_doorbell();
        }
    }

    pub fn remove_thread(&self, track: &Arc<Track>, page: Page) {
        // Held throughout, so that no table has the thread twice or not at all.
        let mut times = lock(&self.times);
        times.iter_mut().for_each(|times| times.add_ended(track.figures()));
        let mut threads = lock(&self.threads);
        threads.tracks.retain(|other| !Arc::ptr_eq(other, track));
        threads.pages.push(page.cleared());
    }

    fn thread_tracks(&self) -> Vec<Arc<Track>> {
        lock(&self.threads).tracks.clone()
    }

    /// Every track that has a ring.
    fn tracks(&self) -> Vec<Arc<Track>> {
        let mut tracks = self.thread_tracks();
        tracks.extend(lock(&self.queues).active());
        tracks
    }

    pub fn flush(&self) {
        self.drain_all(&mut Scratch::default(), true);
        self.write_times(&mut lock(&self.times), false);
    }

    fn drain_all(&self, scratch: &mut Scratch, exactly: bool) {
        self.tracks().iter().for_each(|track| track.drain(self, scratch, exactly));
    }

    /// Only the last try warns: until then, the next may succeed.
    fn write_times(&self, times: &mut Option<TimesFile>, finished: bool) {
        let Some(times) = times else { return };
        let mut tracks = self.thread_tracks();
        tracks.extend(lock(&self.queues).all());
        let running: Vec<_> = tracks.iter().map(|track| track.figures()).collect();
        if let (Err(cause), true) = (times.write(&running, finished), finished) {
            say(&format!("cannot write {}: {cause}", times.path.display()));
        }
    }

    /// The background thread. It ends after the last recording thread, since it would otherwise keep
    /// alive a process whose main thread left by `pthread_exit`.
    fn run_writer(&self) {
        let mut scratch = Scratch::default();
        // Early rounds come quickly, to measure the counter's rate over ever longer stretches.
        let mut period = Duration::from_millis(2);
        let mut next_round = Instant::now() + period;
        while !self.is_stopped() {
            let now = Instant::now();
            let nap = self.tracks().iter().map(|track| track.write_full_chunk(self, &mut scratch, now)).min();
            let nap = nap.unwrap_or(Duration::MAX).min(next_round.saturating_duration_since(now));
            if !nap.is_zero()
                && self.doorbell.1.recv_deadline(now + nap).is_ok()
                && lock(&self.threads).running == 0
            {
                next_round = next_round.min(Instant::now() + LINGER);
            }
            if Instant::now() >= next_round {
                self.tick_map(u64::MAX);
                self.drain_all(&mut scratch, false);
                let mut times = lock(&self.times);
                if times.as_ref().is_some_and(TimesFile::is_stale) {
                    self.write_times(&mut times, false);
                }
                drop(times);
                period = (period * 4).min(DRAIN_EVERY);
                next_round = Instant::now() + period;
                let mut threads = lock(&self.threads);
                if threads.running == 0 {
                    threads.has_writer = false;
                    return;
                }
            }
        }
    }

    fn finish(&self) {
        if self.stopped.swap(true, Relaxed) {
            return;
        }
        self.thread_tracks().iter().for_each(|track| track.refresh_name(self));
        if lock(&self.queues).has_unended() {
            let place = Place::asynchronous();
            lock(&self.queues).count_unended(self, place);
        }
        self.drain_all(&mut Scratch::default(), true);
        if OUT_OF_MEMORY.load(Relaxed) {
            let text = "the process ran out of memory, so recording stopped early";
            say(text);
            self.define(&meta::Note { flags: meta::Note::INCOMPLETE, text: text.into() });
        }
        let sink = lock(&self.sink).take();
        sink.into_iter().for_each(|sink| self.end_trace(sink, Vec::new()));
        let mut times = lock(&self.times);
        self.write_times(&mut times, !OUT_OF_MEMORY.load(Relaxed));
        *times = None;
    }
}

/// Brings the time table up to date before an `_exit`. A trace needs no such help.
pub fn before_sudden_exit() {
    if let Some(session) = own().filter(|session| session.config.mode().has(Mode::Time)) {
        producer::end_loop();
        producer::as_guest(|_| session.flush());
    }
}
