//! Checks every byte of a file against its checksum. Opening a file reads only what its directory says.

use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::error::Error;
use super::load::LoadedTrace;
use super::problem::{Problem, ProblemKind};
use super::process_parts::ProcessParts;
use super::ring_file::RingFile;
use super::samples::SampleParts;
use super::scan::{self, FIRST_FRAME, ListedFrame, Listing};
use super::source::Source;
use super::time_table;
use crate::format::Definition;
use crate::format::frame::FrameKind;
use crate::let_go::TrackSums;
use crate::model::meta::Note;

/// A problem for each damage in a trace or its rings.
///
/// That a process died is no damage, provided that its last events are there.
pub fn find_damage(path: &Path) -> Result<Vec<Problem>, Error> {
    if time_table::read(path)?.is_some() {
        return Ok(Vec::new());
    }
    let trace = LoadedTrace::load_alone(path)?;
    let listing = scan::walk(&Source::file(path), FIRST_FRAME).map_err(Error::io(path))?;
    let mut kinds = Vec::new();
    for bytes in &listing.damaged {
        kinds.push(ProblemKind::DamagedBytes { start: bytes.start, end: bytes.end });
    }
    kinds.par_extend(listing.frames.par_iter().filter_map(damage_in_frame));
    if let Some(kind) = damage_at_end(&trace, &listing) {
        kinds.push(kind);
    }
    let mut problems: Vec<Problem> = kinds.into_iter().map(|kind| Problem::in_file(kind, path)).collect();
    if let Some(problem) = trace.damage_in_rings {
        problems.push(problem);
    }
    Ok(problems)
}

fn damage_in_frame(listed: &ListedFrame) -> Option<ProblemKind> {
    let cause = read_whole_frame(listed).err()?;
    Some(ProblemKind::DamagedFrame { offset: listed.frame.offset, cause: cause.to_string() })
}

/// What the end of a trace lacks, if anything.
fn damage_at_end(trace: &LoadedTrace, listing: &Listing) -> Option<ProblemKind> {
    if trace.processes.iter().any(|process| trace.lacks_end_of(process)) {
        Some(ProblemKind::EndMissing)
    } else if trace.ends_before_rings && matches!(trace.rings, RingFile::Left(_)) {
        Some(ProblemKind::EndsBeforeRings)
    } else if trace.is_damaged && listing.damaged.is_empty() {
        Some(ProblemKind::IndexMissing)
    } else {
        None
    }
}

/// A problem for each damage that an importer met in the file `source`, as it made the trace `import`.
pub fn find_damage_in_source(import: &Path, source: &Path) -> Result<Vec<Problem>, Error> {
    let bytes = Source::file(import);
    let header = scan::file_header(import, &bytes)?;
    let listing = scan::list(&bytes, header.directory.get()).map_err(Error::io(import))?;
    let mut problems = Vec::new();
    for listed in listing.frames {
        if listed.frame.header.kind() == Ok(FrameKind::Note)
            && let Ok(note) = Note::parse(&listed.head)
            && note.flags & Note::DAMAGED_SOURCE != 0
        {
            problems.push(Problem::in_file(note.into(), source));
        }
    }
    Ok(problems)
}

/// Reads all of a frame, down to its events. A frame of an unknown kind passes unread.
pub fn read_whole_frame(listed: &ListedFrame) -> io::Result<()> {
    let header = &listed.frame.header;
    let kind = match header.kind() {
        Ok(kind) if header.is_known() => kind,
        _ => return Ok(()),
    };
    // The head is parsed just as opening the file would parse it.
    let mut parts = ProcessParts::default();
    parts.add_frame(kind, listed.clone()).map_err(io::Error::other)?;
    let checked = match parts.chunks.values().flatten().next() {
        Some(chunk) => chunk.replay()?.finish(&mut ()),
        None if kind == FrameKind::TrackSums => TrackSums::default().add_body(&listed.frame.body()?),
        None => SampleParts::check_body(kind, &listed.head, &listed.frame.body()?),
    };
    checked.map_err(io::Error::other)
}
