//! One recorded process, as queries see it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::contents::Contents;
use super::lookups::Lookups;
use super::names::Names;
use super::problem::{ProblemPlace, ProcessLabel, wording};
use super::samples::{ProcessSamples, SampleCopy, Sampled, Stacks, ThreadSamples};
use super::track::{ProcessContext, Track, hull};
use crate::Paradigm;
use crate::files::FileTotals;
use crate::format::Definition;
use crate::model::meta;
use crate::samples::{Helpers, MAIN_THREAD, Sampling};
use crate::{LocalNs, RunNs, TrackId, TrackKind};

/// A thread that is [dormant](Process::is_dormant) runs for less than its life divided by this.
const DORMANT_DIVISOR: u64 = 100;

/// Why a process that is not running has no end frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// The recording stopped, and the process went on.
    StoppedEarly,
    /// The process was killed, crashed or called `exec`.
    Died,
    /// The process's rings are missing. It may have died, or be running on another host, or its file may be
    /// cut short.
    Unknown,
}

/// One recorded process.
pub struct Process {
    /// Who the process was.
    pub meta: meta::Process,
    /// The process's threads from the main one on, then its other tracks by device and stream.
    pub tracks: Vec<Track>,
    /// The call stacks of the tracks' samples, if the process was sampled.
    pub samples: Option<ProcessSamples>,
    /// The processes that were only counted, of all that were sampled along with this one.
    pub helpers: Vec<Helpers>,
    /// The calls on files that have no events, of this process or of the helpers that were recorded along with it.
    pub file_totals: Vec<FileTotals>,
    /// The communicators that the process's messages refer to.
    pub communicators: Vec<meta::Communicator>,
    /// The process's own rank in each of NCCL's communicators, by the communicator's id, where the trace has that.
    /// One world rank may stand for several members, so `members` does not tell.
    pub places: BTreeMap<u32, u32>,
    /// The devices of which more than a number is known, by that number.
    pub devices: BTreeMap<u32, meta::Device>,
    /// Whether the devices' work went unrecorded, from the start or from some time on.
    pub lacks_device_work: bool,
    /// Readings of the process's clock beside other clocks.
    pub clock_syncs: Vec<meta::ClockSync>,
    /// Whether the process ended cleanly.
    pub finished: bool,
    /// Whether the process is known to be writing still.
    pub running: bool,
    /// What became of the process, if it left a trace and is neither finished nor running.
    pub fate: Option<Fate>,
    /// How the process ended, if that is known. In a time table the exit's time is 0.
    pub exit: Option<meta::Exit>,
    /// The process's latest sign of life, if it gave any.
    pub alive: Option<meta::Alive>,
    /// If the process left a time table in place of events, the time from its first event to its last.
    pub table_ns: Option<u64>,
    /// The number by which the frames of the process's file refer to it.
    pub(crate) number_in_file: u32,
    /// A hash of the checksums of the frames that the process was loaded from, and of their file's date.
    pub(super) fingerprint: u64,
    /// The index of the process's clock in [`super::Run::clocks`].
    pub clock: usize,
    pub(super) axis: Axis,
    pub(super) context: Arc<ProcessContext>,
    pub(super) lookups: Lookups,
}

impl Process {
    /// Whether the process has exited with no sign of failure, and so waits for nothing that it has left on a device.
    pub fn has_ended_well(&self) -> bool {
        self.finished && self.exit.is_none_or(|exit| exit.signal == 0 && exit.status == 0)
    }

    /// Whether the process has started MPI. NCCL's and gloo's groups are communicators too.
    pub fn has_mpi_communicator(&self) -> bool {
        self.communicators.iter().any(|communicator| communicator.paradigm == crate::Paradigm::Mpi)
    }

    /// The names that the process's events refer to.
    pub fn names(&self) -> &Names {
        &self.context.names
    }

    /// The number by which the frames of its file refer to the process.
    pub fn number_in_file(&self) -> u32 {
        self.number_in_file
    }

    /// The file that holds the process.
    pub fn path(&self) -> &Path {
        &self.context.path
    }

    /// The time of the process's first event and its [horizon](Track::horizon), if it has any event.
    pub fn extent(&self) -> Option<(LocalNs, LocalNs)> {
        Some((self.lookups.first_event(&self.tracks)?, self.context.horizon))
    }

    /// The earliest and latest time at which the process has an event, an open span, a sample or a state.
    pub fn lifetime(&self) -> Option<(LocalNs, LocalNs)> {
        hull(self.tracks.iter().filter_map(Track::lifetime).chain(self.extent()))
    }

