//! OpenCL: a layer for unmodified programs, and regions that a program puts on its queues.
#![allow(unsafe_code)]

mod api;
mod clock;
mod commands;
mod layer;
mod properties;
pub mod regions;
mod watch;
