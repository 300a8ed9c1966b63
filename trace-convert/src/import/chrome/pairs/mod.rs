//! Joining begins and ends into spans. They may come in any order, so they are sorted first.
//!
//! Sorting leaves those of one time in the file's order. So an end whose name fits no begin waits until all halves of
//! its time have come.

mod asynchronous;
mod halves;
mod join;
mod thread;

pub use halves::{ASYNC_LOCATION, BEGIN, END, IS_ASYNC, Unpaired};
pub use join::join;
