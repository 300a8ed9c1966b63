//! Thread states: running, preempted or blocked.
//!
//! They come from the kernel's records of context switches, which are exact. A program that switches very often would
//! pay too much for those, so then the scheduler's totals are read from time to time instead.

mod log;
mod slices;
mod storm;

pub use log::{State, StateLog};
pub use storm::StormWatch;
