//! Packs the files of a run into one.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use zerocopy::IntoBytes;

use super::seal;
use crate::TIME_LIMIT;
use crate::format::Definition;
use crate::format::frame::{self, FileHeader, FrameKind};
use crate::model::meta::Note;
use crate::read::join::is_locked;
use crate::read::load::LoadedTrace;
use crate::read::problem::{ProblemKind, wording};
use crate::read::ring_file::RingFile;
use crate::read::scan::{self, ListedFrame};
use crate::read::source::Source;
use crate::read::verify::read_whole_frame;
use crate::read::{Error, Process, Run, is_sampler_file};

/// One file whose processes go into the merged file.
struct InputFile<'a> {
    path: &'a Path,
    /// From a process's number in this file to its number in the merged file.
    new_numbers: HashMap<u32, u32>,
}

/// The merged file while it is written.
struct Output<'a> {
    writer: BufWriter<&'a File>,
    /// The path that errors name.
    path: &'a Path,
}

impl Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.writer.write_all(bytes).map_err(Error::io(self.path))
    }

    fn write_definition(&mut self, definition: &impl Definition, process: u32) -> Result<(), Error> {
        let mut frame = Vec::new();
        definition.append(&mut frame, process);
        self.write(&frame)
    }

    fn write_note_of_loss(&mut self, text: String, process: u32) -> Result<(), Error> {
        self.write_definition(&Note { flags: Note::INCOMPLETE, text }, process)
    }
}

/// Writes the processes of `run`, with what their rings hold, into a new file that has an index.
///
/// The file appears whole or not at all, and replaces none. Times stay as each process recorded them. Frames that
/// cannot be read are left out, and a note says so.
pub fn merge(run: &Run, output: &Path) -> Result<(), Error> {
    if let Some(table) = run.processes().iter().find(|process| process.table_ns.is_some()) {
        return Err(Error::TableInMerge(table.path().into()));
    }
    if output.symlink_metadata().is_ok() {
        return Err(Error::Exists(output.into()));
    }
    let file = temporary_file_beside(output).map_err(Error::io(output))?;
    write_run(run, Output { writer: BufWriter::new(file.as_file()), path: output })?;
    seal::seal_new_file(file.path())?;
    match file.persist_noclobber(output) {
        Ok(_) => Ok(()),
        Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => {
            Err(Error::Exists(output.into()))
        }
        Err(failed) => Err(Error::io(output)(failed.error)),
    }
}

fn temporary_file_beside(output: &Path) -> io::Result<NamedTempFile> {
    let folder = match output.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    };
    // This reports a missing folder without the temporary file's name.
    folder.metadata()?;
    tempfile::Builder::new().prefix(".rtrace-merge-").make_in(folder, |path| File::create_new(path))
}

/// Writes all of the merged file but its index.
fn write_run(run: &Run, mut output: Output) -> Result<(), Error> {
    let file_id = RandomState::new().hash_one(0);
    output.write(FileHeader::new(file_id).as_bytes())?;
    for (number, process) in (0..).zip(run.processes()) {
        output.write_definition(&process.meta, number)?;
    }
    let inputs = input_files(run);
    for input in &inputs {
        copy_file(input, &mut output)?;
    }
    for (number, process) in (0..).zip(run.processes()) {
        let all_time = 0..TIME_LIMIT;
        process.write_samples(&mut output.writer, number, &[all_time]).map_err(Error::io(output.path))?;
    }
    // The copied frames cannot tell of losses elsewhere, such as a file that was unreadable.
    for problem in run.problems_of_files() {
        let is_in_input = inputs.iter().any(|input| problem.place.file() == Some(input.path));
        // A sampler's file also has the samples of processes that are copied from other files.
        let is_of_samples = matches!(problem.kind, ProblemKind::DamagedFrame { .. })
            && problem.place.file().is_some_and(is_sampler_file);
        if problem.is_incomplete() && (!is_in_input || is_of_samples) {
            output.write_note_of_loss(problem.to_string(), 0)?;
        }
    }
    let mut end_frames = Vec::new();
    for (number, process) in (0..).zip(run.processes()) {
        if process.finished {
            frame::append(&mut end_frames, FrameKind::End, number, &[], &[]);
        }
    }
    output.write(&end_frames)?;
    output.writer.flush().map_err(Error::io(output.path))
}

/// The run's files, in the order of their first processes. A process's new number is its index in the run.
fn input_files(run: &Run) -> Vec<InputFile<'_>> {
    let mut inputs = Vec::new();
    let mut index_by_path = HashMap::new();
    for (number, process) in (0..).zip(run.processes()) {
        let index = *index_by_path.entry(process.path()).or_insert(inputs.len());
        if index == inputs.len() {
            inputs.push(InputFile { path: process.path(), new_numbers: HashMap::new() });
        }
        inputs[index].new_numbers.insert(process.number_in_file, number);
    }
    inputs
}

/// Copies the definitions and chunks of a file's processes, each under its process's new number.
fn copy_file(input: &InputFile, output: &mut Output) -> Result<(), Error> {
    let io_error = Error::io(input.path);
    let trace = LoadedTrace::load_alone(input.path)?;
    let source = Source::file(input.path);
    let header = scan::file_header(input.path, &source)?;
    let stored = scan::list(&source, header.directory.get()).map_err(&io_error)?;
    let recovered = scan::walk(&trace.recovered, 0).map_err(&io_error)?;

    let mut processes_with_lost_frames = HashSet::new();
    for listed in stored.frames.iter().chain(&recovered.frames) {
        let ListedFrame { frame, head } = listed;
        let Some(&number) = input.new_numbers.get(&frame.header.process()) else { continue };
        let kind = frame.header.kind();
        if kind.is_ok_and(is_made_anew) {
            continue;
        }
        if read_whole_frame(listed).is_err() {
            processes_with_lost_frames.insert(frame.header.process());
            continue;
        }
        // A process's samples may be in another file, so they are written from the run.
        if kind.is_ok_and(FrameKind::is_of_sampler) {
            continue;
        }
        let body = frame.stored_body().map_err(&io_error)?;
        output.write(frame.header.moved_to(number, head).as_bytes())?;
        output.write(head)?;
        output.write(&body)?;
    }
    for process in &trace.processes {
        let Some(&number) = input.new_numbers.get(&process.number_in_file) else { continue };
        let has_lost_frames = processes_with_lost_frames.contains(&process.number_in_file);
        if let Some(text) = note_on_copy(&trace, process, has_lost_frames) {
            output.write_note_of_loss(text, number)?;
        }
    }
    Ok(())
}

/// Whether the merged file gets frames of this kind afresh, rather than as copies.
fn is_made_anew(kind: FrameKind) -> bool {
    matches!(kind, FrameKind::Process | FrameKind::End | FrameKind::Tile | FrameKind::Directory)
}

/// The note that says what the copy of `process` lacks, if it lacks anything.
fn note_on_copy(trace: &LoadedTrace, process: &Process, has_lost_frames: bool) -> Option<String> {
    let label = process.process_label();
    let is_being_sampled =
        process.has_provisional_samples() && !process.finished && is_locked(process.path());
    if trace.is_damaged || has_lost_frames {
        Some(wording::copied_from_damage_note(label))
    } else if matches!(trace.rings, RingFile::InUse(_)) || is_being_sampled {
        Some(wording::copied_while_running_note(label))
    } else if trace.damage_in_rings.is_some() || trace.lacks_end_of(process) {
        Some(wording::copied_without_rings_note(label))
    } else {
        None
    }
}