    /// Whether only the sampler recorded the process, which then has no events.
    pub fn is_only_sampled(&self) -> bool {
        let has_calls = |track: &Track| track.extent().is_some() || !track.totals.is_empty();
        self.samples.is_some() && !self.tracks.iter().any(has_calls)
    }

    /// Whether the process recorded anything beyond what every program gives: samples, calls on files, and waits.
    pub fn has_own_events(&self) -> bool {
        let has_any = |track: &Track| !track.totals.is_empty() || track.contents() == Contents::OwnEvents;
        !self.communicators.is_empty() || self.tracks.iter().any(has_any)
    }

    /// Whether the process has something of what every program gives, and nothing else. Scripts and tools are like that.
    pub fn is_only_watched(&self) -> bool {
        let is_watched = self.samples.is_some()
            || !self.file_totals.is_empty()
            || self.names().has_paradigm(Paradigm::Posix);
        is_watched && !self.has_own_events()
    }

    /// The communicator that has this id in the process.
    pub fn communicator(&self, id: u32) -> Option<&meta::Communicator> {
        self.lookups.communicator(&self.communicators, id)
    }

    /// The thread that has this id in the system, or the last that had it.
    pub fn thread(&self, system_id: u64) -> Option<&Track> {
        self.lookups.thread(&self.tracks, system_id)
    }

    /// What users call the thread that has this id in the system.
    pub fn thread_name(&self, system_id: u64) -> String {
        match self.thread(system_id) {
            Some(thread) => thread.meta.name.clone(),
            None => format!("thread {system_id}"),
        }
    }

    /// Whether `track` is a thread that did next to nothing but sleep, as a runtime's service threads do. The main
    /// thread is never dormant, nor is a thread that has any events but waits for work.
    pub fn is_dormant(&self, track: &Track) -> bool {
        let Some(sampled) = &track.sampled else { return false };
        let states = sampled.summary.states;
        let is_main = track.meta.system_id == u64::from(self.meta.pid);
        !is_main
            && states.running_ns < states.total_ns() / DORMANT_DIVISOR
            && track.contents() <= Contents::IdleWaits
    }

    /// Writes the sampler's frames for the part of the process that is in `kept`, as process `number` of a file.
    /// The ranges must rise and not overlap.
    pub fn write_samples(&self, out: &mut dyn Write, number: u32, kept: &[Range<LocalNs>]) -> io::Result<()> {
        self.write_helpers(out, number)?;
        self.write_moved_samples(out, number, kept, &|time| time)
    }

    /// Like [`Process::write_samples`], with the times that `new_time` gives, and without the counts of helpers.
    pub fn write_moved_samples(
        &self,
        out: &mut dyn Write,
        number: u32,
        kept: &[Range<LocalNs>],
        new_time: &dyn Fn(LocalNs) -> LocalNs,
    ) -> io::Result<()> {
        let Some(own) = &self.samples else { return Ok(()) };
        self.copy_samples(out, &SampleCopy { process: number, kept, new_time }, &own.read_stacks())
    }

    /// Writes the counts of the helpers that were sampled along with the process.
    pub(crate) fn write_helpers(&self, out: &mut dyn Write, number: u32) -> io::Result<()> {
        let mut frames = Vec::new();
        for helpers in &self.helpers {
            helpers.append(&mut frames, number);
        }
        out.write_all(&frames)
    }

    /// Writes the process's samples for good, with `stacks` as their stacks.
    pub(crate) fn copy_samples(
        &self,
        out: &mut dyn Write,
        copy: &SampleCopy,
        stacks: &Stacks,
    ) -> io::Result<()> {
        let Some(own) = &self.samples else { return Ok(()) };
        let sampling = Sampling { is_provisional: false, starts_paused: false, ..own.sampling.clone() };
        let threads = self.tracks.iter().filter_map(|track| track.sampled.as_ref());
        copy.write(out, &sampling, stacks, threads)?;
        let mut frame = Vec::new();
        if own.ends_early {
            self.note_of_stopped_sampler().append(&mut frame, copy.process);
        }
        out.write_all(&frame)
    }

    /// The note which says that the process's samples end before the process does.
    pub(super) fn note_of_stopped_sampler(&self) -> meta::Note {
        meta::Note {
            flags: meta::Note::INCOMPLETE,
            text: wording::sampler_stopped_note(self.process_label()),
        }
    }

