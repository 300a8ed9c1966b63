//! The bins of a sampled thread that are in view, and the boxes that they join into.

use std::ops::Range;

use trace_core::LocalNs;
use trace_core::read::TrackIndex;
use trace_core::zoom::TileKey;
use trace_source::{
    Answer, FrameId, Query, SampleBin, SampleTile, ShownFrame, ShownFunction, StackView, Stretch, Subject,
};

use super::cover::Piece;
use crate::data::Queries;

/// A box ends where its thread is blocked for a period, if that also takes this many bins.
const MIN_BLOCKED_BINS: f64 = 4.0;

/// One bin in view.
pub struct Column<'a> {
    pub time: Range<LocalNs>,
    pub bin: SampleBin,
    pub tile: &'a SampleTile,
    key: TileKey,
}

impl Column<'_> {
    /// Which of [`trace_source::StateShares::to_array`] is the largest, unless the state is unknown.
    fn main_state(&self) -> Option<usize> {
        let shares = self.bin.states.to_array();
        (0..shares.len()).filter(|&state| shares[state] > 0).max_by_key(|&state| shares[state])
    }
}

/// Neighbouring columns that have one frame at one level, with any short gaps between them.
pub struct FrameBox<'a> {
    pub frame: ShownFrame,
    pub function: &'a ShownFunction,
    /// The first column that has the frame.
    pub first: usize,
    /// The last column that has the frame.
    pub last: usize,
    /// How many columns have the frame.
    pub columns: usize,
}

/// What has arrived of one sampled thread's part in view.
pub struct Columns<'a> {
    pub all: Vec<Column<'a>>,
    track: TrackIndex,
    period_ns: u64,
}

impl<'a> Columns<'a> {
    /// The bins of `pieces` that touch `in_view`. This asks for nothing.
    pub fn gather(
        queries: &'a Queries,
        track: TrackIndex,
        view: StackView,
        pieces: &[Piece],
        in_view: Range<LocalNs>,
        period_ns: u64,
    ) -> Self {
        let mut all = Vec::new();
        for &Piece { source: key, part } in pieces {
            let Some(Answer::Samples(tile)) = queries.get(&Query::Samples(track, key, view)) else {
                continue;
            };
            let from = part.start().max(in_view.start);
            let to = part.end().min(in_view.end);
            if from >= to {
                continue;
            }
            for index in key.bin_of(from)..=key.bin_of(to - 1) {
                let Some(&bin) = tile.bins.get(index) else { break };
                let time = key.bin_start(index).max(from)..key.bin_start(index + 1).min(to);
                all.push(Column { time, bin, tile, key });
            }
        }
        Self { all, track, period_ns }
    }

    /// The boxes of one level, from the left.
    pub fn boxes(&self, level: usize) -> Vec<FrameBox<'a>> {
        let mut boxes: Vec<FrameBox> = Vec::new();
        let mut open_frame: Option<FrameId> = None;
        let mut blocked_ns = 0.0;
        for (index, column) in self.all.iter().enumerate() {
            let Some(stack) = column.tile.stack_of(&column.bin) else {
                let bin_ns = column.key.bin_ns() as f64;
                let states = column.bin.states;
                let awake = states.running().saturating_add(states.preempted);
                blocked_ns += f64::from(u8::MAX - awake) / 255.0 * bin_ns;
                if blocked_ns >= (self.period_ns as f64).max(MIN_BLOCKED_BINS * bin_ns) {
                    open_frame = None;
                }
                continue;
            };
            blocked_ns = 0.0;
            let frame = stack.levels.get(level).copied();
            let function = frame.and_then(|frame| column.tile.functions.get(frame.function as usize));
            let (Some(frame), Some(function)) = (frame, function) else {
                open_frame = None;
                continue;
            };
            match boxes.last_mut() {
                Some(open) if open_frame == Some(frame.id) => {
                    open.last = index;
                    open.columns += 1;
                }
                _ => boxes.push(FrameBox { frame, function, first: index, last: index, columns: 1 }),
            }
            open_frame = Some(frame.id);
        }
        boxes
    }

    /// The time from the start of one column to the end of a later one.
    pub fn time_of(&self, first: usize, last: usize) -> Range<LocalNs> {
        self.all[first].time.start..self.all[last].time.end
    }

    /// The box at `level` that holds `time`.
    pub fn box_at(&self, level: usize, time: LocalNs) -> Option<Stretch> {
        let boxes = self.boxes(level);
        let found = boxes.iter().find(|found| self.time_of(found.first, found.last).contains(&time))?;
        // The stretch begins a little after the sample before, which is a period or more earlier.
        let first = self.all[found.first]
            .bin
            .sample_time
            .saturating_sub((self.period_ns - self.period_ns / 8).max(1));
        let last = self.all[found.last].bin.sample_time.saturating_sub(1).max(first);
        Some(Stretch { track: self.track, first, last, subject: Subject::Frame(found.frame.id) })
    }

    /// The columns around `time` that are mostly in the same state.
    pub fn states_at(&self, time: LocalNs) -> Option<Stretch> {
        let index = self.all.iter().position(|column| column.time.contains(&time))?;
        let state = self.all[index].main_state()?;
        let is_alike = |column: &&Column| column.main_state() == Some(state);
        let first = index - self.all[..index].iter().rev().take_while(is_alike).count();
        let last = index + self.all[index + 1..].iter().take_while(is_alike).count();
        let time = self.time_of(first, last);
        Some(Stretch { track: self.track, first: time.start, last: time.end - 1, subject: Subject::States })
    }
}
