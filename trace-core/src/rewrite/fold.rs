//! Folds a sampler's own file into the traces of the processes that it has watched.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::journals::write_empty_trace;
use super::seal::{Addition, add_to_sealed};
use crate::format::Definition;
use crate::model::meta::{self, Note};
use crate::read::join::is_locked;
use crate::read::load::LoadedTrace;
use crate::read::problem::wording;
use crate::read::source::Source;
use crate::read::{
    Error, ExitOf, Namer, Options, Pick, Process, Run, SampleCopy, find_damage, is_sampler_file, scan,
};
use crate::{LocalNs, TIME_LIMIT};

/// How often the samples that do not fit are halved, before folding gives up.
const MAX_HALVINGS: u32 = 12;

/// What folding needs to know from the recorder.
pub struct Folding<'a> {
    /// The most bytes in a trace.
    pub limit: u64,
    /// Says how a process ended.
    pub exit_of: &'a ExitOf<'a>,
    /// Finds the addresses' inlined functions and lines, which the sampler has no time for.
    pub namer: &'a Namer<'a>,
    /// Makes the file for a process that has no trace of its own.
    pub create_trace: &'a (dyn Fn(&meta::Process) -> io::Result<(File, PathBuf)> + Sync),
}

impl Folding<'_> {
    /// Moves the samples in the samplers' files among `files` into the sealed traces among them, or into new traces.
    /// Returns the run's files as they then are.
    ///
    /// A sampler's file is removed only once all of its samples are elsewhere, so an interruption loses nothing, and
    /// folding can be repeated. A damaged one stays as it is, so that the run's readers tell of the damage.
    pub fn fold(&self, files: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
        let (finished, mut remaining): (Vec<PathBuf>, Vec<PathBuf>) =
            files.iter().cloned().partition(|path| is_foldable(path));
        if finished.is_empty() {
            return Ok(remaining);
        }
        // A file that is no trace cannot take samples, and is reported when the run is opened.
        let traces = remaining.iter().filter(|path| is_trace(path));
        let inputs: Vec<&PathBuf> = traces.chain(&finished).collect();
        let run = Run::read_native(&inputs, &Options { pick: Pick::All, cache: None })?;

        let unfolded = run.processes().par_iter().filter(|process| process.has_provisional_samples());
        let outcomes: Vec<Outcome> =
            unfolded.map(|process| self.fold_process(process)).collect::<Result<_, _>>()?;
        let mut is_all_folded = true;
        for outcome in outcomes {
            match outcome {
                Outcome::Added => {}
                Outcome::Created(path) => remaining.push(path),
                Outcome::Left => is_all_folded = false,
            }
        }
        for path in finished {
            if is_all_folded {
                fs::remove_file(&path).map_err(Error::io(&path))?;
            } else {
                remaining.push(path);
            }
        }
        Ok(remaining)
    }

    fn fold_process(&self, process: &Process) -> Result<Outcome, Error> {
        if !is_sampler_file(process.path()) {
            let is_added = self.add_samples(process.path(), process.number_in_file, process)?;
            return Ok(if is_added { Outcome::Added } else { Outcome::Left });
        }
        let (file, path) = (self.create_trace)(&process.meta).map_err(Error::io(process.path()))?;
        let exit = (self.exit_of)(&process.meta);
        let is_added = write_empty_trace(file, &path, &process.meta, exit, process.finished)
            .and_then(|()| self.add_samples(&path, 0, process));
        if !matches!(is_added, Ok(true)) {
            let _ = fs::remove_file(&path);
        }
        Ok(if is_added? { Outcome::Created(path) } else { Outcome::Left })
    }

    /// Adds the samples of `process`, or as many of the first as fit, to process `number` of the trace at `path`. Returns
    /// false if the trace is not sealed, or has no room for any.
    fn add_samples(&self, path: &Path, number: u32, process: &Process) -> Result<bool, Error> {
        let Some(samples) = &process.samples else { return Ok(true) };
        let mut stacks = samples.read_stacks();
        stacks.rename(self.namer);
        let add_until = |end: LocalNs| {
            add_to_sealed(path, self.limit, |out| {
                let kept = 0..end;
                let copy = SampleCopy { process: number, kept: &[kept], new_time: &|time| time };
                process.copy_samples(out, &copy, &stacks)?;
                process.write_helpers(out, number)?;
                let mut frame = Vec::new();
                if end < TIME_LIMIT {
                    let note = Note { flags: Note::INCOMPLETE, text: wording::samples_cut_note() };
                    note.append(&mut frame, number);
                }
                out.write_all(&frame)
            })
        };
        let (start, end) = process.lifetime().unwrap_or_default();
        let mut addition = add_until(TIME_LIMIT)?;
        for halvings in 1..=MAX_HALVINGS {
            if addition != Addition::TooLarge {
                break;
            }
            addition = add_until(start + ((end - start) >> halvings))?;
        }
        Ok(addition == Addition::Done)
    }
}

/// What became of one process's samples.
enum Outcome {
    /// They are in the process's trace.
    Added,
    /// They are in a new trace.
    Created(PathBuf),
    /// They stay where they are, since the process's trace cannot take them.
    Left,
}

fn is_trace(path: &Path) -> bool {
    !is_sampler_file(path) && scan::file_header(path, &Source::file(path)).is_ok()
}

/// Whether a file is the sound file of a sampler that has ended. Its name alone is no reason to remove it.
fn is_foldable(path: &Path) -> bool {
    let is_all_provisional =
        |trace: LoadedTrace| trace.processes.iter().all(Process::has_provisional_samples);
    is_sampler_file(path)
        && !is_locked(path)
        && LoadedTrace::load_alone(path).is_ok_and(is_all_provisional)
        && find_damage(path).is_ok_and(|damage| damage.is_empty())
}
