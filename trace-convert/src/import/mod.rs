//! Reading other tools' traces.

mod chrome;
mod nsys;
mod otf2;

use std::collections::BTreeMap;
use std::path::Path;

use trace_analysis::units::count;
use trace_core::{Category, MAX_TRACKS};

use crate::formats::Format;
use crate::sink::Sink;
use crate::{Error, Progress};

pub struct Job<'a> {
    pub path: &'a Path,
    /// Processes that have no rank are numbered from here.
    pub first_rank: u32,
    pub progress: &'a Progress,
}

pub fn import(job: &Job, format: Format, sink: &Sink) -> Result<(), Error> {
    match format {
        Format::Chrome => chrome::import(job, sink),
        Format::Otf2 => otf2::import(job, sink),
        Format::Nsys => nsys::import(job, sink),
    }
}

/// Fails if a file has so many tracks that it is not to be read.
fn check_tracks(tracks: usize) -> Result<(), String> {
    let refusal = || format!("it has more than {MAX_TRACKS} tracks, the most that rtrace reads");
    if tracks > MAX_TRACKS { Err(refusal()) } else { Ok(()) }
}

/// Tells users that something is true of so many things, if it is of any.
pub fn tell(sink: &Sink, number: u64, what: &str, incomplete: bool) {
    if number > 0 {
        sink.note(format!("{what}: {}", count(number)), incomplete);
    }
}

/// Tells them that one of our own exports lacks events, where no unfinished process says so.
fn tell_incomplete(sink: &Sink) {
    sink.note("this is written from a run that was incomplete".into(), true);
}

/// Tells them how many records of each kind have no counterpart here.
fn tell_unshown(sink: &Sink, kinds: &BTreeMap<String, u64>) {
    if !kinds.is_empty() {
        let list = Vec::from_iter(kinds.iter().map(|(kind, &number)| format!("{kind} ({})", count(number))));
        sink.note(format!("kinds of record that rtrace does not show: {}", list.join(", ")), false);
    }
}

/// The category of a region whose producer gives it none.
fn category_by_name(name: &[u8]) -> Category {
    match name {
        [b'M', b'P', b'I', b'_', b'F', b'i', b'l', b'e', b'_', ..] => Category::Io,
        [b'M', b'P', b'I', b'_', ..] | [b'm', b'p', b'i', b'_', .., b'_'] => Category::Mpi,
        [b'c', b'u', b'd', b'a', next, ..] | [b'h', b'i', b'p', next, ..] if next.is_ascii_uppercase() => {
            Category::DeviceApi
        }
        _ => Category::User,
    }
}
