//! The table with a row for each value of a counter.

use std::io::{self, Write};

use parquet::data_type::ByteArray;
use trace_analysis::base::for_each_detail_of;
use trace_core::Detail;
use trace_core::read::Run;

use super::table::TableWriter;
use crate::export::common::run_time;

const TEXT_COLUMNS: [&str; 2] = ["name", "track"];
const INTEGER_COLUMNS: [&str; 4] = ["rank", "pid", "track_id", "time_ns"];

pub fn write_counters(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut table = TableWriter::new(out, TEXT_COLUMNS, INTEGER_COLUMNS, [], ["value"])?;
    for process in run.processes() {
        let meta = &process.meta;
        for track in &process.tracks {
            let track_name = ByteArray::from(track.meta.name.as_str());
            for_each_detail_of(track, |time, detail| {
                let (name, value) = match detail {
                    Detail::Counter { name, value } => (name, value),
                    Detail::CounterInt { name, value } => (name, value as f64),
                    _ => return,
                };
                let name = ByteArray::from(process.names().get(name).text.as_str());
                let place =
                    [meta.rank.into(), meta.pid.into(), track.meta.id.0.into(), run_time(process, time)];
                table.add_row([&name, &track_name], place, [], [value]);
            });
        }
    }
    table.finish()
}
