//! Packs the files of a run into one.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use zerocopy::IntoBytes;

use super::file::Opening;
use super::recover::Rings;
use super::scan::{self, Listed, Listing};
use super::source::Source;
use super::{Error, Run, seal, verify};
use crate::frame::{self, FileHeader, FrameHeader, FrameKind};
use crate::meta::{Definition, Note};

/// Writes the processes of `run`, with what their rings hold, into a new file that has an index.
///
/// The file appears whole or not at all, and replaces none. Times stay as each process recorded them. Frames that
/// cannot be read are left out, and a note says so.
pub fn merge(run: &Run, output: &Path) -> Result<(), Error> {
    let io = Error::io(output);
    if let Some(table) = run.processes().iter().find(|process| process.table_ns.is_some()) {
        return Err(Error::Table {
            path: table.path().into(),
            cause: "a time table has no events to merge".into(),
        });
    }
    if output.symlink_metadata().is_ok() {
        return Err(Error::Exists(output.into()));
    }
    let folder = output.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata().map_err(&io)?;
    let create = |path: &Path| File::create_new(path);
    let file = tempfile::Builder::new().prefix(".rtrace-merge-").make_in(folder, create).map_err(&io)?;
    let mut out = BufWriter::new(file.as_file());

    let mut first = FileHeader::new(RandomState::new().hash_one(0)).as_bytes().to_vec();
    let mut files: Vec<(&Path, HashMap<u32, u32>)> = Vec::new();
    let mut places = HashMap::new();
    for (number, process) in (0..).zip(run.processes()) {
        process.meta.append(&mut first, number);
        let place = *places.entry(process.path()).or_insert(files.len());
        files.resize_with(files.len().max(place + 1), || (process.path(), HashMap::new()));
        files[place].1.insert(process.slot, number);
    }
    out.write_all(&first).map_err(&io)?;
    for (path, numbers) in &files {
        copy_file(path, numbers, &mut |bytes| out.write_all(bytes).map_err(&io))?;
    }
    // What the files themselves cannot say: that another one was unreadable, for one.
    let mut last = Vec::new();
    let is_elsewhere =
        |text: &str| !files.iter().any(|(path, _)| text.starts_with(&format!("{}: ", path.display())));
    for problem in run
        .problems_of_files()
        .into_iter()
        .filter(|problem| problem.incomplete && is_elsewhere(&problem.text))
    {
        Note { flags: Note::INCOMPLETE, text: problem.text }.append(&mut last, 0);
    }
    for (number, _) in (0..).zip(run.processes()).filter(|(_, process)| process.finished) {
        frame::append(&mut last, FrameKind::End, number, &[], &[]);
    }
    out.write_all(&last).and_then(|()| out.flush()).map_err(&io)?;
    drop(out);
    seal::index_new_file(file.path())?;
    file.persist_noclobber(output).map(drop).map_err(|lost| match lost.error.kind() {
        io::ErrorKind::AlreadyExists => Error::Exists(output.into()),
        _ => io(lost.error),
    })
}

/// Passes on the definitions and chunks of a file's processes, each under its new number.
fn copy_file(
    path: &Path,
    numbers: &HashMap<u32, u32>,
    write: &mut impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let io = Error::io(path);
    let loaded = Opening { path, cache: None, problems: &Arc::default() }.load()?;
    let source = Source::file(path);
    let stored = scan::list(&source, scan::file_header(path, &source)?.directory.get()).map_err(&io)?;
    let recovered = scan::walk(&loaded.recovered, Listing::default()).map_err(&io)?;
    let mut left_out = HashSet::new();
    for listed in stored.frames.into_iter().chain(recovered.frames) {
        let Listed { frame, head } = &listed;
        let is_remade = matches!(
            frame.header.kind(),
            Ok(FrameKind::Process | FrameKind::End | FrameKind::Tile | FrameKind::Directory)
        );
        let Some(&number) = numbers.get(&frame.header.process()).filter(|_| !is_remade) else { continue };
        if verify::read_whole(&listed).is_err() {
            left_out.insert(frame.header.process());
            continue;
        }
        let start = frame.offset + (FrameHeader::LEN + head.len()) as u64;
        let body = frame.source.read(start, frame.header.body_len()).map_err(&io)?;
        [frame.header.moved_to(number, head).as_bytes(), head, &body]
            .into_iter()
            .try_for_each(&mut *write)?;
    }
    for process in loaded.processes.iter().filter(|process| numbers.contains_key(&process.slot)) {
        let state = match loaded.rings {
            _ if loaded.damaged || left_out.contains(&process.slot) => "was copied from a damaged file",
            Rings::InUse(_) => "was still running when it was copied",
            _ if loaded.damage_in_rings.is_some() => "was copied without its last events",
            Rings::Absent if !process.finished && !loaded.indexed => "was copied without its last events",
            _ => continue,
        };
        let mut note = Vec::new();
        let text = format!("{} {state}", process.label());
        Note { flags: Note::INCOMPLETE, text }.append(&mut note, numbers[&process.slot]);
        write(&note)?;
    }
    Ok(())
}
