//! A made-up program that is run on paper. It knows which functions and regions are open at each of its samples.

use std::collections::BTreeMap;

use fastrand::Rng;
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::samples::{PathId, SampledThread, Sampling, SourceFrame, StateTimes, Trigger};
use trace_core::{Category, Detail, Event, NameId, TrackId, TrackKind, meta};

pub const PERIOD_NS: u64 = 37;
const FUNCTIONS: usize = 8;
const DEEPEST: usize = 6;
/// Function number `n` has the lines from `n` times this on.
const LINES_PER_FUNCTION: u32 = 100;
const ANNOTATION_LINE: u32 = 10;
const SOURCE_FILE: &str = "/src/app.c";

/// What a function records of itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Recording {
    Nothing,
    Hook,
    /// A hook whose region has a qualifier.
    Homonym,
    /// An annotation around its whole body.
    Annotation,
}

/// One function on the stack.
#[derive(Clone, Copy)]
pub struct Call {
    number: usize,
    pub recording: Recording,
    line: u32,
}

impl Call {
    pub fn function(&self) -> String {
        if self.number == 0 { "main".into() } else { format!("f{}", self.number) }
    }

    pub fn region(&self) -> Option<String> {
        match self.recording {
            Recording::Nothing => None,
            Recording::Hook => Some(self.function()),
            Recording::Homonym => Some(format!("{} (app.c)", self.function())),
            Recording::Annotation => Some(format!("phase {}", self.number)),
        }
    }

    fn first_line(&self) -> u32 {
        self.number as u32 * LINES_PER_FUNCTION
    }
}

/// Where a thread is.
#[derive(Clone)]
pub struct Position {
    pub stack: Vec<Call>,
    pub is_in_mpi: bool,
}

/// What one rank did.
#[derive(Default)]
pub struct Truth {
    /// Each sample's time and place.
    pub samples: Vec<(u64, Position)>,
    /// The start and the end of each span, and where its thread was just after the start.
    pub spans: Vec<(u64, u64, Position)>,
}

/// Three ranks of one random program, with what each did. All start at time 0.
pub fn random_program(rng: &mut Rng) -> (Vec<Vec<u8>>, Vec<Truth>) {
    use Recording::{Annotation, Homonym, Hook, Nothing};
    let recordings =
        [(); FUNCTIONS].map(|()| [Nothing, Nothing, Nothing, Hook, Homonym, Annotation][rng.usize(..6)]);
    (0..3).map(|rank| run_rank(rng, rank, recordings)).unzip()
}

fn run_rank(rng: &mut Rng, rank: u32, recordings: [Recording; FUNCTIONS]) -> (Vec<u8>, Truth) {
    let process = meta::Process { rank, world_size: 3, pid: 1, ..crate::script::Script::new(1).process };
    let mut builder = Builder::new(Vec::new(), &process).with_chunk_events(rng.usize(1..40));
    let sampling = Sampling { period_ns: PERIOD_NS, ..Sampling::default() };
    let mut samples = SampleBuilder::new(sampling, "/bin/app");
    let mut names = BTreeMap::new();
    let mut truth = Truth::default();
    for system_id in 1..=rng.u64(1..=2) {
        let track = builder.track("thread", TrackKind::Thread);
        let thread = samples.thread(SampledThread { system_id, ..SampledThread::default() });
        let mut runner = Runner {
            rng,
            recordings,
            builder: &mut builder,
            samples: &mut samples,
            names: &mut names,
            truth: &mut truth,
            track,
            thread,
            now: 0,
            position: Position { stack: Vec::new(), is_in_mpi: false },
        };
        runner.call(0);
        let running_ns = runner.now;
        samples.state(thread, 0, StateTimes { running_ns, ..StateTimes::default() });
    }
    builder.add_samples(samples);
    (builder.finish().unwrap(), truth)
}

/// Runs one thread.
struct Runner<'a> {
    rng: &'a mut Rng,
    recordings: [Recording; FUNCTIONS],
    builder: &'a mut Builder<Vec<u8>>,
    samples: &'a mut SampleBuilder,
    /// By text, line and caller.
    names: &'a mut BTreeMap<(String, u32, NameId), NameId>,
    truth: &'a mut Truth,
    track: TrackId,
    thread: u32,
    now: u64,
    position: Position,
}

impl Runner<'_> {
    fn call(&mut self, number: usize) {
        let call = Call { number, recording: self.recordings[number], line: 0 };
        self.position.stack.push(call);
        let start = self.now;
        let line = call.first_line() + ANNOTATION_LINE;
        let region = call.region().map(|text| self.name(&text, Category::User, line, NameId::NONE));
        if let Some(region) = region {
            self.event(Event::Enter(region));
        }
        let steps = if number == 0 && self.position.stack.len() == 1 { 25 } else { self.rng.usize(1..4) };
        for _ in 0..steps {
            self.position.stack.last_mut().unwrap().line = line + self.rng.u32(1..4);
            match self.rng.u8(..5) {
                0 => self.call_mpi(),
                1..=2 if self.position.stack.len() < DEEPEST => {
                    let callee = self.rng.usize(1..FUNCTIONS);
                    self.call(callee);
                }
                _ => self.work(),
            }
        }
        if let Some(region) = region {
            self.event(Event::Leave(region));
            self.truth.spans.push((start, self.now, self.position.clone()));
        }
        self.position.stack.pop();
    }

    fn call_mpi(&mut self) {
        let mut site = NameId::NONE;
        for call in self.position.stack.clone() {
            site = self.name(&call.function(), Category::User, call.line, site);
        }
        let region = self.name("MPI_Recv", Category::Mpi, 0, NameId::NONE);
        let start = self.now;
        self.position.is_in_mpi = true;
        self.event(Event::Enter(region));
        self.event(Event::Detail(Detail::CallSite { name: site }));
        self.work();
        // The call sleeps, and so has no samples.
        self.now += self.rng.u64(..200);
        self.event(Event::Leave(region));
        self.truth.spans.push((start, self.now, self.position.clone()));
        self.position.is_in_mpi = false;
    }

    fn work(&mut self) {
        let end = self.now + self.rng.u64(1..120);
        for time in (self.now.next_multiple_of(PERIOD_NS)..end).step_by(PERIOD_NS as usize) {
            let path = self.stack();
            self.samples.sample(self.thread, Trigger::CLOCK, time, path);
            self.truth.samples.push((time, self.position.clone()));
        }
        self.now = end;
    }

    fn stack(&mut self) -> PathId {
        let frame = |function: &str, line| SourceFrame {
            function: function.into(),
            file: SOURCE_FILE.into(),
            line,
            ..SourceFrame::default()
        };
        let mut path = self.samples.path(&[]);
        for call in &self.position.stack {
            path = self.samples.step(path, &[frame(&call.function(), call.line)]);
        }
        if self.position.is_in_mpi {
            path = self.samples.step(path, &[frame("PMPI_Recv", 0), frame("progress", 0)]);
        }
        path
    }

    fn name(&mut self, text: &str, category: Category, line: u32, caller: NameId) -> NameId {
        let next_id = NameId(self.names.len() as u32 + 1);
        *self.names.entry((text.into(), line, caller)).or_insert_with(|| {
            let name = meta::Name::classified(next_id, text.into(), category);
            // A compiler's `__FILE__` is often relative, and its debugging information is not.
            self.builder.define(&meta::Name { file: "app.c".into(), line, caller, ..name });
            next_id
        })
    }

    fn event(&mut self, event: Event) {
        self.builder.event(self.track, self.now, event).unwrap();
    }
}
