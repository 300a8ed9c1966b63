//! What a time table holds.

use crate::model::Category;
use crate::model::meta::{self, Totals};

/// A time table's first line, up to the version.
pub const TITLE: &str = "rtrace time table, version ";
/// How the name of a time table's file ends.
pub const SUFFIX: &str = ".times.txt";
/// The version that this build writes, and the newest that it reads.
pub(super) const VERSION: u32 = 1;

/// One process's time in each region, by thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TimeTable {
    /// Who the process was. The table leaves out the process's clock.
    pub process: meta::Process,
    /// The time from the process's first event to its last.
    pub duration_ns: u64,
    /// What users should know.
    pub notes: Vec<meta::Note>,
    /// Each thread or other track, with its rows.
    pub threads: Vec<(meta::Track, Vec<TimeTableRow>)>,
    /// The process's exit status, if that is known.
    pub status: Option<u32>,
    /// Whether the process ended cleanly.
    pub finished: bool,
}

/// One region on one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeTableRow {
    /// The region's name.
    pub name: String,
    /// The kind of work that the region does.
    pub category: Category,
    /// The region's figures. The ids in them are not part of the table.
    pub totals: Totals,
}
