//! What this copy of the writer does when it is the one that records for the process.
//!
//! A public function that steers the recording calls through [`recorder`]'s table. It so reaches the function of the
//! same name in this folder: this copy's, or that of a loaded `librtrace`. See [`crate::thread::forwarding`].

mod control;
mod events;
mod queues;
pub mod stopwatches;
mod table;
mod texts;

pub(crate) use table::additions;
pub use table::{exported_table, is_recorder, recorder};
