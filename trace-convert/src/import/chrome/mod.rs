//! Chrome's Trace Event format.

mod document;
mod events;
mod gather;
mod known;
mod pairs;
mod places;
mod scan;

use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Job, tell, tell_incomplete, tell_unshown};
use crate::sink::Sink;
use crate::spans::Item;
use crate::{Error, Progress, formats};
use gather::Gathered;

/// Where nothing else is within this time of 0, an event there has lost its time. It is an hour.
const FAR_NS: i64 = 3_600_000_000_000;

struct Watched<'a>(File, &'a Progress);

impl Read for Watched<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|&len| self.1.add(len as u64))
    }
}

pub fn import(&Job { path, first_rank, progress }: &Job, sink: &Sink) -> Result<(), Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    progress.begin(file.metadata().map_err(Error::io(path))?.len());
    let (text, texts) =
        (formats::text_of(Watched(file, progress)).map_err(Error::io(path))?, Mutex::default());
    let mut all = Gathered::new(sink.dir, &texts);
    let cut = document::read(text, &mut all).map_err(|cause| Error::new(path, cause))?;
    all.take_in(0);
    let Gathered { mut items, halves, places, flaws, earliest, .. } = all;
    let texts = texts.lock().unwrap_or_else(PoisonError::into_inner);
    let unpaired = pairs::join(halves, &mut items, &texts).map_err(Error::io(sink.dir))?;
    let layout = places.layout(first_rank);
    // An empty piece that we wrote still names its processes.
    if items.count == 0 && (layout.processes.is_empty() || !layout.locations.is_empty()) {
        return Err(match cut {
            Some(place) => {
                Error::new(path, format!("the file is cut short at {place}, before any whole event"))
            }
            None if flaws.no_time + unpaired.ends > 0 => {
                Error::new(path, "this JSON holds no trace events but those that lack a \"ts\" or a begin")
            }
            None => Error::NoEvents(path.into()),
        });
    }
    let (is_far, at_zero) = ((FAR_NS..i64::MAX).contains(&earliest), AtomicU64::new(0));
    let keep = |item: &Item| {
        let is_lost = is_far && item.start == 0 && item.end <= 0;
        if is_lost {
            at_zero.fetch_add(1, Ordering::Relaxed);
        }
        !is_lost
    };
    layout.write(items, keep, &texts, sink, progress).map_err(Error::io(sink.dir))?;

    if places.is_incomplete && layout.unfinished.is_empty() {
        tell_incomplete(sink);
    }
    if places.has_bad_base {
        let text = "its baseTimeNanoseconds or beginningOfTime is no time in range, and is ignored; it may not line up \
                    with other files";
        sink.note(text.into(), false);
    }
    cut.into_iter().for_each(|place| {
        sink.note_damage(format!("the file is cut short at {place}; what is before that is here"))
    });
    tell(
        sink,
        at_zero.into_inner(),
        "events that have time 0 and no length, far before all others, and are left out",
        false,
    );
    tell(sink, flaws.no_phase, "objects that have no \"ph\", and are left out", true);
    tell(sink, flaws.no_time, "events that have no \"ts\", and are left out", true);
    tell(
        sink,
        flaws.left_out,
        "arguments that are left out, since the file has too many different texts",
        false,
    );
    tell(sink, flaws.negative, "events that have a negative length, and are taken as marks", false);
    tell(sink, flaws.mpi_calls, "MPI calls whose waits cannot be found, since JSON has no messages", false);
    tell(sink, unpaired.ends, "ends that have no begin, and are left out", false);
    tell(sink, unpaired.renamed, "ends that close a span of another name", false);
    tell(sink, unpaired.async_begins, "asynchronous spans that have no end, and are given no length", false);
    tell_unshown(sink, &flaws.unshown);
    Ok(())
}
