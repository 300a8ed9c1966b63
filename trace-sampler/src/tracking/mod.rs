//! Following a program's processes and threads, and writing what they did into the sampler's file.

mod file;
mod output;
mod paths;
mod process;
mod thread;
mod tracker;

pub use tracker::Tracker;
