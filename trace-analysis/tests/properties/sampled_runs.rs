//! Small sampled runs, made up from a seed. Their times are so short that a model can look at every nanosecond.

use std::ops::Range;

use fastrand::Rng;
use trace_analysis::Scope;
use trace_core::codec::SampleBuilder;
use trace_core::samples::{
    PathId, SampledCounter, SampledThread, Sampling, SourceFrame, StateSlice, StateTimes, Trigger,
};
use trace_core::{Event, LocalNs, NameId, TrackKind};

use crate::script::{Events, Script};

pub const PERIOD_NS: u64 = 20;
pub const COUNTER_PERIOD: u64 = 1000;
/// Every run starts here, with the first state of its first thread.
pub const ORIGIN: LocalNs = 500;
/// No run lasts until this time.
pub const END: LocalNs = 6000;

/// A sampled stack.
#[derive(Clone)]
pub enum Stack {
    Lost,
    /// Each frame is a function and a line, outermost first.
    Found {
        is_cut: bool,
        frames: Vec<(&'static str, u32)>,
    },
}

/// What the sampler saw of one thread.
#[derive(Clone, Default)]
pub struct SampledScript {
    pub slices: Vec<StateSlice>,
    pub samples: Vec<(LocalNs, Stack)>,
    /// The time and the function of each sample of the one counter.
    pub faults: Vec<(LocalNs, &'static str)>,
    pub unsampled_ns: u64,
}

/// One process. The sampled threads go with the script's tracks in order, and the first is the main thread.
#[derive(Clone)]
pub struct SampledProcess {
    pub script: Script,
    pub threads: Vec<SampledScript>,
}

pub fn slice(start: LocalNs, [running_ns, preempted_ns, blocked_ns]: [u64; 3]) -> StateSlice {
    StateSlice { start, times: StateTimes { running_ns, preempted_ns, blocked_ns } }
}

fn source_frame(function: &str, line: u32) -> [SourceFrame; 1] {
    let file = if line == 0 { String::new() } else { format!("{function}.c") };
    [SourceFrame { function: function.into(), file: file.into(), line, ..SourceFrame::default() }]
}

impl SampledProcess {
    /// A process whose threads have these events. None of them is sampled yet.
    pub fn new(rank: u32, events: Vec<Events>, chunk_events: usize) -> Self {
        let mut script = Script::new(chunk_events);
        script.process.rank = rank;
        script.process.pid = 1;
        script.tracks = events.into_iter().map(|events| (TrackKind::Thread, events)).collect();
        Self { script, threads: Vec::new() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut builder = self.script.builder();
        if !self.threads.is_empty() {
            builder.add_samples(self.samples(false));
        }
        builder.finish().unwrap()
    }

    pub fn samples(&self, is_provisional: bool) -> SampleBuilder {
        let counters = vec![SampledCounter { name: "page-faults".into(), period: COUNTER_PERIOD }];
        let sampling = Sampling { period_ns: PERIOD_NS, counters, is_provisional, ..Sampling::default() };
        let mut builder = SampleBuilder::new(sampling, "/bin/app");
        for (system_id, thread) in (1..).zip(&self.threads) {
            let id = builder.thread(SampledThread {
                system_id,
                unsampled_ns: thread.unsampled_ns,
                ..Default::default()
            });
            for slice in &thread.slices {
                builder.state(id, slice.start, slice.times);
            }
            for (time, stack) in &thread.samples {
                let path = path_of(&mut builder, stack);
                builder.sample(id, Trigger::CLOCK, *time, path);
            }
            for &(time, function) in &thread.faults {
                let path = builder.step(PathId::CUT, &source_frame(function, 1));
                builder.sample(id, Trigger::counter(0), time, path);
            }
        }
        builder
    }
}

fn path_of(builder: &mut SampleBuilder, stack: &Stack) -> PathId {
    let Stack::Found { is_cut, frames } = stack else { return PathId::LOST };
    let mut path = if *is_cut { PathId::CUT } else { builder.path(&[]) };
    for &(function, line) in frames {
        path = builder.step(path, &source_frame(function, line));
    }
    path
}

/// Nested calls from `start` on. Some may be left open.
fn random_events(rng: &mut Rng, start: LocalNs) -> Events {
    let mut events = Vec::new();
    let mut open = Vec::new();
    let mut now = start;
    for _ in 0..rng.usize(1..120) {
        if open.is_empty() || (open.len() < 4 && rng.bool()) {
            open.push(NameId(rng.u32(1..=12)));
            events.push((now, Event::Enter(open[open.len() - 1])));
        } else {
            events.push((now, Event::Leave(open.pop().unwrap())));
        }
        now += rng.u64(..30);
    }
    if rng.u8(..4) > 0 {
        events.extend(open.into_iter().rev().map(|name| (now, Event::Leave(name))));
    }
    events
}

fn random_function(rng: &mut Rng) -> &'static str {
    ["main", "solve", "walk", "pack", "exp"][rng.usize(..5)]
}

fn random_stack(rng: &mut Rng) -> Stack {
    if rng.u8(..15) == 0 {
        return Stack::Lost;
    }
    let frames = (0..rng.usize(1..6)).map(|_| (random_function(rng), rng.u32(..3))).collect();
    Stack::Found { is_cut: rng.u8(..8) == 0, frames }
}

/// A thread that lives through `life`, with some pauses. With `mixes`, slices may have several states.
fn random_thread(rng: &mut Rng, life: Range<LocalNs>, mixes: bool) -> SampledScript {
    let mut thread = SampledScript { unsampled_ns: rng.u64(..PERIOD_NS), ..SampledScript::default() };
    let mut now = life.start;
    while now < life.end {
        let mut times = if mixes { [(); 3].map(|()| rng.u64(..50)) } else { [0; 3] };
        times[rng.usize(..3)] = rng.u64(1..200);
        thread.slices.push(slice(now, times));
        for period in 1..=times[0] / PERIOD_NS {
            let time = now + period * PERIOD_NS - 1;
            // The other periods end in the kernel.
            if rng.u8(..5) > 0 {
                thread.samples.push((time, random_stack(rng)));
            }
            if rng.u8(..3) == 0 {
                thread.faults.push((time, random_function(rng)));
            }
        }
        now += times.iter().sum::<u64>();
        if now + 100 < life.end && rng.u8(..8) == 0 {
            now += rng.u64(1..100);
        }
    }
    thread
}

/// Three ranks. The first has a dormant thread and one without events, the second only samples, and the third none.
pub fn random_sampled_run(rng: &mut Rng, mixes: bool) -> Vec<SampledProcess> {
    let chunk_events = rng.usize(1..12);
    let busy_threads = |rng: &mut Rng| [600, 900].map(|start| random_events(rng, start)).to_vec();
    let mut both = SampledProcess::new(0, busy_threads(rng), chunk_events);
    for start in [ORIGIN, 800, 700] {
        let end = rng.u64(1000..4000);
        both.threads.push(random_thread(rng, start..end, mixes));
    }
    let slices = vec![slice(600, [3, 0, 0]), slice(603, [0, 0, 1500]), slice(2200, [0, 0, 900])];
    both.threads.push(SampledScript { slices, ..SampledScript::default() });

    let mut only_sampled = SampledProcess::new(1, Vec::new(), chunk_events);
    only_sampled.threads.push(random_thread(rng, 700..3000, mixes));
    vec![both, only_sampled, SampledProcess::new(2, busy_threads(rng), chunk_events)]
}

/// The whole run and `count` more scopes, each with its times on the processes' clock.
pub fn random_windows(rng: &mut Rng, count: usize) -> Vec<(Scope, Range<LocalNs>)> {
    let mut scopes = vec![(Scope::default(), 0..END)];
    for _ in 0..count {
        let from = rng.u64(..3000);
        let to = from + rng.u64(1..2500);
        let ranks = ["all", "0", "1-2"][rng.usize(..3)].parse().unwrap();
        scopes.push((
            Scope { ranks, from: Some(from as i64), to: Some(to as i64) },
            ORIGIN + from..ORIGIN + to,
        ));
    }
    scopes
}
