//! Painting the timeline with the answers that have arrived, and asking for the others.
//!
//! Each function takes a `Scene`, and beside it whichever caches it needs. None changes the view or the selection.

mod arrow;
mod cells;
mod critical_path;
mod dense;
mod frame;
mod launches;
mod legend;
mod messages;
mod names;
mod notes;
mod overview;
mod ruler;
mod sampled;
mod sampled_cells;
mod sampled_labels;
mod selection;
mod series;
mod spans;
mod ticks;

pub use frame::paint_frame;
pub use overview::paint_overview;
pub use selection::paint_selection;
pub use series::{series_tile_keys, short_number};
