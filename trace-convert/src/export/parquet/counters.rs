//! The table with a row for each value of a counter.

use std::io::{self, Write};

use parquet::data_type::ByteArray;
use trace_analysis::base::{SpanStream, SpanVisitor};
use trace_core::read::{Process, Run, Track};
use trace_core::{Detail, LocalNs, Open};

use super::table::TableWriter;
use crate::export::common::run_time;

const TEXT_COLUMNS: [&str; 2] = ["name", "track"];
const INTEGER_COLUMNS: [&str; 4] = ["rank", "pid", "track_id", "time_ns"];

pub fn write_counters(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut table = TableWriter::with_floats(out, TEXT_COLUMNS, INTEGER_COLUMNS, [], ["value"])?;
    for process in run.processes() {
        for track in &process.tracks {
            let track_name = ByteArray::from(track.meta.name.as_str());
            let mut rows = CounterRows { table: &mut table, process, track, track_name };
            SpanStream::new(track).read_all(&mut rows).map_err(io::Error::other)?;
        }
    }
    table.finish()
}

/// Adds the counters of one track.
struct CounterRows<'a, W: Write + Send> {
    table: &'a mut TableWriter<W, { TEXT_COLUMNS.len() }, { INTEGER_COLUMNS.len() }, 0, 1>,
    process: &'a Process,
    track: &'a Track,
    track_name: ByteArray,
}

impl<W: Write + Send> SpanVisitor for CounterRows<'_, W> {
    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        let (name, value) = match detail {
            Detail::Counter { name, value } => (name, value),
            Detail::CounterInt { name, value } => (name, value as f64),
            _ => return,
        };
        let name = ByteArray::from(self.process.names().get(name).text.as_str());
        let meta = &self.process.meta;
        let place =
            [meta.rank.into(), meta.pid.into(), self.track.meta.id.0.into(), run_time(self.process, time)];
        self.table.add_row_with_floats([&name, &self.track_name], place, [], [value]);
    }
}
