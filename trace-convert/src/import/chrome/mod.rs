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
use std::sync::{Mutex, PoisonError};

use super::{Job, tell, tell_unshown};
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
    if items.count == 0 {
        let cause = match cut {
            Some(place) => format!("the file is cut short at {place}, before any whole event"),
            None => "this JSON holds no trace events: a Chrome trace has objects with the keys \"ph\" and \"ts\", in an \
                     array or under \"traceEvents\""
                .into(),
        };
        return Err(Error::new(path, cause));
    }
    let is_far = (FAR_NS..i64::MAX).contains(&earliest);
    let keep = |item: &Item| !is_far || item.start != 0 || item.end > 0;
    places.layout(first_rank).write(items, keep, &texts, sink, progress).map_err(Error::io(sink.dir))?;

    cut.into_iter().for_each(|place| {
        sink.note(format!("the file is cut short at {place}; what is before that is here"), true)
    });
    tell(
        sink,
        if is_far { flaws.at_zero } else { 0 },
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
