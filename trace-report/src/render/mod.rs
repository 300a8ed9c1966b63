//! One renderer for each format. Each escapes users' text for the programs that will show its output.
//!
//! The renderers make many small writes, so give them a buffered writer.

pub mod csv;
pub mod events;
mod exported;
pub mod html;
pub mod json;
pub mod samples;
pub mod text;
