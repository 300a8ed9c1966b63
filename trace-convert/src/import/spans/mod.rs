//! Formats that list whole spans in any order.
//!
//! An importer turns each record into an [`Item`] at a numbered location, and gives it to a [`Sorter`]. Once the
//! whole file is read, a [`Layout`] says which process and track each location is. [`write_tracks`] then nests each
//! location's sorted items, on a core of its own.

mod batch;
mod details;
mod item;
mod layout;
mod names;
mod nest;
mod nested_track;
mod sorted;
mod sorter;
mod texts;
mod write;

pub use batch::Batch;
pub use details::{PackedDetails, unpack};
pub use item::{Item, NO_END, POINT_END, RegionClass, TIME_BIAS, kind};
pub use layout::{Layout, Location, ProcessLayout};
pub use sorted::Sorted;
pub use sorter::Sorter;
pub use texts::Texts;
pub use write::write_tracks;
