//! Call trees and comparisons of runs whose samples are written down one stack at a time.

mod diff;
mod scaling;
mod trees;

use tempfile::TempDir;
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::samples::{PathId, SampledThread, Sampling, SourceFrame, StateTimes, Trigger};
use trace_core::{Category, Detail, Event, NameId, TrackId, TrackKind, meta};
use trace_report::page::Page;

const MS: u64 = 1_000_000;

/// One process with one thread, which is recorded as time passes.
struct Recorder {
    builder: Builder<Vec<u8>>,
    samples: SampleBuilder,
    track: TrackId,
    thread: u32,
    period_ns: u64,
    now: u64,
    open: Vec<NameId>,
    /// The id for the next name that has more than a text.
    next_name: u32,
}

impl Recorder {
    fn new(period_ns: u64) -> Self {
        let process = meta::Process { pid: 1, world_size: 1, run: "run".into(), ..meta::Process::default() };
        let mut builder = Builder::new(Vec::new(), &process);
        let track = builder.track("main", TrackKind::Thread);
        let mut samples = SampleBuilder::new(Sampling { period_ns, ..Sampling::default() }, "/bin/app");
        let thread = samples.thread(SampledThread { system_id: 1, ..SampledThread::default() });
        Self { builder, samples, track, thread, period_ns, now: 0, open: Vec::new(), next_name: 1 }
    }

    fn define(&mut self, text: &str, category: Category, caller: NameId) -> NameId {
        let id = NameId(self.next_name);
        self.next_name += 1;
        self.builder.define(&meta::Name { caller, ..meta::Name::classified(id, text.into(), category) });
        id
    }

    fn enter(&mut self, region: &str, category: Category) -> &mut Self {
        let name = self.define(region, category, NameId::NONE);
        self.open.push(name);
        self.builder.event(self.track, self.now, Event::Enter(name)).unwrap();
        self
    }

    /// Enters an MPI call that the functions in `callers` lead to.
    fn enter_mpi(&mut self, call: &str, callers: &str) -> &mut Self {
        let mut site = NameId::NONE;
        for caller in callers.split(' ') {
            site = self.define(caller, Category::User, site);
        }
        self.enter(call, Category::Mpi);
        self.builder.event(self.track, self.now, Event::Detail(Detail::CallSite { name: site })).unwrap();
        self
    }

    fn leave(&mut self) -> &mut Self {
        self.builder.event(self.track, self.now, Event::Leave(self.open.pop().unwrap())).unwrap();
        self
    }

    /// Runs for so many samples with the functions in `stack`, which may start with `[cut]` or be `[lost]`.
    fn run(&mut self, stack: &str, samples: u64) -> &mut Self {
        let mut path = self.samples.path(&[]);
        for function in stack.split(' ') {
            path = match function {
                "[cut]" => PathId::CUT,
                "[lost]" => PathId::LOST,
                _ => self
                    .samples
                    .step(path, &[SourceFrame { function: function.into(), ..Default::default() }]),
            };
        }
        for _ in 0..samples {
            self.samples.sample(self.thread, Trigger::CLOCK, self.now + self.period_ns / 2, path);
            self.now += self.period_ns;
        }
        self
    }

    /// Lets time pass with no samples.
    fn wait(&mut self, ns: u64) -> &mut Self {
        self.now += ns;
        self
    }

    fn finish(mut self) -> Recorded {
        self.samples.state(self.thread, 0, StateTimes { running_ns: self.now, ..StateTimes::default() });
        self.builder.add_samples(self.samples);
        Recorded::open(self.builder)
    }

    fn finish_without_samples(self) -> Recorded {
        Recorded::open(self.builder)
    }
}

/// A run, which lasts as long as its directory.
struct Recorded {
    run: Run,
    _dir: TempDir,
}

impl Recorded {
    fn open(builder: Builder<Vec<u8>>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("0.rtrace"), builder.finish().unwrap()).unwrap();
        Self { run: Run::read_native(&[dir.path()], &Options::default()).unwrap(), _dir: dir }
    }
}

/// A page's lines.
fn lines_of(page: &Page) -> Vec<String> {
    let mut bytes = Vec::new();
    trace_report::render::text::write_page(&mut bytes, page).unwrap();
    String::from_utf8(bytes).unwrap().lines().map(String::from).collect()
}
