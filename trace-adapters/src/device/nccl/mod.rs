//! NCCL's collectives. NCCL loads this library as its profiler plugin.
//!
//! The plugin hears of a collective only as the host enqueues it. Its times are those of its kernel, which CUPTI
//! reports later, so `kernels` keeps each collective until then.
#![allow(unsafe_code)]

mod collectives;
mod kernels;
mod plugin;

pub use kernels::{note_launch, take_collectives, take_launch_back};
