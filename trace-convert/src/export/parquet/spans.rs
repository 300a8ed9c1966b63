//! The table with a row for each span.

use std::io::{self, Write};

use parquet::data_type::ByteArray;
use rustc_hash::FxHashMap;
use trace_analysis::base::{Ending, SpanBegin, SpanEnd, SpanStream, SpanVisitor};
use trace_core::read::{Process, Run, Track};
use trace_core::{LocalNs, NameId, Span, TrackKind};

use super::table::TableWriter;
use crate::export::common::run_time;

const TEXT_COLUMNS: [&str; 5] = ["name", "kind", "category", "track", "caller"];
const INTEGER_COLUMNS: [&str; 8] =
    ["rank", "pid", "track_id", "depth", "start_ns", "duration_ns", "exclusive_ns", "calls"];
const FLAG_COLUMNS: [&str; 2] = ["finished", "outermost"];

type SpanTable<W> = TableWriter<W, { TEXT_COLUMNS.len() }, { INTEGER_COLUMNS.len() }, { FLAG_COLUMNS.len() }>;

pub fn write_spans(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut table = TableWriter::new(out, TEXT_COLUMNS, INTEGER_COLUMNS, FLAG_COLUMNS, [])?;
    for process in run.processes() {
        let names = name_cells(process);
        // Every span that a track begins also ends, so all counts are 0 again for the next track.
        let mut open_counts = vec![0; names.len()];
        for track in &process.tracks {
            let mut rows = TrackRows {
                table: &mut table,
                process,
                track,
                names: &names,
                open_counts: &mut open_counts,
                kind: kind_label(track.meta.kind).into(),
                track_name: track.meta.name.as_str().into(),
                no_caller: "".into(),
                children_ns: Vec::new(),
            };
            SpanStream::new(track).read_all(&mut rows).map_err(io::Error::other)?;
        }
    }
    table.finish()
}

fn kind_label(kind: TrackKind) -> &'static str {
    match kind {
        TrackKind::Thread => "host",
        TrackKind::Device => "device",
        TrackKind::Async => "async",
    }
}

/// A name, ready for the table.
struct NameCells {
    text: ByteArray,
    category: ByteArray,
    /// The first slot whose name has this text. A region may have several ids, and is within itself whichever it has.
    first_slot: usize,
}

/// The cells of each name of a process, indexed by its slot.
fn name_cells(process: &Process) -> Vec<NameCells> {
    let mut first_slots = FxHashMap::default();
    let cells = process.names().all().iter().enumerate().map(|(slot, name)| NameCells {
        text: name.text.as_str().into(),
        category: name.category.label().into(),
        first_slot: *first_slots.entry(&name.text).or_insert(slot),
    });
    cells.collect()
}

/// What differs among the rows of one track.
struct SpanRow {
    name: NameId,
    site: NameId,
    depth: usize,
    start: LocalNs,
    duration_ns: u64,
    children_ns: u64,
    calls: u64,
    is_finished: bool,
}

/// Adds the rows of one track.
struct TrackRows<'a, W: Write + Send> {
    table: &'a mut SpanTable<W>,
    process: &'a Process,
    track: &'a Track,
    names: &'a [NameCells],
    /// By the first slot of a text, how many spans with that text are open.
    open_counts: &'a mut [u32],
    kind: ByteArray,
    track_name: ByteArray,
    no_caller: ByteArray,
    /// For each open span, the time of its children so far.
    children_ns: Vec<u64>,
}

impl<'a, W: Write + Send> TrackRows<'a, W> {
    fn cells_of(&self, name: NameId) -> &'a NameCells {
        &self.names[self.process.names().slot(name)]
    }

    fn add(&mut self, row: SpanRow) {
        let name = self.cells_of(row.name);
        let caller = if row.site == NameId::NONE { &self.no_caller } else { &self.cells_of(row.site).text };
        let texts = [&name.text, &self.kind, &name.category, &self.track_name, caller];
        let integers = [
            self.process.meta.rank.into(),
            self.process.meta.pid.into(),
            self.track.meta.id.0.into(),
            row.depth as u64,
            run_time(self.process, row.start),
            row.duration_ns,
            row.duration_ns.saturating_sub(row.children_ns),
            row.calls,
        ];
        let is_outermost = self.open_counts[name.first_slot] == 0;
        self.table.add_row(texts, integers, [row.is_finished, is_outermost], []);
    }

    /// A folded polling loop has a row for each site that it polls from, one after the other.
    fn add_polls(&mut self, span: &SpanEnd, duration_ns: u64) {
        let mut start = span.start;
        for share in span.poll_shares(duration_ns) {
            self.add(SpanRow {
                name: share.name,
                site: share.site,
                depth: span.depth,
                start,
                duration_ns: share.ns,
                children_ns: 0,
                calls: share.calls,
                is_finished: true,
            });
            start += share.ns;
        }
    }
}

impl<W: Write + Send> SpanVisitor for TrackRows<'_, W> {
    fn begin(&mut self, span: SpanBegin) {
        self.open_counts[self.cells_of(span.name).first_slot] += 1;
        self.children_ns.push(0);
    }

    fn end(&mut self, span: SpanEnd) {
        self.open_counts[self.cells_of(span.name).first_slot] -= 1;
        let duration_ns = span.end.saturating_sub(span.start);
        let children_ns = self.children_ns.pop().unwrap_or(0);
        if let Some(siblings_ns) = self.children_ns.last_mut() {
            *siblings_ns += duration_ns;
        }
        let is_finished = span.ending == Ending::Left;
        if is_finished && span.is_polling_loop() {
            self.add_polls(&span, duration_ns);
            return;
        }
        self.add(SpanRow {
            name: span.name,
            site: span.site,
            depth: span.depth,
            start: span.start,
            duration_ns,
            children_ns,
            calls: span.is_finished_call().into(),
            is_finished,
        });
        // An unfinished loop keeps all its time in its own row. Its polls still count as calls.
        self.add_polls(&span, 0);
    }

    fn interval(&mut self, span: Span, _link: u64) {
        self.add(SpanRow {
            name: span.name,
            site: NameId::NONE,
            depth: span.depth as usize,
            start: span.start,
            duration_ns: span.end - span.start,
            children_ns: 0,
            calls: 1,
            is_finished: true,
        });
    }
}
