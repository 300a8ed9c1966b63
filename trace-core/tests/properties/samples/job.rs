//! The files of a job that a sampler has watched.

use std::path::PathBuf;

use trace_core::codec::builder::Builder;
use trace_core::format::frame::{self, FrameKind};
use trace_core::meta::{self, Definition};
use trace_core::read::Run;
use trace_core::samples::Helpers;
use trace_core::text::run_tag;
use trace_core::{Category, Detail, Event, LocalNs, TrackKind};

use crate::sample_script::{SampleScript, ThreadScript};
use crate::{Folder, bytes, events_of};

pub const MS: u64 = 1_000_000;
pub const RUN: &str = "recorder";

pub fn process(program: &str, pid: u32, started: LocalNs) -> meta::Process {
    meta::Process {
        pid,
        started,
        started_unix_ns: 1_700_000_000_000 * MS + started,
        run: RUN.into(),
        host: "node".into(),
        clock: "boot".into(),
        command: vec![format!("/bin/{program}")],
        ..meta::Process::default()
    }
}

/// A process in a sampler's file.
#[derive(Clone)]
pub struct Watched {
    pub about: meta::Process,
    pub script: SampleScript,
    pub has_ended: bool,
}

impl Watched {
    /// A process that runs a function with its program's name from `start` to `end`.
    pub fn busy(program: &str, pid: u32, start: LocalNs, end: LocalNs) -> Self {
        let script = SampleScript::new(vec![ThreadScript::busy(pid.into(), program, start, end)]);
        Self { about: process(program, pid, start), script, has_ended: true }
    }

    pub fn with_rank(mut self, rank: u32) -> Self {
        self.about.rank = rank;
        self.about.world_size = 4;
        self
    }

    /// The trace that this process begins at `started`, with one call on its main thread.
    pub fn trace_from(&self, started: LocalNs) -> Trace {
        let about =
            meta::Process { rank: self.about.rank, ..process(self.about.program(), self.about.pid, started) };
        let threads = vec![(about.pid.into(), vec![(started + 10, "+work"), (started + 20, "-work")])];
        Trace { about, threads }
    }
}

pub fn sampler_file(processes: &[Watched]) -> Vec<u8> {
    let mut file = bytes::file_of(&[]);
    for (number, watched) in (0..).zip(processes) {
        watched.about.append(&mut file, number);
        let mut script = watched.script.clone();
        script.sampling.is_provisional = true;
        script.builder().append_to(&mut file, number);
        if watched.has_ended {
            frame::append(&mut file, FrameKind::End, number, &[], &[]);
        }
    }
    file
}

/// A process's own trace.
pub struct Trace {
    pub about: meta::Process,
    /// Each thread's system id and events: `+NAME` enters, `-NAME` leaves, and anything else is a mark of rtrace's.
    pub threads: Vec<(u64, Vec<(LocalNs, &'static str)>)>,
}

impl Trace {
    pub fn builder(&self) -> Builder<Vec<u8>> {
        let mut builder = Builder::new(Vec::new(), &self.about);
        let mut ids = std::collections::HashMap::new();
        for (system_id, events) in &self.threads {
            let id = builder.track("", TrackKind::Thread);
            let name = format!("traced {}", id.0);
            builder.define(&meta::Track {
                id,
                kind: TrackKind::Thread,
                device: 0,
                system_id: *system_id,
                name,
            });
            for &(time, text) in events {
                let mut id_of =
                    |text, category| *ids.entry(text).or_insert_with(|| builder.name(text, category));
                let event = match text.split_at(1) {
                    ("+", name) => Event::Enter(id_of(name, Category::User)),
                    ("-", name) => Event::Leave(id_of(name, Category::User)),
                    _ => Event::Detail(Detail::Mark { name: id_of(text, Category::Tracer) }),
                };
                builder.event(id, time, event).unwrap();
            }
        }
        builder
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.builder().finish().unwrap()
    }
}

/// The name that the recorder gives a process's trace.
pub fn trace_name(about: &meta::Process) -> String {
    let recorder = if about.run == RUN { String::new() } else { format!("+{}", run_tag(RUN)) };
    format!("job-{}.{}.r{}.{}{recorder}.rtrace", about.started, run_tag(&about.run), about.rank, about.pid)
}

pub fn sampler_name(sampler_pid: u32) -> String {
    format!("job+samples.{}.r0.{sampler_pid}.rtrace", run_tag(RUN))
}

impl Folder {
    pub(super) fn add_sampler(&self, processes: &[Watched]) -> PathBuf {
        self.write(&sampler_name(1), &sampler_file(processes))
    }

    pub(super) fn add_trace(&self, trace: &Trace) -> PathBuf {
        self.write(&trace_name(&trace.about), &crate::sealed(&trace.bytes()))
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.path().read_dir().unwrap().map(|entry| entry.unwrap().path()));
        files.sort();
        files
    }
}

/// All that a run says of one process.
#[derive(Debug, PartialEq)]
pub struct Seen {
    pub about: meta::Process,
    pub is_finished: bool,
    /// Each track's name, its number of events, and its number of samples of the clock.
    pub tracks: Vec<(String, usize, u64)>,
    pub samples: Option<SampleScript>,
    pub helpers: Vec<Helpers>,
}

pub fn seen(run: &Run) -> Vec<Seen> {
    let mut all = Vec::new();
    for process in run.processes() {
        let mut tracks = Vec::new();
        for track in &process.tracks {
            let samples = track.sampled.as_ref().map_or(0, |thread| thread.summary.samples);
            tracks.push((track.meta.name.clone(), events_of(track).len(), samples));
        }
        all.push(Seen {
            about: process.meta.clone(),
            is_finished: process.finished,
            tracks,
            samples: SampleScript::read(process),
            helpers: process.helpers.clone(),
        });
    }
    all
}

pub fn problems(run: &Run) -> Vec<String> {
    run.problems().iter().map(ToString::to_string).collect()
}

/// A launcher, a tool, two traced ranks of which one pauses, and two ranks with no trace. All have random samples but
/// the helpers. Returns the sampler's file.
pub fn write_random_job(folder: &Folder, rng: &mut fastrand::Rng, most_slices: usize) -> PathBuf {
    let mut watched = vec![Watched::busy("mpirun", 10, MS, 900 * MS), Watched::busy("sed", 11, MS, 2 * MS)];
    for rank in 0..4 {
        let pid = 100 + 10 * rank;
        let mut process = Watched::busy("solver", pid, 3 * MS, 100 * MS).with_rank(rank);
        process.script.threads.extend(SampleScript::random(rng, pid + 1, 4 * MS, most_slices).threads);
        if rank % 2 == 1 {
            let mut trace = process.trace_from(3 * MS + 5);
            if rank == 1 {
                let pause = 4 * MS + rng.u64(..5000);
                trace.threads[0].1.extend([(pause, "rtrace: pause"), (pause + 3000, "rtrace: resume")]);
            }
            folder.add_trace(&trace);
        }
        watched.push(process);
    }
    folder.add_sampler(&watched)
}
