//! Asking `rtrace serve` on another machine, through ssh's standard input and output.

mod client;
mod connection;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod protocol;
mod server;

pub use client::{Remote, unexpected_reply};
pub use server::serve;
