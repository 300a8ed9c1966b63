//! What an ELF file says of its code without any debugging information.

mod contents;
mod file;
mod functions;
mod plt;
mod unwind_entries;
mod variables;

pub use file::{ElfFile, ObjectSource, hex, open_regular};
pub use functions::FunctionSymbol;
