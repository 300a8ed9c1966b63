//! One module for each command, with its arguments beside it. `record`, `flags` and `doctor` are in `launch`.
//!
//! A command parses, calls and prints. Its figures come from `trace_analysis`, and its tables and pages from
//! `trace_report`. The doc comment of a flag is its text in `--help`.

pub mod analyze;
pub mod check;
pub mod convert;
#[cfg(target_os = "linux")]
pub mod demo;
pub mod diff;
pub mod dump;
pub mod info;
pub mod merge;
#[cfg(target_os = "linux")]
pub mod package;
pub mod profile;
pub mod repair;
pub mod report;
pub mod serve;
pub mod stuck;
#[cfg(target_os = "linux")]
pub mod symbolize;
pub mod viewing;
