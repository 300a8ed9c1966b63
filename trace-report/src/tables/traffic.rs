//! Who sends how much to whom, and who waits for whom.

use trace_analysis::Traffic;

use crate::table::{Cell, Table, TableBuilder, Unit};

/// What passes from one block of ranks to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankPair {
    /// The index of the sending block.
    pub sender: usize,
    /// The index of the receiving block.
    pub receiver: usize,
    /// The messages, and the one-sided calls that the senders make.
    pub messages: u64,
    /// The bytes of those.
    pub bytes: u64,
    /// How long the receivers wait for the senders, in any call, if that is known.
    pub wait_ns: Option<u64>,
}

/// The pairs of blocks between which anything passes. `waits` is as `causality::waits_by_pair` gives it.
pub fn rank_pairs(traffic: &Traffic, waits: Option<&[Vec<u64>]>) -> Vec<RankPair> {
    // An answer from another machine may lack cells.
    fn cell<T: Copy + Default>(rows: &[Vec<T>], row: usize, column: usize) -> T {
        rows.get(row).and_then(|cells| cells.get(column)).copied().unwrap_or_default()
    }
    let mut pairs = Vec::new();
    for sender in 0..traffic.blocks.len() {
        for receiver in 0..traffic.blocks.len() {
            let [messages, bytes] = cell(&traffic.cells, sender, receiver);
            let [calls, one_sided_bytes] = cell(&traffic.one_sided_cells, sender, receiver);
            let pair = RankPair {
                sender,
                receiver,
                messages: messages.saturating_add(calls),
                bytes: bytes.saturating_add(one_sided_bytes),
                wait_ns: waits.map(|waits| cell(waits, sender, receiver)),
            };
            if pair.messages > 0 || pair.wait_ns.is_some_and(|ns| ns > 0) {
                pairs.push(pair);
            }
        }
    }
    pairs
}

/// A row for each of the [`rank_pairs`] of `traffic`.
pub fn traffic<'a>(traffic: &'a Traffic, pairs: &'a [RankPair]) -> Table<'a> {
    let mut table = TableBuilder::of_slice(pairs);
    table.column("from_ranks", "From rank", Unit::Ranks, |pair| Cell::ranks(&traffic.blocks[pair.sender]));
    table.column("to_ranks", "To rank", Unit::Ranks, |pair| Cell::ranks(&traffic.blocks[pair.receiver]));
    table.column("messages", "Messages", Unit::Count, |pair| pair.messages);
    table.column("bytes", "Bytes", Unit::Size, |pair| pair.bytes);
    table.derived("mean_bytes", "Mean size", Unit::Size, |pair| pair.bytes.checked_div(pair.messages));
    table.derived("wait_ns", "Waited for", Unit::Nanoseconds, |pair| pair.wait_ns);
    table.build().showing(&["from_ranks", "to_ranks", "messages", "bytes", "mean_bytes"])
}
