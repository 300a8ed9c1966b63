//! NVTX's ranges, marks and thread names. NVTX loads this library as its tool.
//!
//! The default domain's pushed ranges nest in their thread's own track. Every other domain has a stack
//! of its own on each thread, which may cross the others, so it gets a track of its own too.
#![allow(unsafe_code)]

mod injection;
mod messages;
mod names;
mod payloads;
mod ranges;
mod schemas;
