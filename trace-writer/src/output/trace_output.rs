//! Appending frames to the trace from any thread, and what follows when the trace can take no more.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use trace_core::flight::Prunable;
use trace_core::format::frame::{self, FileHeader, FrameKind};
use trace_core::meta::{self, Definition};
use trace_core::model::ticks::ClockPair;
use trace_core::{LocalNs, MAX_TRACKS, TrackId};
use zerocopy::IntoBytes;

use super::flight_recorder::FlightRecorder;
use super::names;
use super::ring_file::RingFile;
use super::shared_trace::SharedTrace;
use super::trace_file::TraceFile;
use crate::config::launch::Launch;
use crate::config::{Config, Mode, identity};
use crate::sys::lock::lock;
use crate::sys::stderr::say;
use crate::sys::{memory, time};

/// A thread that writes a chunk itself does so many steps of the flight recorder. Letting a chunk go takes about two.
const STEPS_PER_CHUNK: usize = 4;
/// Such a thread begins a round if none has begun for so long.
const LONGEST_REST_NS: u64 = 1_500_000_000;

/// The flight recorder of a trace.
struct Flight {
    recorder: FlightRecorder,
    copy: Option<TraceFile>,
    last_round: LocalNs,
}

/// A process's trace and its ring file, and whether recording goes on. In time mode alone it has neither file.
pub struct Output {
    /// This lock may be taken while `trace` is held.
    pub ring_file: Mutex<RingFile>,
    /// The file is gone once the trace is finished or has failed.
    trace: Mutex<Option<TraceFile>>,
    /// `trace` may be taken while this lock is held.
    flight: Mutex<Option<Box<Flight>>>,
    config: &'static Config,
    /// The file that messages to the user name: the trace, or else the time table.
    path: PathBuf,
    last_track_id: AtomicU32,
    is_tracing: AtomicBool,
    is_stopped: AtomicBool,
    has_failed: AtomicBool,
}

impl Output {
    /// Creates the trace and its ring file, if the mode has a trace.
    pub fn create(
        launch: &'static Launch,
        process: &meta::Process,
        first_reading: ClockPair,
        time_table_path: Option<&Path>,
    ) -> io::Result<Self> {
        let file_id = identity::unique_number();
        let mut trace = None;
        if launch.config.mode().has(Mode::Trace) {
            trace = Some(begin_trace(launch, process, file_id)?);
        }
        let path = trace.as_ref().map(TraceFile::path).or(time_table_path);
        let recorder = trace
            .as_ref()
            .and_then(|file| FlightRecorder::new(&launch.config.flight, file.path(), &process.run));
        let flight = recorder.map(|recorder| Flight { recorder, copy: None, last_round: process.started });
        Ok(Self {
            flight: Mutex::new(flight.map(Box::new)),
            ring_file: Mutex::new(RingFile::create(trace.as_ref(), file_id, first_reading)),
            config: &launch.config,
            path: path.map(PathBuf::from).unwrap_or_default(),
            last_track_id: AtomicU32::new(0),
            is_tracing: AtomicBool::new(trace.is_some()),
            is_stopped: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
            trace: Mutex::new(trace),
        })
    }

    /// The trace's path, or else the time table's.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether events are meant to go into a trace: not in time mode alone, nor past the size cap.
    pub fn is_tracing(&self) -> bool {
        self.is_tracing.load(Relaxed)
    }

