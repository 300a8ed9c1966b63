//! What was done to each file.

use trace_analysis::FileUse;
use trace_core::files::{SIZE_CLASSES, SIZE_LIMITS};

use crate::table::{Cell, Table, TableBuilder, Unit};

/// A row for each file.
pub fn files(files: &[FileUse]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(files);
    table.column("path", "File", Unit::Text, |file| &file.path);
    table.column("reads", "Reads", Unit::Count, |file| file.reads.calls);
    table.column("writes", "Writes", Unit::Count, |file| file.writes.calls);
    table.column("read_bytes", "Bytes read", Unit::Bytes, |file| file.reads.bytes);
    table.column("written_bytes", "Bytes written", Unit::Bytes, |file| file.writes.bytes);
    table.column("time_ns", "Time", Unit::Nanoseconds, FileUse::time_ns);
    table.column("read_ns", "Reading", Unit::Nanoseconds, |file| file.reads.ns);
    table.column("write_ns", "Writing", Unit::Nanoseconds, |file| file.writes.ns);
    table.column("metadata_calls", "Other calls", Unit::Count, |file| file.metadata_calls);
    table.column("metadata_ns", "Metadata", Unit::Nanoseconds, |file| file.metadata_ns);
    table.column("ranks", "Ranks", Unit::Ranks, |file| Cell::list(file.ranks()));
    table.column("bytes_per_second", "Bandwidth", Unit::Bandwidth, FileUse::bytes_per_second);
    table.column("sequential_share", "Sequential", Unit::Share, FileUse::sequential_share);
    table.column("reads_by_size", "Reads by size", Unit::List, |file| Cell::list(file.reads.calls_by_size));
    table
        .column("writes_by_size", "Writes by size", Unit::List, |file| Cell::list(file.writes.calls_by_size));
    table.derived("usual_size", "Usual size", Unit::Text, |file| {
        file.usual_size_class().map(size_class_label)
    });
    table.build().showing(&[
        "time_ns",
        "metadata_ns",
        "reads",
        "read_bytes",
        "writes",
        "written_bytes",
        "bytes_per_second",
        "usual_size",
        "sequential_share",
        "ranks",
        "path",
    ])
}

/// A row for each class of size that `file` has any reads or writes of.
pub fn access_sizes<'a>(file: &FileUse) -> Table<'a> {
    let counts = (0..SIZE_CLASSES)
        .map(|class| (class, file.reads.calls_by_size[class], file.writes.calls_by_size[class]));
    let mut table = TableBuilder::of_items(counts.filter(|&(_, reads, writes)| reads > 0 || writes > 0));
    table.column("reads", "Reads", Unit::Count, |(_, reads, _)| reads);
    table.column("writes", "Writes", Unit::Count, |(_, _, writes)| writes);
    table.column("size", "Size", Unit::Text, |(class, ..)| size_class_label(class));
    table.build()
}

/// `100 B-1 KiB`.
fn size_class_label(class: usize) -> String {
    let limit = |class: usize| {
        let bytes = SIZE_LIMITS[class];
        let power = bytes.ilog2() / 10;
        format!("{} {}", bytes >> (10 * power), ["B", "KiB", "MiB", "GiB"][power as usize])
    };
    match class {
        0 => format!("0-{}", limit(0)),
        _ if class == SIZE_LIMITS.len() => format!("over {}", limit(class - 1)),
        _ => format!("{}-{}", limit(class - 1), limit(class)),
    }
}
