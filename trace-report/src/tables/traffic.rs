//! Who sends how much to whom.

use trace_analysis::Traffic;

use crate::table::{Cell, Table, TableBuilder, Unit};

/// The messages from one block of ranks to another.
#[derive(Clone, Copy)]
struct Exchange<'a> {
    senders: &'a [u32],
    receivers: &'a [u32],
    messages: u64,
    bytes: u64,
}

/// A row for each cell of the traffic matrix. Row `s * blocks + r` is from block `s` to block `r`.
pub fn traffic(traffic: &Traffic) -> Table<'_> {
    let blocks = traffic.blocks.len();
    let mut table = TableBuilder::of_fn(blocks * blocks, move |index| {
        let sender = index / blocks;
        let receiver = index % blocks;
        let [messages, bytes] = traffic.cells[sender][receiver];
        Exchange { senders: &traffic.blocks[sender], receivers: &traffic.blocks[receiver], messages, bytes }
    });
    table.column("from_ranks", "From", Unit::Ranks, |exchange| Cell::ranks(exchange.senders));
    table.column("to_ranks", "To", Unit::Ranks, |exchange| Cell::ranks(exchange.receivers));
    table.column("messages", "Messages", Unit::Count, |exchange| exchange.messages);
    table.column("bytes", "Bytes", Unit::Bytes, |exchange| exchange.bytes);
    table.build()
}
