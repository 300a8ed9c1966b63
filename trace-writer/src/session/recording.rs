//! The files and the tracks of one process, and the work that concerns all of its tracks.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use trace_core::meta::{self, Definition};
use trace_core::{LocalNs, Meaning, NameId, TrackKind};

use super::queues::Queues;
use super::slow_path_flags;
use super::thread_list::ThreadList;
use super::track_key::TrackKey;
use crate::buffer::{Pipeline, Scratch, Thoroughness, Track};
use crate::config::launch::Launch;
use crate::config::{Config, Mode, identity};
use crate::output::Output;
use crate::output::clock::Clock;
use crate::output::names::{self, NameRequest, NameUse};
use crate::output::time_table::{Progress, TimeTableFile};
use crate::sys::fork::WipedPage;
use crate::sys::lock::lock;
use crate::sys::stderr::say;
use crate::sys::{memory, time};

/// The name of the track of asynchronous regions.
pub const ASYNC_TRACK_NAME: &str = "asynchronous";
/// The name of the track that counts the calls of coroutines that were never resumed.
const SUSPENDED_TRACK_NAME: &str = "suspended coroutines";

/// Counts, by region, the calls that are suspended in coroutines.
pub type CountSuspendedCalls = fn() -> BTreeMap<NameId, u64>;

/// All that one process records into. Both its own threads and the writer thread work on this.
pub struct Recording {
    pub config: &'static Config,
    pub pipeline: Pipeline,
    pub threads: ThreadList,
    pub queues: Mutex<Queues>,
    /// There is a time table in time mode, until it is finished.
    time_table: Mutex<Option<TimeTableFile>>,
    /// The process as it was described at the start.
    pub(super) process: meta::Process,
    count_suspended_calls: CountSuspendedCalls,
}

impl Recording {
    /// Creates the files that the options ask for.
    pub(super) fn create(
        launch: &'static Launch,
        count_suspended_calls: CountSuspendedCalls,
    ) -> io::Result<Self> {
        let config = &launch.config;
        let clock = Clock::new(!config.monotonic_clock);
        let process = identity::describe_process(&launch.run);
        let mut time_table = None;
        if config.mode().has(Mode::Time) {
            time_table =
                Some(TimeTableFile::create(&launch.directory, &launch.file_stem(&process), &process)?);
        }
        let time_table_path = time_table.as_ref().map(|file| file.path.as_path());
        let output = Output::create(launch, &process, clock.first_reading(), time_table_path)?;
        if launch.announces(&process) {
            say(&format!("recording to {}", output.path().display()));
        }
        Ok(Self {
            config,
            pipeline: Pipeline::new(output, clock, config.ring_slots()),
            threads: ThreadList::default(),
            queues: Mutex::new(Queues::new(config)),
            time_table: Mutex::new(time_table),
            process,
            count_suspended_calls,
        })
    }

    pub fn output(&self) -> &Output {
        &self.pipeline.output
    }

    /// The id of a name. A new name goes into the trace before any thread can find its id, so no event is ever
    /// without its name.
    pub fn define_name(&self, request: &NameRequest, name_use: NameUse) -> NameId {
        let may_be_excluded = name_use == NameUse::Region && request.meaning != Meaning::TRACER;
        names::find_or_add(request, name_use, names::next_id, |definition| {
            if may_be_excluded && !names::passes_filter(definition, &self.config.filter) {
                slow_path_flags::begin_filtering();
            }
            self.output().define(definition);
        })
    }

    /// Corrects what the launcher said of the process.
    pub fn set_rank(&self, rank: u32, world_size: u32) {
        if rank == self.process.rank && world_size == self.process.world_size {
            return;
        }
        let process = meta::Process { rank, world_size, ..self.process.clone() };
        self.output().define(&process);
        if let Some(time_table) = lock(&self.time_table).as_mut() {
            time_table.process = process;
        }
    }

    /// Forgets a thread whose track has been closed, and keeps its figures for the time table.
    pub fn remove_thread(&self, track: &Arc<Track>, page: WipedPage) {
        // The lock is held throughout, so that no table has the thread twice or not at all.
        let mut time_table = lock(&self.time_table);
        if let Some(time_table) = time_table.as_mut() {
            time_table.add_ended(track.figures());
        }
        self.threads.remove(track, page);
    }

    pub(super) fn tracks_with_rings(&self) -> Vec<Arc<Track>> {
        let mut tracks = self.threads.tracks();
        tracks.extend(lock(&self.queues).tracks_with_rings());
        tracks
    }

