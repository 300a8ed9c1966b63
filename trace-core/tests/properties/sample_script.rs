//! A process's samples as plain lists: made at random, written to a trace, and read back from a run.

use std::collections::BTreeMap;

use fastrand::Rng;
use trace_core::codec::SampleBuilder;
use trace_core::read::{Process, Stacks, ThreadSamples};
use trace_core::samples::{
    PathId, SampledCounter, SampledThread, Sampling, SourceFrame, StateSlice, StateTimes, Trigger,
};
use trace_core::{LocalNs, TIME_LIMIT};

pub const BINARY: &str = "/opt/solver";
pub const PERIOD_NS: u64 = 4000;
const FUNCTIONS: [&str; 6] = ["main", "solve", "a;b \"c\"", "résidu", "std::sort<int>", "step"];

/// The functions of a stack with their lines, outermost first. A cut stack starts with `[cut]`, and a lost one is `[lost]`.
pub type Stack = Vec<(String, u32)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ThreadScript {
    pub system_id: u64,
    pub unsampled_ns: u64,
    /// No trigger's list is empty.
    pub samples: BTreeMap<Trigger, Vec<(LocalNs, Stack)>>,
    pub slices: Vec<StateSlice>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SampleScript {
    pub sampling: Sampling,
    /// The main thread comes first.
    pub threads: Vec<ThreadScript>,
}

/// The file in which a function is.
pub fn file_of(function: &str) -> String {
    format!("{}.c", function.len())
}

fn random_stack(rng: &mut Rng) -> Stack {
    let mut stack = match rng.u8(..10) {
        0 => return vec![("[lost]".into(), 0)],
        1 | 2 => vec![("[cut]".into(), 0)],
        _ => Vec::new(),
    };
    for _ in 0..rng.usize(1..5) {
        stack.push((FUNCTIONS[rng.usize(..FUNCTIONS.len())].into(), rng.u32(1..4)));
    }
    stack
}

/// One state or a mix of them, and never empty.
pub fn random_times(rng: &mut Rng, most_ns: u64) -> StateTimes {
    let states = rng.u8(1..8);
    let mut ns_of = |bit: u8| if states & bit == 0 { 0 } else { rng.u64(1..=most_ns) };
    StateTimes { running_ns: ns_of(1), preempted_ns: ns_of(2), blocked_ns: ns_of(4) }
}

impl ThreadScript {
    /// A thread with `len` slices from `start` on, a few gaps between them, and samples within them.
    pub fn random(rng: &mut Rng, system_id: u64, start: LocalNs, len: usize) -> Self {
        let mut thread = Self { system_id, unsampled_ns: rng.u64(..PERIOD_NS), ..Self::default() };
        let mut time = start;
        for _ in 0..len {
            let slice = StateSlice { start: time, times: random_times(rng, PERIOD_NS) };
            for trigger in [Trigger::CLOCK, Trigger::counter(0)] {
                let at = rng.u64(slice.start..slice.end());
                // Two samples may have one time.
                for _ in 0..rng.usize(..3) {
                    thread.samples.entry(trigger).or_default().push((at, random_stack(rng)));
                }
            }
            time = slice.end() + if rng.u8(..20) == 0 { rng.u64(..PERIOD_NS) } else { 0 };
            thread.slices.push(slice);
        }
        thread
    }

    /// A thread that runs in `function` for all of `start..end`, with a sample in the middle of each tenth.
    pub fn busy(system_id: u64, function: &str, start: LocalNs, end: LocalNs) -> Self {
        let time_of = |tenth: u64| start + (end - start) * (2 * tenth + 1) / 20;
        let samples = (0..10).map(|tenth| (time_of(tenth), vec![(function.to_string(), 1)])).collect();
        let times = StateTimes { running_ns: end - start, ..StateTimes::default() };
        let slices = vec![StateSlice { start, times }];
        Self { system_id, unsampled_ns: 0, samples: [(Trigger::CLOCK, samples)].into(), slices }
    }

    pub fn read(thread: &ThreadSamples, stacks: &Stacks) -> Self {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for trigger in thread.triggers() {
            for sample in thread.samples(trigger, 0, TIME_LIMIT) {
                samples.entry(trigger).or_default().push((sample.time, stack_of(stacks, sample.path)));
            }
        }
        let SampledThread { system_id, unsampled_ns, .. } = thread.summary.thread;
        Self { system_id, unsampled_ns, samples, slices: thread.states(0, TIME_LIMIT).collect() }
    }

    pub fn clock_times(&self) -> Vec<LocalNs> {
        self.samples.get(&Trigger::CLOCK).into_iter().flatten().map(|(time, _)| *time).collect()
    }

    pub fn state_times(&self) -> StateTimes {
        let mut times = StateTimes::default();
        for slice in &self.slices {
            times.add(&slice.times);
        }
        times
    }
}

pub fn stack_of(stacks: &Stacks, path: PathId) -> Stack {
    let frames = stacks.frames(path).into_iter();
    frames.map(|frame| (stacks.function(frame.function).name.to_string(), frame.line)).collect()
}

impl SampleScript {
    pub fn new(threads: Vec<ThreadScript>) -> Self {
        let counters = vec![SampledCounter { name: "page-faults".into(), period: 100 }];
        Self { sampling: Sampling { period_ns: PERIOD_NS, counters, ..Sampling::default() }, threads }
    }

    /// Three threads, whose system ids count from `pid`, with at most `most_slices` each.
    pub fn random(rng: &mut Rng, pid: u32, start: LocalNs, most_slices: usize) -> Self {
        let mut threads = Vec::new();
        for number in 0..3 {
            let len = rng.usize(most_slices.div_ceil(2)..=most_slices);
            threads.push(ThreadScript::random(rng, u64::from(pid) + number, start + 500 * number, len));
        }
        Self::new(threads)
    }

    /// The samples of a process, with its threads in the order of its tracks.
    pub fn read(process: &Process) -> Option<Self> {
        let samples = process.samples.as_ref()?;
        let threads = process.tracks.iter().filter_map(|track| track.sampled.as_ref());
        let threads = threads.map(|thread| ThreadScript::read(thread, samples.stacks())).collect();
        let sampling = Sampling { is_provisional: false, starts_paused: false, ..samples.sampling.clone() };
        Some(Self { sampling, threads })
    }

    pub fn builder(&self) -> SampleBuilder {
        let mut builder = SampleBuilder::new(self.sampling.clone(), BINARY);
        for thread in &self.threads {
            let ThreadScript { system_id, unsampled_ns, .. } = *thread;
            let name = format!("worker {system_id}");
            let id = builder.thread(SampledThread {
                id: 0,
                system_id,
                unsampled_ns,
                name,
                allowed_cpus: Vec::new(),
            });
            for (&trigger, samples) in &thread.samples {
                for (time, stack) in samples {
                    let path = path_of(&mut builder, stack);
                    builder.sample(id, trigger, *time, path);
                }
            }
            for slice in &thread.slices {
                builder.state(id, slice.start, slice.times);
            }
        }
        builder
    }
}

/// The path of a stack. A function with line 3 is inlined into its caller.
fn path_of(builder: &mut SampleBuilder, stack: &Stack) -> PathId {
    let (mut path, functions) = match stack[0].0.as_str() {
        "[lost]" => return PathId::LOST,
        "[cut]" => (PathId::CUT, &stack[1..]),
        _ => (builder.path(&[]), &stack[..]),
    };
    let source_frame = |(function, line): &(String, u32)| SourceFrame {
        function: function.as_str().into(),
        function_file: file_of(function).into(),
        file: file_of(function).into(),
        line: *line,
    };
    for of_address in functions.chunk_by(|_, (_, line)| *line == 3) {
        path = builder.step(path, &Vec::from_iter(of_address.iter().map(source_frame)));
    }
    path
}
