//! Holding every byte of a file against its checksum. Opening reads only what the directory says.

use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::file::{self, Opening};
use super::recover::Rings;
use super::scan::{self, FIRST_FRAME, Listed, Listing};
use super::source::Source;
use super::{Error, table};
use crate::frame::FrameKind;
use crate::meta::{Definition, Note};

/// A sentence for each damage in a trace or its rings. A process that died is none, if its last events are there.
pub fn verify(path: &Path) -> Result<Vec<String>, Error> {
    if table::read(path)?.is_some() {
        return Ok(Vec::new());
    }
    let loaded = Opening { path, cache: None, problems: &Default::default() }.load()?;
    let from_start = Listing { end: FIRST_FRAME, ..Listing::default() };
    let listing = scan::walk(&Source::file(path), from_start).map_err(Error::io(path))?;
    let mut found: Vec<String> = listing.damaged.iter().map(scan::damage_in).collect();
    found.par_extend(listing.frames.par_iter().filter_map(|listed| {
        Some(format!("the frame at byte {} is damaged: {}", listed.frame.offset, read_whole(listed).err()?))
    }));
    let is_cut = matches!(loaded.rings, Rings::Absent)
        && !loaded.indexed
        && loaded.processes.iter().any(|process| !process.finished);
    if is_cut {
        found.push("its end is missing: it is cut short, or has lost its .rings file".into());
    } else if loaded.has_gap && matches!(loaded.rings, Rings::Left(_)) {
        found.push("it ends before its .rings file begins: it is cut short, or was copied too early".into());
    } else if loaded.damaged && listing.damaged.is_empty() {
        found.push("its index is missing: it is cut short or damaged".into());
    }
    found.extend(loaded.damage_in_rings);
    Ok(found.into_iter().map(|text| format!("{}: {text}", path.display())).collect())
}

/// A sentence for each damage that an import met in the file that it was made from.
pub fn damage_in_source(import: &Path) -> Result<Vec<String>, Error> {
    let source = Source::file(import);
    let directory = scan::file_header(import, &source)?.directory.get();
    let frames = scan::list(&source, directory).map_err(Error::io(import))?.frames;
    let notes = frames.iter().filter(|listed| listed.frame.header.kind() == Ok(FrameKind::Note));
    let notes = notes.filter_map(|listed| Note::parse(&listed.head).ok());
    Ok(notes.filter(|note| note.flags & Note::DAMAGED_SOURCE != 0).map(|note| note.text).collect())
}

/// Reads all of a frame, down to its events.
pub(super) fn read_whole(listed: &Listed) -> io::Result<()> {
    match listed.frame.header.kind() {
        Ok(kind) if listed.frame.header.is_known() => {
            match file::parse(kind, listed).map_err(io::Error::other)? {
                Some(chunk) => chunk.replay()?.finish(&mut ()).map_err(io::Error::other),
                None => listed.frame.body().map(drop),
            }
        }
        _ => Ok(()),
    }
}
