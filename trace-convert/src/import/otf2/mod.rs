//! OTF2 archives, of versions 2 and 3. Their processes are read on all cores.
//!
//! `anchor` and `definitions` read what all locations share, and `archive` groups the locations into processes.
//! `read_process` then gives each location's `records` to `events`, which writes them through a `track`. A process
//! with streams is read once before that, to find its `launches`.

mod anchor;
mod archive;
mod clock_skew;
mod communicators;
mod contexts;
mod copies;
mod definitions;
mod device_calls;
mod events;
mod launches;
mod local;
mod metric_scopes;
mod process;
mod read_process;
mod records;
mod regions;
mod report;
mod track;

use rayon::prelude::*;

use crate::error::Error;
use crate::import::input::{Input, check_track_count};
use crate::import::notes::{note_count, note_incomplete_export, note_lost_count};
use crate::otf2;
use crate::sink::Sink;
use archive::Archive;
use definitions::Definitions;
use read_process::{ImportedProcess, read_process};
use report::Report;

/// This many damaged files are named. The others are counted.
const MAX_NAMED_FILES: usize = 8;

pub fn import(input: &Input, sink: &Sink) -> Result<(), Error> {
    let anchor = input.path;
    let sizes = otf2::files_of(anchor).into_iter().filter_map(|file| Some(file.metadata().ok()?.len()));
    input.progress.begin(sizes.sum());
    let mut report = Report::default();
    let definitions = Definitions::read(anchor, input.progress, &mut report)?;
    check_track_count(definitions.locations.len()).map_err(|cause| Error::at(anchor, cause))?;
    let archive = Archive::new(definitions, input.first_rank);

    let groups: Vec<u32> = archive.processes.keys().copied().collect();
    let processes: Vec<ImportedProcess> = groups
        .into_par_iter()
        .enumerate()
        .map(|(slot, group)| read_process(&archive, group, input, sink, slot as u32))
        .collect();
    clock_skew::separate_skewed_clocks(&processes, sink);
    for process in processes {
        report.absorb(process.report);
    }
    if !report.has_events {
        let folder = otf2::locations_folder(anchor);
        return Err(Error::at(
            anchor,
            format!("the archive's events belong in {}, and none are there", folder.display()),
        ));
    }
    write_notes(&report, &archive, sink);
    Ok(())
}

fn write_notes(report: &Report, archive: &Archive, sink: &Sink) {
    for damaged in report.damaged_files.iter().take(MAX_NAMED_FILES) {
        sink.note_damage(format!("not all of {} can be read: {}", damaged.path.display(), damaged.cause));
    }
    let unnamed_files = report.damaged_files.len().saturating_sub(MAX_NAMED_FILES);
    note_lost_count(sink, unnamed_files as u64, "more files that cannot be read whole");
    note_count(
        sink,
        archive.definitions.duplicates,
        "definitions that repeat an id, and replace the one before",
    );
    note_lost_count(
        sink,
        report.unpaired,
        "starts and ends on accelerators that have no partner, and are left out",
    );
    note_count(
        sink,
        report.unlinked_work,
        "kernels and copies whose launching call cannot be told from their order, and which have no arrow",
    );
    note_count(
        sink,
        report.open_receives,
        "nonblocking receives that never end in the archive, and so have no arrow and no wait",
    );
    note_count(sink, report.samples, "samples, which are marks without their callers, and are in no profile");
    note_count(
        sink,
        report.callers,
        "spans that are known only as callers, and whose calls and times are estimates",
    );

    let definitions = &archive.definitions;
    let is_any_unfinished =
        archive.processes.keys().any(|&group| definitions.has_property(group, otf2::UNFINISHED));
    if definitions.has_property(0, otf2::INCOMPLETE) && !is_any_unfinished {
        note_incomplete_export(sink);
    }
    report.unshown.note(sink);
}
