//! The byte layouts of rtrace's files. `docs/format.md` specifies them.

pub mod chunk;
mod definition;
pub mod frame;
mod let_go;
pub mod packed;
pub mod ring;
pub mod samples;
pub mod stacks;
#[cfg(feature = "read")]
pub(crate) mod tile_key;
pub mod time_table;
pub(crate) mod varint;

pub use definition::Definition;