    /// Whether threads should stop recording.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed) || memory::is_exhausted()
    }

    /// Whether the trace can take nothing more, because of an error.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Has threads stop recording, and says whether this call was the first to ask that.
    pub fn stop(&self) -> bool {
        !self.is_stopped.swap(true, Relaxed)
    }

    /// Appends a frame, and says whether it is in the file. The first failure stops recording.
    pub fn append(&self, frame: &[u8]) -> bool {
        let mut trace = lock(&self.trace);
        if let Some(full) = trace.take_if(|file| !file.has_room_for(frame)) {
            let size_cap = self.config.max_size.unwrap_or(0);
            self.end_early(full, &format!("its size cap (max-size={size_cap})"));
        }
        let Some(file) = trace.as_mut() else { return false };
        if let Err(cause) = file.append(frame) {
            *trace = None;
            self.fail(&cause);
            return false;
        }
        true
    }

    /// Appends the frame of a definition: a name, a track, a note or the like.
    pub fn define(&self, definition: &impl Definition) {
        let mut frame = Vec::new();
        definition.append(&mut frame, 0);
        self.append(&frame);
    }

    /// An id for a new track. A trace that would have too many tracks ends here.
    pub fn new_track_id(&self) -> TrackId {
        let id = self.last_track_id.fetch_add(1, Relaxed) + 1;
        if id as usize > MAX_TRACKS {
            let mut trace = lock(&self.trace);
            if let Some(file) = trace.take() {
                self.end_early(file, &format!("{MAX_TRACKS} tracks"));
            }
        }
        TrackId(id)
    }

    /// Finishes the trace with these frames, unless it has ended already.
    pub fn finish(&self, last_frames: Vec<u8>) {
        if let Some(flight) = lock(&self.flight).take() {
            let Flight { recorder, mut copy, .. } = *flight;
            let mut file = SharedTrace { trace: &self.trace, copy: &mut copy };
            if memory::is_exhausted() {
                file.remove_copy();
            } else {
                recorder.finish(&mut file, time::monotonic_ns());
            }
        }
        let trace = lock(&self.trace).take();
        if let Some(file) = trace {
            self.end_trace(file, last_frames);
        }
    }

    /// Finishes the trace because it has reached `limit`. A time table goes on.
    fn end_early(&self, file: TraceFile, limit: &str) {
        self.is_tracing.store(false, Relaxed);
        if !self.config.mode().has(Mode::Time) {
            self.stop();
        }
        let text = format!("the trace reached {limit}, so it ends early");
        say(&format!("{}: {text}; the program goes on", self.path.display()));
        let mut note = Vec::new();
        meta::Note { flags: meta::Note::INCOMPLETE, text }.append(&mut note, 0);
        self.end_trace(file, note);
    }

    fn end_trace(&self, file: TraceFile, mut last_frames: Vec<u8>) {
        time::sync_with_real_time().append(&mut last_frames, 0);
        frame::append(&mut last_frames, FrameKind::End, 0, &[], &[]);
        match file.finish(&last_frames) {
            Ok(()) => lock(&self.ring_file).unlink(),
            Err(cause) => self.fail(&cause),
        }
    }

    /// Stops recording because of an error. The first such error is told to the user, and noted in the ring file.
    pub fn fail(&self, cause: &io::Error) {
        self.stop();
        let had_failed = self.has_failed.swap(true, Relaxed);
        if had_failed {
            return;
        }
        if cause.kind() == io::ErrorKind::NotFound {
            // Without their trace, nobody would ever read the rings or remove them.
            lock(&self.ring_file).unlink();
        } else {
            lock(&self.ring_file).note_failure(cause);
        }
        say(&format!(
            "cannot write {}: {cause}; recording stops and the program goes on",
            self.path.display()
        ));
    }
}

/// Letting old events go, if the options ask for that.
impl Output {
    /// Begins a round, unless one is under way. The trace has every event before `drained_at`.
    pub fn begin_pruning(&self, drained_at: LocalNs) {
        if let Some(Flight { recorder, copy, last_round }) = lock(&self.flight).as_deref_mut() {
            *last_round = time::monotonic_ns();
            recorder.begin_round(&mut SharedTrace { trace: &self.trace, copy }, drained_at);
        }
    }

    /// Does one step, and says whether the round has more.
    pub fn prune_a_little(&self) -> bool {
        let mut flight = lock(&self.flight);
        let Some(Flight { recorder, copy, .. }) = flight.as_deref_mut() else { return false };
        recorder.step(&mut SharedTrace { trace: &self.trace, copy })
    }

    /// Does the share of a thread that has written a chunk itself. The writer thread is then behind, or there is none.
    pub fn prune_for_one_chunk(&self) {
        let Some(last_round) = lock(&self.flight).as_ref().map(|flight| flight.last_round) else { return };
        if time::monotonic_ns().saturating_sub(last_round) > LONGEST_REST_NS {
            // Other threads' rings may hold events of any age.
            self.begin_pruning(0);
        }
        for _ in 0..STEPS_PER_CHUNK {
            if !memory::may_allocate() || !self.prune_a_little() {
                break;
            }
        }
    }
}

/// Creates a trace, and writes what it must start with.
fn begin_trace(launch: &Launch, process: &meta::Process, file_id: u64) -> io::Result<TraceFile> {
    let mut file = TraceFile::create(&launch.directory, &launch.file_stem(process), &launch.config)?;
    let mut first_bytes = FileHeader::new(file_id).as_bytes().to_vec();
    process.append(&mut first_bytes, 0);
    // A forked child goes on using the ids that its parent defined.
    for name in names::all() {
        name.append(&mut first_bytes, 0);
    }
    let written = if file.has_room_for(&first_bytes) {
        file.append_plain(&first_bytes)
    } else {
        Err(io::Error::other("the program's names alone pass max-size"))
    };
    if let Err(cause) = written {
        let _ = std::fs::remove_file(file.path());
        return Err(cause);
    }
    Ok(file)
}
