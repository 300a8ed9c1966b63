//! Painting the timeline with the answers that have arrived, and asking for the others.
//!
//! Each function takes a `Scene`, and beside it whichever caches it needs. None changes the view or the selection.

mod arrow;
mod cells;
mod critical_path;
mod dense;
mod footer;
mod frame;
mod highlights;
mod launches;
mod let_go;
mod messages;
mod minimap;
mod names;
mod notes;
mod ribbons;
mod ruler;
mod sampled;
mod sampled_cells;
mod sampled_labels;
mod selection;
mod series;
mod spans;
mod ticks;

pub use frame::paint_frame;
pub use minimap::paint_minimap;
pub use selection::paint_selection;
pub use series::{series_tile_keys, short_number};
