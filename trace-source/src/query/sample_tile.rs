//! One thread's sampled stacks and states over the bins of a tile.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::LocalNs;
use trace_core::samples::PathId;
use trace_core::zoom::{BINS, TileKey};

use crate::samples::{COMPACT_LEVELS, FrameId, SampledTrack, ShownFunction, StateShares};

/// A tile lists its samples' times once a period is this many bins wide.
const MIN_BINS_PER_LISTED_SAMPLE: u64 = 4;

/// How much of each stack a thread's row shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StackView {
    /// The innermost function alone.
    Innermost,
    /// The innermost function and its nearest callers.
    Compact,
    /// Every frame from the outermost.
    Whole,
}

impl StackView {
    /// The most levels that a stack takes. The last level of a deeper stack has its innermost frame.
    pub fn max_levels(self) -> usize {
        match self {
            Self::Innermost => 1,
            Self::Compact => COMPACT_LEVELS,
            Self::Whole => 256,
        }
    }
}

/// One level of a [`ShownStack`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShownFrame {
    /// The frame, which is the same in every tile.
    pub id: FrameId,
    /// An index in [`SampleTile::functions`].
    pub function: u32,
    /// Whether the frame's caller is left out of a view that shows callers.
    pub lacks_caller: bool,
}

/// A sampled stack, as a row shows it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ShownStack {
    /// The frame at each level, from the top.
    pub levels: Vec<ShownFrame>,
    /// The functions of the frames that are left out, as indexes in [`SampleTile::functions`].
    pub hidden: Vec<u32>,
}

/// One bin of a [`SampleTile`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleBin {
    /// The stack of the sample that covers a hashed instant of the bin's running, as an index
    /// in [`SampleTile::stacks`]. A bin that the thread all but sleeps through has none.
    pub stack: Option<u16>,
    /// When that sample was taken.
    pub sample_time: LocalNs,
    /// The share of the bin, out of 255, in which the thread runs, if the bin has a stack.
    pub strength: u8,
    /// The thread's states over the whole bin.
    pub states: StateShares,
}

/// One thread's samples and states over a range of time, at one zoom level.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SampleTile {
    /// The functions of the stacks.
    pub functions: Vec<ShownFunction>,
    /// The distinct stacks of the bins.
    pub stacks: Vec<ShownStack>,
    /// The tile's bins. There are none if its thread was not sampled.
    pub bins: Vec<SampleBin>,
    /// When each sample was taken, if the tile is so fine that they are far apart.
    pub sample_times: Vec<LocalNs>,
}

impl SampleTile {
    pub(super) fn of(track: &SampledTrack, key: TileKey, view: StackView) -> Self {
        let mut maker =
            TileMaker { track, view, tile: Self::default(), function_numbers: FxHashMap::default() };
        let mut stack_numbers: FxHashMap<PathId, u16> = FxHashMap::default();
        for bin in track.bins(&[key]) {
            let number_of = |path| *stack_numbers.entry(path).or_insert_with(|| maker.add_stack(path));
            let stack = bin.path().filter(|_| !bin.states.is_asleep()).map(number_of);
            maker.tile.bins.push(SampleBin {
                stack,
                sample_time: bin.sample_time,
                strength: bin.strength,
                states: bin.states,
            });
        }
        let mut tile = maker.tile;
        if track.period_ns / MIN_BINS_PER_LISTED_SAMPLE >= key.bin_ns() {
            let times = track.samples_from(key.start()).map(|sample| sample.time);
            tile.sample_times = times.take_while(|&time| time < key.end()).take(BINS).collect();
        }
        tile
    }

    /// The stack of one of the tile's bins.
    pub fn stack_of(&self, bin: &SampleBin) -> Option<&ShownStack> {
        self.stacks.get(usize::from(bin.stack?))
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let stack_bytes = |stack: &ShownStack| {
            size_of_val(stack) + size_of_val(&stack.levels[..]) + size_of_val(&stack.hidden[..])
        };
        let function_bytes = |function: &ShownFunction| size_of_val(function) + function.name.len();
        self.stacks.iter().map(stack_bytes).sum::<usize>()
            + self.functions.iter().map(function_bytes).sum::<usize>()
            + size_of_val(&self.bins[..])
            + size_of_val(&self.sample_times[..])
    }
}

struct TileMaker<'a> {
    track: &'a SampledTrack<'a>,
    view: StackView,
    tile: SampleTile,
    /// The index in the tile's functions, by a function's id.
    function_numbers: FxHashMap<u32, u32>,
}

impl TileMaker<'_> {
    /// Adds the stack of a path to the tile, and returns its index.
    fn add_stack(&mut self, path: PathId) -> u16 {
        let frames = self.track.frames(path);
        let first = match self.view {
            StackView::Compact => self.track.anchor_depth(&frames),
            StackView::Innermost | StackView::Whole => 0,
        };
        let in_line = first..first + self.view.max_levels() - 1;
        let mut stack = ShownStack::default();
        let mut lacks_caller = false;
        for (depth, frame) in frames.iter().enumerate() {
            let function = *self.function_numbers.entry(frame.place.function.0).or_insert_with(|| {
                self.tile.functions.push(frame.shown.clone());
                self.tile.functions.len() as u32 - 1
            });
            let is_shown = in_line.contains(&depth) || depth + 1 == frames.len();
            if is_shown {
                stack.levels.push(ShownFrame { id: frame.id, function, lacks_caller });
            } else {
                stack.hidden.push(function);
            }
            lacks_caller = !is_shown && self.view != StackView::Innermost;
        }
        self.tile.stacks.push(stack);
        self.tile.stacks.len() as u16 - 1
    }
}
