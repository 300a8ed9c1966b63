//! Chrome's Trace Event format.
//!
//! `document` finds the events in the stream of JSON, whose tokens `scan` reads. `gather` cuts each buffer into
//! segments for all cores, and `segment` turns each event into an item. `pairs` then joins begins and ends, and
//! `layout` decides which process and track each `pid` and `tid` is.

mod categories;
mod document;
mod fields;
mod flaws;
mod gather;
mod layout;
mod locations;
mod metadata;
mod pairs;
mod scan;
mod segment;
mod text_cache;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::error::Error;
use crate::import::collectives;
use crate::import::detect::decode_text;
use crate::import::input::Input;
use crate::import::notes::{note_count, note_incomplete_export, note_lost_count};
use crate::import::spans::{Item, write_tracks};
use crate::progress::Progress;
use crate::sink::Sink;
use document::TextPosition;
use flaws::Flaws;
use gather::Gathered;
use metadata::Header;
use pairs::Unpaired;

/// Where nothing else is within this time of 0, an event at 0 has lost its time. It is an hour.
const FAR_FROM_ZERO_NS: i64 = 3_600_000_000_000;

/// A file whose reads count as progress.
struct WatchedFile<'a> {
    file: File,
    progress: &'a Progress,
}

impl Read for WatchedFile<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(bytes)?;
        self.progress.add(len as u64);
        Ok(len)
    }
}

pub fn import(input: &Input, sink: &Sink) -> Result<(), Error> {
    let Input { path, later_files, first_rank, progress } = *input;
    let texts = Mutex::default();
    let mut gathered = Gathered::new(sink.dir, &texts);
    let mut cut_short_at = read_file(path, progress, &mut gathered)?;
    for later in later_files {
        let base_ns = gathered.header.base_ns;
        cut_short_at = cut_short_at.or(read_file(later, progress, &mut gathered)?);
        if gathered.header.base_ns != base_ns {
            return Err(Error::at(
                later,
                "its times count from another base than its process's earlier file's",
            ));
        }
    }
    gathered.finish();
    let Gathered { mut items, halves, locations, header, flaws, earliest_nonzero_time, .. } = gathered;
    let mut texts = texts.lock().unwrap_or_else(PoisonError::into_inner);
    let unpaired = pairs::join(halves, &mut items, &texts).map_err(Error::io(sink.dir))?;
    let mut layout = layout::of(&locations, &header, &texts, first_rank, earliest_nonzero_time);

    // Our export of an empty piece of a run still names its processes.
    let is_empty_export = !layout.processes.is_empty() && layout.locations.is_empty();
    if items.count() == 0 && !is_empty_export {
        return Err(why_no_events(path, cut_short_at, &flaws, &unpaired));
    }

    let others_are_far = (FAR_FROM_ZERO_NS..i64::MAX).contains(&earliest_nonzero_time);
    let lost_times = AtomicU64::new(0);
    let keep = |item: &Item| {
        let has_lost_its_time = others_are_far && item.start == 0 && item.end <= 0;
        if has_lost_its_time {
            lost_times.fetch_add(1, Ordering::Relaxed);
        }
        !has_lost_its_time
    };
    let items = items.finish().map_err(Error::io(sink.dir))?;
    collectives::find(&mut layout, &items, &mut texts, &header.groups, sink).map_err(Error::io(sink.dir))?;
    write_tracks(&layout, &items, keep, &texts, sink, progress).map_err(Error::io(sink.dir))?;

    if header.is_incomplete && layout.processes.iter().all(|process| process.has_ended_cleanly) {
        note_incomplete_export(sink);
    }
    note_file_flaws(sink, &header, cut_short_at);
    note_count(
        sink,
        lost_times.into_inner(),
        "events that have time 0 and no length, far before all others, and are left out",
    );
    note_event_flaws(sink, &flaws, &unpaired);
    Ok(())
}

/// Gives a file's events to `gathered`. Returns where its text is cut short, if it is.
fn read_file(
    path: &Path,
    progress: &Progress,
    gathered: &mut Gathered,
) -> Result<Option<TextPosition>, Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    progress.begin(file.metadata().map_err(Error::io(path))?.len());
    let text = decode_text(WatchedFile { file, progress }).map_err(Error::io(path))?;
    document::read(text, gathered).map_err(|cause| Error::at(path, cause))
}

fn why_no_events(
    path: &Path,
    cut_short_at: Option<TextPosition>,
    flaws: &Flaws,
    unpaired: &Unpaired,
) -> Error {
    if let Some(position) = cut_short_at {
        Error::at(path, format!("the file is cut short at {position}, before any whole event"))
    } else if flaws.no_time > 0 || unpaired.ends > 0 {
        Error::at(path, "this JSON holds no trace events but those that lack a \"ts\" or a begin")
    } else {
        Error::NoEvents(path.into())
    }
}

fn note_file_flaws(sink: &Sink, header: &Header, cut_short_at: Option<TextPosition>) {
    if header.has_bad_base {
        let text = "its baseTimeNanoseconds or beginningOfTime is no time in range, and is ignored; it may not line up \
                    with other files";
        sink.note(text.into());
    }
    if let Some(position) = cut_short_at {
        sink.note_damage(format!("the file is cut short at {position}; what is before that is here"));
    }
}

fn note_event_flaws(sink: &Sink, flaws: &Flaws, unpaired: &Unpaired) {
    note_lost_count(sink, flaws.no_phase, "objects that have no \"ph\", and are left out");
    note_lost_count(sink, flaws.no_time, "events that have no \"ts\", and are left out");
    note_count(
        sink,
        flaws.dropped_arguments,
        "arguments that are left out, since the file has too many different texts",
    );
    note_count(sink, flaws.negative_lengths, "events that have a negative length, and are taken as marks");
    note_count(sink, flaws.mpi_calls, "MPI calls whose waits cannot be found, since JSON has no messages");
    note_count(sink, unpaired.ends, "ends that have no begin, and are left out");
    note_count(sink, unpaired.renamed_ends, "ends that close a span of another name");
    note_count(sink, unpaired.lost_ends, "begins that have no end, and end with the span around them");
    note_count(sink, unpaired.async_begins, "asynchronous spans that have no end, and are given no length");
    flaws.unshown.note(sink);
}
