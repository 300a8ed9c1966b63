//! One row of the timeline.

use egui::Rangef;
use trace_analysis::Series;
use trace_core::read::TrackIndex;

/// The space above and below a track's levels.
pub const TRACK_PADDING: f32 = 4.0;
/// The height of a process's heading.
pub const HEADING_HEIGHT: f32 = 26.0;
pub const HOST_HEIGHT: f32 = 22.0;
/// The height of a device's row under a heading.
pub const DEVICE_HEIGHT: f32 = 24.0;

/// What a row shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowContent {
    /// The host of the process with this index, which is the first of its processes that is shown.
    Host(usize),
    /// The process with this index.
    Heading(usize),
    /// All streams of one device, as the ribbon at this position among [`super::Rows::ribbons`].
    Device(usize),
    Track(TrackIndex),
    /// A sampled thread's states and stacks. It follows the row of the thread's calls, if there are any.
    Samples(TrackIndex),
    /// A counter, or a track's marks.
    Series(Series),
    /// All processes of a dense layout.
    Dense,
}

impl RowContent {
    /// The track that the row shows, or that its counter or marks belong to.
    pub fn track(&self) -> Option<TrackIndex> {
        match *self {
            Self::Track(track) | Self::Samples(track) => Some(track),
            Self::Series(series) => Some(series.id.track),
            Self::Host(_) | Self::Heading(_) | Self::Device(_) | Self::Dense => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TimelineRow {
    pub content: RowContent,
    /// The row's top and bottom, measured from the top of the first row that is not pinned.
    pub y: Rangef,
}

impl TimelineRow {
    pub fn is_pinned(&self) -> bool {
        self.y.min < 0.0
    }
}
