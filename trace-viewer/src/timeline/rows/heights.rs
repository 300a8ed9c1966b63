//! How tall the levels of a nested layout are. They grow to fill the room, and shrink to fit into it.

use trace_core::zoom::MAX_ROWS;

use super::plan::Plan;
use super::row::{DEVICE_HEIGHT, HEADING_HEIGHT, HOST_HEIGHT, RowContent, TRACK_PADDING};
use super::sampled::SampledRow;

/// A level of calls is never lower than this, which still has room for a name.
const LOWEST_LEVEL: u32 = 13;
/// A track of one level may grow to this height. Deeper ones stay lower.
const TALLEST_LEVEL: f32 = 56.0;
const TALLEST_FRAME: f32 = 28.0;
const LOWEST_COUNTER: f32 = 38.0;
/// The most that a dense layout gives a ribbon in a room of fixed height.
const TALLEST_RIBBON: f32 = 110.0;

/// The height that the rows have.
#[derive(Clone, Copy, PartialEq)]
pub struct Room {
    pub height: f32,
    /// Whether the rows should fit the height. If not, the room grows with them, and only a dense layout heeds `height`.
    pub is_fixed: bool,
}

impl Room {
    /// The most that a dense layout gives a ribbon.
    pub(super) fn tallest_ribbon(self) -> f32 {
        if self.is_fixed { TALLEST_RIBBON } else { HEADING_HEIGHT }
    }
}

const TALLEST_COUNTER: f32 = 72.0;

/// The heights that a layout gives to what it has many of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heights {
    /// One level of nesting, or one lane of a stream.
    pub level: f32,
    /// One level of sampled frames. It is no more than a level of exact calls.
    pub frame: f32,
    pub counter: f32,
    /// Whether a sampled thread has only one level, for its innermost function.
    pub has_flat_stacks: bool,
}

impl Heights {
    /// The heights of rows that scroll, or that have all the room they want.
    pub const USUAL: Self = Self { level: 18.0, frame: 16.0, counter: 44.0, has_flat_stacks: false };

    /// The least heights that [`Heights::fitting`] gives.
    pub const LOWEST: Self = Self {
        level: LOWEST_LEVEL as f32,
        frame: LOWEST_LEVEL as f32,
        counter: LOWEST_COUNTER,
        has_flat_stacks: true,
    };

    /// The greatest heights at which all of `contents` fit into `room`, if there are any.
    pub fn fitting(plan: &Plan, contents: &[RowContent], room: f32, has_flat_stacks: bool) -> Option<Self> {
        let fits = |heights: &Self| {
            let mut all = contents.iter().map(|&content| heights.of_row(plan, content, f32::INFINITY));
            // The sum stops as soon as it is too large, since there may be very many rows.
            all.try_fold(room, |left, height| (height <= left).then_some(left - height)).is_some()
        };
        let depths =
            contents.iter().filter_map(RowContent::track).map(|index| plan.run.track(index).1.depth());
        let deepest = depths.max().unwrap_or(1).max(1);
        let tallest = (TALLEST_LEVEL / (deepest as f32).sqrt()).max(Self::USUAL.level) as u32;
        (LOWEST_LEVEL..=tallest)
            .map(|level| Self::with_level(level as f32, has_flat_stacks))
            .take_while(fits)
            .last()
    }

    fn with_level(level: f32, has_flat_stacks: bool) -> Self {
        let scale = level / Self::USUAL.level;
        let stacked_frame = (scale * Self::USUAL.frame).round().clamp(LOWEST_LEVEL as f32, TALLEST_FRAME);
        Self {
            level,
            frame: if has_flat_stacks { level } else { stacked_frame },
            counter: (scale * Self::USUAL.counter).round().clamp(LOWEST_COUNTER, TALLEST_COUNTER),
            has_flat_stacks,
        }
    }

    /// The height of a row. A track loses its deepest levels to stay within `max_height`.
    pub fn of_row(&self, plan: &Plan, content: RowContent, max_height: f32) -> f32 {
        match content {
            RowContent::Host(_) => HOST_HEIGHT,
            RowContent::Heading(_) | RowContent::Dense => HEADING_HEIGHT,
            RowContent::Device(_) => DEVICE_HEIGHT,
            RowContent::Track(index) => {
                let (_, track) = plan.run.track(index);
                let levels = (track.depth() as usize).min(MAX_ROWS) as f32;
                let levels_that_fit = ((max_height - 2.0 * TRACK_PADDING) / self.level).floor();
                levels.min(levels_that_fit).max(1.0) * self.level + 2.0 * TRACK_PADDING
            }
            RowContent::Samples(index) => {
                let (_, track) = plan.run.track(index);
                let levels = plan.stack_levels_of(index);
                let levels = if self.has_flat_stacks { levels.min(1) } else { levels };
                SampledRow::height(levels, self.frame, track.depth() == 0, max_height)
            }
            RowContent::Series(series) if series.id.counter.is_some() => self.counter,
            RowContent::Series(_) => Self::USUAL.level + 2.0 * TRACK_PADDING,
        }
    }

    /// The size of the names on a level of calls.
    pub fn label_size(&self) -> f32 {
        (self.level - 2.0).min(if self.level > 24.0 { 13.0 } else { 12.0 })
    }
}
