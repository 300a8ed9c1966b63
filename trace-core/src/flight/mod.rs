//! The flight recorder: keeping a file that is still being written down to its newest stretch, and those around slow calls.
//!
//! The writer appends as it always does. Now and then a [`Pruner`] does a *round* over what has been appended. It sums up
//! the chunks and blocks that have grown too old, which *lets them go*. Once they are half of the file, it copies the rest
//! into a new file, which takes the old one's name. So at every moment the name stands for an ordinary, whole trace.
//!
//! ```text
//! before: | names | chunk 1 | chunk 2 | chunk 3 | chunk 4 | chunk 5 |
//! after:  | names | stand-in for 1 to 3 | chunk 4 | chunk 5 | sums |
//! ```
//!
//! A *stand-in* is a small chunk at the end of a gap. It has the regions that are open there, and what later events
//! depend on: how many messages have passed, the receives that are still open, and the counters' values.

mod blocks;
mod chunks;
mod copy;
mod file;
mod gap;
mod index;
mod messages;
mod names;
mod policy;
mod pruner;
mod slow_calls;
mod stretches;
mod sums;

pub use file::{Prunable, copy_path};
pub use policy::{Notices, Policy};
pub use pruner::Pruner;
