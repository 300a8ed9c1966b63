//! Leaving out the samples of the times at which a process did not record. The sampler cannot know of those.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::codec::Visitor;
use crate::read::problem::ProblemLog;
use crate::read::process::{Fate, Process};
use crate::read::samples::{SampleCopy, SampleParts, Sampled};
use crate::read::scan;
use crate::read::source::Source;
use crate::samples::{PAUSE_MARK, RESUME_MARK};
use crate::{Category, Detail, LocalNs, NameId, Open, TIME_LIMIT};

/// Collects the marks of pauses.
struct PauseMarks {
    /// For each id of either mark's name, whether it begins a pause.
    begins_pause: HashMap<NameId, bool>,
    /// The time of each mark, and whether it begins a pause.
    found: Vec<(LocalNs, bool)>,
}

impl Visitor for PauseMarks {
    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Mark { name } = detail
            && let Some(&begins_pause) = self.begins_pause.get(&name)
        {
            self.found.push((time, begins_pause));
        }
    }
}

/// When `process` paused and resumed, in order. Only a process that has the marks' names is read.
fn find_marks(process: &Process) -> Vec<(LocalNs, bool)> {
    let mut marks = PauseMarks { begins_pause: HashMap::new(), found: Vec::new() };
    for name in process.names().all() {
        if name.category == Category::Tracer && (name.text == PAUSE_MARK || name.text == RESUME_MARK) {
            marks.begins_pause.insert(name.id, name.text == PAUSE_MARK);
        }
    }
    if !marks.begins_pause.is_empty() {
        for track in &process.tracks {
            for chunk in track.chunks_with_details() {
                track.visit_chunk(chunk, &mut marks);
            }
        }
    }
    marks.found.sort_by_key(|&(time, _)| time);
    marks.found
}

/// The times at which `process` recorded.
fn recorded_times(process: &Process, options_start_paused: bool) -> Vec<Range<LocalNs>> {
    let marks = find_marks(process);
    // A forked child starts as its parent was, whatever the options say.
    let starts_paused = match marks.first() {
        Some(&(_, begins_pause)) => !begins_pause,
        None => options_start_paused && process.extent().is_none(),
    };
    let mut times = Vec::new();
    let mut recording_since = if starts_paused { None } else { Some(0) };
    for (time, begins_pause) in marks {
        if !begins_pause {
            recording_since.get_or_insert(time);
        } else if let Some(since) = recording_since.take() {
            times.push(since..time);
        }
    }
    // After a recording has stopped, the time in its runtimes' calls would pass for computation.
    let has_stopped = process.fate == Some(Fate::StoppedEarly);
    let end = if has_stopped { process.extent().map_or(0, |(_, horizon)| horizon) } else { TIME_LIMIT };
    if let Some(since) = recording_since {
        times.push(since..end);
    }
    times.retain(|range| !range.is_empty());
    times
}

/// The part of `sampled` that was taken while `process` recorded. Only a forged file gives `None`.
pub(super) fn without_pauses(
    sampled: Sampled,
    process: &Process,
    problems: &Arc<ProblemLog>,
) -> Option<Sampled> {
    let sampling = &sampled.process.sampling;
    let kept = recorded_times(process, sampling.starts_paused);
    if kept.first() == Some(&(0..TIME_LIMIT)) {
        return Some(sampled);
    }
    let mut frames = Vec::new();
    let copy = SampleCopy { process: 0, kept: &kept, new_time: &|time| time };
    copy.write(&mut frames, sampling, &sampled.process.read_stacks(), sampled.threads.iter()).ok()?;
    let mut parts = SampleParts::default();
    for listed in scan::walk(&Arc::new(Source::Memory(frames)), 0).ok()?.frames {
        parts.add_frame(listed.frame.header.kind().ok()?, listed).ok()?;
    }
    parts.finish(process.path(), problems)
}
