//! Source lines and inlined functions, from DWARF debugging information.
//!
//! `addr2line` does the lookups. It would first parse the head of every compilation unit, which takes tens of
//! megabytes in a large C++ program, so it is shown one unit at a time wherever a unit can stand alone.

mod debug_info;
mod entry;
mod function_names;
mod outline;
mod paths;
mod sections;
mod unit_index;
mod units;

pub use debug_info::{DebugInfo, DwarfFrame, SourceLine};
pub use sections::{Sections, has_dwarf, inflated_len};
