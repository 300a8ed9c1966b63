//! The table with a row for each sample.

use std::io::{self, Write};

use parquet::data_type::ByteArray;
use rustc_hash::FxHashMap;
use trace_core::TIME_LIMIT;
use trace_core::read::{Cancel, FunctionId, Process, ProcessSamples, Run, StackFrame, Stacks};
use trace_core::samples::{PathId, Sampling, Trigger};

use super::table::TableWriter;
use crate::export::common::run_time;

const TEXT_COLUMNS: [&str; 6] = ["event", "track", "function", "binary", "file", "stack"];
const INTEGER_COLUMNS: [&str; 7] =
    ["rank", "pid", "track_id", "time_ns", "line", "weight_ns", "weight_count"];
const FLAG_COLUMNS: [&str; 2] = ["cut", "lost"];

type SampleTable<W> =
    TableWriter<W, { TEXT_COLUMNS.len() }, { INTEGER_COLUMNS.len() }, { FLAG_COLUMNS.len() }>;

pub fn write_samples(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut table = TableWriter::new(out, TEXT_COLUMNS, INTEGER_COLUMNS, FLAG_COLUMNS, [])?;
    for process in run.processes() {
        if let Some(samples) = &process.samples {
            add_process(&mut table, process, samples);
        }
    }
    Cancel::check_here().map_err(io::Error::other)?;
    table.finish()
}

fn add_process<W: Write + Send>(table: &mut SampleTable<W>, process: &Process, samples: &ProcessSamples) {
    let stacks = samples.read_stacks();
    let mut cells_by_path = FxHashMap::default();
    for track in &process.tracks {
        let Some(thread) = &track.sampled else { continue };
        let track_name = ByteArray::from(track.meta.name.as_str());
        for trigger in thread.triggers() {
            let Some(event) = EventCells::of(&samples.sampling, trigger) else { continue };
            let is_of_clock = trigger == Trigger::CLOCK;
            for sample in thread.samples(trigger, 0, TIME_LIMIT) {
                let path = cells_by_path
                    .entry((sample.path, is_of_clock))
                    .or_insert_with(|| PathCells::of(&stacks, sample.path, is_of_clock));
                let texts = [&event.name, &track_name, &path.function, &path.binary, &path.file, &path.stack];
                let integers = [
                    process.meta.rank.into(),
                    process.meta.pid.into(),
                    track.meta.id.0.into(),
                    run_time(process, sample.time),
                    path.line.into(),
                    event.weight_ns,
                    event.weight_count,
                ];
                table.add_row(texts, integers, [path.is_cut, path.is_lost], []);
            }
        }
    }
}

/// What set some samples off. Time and counts are in separate columns, so that no sum can mix them.
struct EventCells {
    name: ByteArray,
    weight_ns: u64,
    weight_count: u64,
}

impl EventCells {
    /// The cells of a trigger, unless it is a counter that is not defined.
    fn of(sampling: &Sampling, trigger: Trigger) -> Option<Self> {
        let Some(index) = trigger.0.checked_sub(1) else {
            return Some(Self { name: "clock".into(), weight_ns: sampling.period_ns, weight_count: 0 });
        };
        let counter = sampling.counters.get(index as usize)?;
        Some(Self { name: counter.name.as_str().into(), weight_ns: 0, weight_count: counter.period })
    }
}

/// A stack, and its innermost frame.
struct PathCells {
    function: ByteArray,
    binary: ByteArray,
    file: ByteArray,
    line: u32,
    stack: ByteArray,
    is_cut: bool,
    is_lost: bool,
}

impl PathCells {
    fn of(stacks: &Stacks, path: PathId, is_of_clock: bool) -> Self {
        let frames = stacks.frames(path);
        let lacks_callers = frames[0].function == FunctionId::CUT;
        // A counter's sample never has callers, and so is no cut stack.
        let shown = if lacks_callers && !is_of_clock { &frames[1..] } else { &frames[..] };
        let name_of = |frame: &StackFrame| stacks.function(frame.function).name.replace(';', ":");
        let innermost = &frames[frames.len() - 1];
        let function = stacks.function(innermost.function);
        Self {
            function: ByteArray::from(&*function.name),
            binary: ByteArray::from(&*function.binary),
            file: ByteArray::from(&*innermost.file),
            line: innermost.line,
            stack: shown.iter().map(name_of).collect::<Vec<_>>().join(";").as_str().into(),
            is_cut: lacks_callers && is_of_clock,
            is_lost: innermost.function == FunctionId::LOST,
        }
    }
}