    pub(super) fn drain_all(&self, scratch: &mut Scratch, thoroughness: Thoroughness) {
        for track in self.tracks_with_rings() {
            track.drain(&self.pipeline, scratch, thoroughness);
        }
    }

    /// Moves all that has been recorded into the trace and the time table.
    pub fn flush(&self) {
        let now = time::monotonic_ns();
        self.drain_all(&mut Scratch::default(), Thoroughness::Exact);
        if let Some(time_table) = lock(&self.time_table).as_mut() {
            self.write_time_table(time_table, Progress { now, ..Progress::default() });
        }
    }

    /// Rewrites the time table, if there is one and it is stale. The rings have been drained since `now`.
    pub(super) fn refresh_time_table(&self, now: LocalNs) {
        if let Some(time_table) = lock(&self.time_table).as_mut()
            && time_table.is_stale()
        {
            self.write_time_table(time_table, Progress { now, ..Progress::default() });
        }
    }

    fn write_time_table(&self, time_table: &mut TimeTableFile, mut progress: Progress) {
        let mut tracks = self.threads.tracks();
        tracks.extend(lock(&self.queues).all_tracks());
        let row_count = tracks.iter().map(|track| track.time_table_rows()).sum();
        if !time_table.is_affordable(row_count) {
            return;
        }
        let running: Vec<_> = tracks.iter().map(|track| track.figures()).collect();
        if memory::is_exhausted() {
            // Recording has stopped, so a region that seems open may have been left since.
            progress.now = 0;
        }
        // Only the last try warns: until then, the next may succeed.
        if let Err(cause) = time_table.write(&running, progress)
            && progress.is_finished
        {
            say(&format!("cannot write {}: {cause}", time_table.path.display()));
        }
    }

    /// A sign of life at `time`, since when the rings have been drained. The next is due within `period`.
    pub(super) fn sign_of_life(&self, time: LocalNs, period: Duration) -> meta::Alive {
        let has_open_regions = self.tracks_with_rings().iter().any(|track| track.has_open_regions());
        meta::Alive { time, period_ns: period.as_nanos() as u64, has_open_regions }
    }

    /// Stops recording and finishes the files, as the process exits with `status` if that is known.
    pub fn finish(&self, status: Option<i32>) {
        let may_allocate = memory::may_allocate();
        if !self.output().stop() {
            return;
        }
        if !may_allocate {
            // The rings keep the last events, and the reason.
            lock(&self.output().ring_file).note_lack_of_memory();
            return;
        }
        let now = time::monotonic_ns();
        // A parent is told only the lowest byte.
        let status = status.map(|status| u32::from(status as u8));
        for track in self.threads.tracks() {
            track.refresh_name(self.output());
        }
        self.record_unfinished(TrackKind::Thread, SUSPENDED_TRACK_NAME, (self.count_suspended_calls)());
        let unended_async = lock(&self.queues).take_unended_async();
        self.record_unfinished(TrackKind::Async, ASYNC_TRACK_NAME, unended_async);
        self.drain_all(&mut Scratch::default(), Thoroughness::Exact);
        self.finish_trace(now, status);

        let mut time_table = lock(&self.time_table);
        if let Some(mut file) = time_table.take() {
            self.write_time_table(&mut file, Progress { now, status, is_finished: !memory::is_exhausted() });
        }
    }

    /// Records calls that never ended and have no open span, on a track of their own.
    fn record_unfinished(&self, kind: TrackKind, track_name: &str, counts: BTreeMap<NameId, u64>) {
        if counts.is_empty() {
            return;
        }
        let request = NameRequest::user(track_name.as_bytes(), b"", 0);
        let known = names::find(request.name, request.meaning);
        let name = known.unwrap_or_else(|| self.define_name(&request, NameUse::Region));
        lock(&self.queues).record_unfinished(self.output(), TrackKey::for_process(kind, name), counts);
    }

    fn finish_trace(&self, now: LocalNs, status: Option<u32>) {
        let mut last_frames = Vec::new();
        if memory::is_exhausted() {
            let text = "the process ran out of memory, so recording stopped early";
            self.output().define(&meta::Note { flags: meta::Note::INCOMPLETE, text: text.into() });
        } else {
            self.sign_of_life(now, Duration::ZERO).append(&mut last_frames, 0);
        }
        if let Some(status) = status {
            meta::Exit { time: now, signal: 0, status }.append(&mut last_frames, 0);
        }
        self.output().finish(last_frames);
    }
}
