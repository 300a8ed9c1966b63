//! The rings in which events wait, and the tracks that turn them into chunks of the trace.
//!
//! A ring has one producer, which adds slots at its *head*, and one consumer, which frees them at its *tail*. A
//! thread is the producer of its own ring. The consumer is whoever holds the lock of the ring's [`Track`].

mod handover;
mod pace;
mod pipeline;
mod pool;
pub mod ring;
pub mod slots;
mod throttled;
mod track;

pub use pipeline::Pipeline;
pub use throttled::ThrottledCalls;
pub use track::{Scratch, Thoroughness, Track};
