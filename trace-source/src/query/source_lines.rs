//! The lines of a program's source.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use trace_core::meta::Name;
use trace_core::text::brief;

/// How many lines are shown before the region's own line, and how many after.
const CONTEXT_LINES: u32 = 3;
/// No more of a file is read than this.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// A longer line is cut short.
const MAX_LINE_LENGTH: usize = 200;

/// Lines of a source file, each after its number. There are none if the file cannot be read.
pub type SourceLines = Vec<(u32, String)>;

/// The lines around the source location of `name`, if the file has that line.
pub fn lines_around(name: &Name) -> Option<SourceLines> {
    let wanted = name.line.saturating_sub(CONTEXT_LINES)..=name.line.saturating_add(CONTEXT_LINES);
    read_lines(Path::new(&name.file), wanted, name.line)
}

/// The lines `wanted` of a file, if it has the line `needed`.
pub fn read_lines(path: &Path, wanted: RangeInclusive<u32>, needed: u32) -> Option<SourceLines> {
    // A trace may name anything, such as a pipe that never ends.
    if needed == 0 || !path.is_file() {
        return None;
    }
    let reader = BufReader::new(File::open(path).ok()?.take(MAX_FILE_BYTES));
    let (first, last) = wanted.into_inner();
    let mut lines = SourceLines::new();
    for (number, bytes) in (1..=last).zip(reader.split(b'\n').map_while(Result::ok)) {
        if number >= first {
            let text = String::from_utf8_lossy(&bytes).replace('\t', "    ");
            lines.push((number, brief(text.trim_end(), MAX_LINE_LENGTH)));
        }
    }
    let has_own_line = lines.iter().any(|&(number, _)| number == needed);
    has_own_line.then_some(lines)
}
