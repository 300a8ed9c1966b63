//! The Python line that is behind a late rank's extra time in a native library.

use trace_core::read::Function;
use trace_core::text::UNREAD_PYTHON;

use super::excess::AllRanks;
use super::findings::HotCode;
use crate::base::sums::scaled;
use crate::profiles::FunctionProfile;

/// Parts of the paths of Python's own modules and of installed packages.
const LIBRARY_FOLDERS: [&str; 3] = ["/lib/python", "-packages/", "<frozen "];

/// Whether a function is Python's. Such a function has its source file for a binary.
pub fn is_python(function: &Function) -> bool {
    !function.file.is_empty() && function.file == function.binary
}

/// Whether a function only stands for Python frames that the sampler could not read.
pub fn is_unread(function: &Function) -> bool {
    &*function.binary == UNREAD_PYTHON
}

/// The innermost Python line under which a rank spent most of `excess_ns` more than the other ranks' mean. A line of the
/// program's own comes before a library's. `own` is that rank's profile, and `all` that of it and `other_ranks` more.
pub fn line_in_excess(
    own: &FunctionProfile,
    all: &FunctionProfile,
    other_ranks: u64,
    excess_ns: u64,
) -> Option<HotCode> {
    let enough_ns = part_with_frames(own, excess_ns) / 4 * 3;
    let all =
        AllRanks::new(all.lines.iter().map(|row| ((&row.function, row.line), row.total_ns)), other_ranks);
    let python_lines = own.lines.iter().filter(|row| is_python(&row.function));
    let explaining =
        python_lines.filter(|row| all.excess_ns(&(&row.function, row.line), row.total_ns) >= enough_ns);
    // A caller has at least its callee's total time, and a module's code is the outermost.
    let innermost = explaining.min_by_key(|row| {
        let is_in_library = LIBRARY_FOLDERS.iter().any(|folder| row.file.contains(folder));
        (is_in_library, row.total_ns, &*row.function.name == "<module>")
    })?;
    Some(HotCode {
        function: innermost.function.name.to_string(),
        file: innermost.file.to_string(),
        line: innermost.line,
    })
}

/// The part of `ns` that can be expected in samples whose Python frames were read.
fn part_with_frames(profile: &FunctionProfile, ns: u64) -> u64 {
    let all_ns = profile.samples.saturating_mul(profile.period_ns);
    let python = profile.functions.iter().filter(|row| is_python(&row.function));
    scaled(ns, python.map(|row| row.total_ns).max().unwrap_or(0), all_ns)
}
