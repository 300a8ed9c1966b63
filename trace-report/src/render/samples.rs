//! A run's samples and its threads' states as lines of JSON.

use std::io::{self, Write};

use trace_core::read::{Process, ProcessSamples, Run, Stacks, ThreadSamples};
use trace_core::samples::{PathId, StateTimes, Trigger};
use trace_core::{LocalNs, TIME_LIMIT};

use super::json;

/// Writes each sampled thread of `run`: its states, the samples of its clock, and then those of each counter.
pub fn write(out: &mut impl Write, run: &Run) -> io::Result<()> {
    for process in run.processes() {
        if let Some(samples) = &process.samples {
            write_process(out, process, samples)?;
        }
    }
    Ok(())
}

fn write_process(out: &mut impl Write, process: &Process, samples: &ProcessSamples) -> io::Result<()> {
    let stacks = samples.read_stacks();
    for track in &process.tracks {
        let Some(thread) = &track.sampled else { continue };
        let line_start = |time: LocalNs| {
            let (rank, pid, track) = (process.meta.rank, process.meta.pid, track.meta.id.0);
            format!(
                r#"{{"rank":{rank},"pid":{pid},"track":{track},"time_ns":{}"#,
                process.run_from_local(time)
            )
        };
        write_states(out, thread, &line_start)?;

        let period_ns = samples.sampling.period_ns;
        for sample in thread.samples(Trigger::CLOCK, 0, TIME_LIMIT) {
            let start = line_start(sample.time);
            let stack = frames_of(&stacks, sample.path).join(",");
            writeln!(out, r#"{start},"event":"sample","period_ns":{period_ns},"stack":[{stack}]}}"#)?;
        }
        for (index, counter) in samples.sampling.counters.iter().enumerate() {
            let fields = format!(r#""name":{},"count":{}"#, json::string(&counter.name), counter.period);
            for sample in thread.samples(Trigger::counter(index), 0, TIME_LIMIT) {
                let start = line_start(sample.time);
                let frame = frames_of(&stacks, sample.path).pop().unwrap_or_default();
                writeln!(out, r#"{start},"event":"counter_sample",{fields},"frame":{frame}}}"#)?;
            }
        }
    }
    Ok(())
}

fn write_states(
    out: &mut impl Write,
    thread: &ThreadSamples,
    line_start: &impl Fn(LocalNs) -> String,
) -> io::Result<()> {
    for slice in thread.states(0, TIME_LIMIT) {
        let start = line_start(slice.start);
        let StateTimes { running_ns, preempted_ns, blocked_ns } = slice.times;
        writeln!(
            out,
            r#"{start},"event":"state","running_ns":{running_ns},"preempted_ns":{preempted_ns},"blocked_ns":{blocked_ns}}}"#
        )?;
    }
    Ok(())
}

/// Each frame of a path as a JSON object, outermost first.
fn frames_of(stacks: &Stacks, path: PathId) -> Vec<String> {
    let mut objects = Vec::new();
    for frame in stacks.frames(path) {
        let function = json::string(&stacks.function(frame.function).name);
        let file = json::string(&frame.file);
        objects.push(format!(r#"{{"function":{function},"file":{file},"line":{}}}"#, frame.line));
    }
    objects
}