    /// Whether the process's samples are still in the sampler's own file.
    pub(crate) fn has_provisional_samples(&self) -> bool {
        self.samples.as_ref().is_some_and(|samples| samples.sampling.is_provisional)
    }

    /// Takes the samples out of the process, with the tracks that have nothing else.
    pub(super) fn take_samples(&mut self) -> Option<Sampled> {
        let process = self.samples.take()?;
        let threads = self.tracks.iter_mut().filter_map(|track| track.sampled.take()).collect();
        self.tracks.retain(|track| track.extent().is_some() || !track.totals.is_empty());
        self.lookups = Lookups::default();
        Some(Sampled { process, threads })
    }

    /// Gives each sampled thread to the track of that thread's events, or else to a new track.
    pub(super) fn attach_samples(&mut self, sampled: Sampled) {
        self.samples = Some(sampled.process);
        let mut tracks_by_system_id: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, track) in self.tracks.iter().enumerate() {
            if track.is_nested() {
                tracks_by_system_id.entry(track.meta.system_id).or_default().push(index);
            }
        }
        let mut last_id = self.tracks.iter().map(|track| track.meta.id.0).max().unwrap_or(0);
        for thread in sampled.threads {
            let candidates = tracks_by_system_id.get(&thread.summary.thread.system_id);
            let fit_of = |&index: &usize| Some((Fit::of(&self.tracks[index], &thread)?, index));
            if let Some((_, index)) = candidates.into_iter().flatten().filter_map(fit_of).min() {
                self.tracks[index].sampled = Some(thread);
                continue;
            }
            last_id = last_id.wrapping_add(1);
            self.add_sampled_track(TrackId(last_id), thread);
        }
        self.sort_tracks();
    }

    fn add_sampled_track(&mut self, id: TrackId, thread: ThreadSamples) {
        let definition = &thread.summary.thread;
        let meta = meta::Track {
            id,
            kind: TrackKind::Thread,
            device: 0,
            system_id: definition.system_id,
            name: definition.name.clone(),
        };
        let mut track = Track::new(meta, Vec::new(), self.context.clone());
        track.sampled = Some(thread);
        self.tracks.push(track);
    }

    /// Puts the tracks in the order of [`Process::tracks`].
    pub(super) fn sort_tracks(&mut self) {
        let pid = u64::from(self.meta.pid);
        self.lookups = Lookups::default();
        self.tracks.sort_by_key(|track| {
            // Thread ids count up from the process's own, and wrap.
            let first_id = if track.is_nested() { pid } else { 0 };
            let creation_order = track.meta.system_id.wrapping_sub(first_id);
            (track.meta.kind, track.meta.device, creation_order)
        });
    }

    /// How many records the process's chunks hold.
    pub fn records(&self) -> u64 {
        self.tracks.iter().map(Track::records).sum()
    }

    /// Converts a time in the process's file to the run's axis.
    #[inline]
    pub fn run_from_local(&self, time: LocalNs) -> RunNs {
        self.axis.run_from_local(time)
    }

    /// The time in the process's file that is nearest to a time on the run's axis.
    pub fn local_from_run(&self, time: RunNs) -> LocalNs {
        self.axis.local_from_run(time)
    }

    /// How messages name the process.
    pub fn label(&self) -> String {
        self.process_label().to_string()
    }

    pub(crate) fn process_label(&self) -> ProcessLabel {
        let lacks_pid = self.meta.pid == 0 && self.meta.is_imported();
        let pid = if lacks_pid { None } else { Some(self.meta.pid) };
        ProcessLabel { rank: self.meta.rank, pid }
    }

    /// The place of a problem that concerns this process.
    pub fn problem_place(&self) -> ProblemPlace {
        ProblemPlace::Process { file: self.path().into(), process: self.process_label() }
    }
}

/// Why a track may be that of a sampled thread with the same system id, which the system may have reused. The best
/// reason comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    EventsInThreadsLife,
    MainThread,
    NoEvents,
}

impl Fit {
    fn of(track: &Track, thread: &ThreadSamples) -> Option<Self> {
        let summary = &thread.summary;
        let extent =
            track.extent().map(|(start, end)| (start.min(track.let_go_from().unwrap_or(start)), end));
        match extent {
            _ if track.sampled.is_some() => None,
            Some((start, end)) if start <= summary.end && summary.start <= end => {
                Some(Self::EventsInThreadsLife)
            }
            _ if summary.thread.id == MAIN_THREAD => Some(Self::MainThread),
            Some(_) => None,
            None => Some(Self::NoEvents),
        }
    }
}
