//! speedscope's JSON. Each thread is a profile of exact spans, and another of samples. So is each lane of a device.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::json;
use trace_analysis::base::{SpanBegin, SpanEnd, SpanStream, SpanVisitor};
use trace_core::read::{Cancel, Process, ProcessSamples, Run, Stacks, ThreadSamples, Track};
use trace_core::samples::Trigger;
use trace_core::{LocalNs, NameId, Span, TIME_LIMIT};

use super::common::{process_title, run_time};

/// speedscope knows its format by this text. It is never fetched.
const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";

pub fn write(run: &Run, mut out: impl Write) -> io::Result<()> {
    write!(out, r#"{{"$schema":"{SCHEMA}","exporter":"rtrace","profiles":["#)?;
    let mut writer = Writer { out, frames: Frames::default(), profile_count: 0 };
    for process in run.processes() {
        let stacks = process.samples.as_ref().map(ProcessSamples::read_stacks);
        for track in &process.tracks {
            let title = format!("{}: {}", process_title(process), track.meta.name);
            writer.add_spans(process, track, &title)?;
            if let (Some(samples), Some(stacks), Some(thread)) = (&process.samples, &stacks, &track.sampled) {
                writer.add_samples(thread, stacks, samples.sampling.period_ns, &title)?;
            }
        }
    }
    Cancel::check_here().map_err(io::Error::other)?;
    let frames = writer.frames.into_json();
    writeln!(writer.out, r#"],"shared":{{"frames":{frames}}}}}"#)
}

/// The names that all profiles share, each with its file.
#[derive(Default)]
struct Frames {
    indexes: BTreeMap<(String, String), usize>,
}

impl Frames {
    fn index_of(&mut self, name: &str, file: &str) -> usize {
        let next = self.indexes.len();
        *self.indexes.entry((name.into(), file.into())).or_insert(next)
    }

    fn into_json(self) -> serde_json::Value {
        let mut frames = Vec::from_iter(self.indexes);
        frames.sort_by_key(|&(_, index)| index);
        let as_json = |((name, file), _): ((String, String), usize)| {
            if file.is_empty() { json!({"name": name}) } else { json!({"name": name, "file": file}) }
        };
        frames.into_iter().map(as_json).collect()
    }
}

/// A span's opening or its closing.
struct Edge {
    is_opening: bool,
    time: LocalNs,
    name: NameId,
}

/// The edges of one track, by lane. A thread has one lane.
#[derive(Default)]
struct Edges(BTreeMap<u32, Vec<Edge>>);

impl SpanVisitor for Edges {
    fn begin(&mut self, span: SpanBegin) {
        self.0.entry(0).or_default().push(Edge { is_opening: true, time: span.time, name: span.name });
    }

    fn end(&mut self, span: SpanEnd) {
        self.0.entry(0).or_default().push(Edge { is_opening: false, time: span.end, name: span.name });
    }

    fn interval(&mut self, Span { depth, start, end, name, .. }: Span, _: u64) {
        let edges =
            [Edge { is_opening: true, time: start, name }, Edge { is_opening: false, time: end, name }];
        self.0.entry(depth).or_default().extend(edges);
    }
}

struct Writer<W> {
    out: W,
    frames: Frames,
    profile_count: usize,
}

impl<W: Write> Writer<W> {
    fn begin_profile(&mut self, kind: &str, title: &str, [start, end]: [u64; 2]) -> io::Result<()> {
        let separator = if self.profile_count > 0 { "," } else { "" };
        self.profile_count += 1;
        let title = json!(title);
        writeln!(self.out, "{separator}")?;
        write!(
            self.out,
            r#"{{"type":"{kind}","name":{title},"unit":"nanoseconds","startValue":{start},"endValue":{end},"#
        )
    }

    fn add_spans(&mut self, process: &Process, track: &Track, title: &str) -> io::Result<()> {
        let mut lanes = Edges::default();
        SpanStream::new(track).read_all(&mut lanes).map_err(io::Error::other)?;
        let mut frame_of_name = FxHashMap::default();
        for (lane, mut edges) in lanes.0 {
            if !track.is_nested() {
                let (intervals, _) = edges.as_chunks_mut::<2>();
                intervals.sort_by_key(|[opening, closing]| (opening.time, closing.time));
            }
            let title = if lane == 0 { title.into() } else { format!("{title}, lane {lane}") };
            let ends = [&edges[0], &edges[edges.len() - 1]].map(|edge| run_time(process, edge.time));
            self.begin_profile("evented", &title, ends)?;
            write!(self.out, r#""events":["#)?;
            for (index, edge) in edges.iter().enumerate() {
                let frame = *frame_of_name.entry(edge.name).or_insert_with(|| {
                    let name = process.names().get(edge.name);
                    self.frames.index_of(&name.text, &name.file)
                });
                let separator = if index > 0 { "," } else { "" };
                let kind = if edge.is_opening { "O" } else { "C" };
                let time = run_time(process, edge.time);
                write!(self.out, r#"{separator}{{"type":"{kind}","frame":{frame},"at":{time}}}"#)?;
            }
            write!(self.out, "]}}")?;
        }
        Ok(())
    }

    /// Each sample weighs one period. Neighbours with one stack are joined.
    fn add_samples(
        &mut self,
        thread: &ThreadSamples,
        stacks: &Stacks,
        period_ns: u64,
        title: &str,
    ) -> io::Result<()> {
        let paths = Vec::from_iter(thread.samples(Trigger::CLOCK, 0, TIME_LIMIT).map(|sample| sample.path));
        if paths.is_empty() {
            return Ok(());
        }
        let length_ns = period_ns.saturating_mul(paths.len() as u64);
        self.begin_profile("sampled", &format!("{title}, sampled"), [0, length_ns])?;
        write!(self.out, r#""samples":["#)?;
        let mut stack_of_path = FxHashMap::default();
        let mut weights = Vec::new();
        for alike in paths.chunk_by(|a, b| a == b) {
            let stack = stack_of_path.entry(alike[0]).or_insert_with(|| {
                let functions =
                    stacks.frames(alike[0]).into_iter().map(|frame| stacks.function(frame.function));
                json!(Vec::from_iter(
                    functions.map(|function| self.frames.index_of(&function.name, &function.file))
                ))
            });
            let separator = if weights.is_empty() { "" } else { "," };
            write!(self.out, "{separator}{stack}")?;
            weights.push(period_ns.saturating_mul(alike.len() as u64));
        }
        write!(self.out, r#"],"weights":{}}}"#, json!(weights))
    }
}
