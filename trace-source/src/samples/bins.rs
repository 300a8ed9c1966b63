//! One thread's samples and states on the grid of the tiles.

use serde::{Deserialize, Serialize};
use trace_core::LocalNs;
use trace_core::read::ThreadSamples;
use trace_core::samples::PathId;
use trace_core::zoom::{BINS, TileKey};

use super::coverage::Coverage;

/// A bin of the index is at least this many periods wide. So no bin of any tile costs more samples than that.
const PERIODS_PER_INDEX_BIN: u64 = 128;
/// The index has no more bins than about this, however long its thread lives.
const MAX_INDEX_BINS: u64 = 1 << 16;
/// The index is built from this many tiles' samples at a time.
const TILES_PER_READ: usize = 16;

/// The parts of a bin that its thread spends in each state, out of 255. In the rest, the state is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateShares {
    /// Running, and not known to be in the kernel.
    pub user: u8,
    /// Running with no sample for a period or more, which is an estimate of being in the kernel.
    pub kernel: u8,
    /// Ready to run, while another thread had the processor.
    pub preempted: u8,
    /// Asleep, or waiting for something other than a processor.
    pub blocked: u8,
}

impl StateShares {
    /// The shares of `parts` in `whole`, in the order of the fields. They are rounded so that their sum is right.
    fn of(parts: [u64; 4], whole: f64) -> Self {
        let mut sum = 0.0;
        let mut given = 0;
        let [user, kernel, preempted, blocked] = parts.map(|part| {
            sum += part as f64;
            let due = (255.0 * sum / whole + 0.5) as u8;
            due - std::mem::replace(&mut given, due)
        });
        Self { user, kernel, preempted, blocked }
    }

    /// The shares in the order of the fields.
    pub fn to_array(self) -> [u8; 4] {
        [self.user, self.kernel, self.preempted, self.blocked]
    }

    /// The share in which the thread is on a processor.
    pub fn running(self) -> u8 {
        self.user.saturating_add(self.kernel)
    }

    /// Whether the thread runs for so little beside its sleep that one sample would be painted over a long time.
    pub fn is_asleep(self) -> bool {
        u16::from(self.blocked) > 16 * u16::from(self.running())
    }
}

/// One bin of one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bin {
    path: PathId,
    /// When the sample with that path was taken.
    pub sample_time: LocalNs,
    /// The share of the bin, out of 255, in which the thread runs. It is 0 if the bin has no sample to show.
    pub strength: u8,
    pub states: StateShares,
}

impl Bin {
    /// The stack of the sample that covers a hashed instant of the running in the bin.
    pub fn path(&self) -> Option<PathId> {
        (self.strength > 0).then_some(self.path)
    }
}

/// The bins of tiles that follow one another, from the samples themselves.
pub(super) fn read_bins(thread: &ThreadSamples, period_ns: u64, keys: &[TileKey]) -> Vec<Bin> {
    let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return Vec::new() };
    let coverage = Coverage::read(thread, period_ns, first.start(), last.end());
    let mut bins = Vec::with_capacity(keys.len() * BINS);
    for key in keys {
        for (index, instant) in key.snapshot_times().into_iter().enumerate() {
            let times = coverage.times_in(key.bin_start(index), key.bin_start(index + 1));
            let mut bin = Bin { states: StateShares::of(times, key.bin_ns() as f64), ..Bin::default() };
            if let Some(cover) = coverage.cover_of(key.bin_start(index)..key.bin_start(index + 1), instant) {
                bin.path = cover.sample.path;
                bin.sample_time = cover.sample.time;
                bin.strength = (255.0 * cover.running_share).ceil() as u8;
            }
            bins.push(bin);
        }
    }
    bins
}

/// A whole thread at one coarse level, from which the tiles of that level and of all coarser ones are made.
pub(super) struct BinIndex {
    level: u32,
    /// The number of the first bin among all of its level.
    first: u64,
    bins: Vec<Bin>,
}

impl BinIndex {
    /// The level of a thread's index.
    pub fn level_for(thread: &ThreadSamples, period_ns: u64) -> u32 {
        let lifetime_ns = thread.summary.end - thread.summary.start;
        let bin_ns = period_ns.saturating_mul(PERIODS_PER_INDEX_BIN).max(lifetime_ns / MAX_INDEX_BINS);
        TileKey::level_for(bin_ns, 1)
    }

    /// Reads the whole thread.
    pub fn build(thread: &ThreadSamples, period_ns: u64) -> Self {
        let level = Self::level_for(thread, period_ns);
        let keys = Vec::from_iter(TileKey::covering(level, thread.summary.start, thread.summary.end + 1));
        let mut bins = Vec::with_capacity(keys.len() * BINS);
        for some_keys in keys.chunks(TILES_PER_READ) {
            bins.extend(read_bins(thread, period_ns, some_keys));
        }
        Self { level, first: keys.first().map_or(0, |key| key.start() >> level), bins }
    }

    /// The bins of a tile that is no finer than the index.
    pub fn bins_of(&self, key: TileKey) -> Vec<Bin> {
        let position_of =
            |time: u64| (time >> self.level).saturating_sub(self.first).min(self.bins.len() as u64);
        let whole = 255.0 * (key.bin_ns() >> self.level) as f64;
        let mut bins = Vec::with_capacity(BINS);
        for (index, instant) in key.snapshot_times().into_iter().enumerate() {
            let within =
                position_of(key.bin_start(index)) as usize..position_of(key.bin_start(index + 1)) as usize;
            let mut sums = [0; 4];
            let within = &self.bins[within];
            for finer in within {
                for (sum, share) in sums.iter_mut().zip(finer.states.to_array()) {
                    *sum += u64::from(share);
                }
            }
            let states = StateShares::of(sums, whole);
            let position = (instant - key.bin_start(index)) as f64 / key.bin_ns() as f64;
            let mut bin = Bin { states, ..pick_by_running(within, position).unwrap_or_default() };
            if bin.strength > 0 {
                bin.strength = states.running().max(1);
            }
            bins.push(bin);
        }
        bins
    }
}

/// The bin that is at `position`, from 0 to 1, when each bin is as wide as its thread runs in it.
fn pick_by_running(bins: &[Bin], position: f64) -> Option<Bin> {
    let weight_of = |bin: &Bin| u64::from(bin.states.running().max(bin.strength));
    let all: u64 = bins.iter().map(weight_of).sum();
    let mut remaining = (position * all as f64) as u64;
    for bin in bins {
        let Some(rest) = remaining.checked_sub(weight_of(bin)) else { return Some(*bin) };
        remaining = rest;
    }
    None
}
