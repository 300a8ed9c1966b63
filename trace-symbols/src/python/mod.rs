//! CPython's frames, read from an interpreter's memory without its help.
//!
//! A thread's *frame chain* links its Python calls from the innermost out. Each time that native code calls Python,
//! the interpreter adds an *entry frame* to the chain. That one lies on the native stack, so its address tells where
//! the Python frames belong among the native ones.
//!
//! The sampler reads another process's chains, and `librtrace` its own thread's. Each brings its own [`Memory`].

mod binaries;
mod code;
mod frames;
mod interleave;
mod layout;
mod memory;

pub use binaries::{SOURCE_ID, is_interpreter};
pub use code::{Code, CodeHeader};
pub use frames::{Call, Chain, Link};
pub use interleave::{NativeFrame, Step, UNKNOWN_ENTRY, interleave};
pub use layout::Layout;
pub use memory::Memory;
