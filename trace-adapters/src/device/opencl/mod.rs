//! OpenCL: a layer for unmodified programs, and regions that a program puts on its queues.
#![allow(unsafe_code)]

mod clock;
mod commands;
mod completion;
mod descriptions;
mod dispatch;
mod forced_profiling;
mod handles;
mod layer;
mod queues;
mod regions;

pub use regions::{OpenRegion, record_event};
