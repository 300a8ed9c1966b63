//! The parts of a sampled thread's row: the strip of its states, and under that the levels of its stacks.

use egui::Rangef;

use super::row::TRACK_PADDING;

/// A row that has its thread's name is at least this tall.
const ROOM_FOR_NAME: f32 = 24.0;
const STRIP_HEIGHT: f32 = 6.0;
/// The space between the strip and the first level, which has the marks of single samples.
const STRIP_GAP: f32 = 3.0;

/// Where the parts of a sampled thread's row are.
#[derive(Clone, Copy)]
pub struct SampledRow {
    pub strip: Rangef,
    /// How many levels the row has room for.
    pub levels: usize,
    frame_height: f32,
}

impl SampledRow {
    /// The parts of a row at `y`. If `is_first`, the thread has no row of calls above it.
    pub fn at(y: Rangef, frame_height: f32, is_first: bool) -> Self {
        let top = y.min + top_padding(is_first);
        let room = y.max - TRACK_PADDING - (top + STRIP_HEIGHT + STRIP_GAP);
        // Half a point allows for rounding.
        Self {
            strip: Rangef::new(top, top + STRIP_HEIGHT),
            levels: ((room + 0.5) / frame_height) as usize,
            frame_height,
        }
    }

    /// The height of a row with so many levels, or with as many as fit into `max_height`.
    pub fn height(levels: usize, frame_height: f32, is_first: bool, max_height: f32) -> f32 {
        let bare = top_padding(is_first) + STRIP_HEIGHT + STRIP_GAP + TRACK_PADDING;
        let levels_that_fit = ((max_height - bare) / frame_height).floor().max(0.0);
        let height = bare + (levels as f32).min(levels_that_fit) * frame_height;
        let room_for_name = if is_first { ROOM_FOR_NAME } else { 0.0 };
        height.max(room_for_name)
    }

    /// Where a level is, without the line of space under it.
    pub fn y_of_level(&self, level: usize) -> Rangef {
        let top = self.strip.max + STRIP_GAP + level as f32 * self.frame_height;
        Rangef::new(top, top + self.frame_height - 1.0)
    }

    /// Where the switch between compact and whole stacks is, among the names. It is under the thread's own name.
    pub fn y_of_switch(&self, is_first: bool) -> Option<Rangef> {
        let level = usize::from(is_first);
        (level < self.levels).then(|| self.y_of_level(level))
    }

    /// The level at `y`, which may be past the last. Above the first there is none.
    pub fn level_at(&self, y: f32) -> Option<usize> {
        let offset = y - self.y_of_level(0).min;
        (offset >= 0.0).then_some((offset / self.frame_height) as usize)
    }
}

fn top_padding(is_first: bool) -> f32 {
    if is_first { TRACK_PADDING } else { 0.0 }
}
