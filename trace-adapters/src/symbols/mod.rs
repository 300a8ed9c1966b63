//! Names and source lines for code addresses, from the symbol tables of the files that are mapped.
//!
//! `dladdr` knows no static function, and the loader's own list needs a lock that a forked child or a
//! signal handler may never get. So this reads `/proc/self/maps`, and has `trace_symbols` read the files.

mod cache;
mod call_sites;
mod mapping;
mod module;
mod modules;
mod name_index;
mod quirks;

pub use cache::{AddressTable, with_modules};
pub use call_sites::{READING_SYMBOLS, locate_call, showing_stall};
pub use module::Module;
pub use modules::{CodeLocation, Modules};
pub use trace_symbols::{FunctionSymbol, demangle};
