//! The words around profiles and comparisons.

use trace_analysis::{FileUse, RegionKind, RegionProfile, ThreadTime, TimeKind};
use trace_core::Category;

use super::sampling::counted;
use crate::units::{bandwidth, count, duration, growth, signed};

/// What a table says after a region's name, with a leading space: ` [device] (2 unfinished)`. It may be nothing.
pub fn region_remarks(region: &RegionProfile) -> String {
    let mut remarks = String::new();
    if region.kind != RegionKind::Host {
        remarks += &format!(" [{}]", region.kind.label());
    }
    if region.unfinished > 0 {
        remarks += &format!(" ({} unfinished)", count(region.unfinished));
    }
    if region.throttled > 0 && region.category == Category::Io {
        remarks += &format!(" ({} timed only in --io)", count(region.throttled));
    } else if region.throttled > 0 {
        remarks += &format!(" ({} throttled)", count(region.throttled));
    }
    remarks
}

/// The sentences that open a comparison of two runs with these lengths and numbers of ranks.
pub fn diff_headline(
    [before_ns, after_ns]: [u64; 2],
    [ranks_before, ranks_after]: [usize; 2],
) -> Vec<String> {
    let before = duration(before_ns);
    let after = duration(after_ns);
    let change = signed(after_ns as f64 - before_ns as f64);
    let relative_change = growth(before_ns as f64, after_ns as f64);
    let mut sentences = vec![format!("The run went from {before} to {after}: {change} ({relative_change}).")];
    if ranks_before != ranks_after {
        sentences.push(format!("Figures are means over {ranks_before} and over {ranks_after} ranks."));
    } else if ranks_before != 1 {
        sentences.push(format!("Figures are means over {ranks_before} ranks."));
    }
    sentences
}

/// Which flags tell more about the kinds that take a notable part of `time`.
pub fn further_profiles(time: &ThreadTime) -> Vec<String> {
    const NOTABLE_SHARE: f64 = 0.02;
    let hints = [
        (TimeKind::Io, "--io shows the io time by file."),
        (TimeKind::Lock, "--locks shows the lock time by lock."),
    ];
    let notable = hints.into_iter().filter(|&(kind, _)| time.share(time.ns(kind)) >= NOTABLE_SHARE);
    notable.map(|(_, hint)| hint.into()).collect()
}

/// All calls on `files` in one sentence.
pub fn file_totals(files: &[FileUse]) -> String {
    let all = FileUse::sum_of(files);
    let read = format!("{} bytes in {}", count(all.reads.bytes), counted(all.reads.calls, "read"));
    let written = format!("{} bytes in {}", count(all.writes.bytes), counted(all.writes.calls, "write"));
    let time = format!("{} ({} of it for metadata)", duration(all.time_ns()), duration(all.metadata_ns));
    let speed = all.bytes_per_second().map(|speed| format!(", at {}", bandwidth(speed))).unwrap_or_default();
    format!("{read} and {written} took {time}{speed}.")
}

/// Why there is no file to show.
pub const NO_FILES: &str =
    "No call on a file is recorded here. System files, pipes, sockets and mapped files are left out.";

/// Why there is no lock to show.
pub const NO_LOCKS: &str = "No wait for a lock is recorded here.";
