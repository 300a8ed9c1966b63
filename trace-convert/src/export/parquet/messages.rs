//! The table with a row for each message.

use std::io::{self, Write};

use trace_analysis::MessageEnd;
use trace_core::read::Run;

use super::table::TableWriter;
use crate::export::common::{time_of_end, write_each_message};

const COLUMNS: [&str; 6] = ["from_rank", "to_rank", "tag", "bytes", "sent_ns", "received_ns"];

pub fn write_messages(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let rank_of = |end: MessageEnd| u64::from(run.processes()[end.track.process].meta.rank);
    let mut table = TableWriter::new(out, [], COLUMNS, [], [])?;
    write_each_message(run, |_, message| {
        let integers = [
            rank_of(message.sent),
            rank_of(message.received),
            message.tag as u64,
            message.bytes,
            time_of_end(run, message.sent),
            time_of_end(run, message.received),
        ];
        table.add_row([], integers, [], []);
        Ok(())
    })?;
    table.finish()
}
