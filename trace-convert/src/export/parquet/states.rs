//! The table with a row for each slice of a thread's states.

use std::io::{self, Write};

use parquet::data_type::ByteArray;
use rustc_hash::FxHashMap;
use trace_core::TIME_LIMIT;
use trace_core::read::{Cancel, Run};

use super::table::TableWriter;
use crate::export::common::{run_time, state_label};

const TEXT_COLUMNS: [&str; 2] = ["state", "track"];
const INTEGER_COLUMNS: [&str; 8] =
    ["rank", "pid", "track_id", "start_ns", "duration_ns", "running_ns", "preempted_ns", "blocked_ns"];

pub fn write_states(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut table = TableWriter::new(out, TEXT_COLUMNS, INTEGER_COLUMNS, [], [])?;
    let mut label_cells = FxHashMap::default();
    for index in run.track_indexes() {
        let (process, track) = run.track(index);
        let Some(thread) = &track.sampled else { continue };
        let track_name = ByteArray::from(track.meta.name.as_str());
        for slice in thread.states(0, TIME_LIMIT) {
            let state =
                label_cells.entry(state_label(&slice)).or_insert_with_key(|&label| ByteArray::from(label));
            let integers = [
                process.meta.rank.into(),
                process.meta.pid.into(),
                track.meta.id.0.into(),
                run_time(process, slice.start),
                slice.times.total_ns(),
                slice.times.running_ns,
                slice.times.preempted_ns,
                slice.times.blocked_ns,
            ];
            table.add_row([state, &track_name], integers, [], []);
        }
    }
    Cancel::check_here().map_err(io::Error::other)?;
    table.finish()
}
