//! Events to chunks, and chunks back to events. [`crate::format::chunk`] has a chunk's layout.
//!
//! Encoding starts at [`encode_slots`] for a ring, and at [`builder`] for an importer. Both feed a
//! [`ChunkEncoder`]. The encoder can add any event alone, and has two fast paths that give the same bytes:
//! `batch` for plain enters and leaves, and `calls` for MPI's packed calls. `entropy_packing` then shrinks the
//! time steps.
//!
//! Decoding is a [`Replay`], which passes each event to a [`Visitor`]. It reads each column through a `window`.
//! `fast_forward` skips the events whose sums are all that a tile needs.

mod batch;
pub mod builder;
mod calls;
mod decode;
mod encode;
mod entropy_packing;
#[cfg(feature = "read")]
mod fast_forward;
mod fast_varint;
mod lanes;
mod sample_builder;
#[doc(hidden)]
pub mod simd;
mod slots;
#[cfg(test)]
mod tests;
mod track_state;
mod window;

pub use decode::{Replay, Visitor};
pub use encode::{ChunkEncoder, Columns};
pub use slots::{encode_slots, take_timed};
pub use track_state::TrackState;

pub use crate::format::chunk::{CHUNK_EVENTS, ChunkHead};
pub use sample_builder::SampleBuilder;
