//! Who sends how much to whom.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::Detail;
use trace_core::read::{Cancel, Cancelled, Run};

use super::message::NumberedEnd;
use super::process::number_messages;
use crate::base::addresses::Addresses;
use crate::base::details::for_each_detail;
use crate::base::sums::add;
use crate::base::{RankBlocks, Scope};

/// A number of messages, and then their bytes.
type Volume = [u64; 2];

/// The messages that are sent in a scope, from one of its ranks to another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// The ranks, which rise, in as many equal blocks as make a side of the matrix.
    pub blocks: Vec<Vec<u32>>,
    /// Messages and their bytes: a row for each sending block, with a cell for each receiving one.
    pub cells: Vec<Vec<Volume>>,
    /// The messages, and their bytes, that go to ranks outside the scope.
    pub elsewhere: Volume,
    /// One-sided calls and their bytes, in either direction: a row for each calling block, with a cell for each target.
    pub one_sided_cells: Vec<Vec<Volume>>,
    /// The one-sided calls, and their bytes, whose targets are outside the scope.
    pub one_sided_elsewhere: Volume,
    /// For each block, its calls of collectives and the bytes that it gave to them. MPI does not say where those go.
    pub collectives: Vec<Volume>,
    /// All messages by their size, wherever they go. The key is the least size of its class: 0, or a power of two.
    pub by_size: BTreeMap<u64, Volume>,
}

/// The matrix of `scope`, with at most `side` rows. Sums saturate.
pub fn traffic(run: &Run, scope: &Scope, side: usize) -> Result<Traffic, Cancelled> {
    let scope = &scope.within_one_stretch(run);
    let blocks = RankBlocks::new(run, &scope.ranks, side);
    let addresses = Addresses::of(run);
    let of_process = |(index, addresses)| ProcessTraffic::of(run, index, addresses, scope, &blocks);
    let senders: Vec<_> =
        Cancel::whole_or_cancelled(|| addresses.par_iter().enumerate().filter_map(of_process).collect())?;

    let mut traffic = Traffic {
        blocks: blocks.to_lists(),
        cells: vec![vec![Volume::default(); blocks.count()]; blocks.count()],
        one_sided_cells: vec![vec![Volume::default(); blocks.count()]; blocks.count()],
        collectives: vec![Volume::default(); blocks.count()],
        ..Traffic::default()
    };
    for sender in senders {
        sender.messages.add_to(&mut traffic.cells[sender.block], &mut traffic.elsewhere);
        sender.one_sided.add_to(&mut traffic.one_sided_cells[sender.block], &mut traffic.one_sided_elsewhere);
        add_volume(&mut traffic.collectives[sender.block], sender.collectives);
        for (size, volume) in sender.by_size {
            add_volume(traffic.by_size.entry(size).or_default(), volume);
        }
    }
    Ok(traffic)
}

fn add_volume([messages, bytes]: &mut Volume, [more_messages, more_bytes]: Volume) {
    add(messages, more_messages);
    add(bytes, more_bytes);
}

/// One process's volume of one kind, by the block of its peer.
struct Row {
    to_blocks: Vec<Volume>,
    elsewhere: Volume,
}

impl Row {
    fn new(blocks: &RankBlocks) -> Self {
        Self { to_blocks: vec![Volume::default(); blocks.count()], elsewhere: Volume::default() }
    }

    fn count(&mut self, blocks: &RankBlocks, peer_rank: u32, bytes: u64) {
        let volume = match blocks.block_of(peer_rank) {
            Some(block) => &mut self.to_blocks[block],
            None => &mut self.elsewhere,
        };
        add_volume(volume, [1, bytes]);
    }

    fn add_to(self, cells: &mut [Volume], elsewhere: &mut Volume) {
        for (cell, more) in cells.iter_mut().zip(self.to_blocks) {
            add_volume(cell, more);
        }
        add_volume(elsewhere, self.elsewhere);
    }
}

/// What one process sends.
struct ProcessTraffic {
    /// The block of the process's own rank.
    block: usize,
    messages: Row,
    one_sided: Row,
    collectives: Volume,
    by_size: BTreeMap<u64, Volume>,
}

impl ProcessTraffic {
    /// The traffic of the process with this index, if it is in scope.
    fn of(
        run: &Run,
        index: usize,
        addresses: &Addresses,
        scope: &Scope,
        blocks: &RankBlocks,
    ) -> Option<Self> {
        let process = &run.processes()[index];
        let window = scope.window(process)?;
        let mut traffic = Self {
            block: blocks.block_of(process.meta.rank)?,
            messages: Row::new(blocks),
            one_sided: Row::new(blocks),
            collectives: Volume::default(),
            by_size: BTreeMap::new(),
        };
        let on_send = |send: NumberedEnd| {
            if window.contains(send.end.time) {
                traffic.messages.count(blocks, send.id.envelope.destination, send.bytes);
                let least_size = send.bytes.checked_ilog2().map_or(0, |power| 1 << power);
                add_volume(traffic.by_size.entry(least_size).or_default(), [1, send.bytes]);
            }
        };
        number_messages(process, index, addresses, on_send, |_| {});
        for track in &process.tracks {
            for chunk in
                track.chunks_in(window.from, window.to).filter(|&chunk| track.chunks()[chunk].has_details())
            {
                for_each_detail(track, chunk, |time, detail, _| {
                    if window.contains(time) {
                        traffic.count_other(detail, addresses, blocks);
                    }
                });
            }
        }
        Some(traffic)
    }

    /// Counts a collective that moves data, or a one-sided call.
    fn count_other(&mut self, detail: Detail, addresses: &Addresses, blocks: &RankBlocks) {
        match detail {
            Detail::Collective { sent_bytes, received_bytes, .. } if sent_bytes > 0 || received_bytes > 0 => {
                add_volume(&mut self.collectives, [1, sent_bytes]);
            }
            Detail::OneSided { communicator, peer, sent_bytes, received_bytes } => {
                let target = addresses.sent(communicator, peer, 0).destination;
                self.one_sided.count(blocks, target, sent_bytes.max(received_bytes));
            }
            _ => {}
        }
    }
}
