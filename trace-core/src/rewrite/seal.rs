//! Makes the trace of a process that has ended self-contained and quick to open.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::mem::offset_of;
use std::path::Path;

use crate::flight::copy_path;
use crate::format::frame::FileHeader;
use crate::read::load::LoadedTrace;
use crate::read::ring_file::RingFile;
use crate::read::scan::Listing;
use crate::read::source::Source;
use crate::read::{Error, ExitOf, scan};
use crate::zoom;

pub(super) const NO_SIZE_LIMIT: u64 = u64::MAX;

/// Appends to a trace the events left in its rings, its tiles and its directory.
///
/// Returns whether the file is sealed. The file is left alone if it is damaged, if its process may still
/// be running, or if another rtrace is at work on it. Nothing that the file holds is changed, and
/// the file opens as before if sealing is interrupted.
pub fn seal(path: &Path) -> Result<bool, Error> {
    seal_with(path, NO_SIZE_LIMIT, &|_| None)
}

/// Like [`seal`], but also adds how the process ended, and leaves the file unsealed if it would grow past
/// `limit` bytes.
pub fn seal_with(path: &Path, limit: u64, exit_of: &ExitOf) -> Result<bool, Error> {
    let mut file = File::options().write(true).open(path).map_err(Error::io(path))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(false);
    }
    let trace = LoadedTrace::load_alone_with_exit(path, exit_of)?;
    if !has_ended(&trace) || trace.is_damaged {
        return Ok(false);
    }
    if !trace.is_indexed {
        if trace.processes.iter().any(|process| !process.finished) {
            let _ = std::fs::remove_file(copy_path(path));
        }
        let appended = append_index(path, &mut file, &trace, limit);
        if !matches!(appended, Ok(true)) {
            // Half an index is of no use, and on a full disk its space is needed.
            let _ = file.set_len(trace.end);
            return appended.map_err(Error::io(path));
        }
    }
    if let RingFile::Left(rings) = &trace.rings {
        std::fs::remove_file(rings).map_err(Error::io(rings))?;
    }
    Ok(true)
}

/// What came of adding frames to a trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Addition {
    Done,
    /// The trace is not sealed, or another rtrace is at work on it.
    NotSealed,
    /// The trace would grow past its limit.
    TooLarge,
}

/// Adds the frames that `write_frames` gives to a sealed trace, with a new directory. The first frame must be of a kind
/// that [is added after sealing](crate::format::frame::FrameKind::is_added_after_sealing).
///
/// The frames count only once the file's header points at that directory, so the trace has all of them or none.
pub(super) fn add_to_sealed(
    path: &Path,
    limit: u64,
    write_frames: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<Addition, Error> {
    let io_error = Error::io(path);
    let mut file = File::options().write(true).open(path).map_err(&io_error)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(Addition::NotSealed);
    }
    let source = Source::file(path);
    let directory = scan::file_header(path, &source)?.directory.get();
    let listing = scan::list(&source, directory).map_err(&io_error)?;
    if !listing.is_indexed || !listing.damaged.is_empty() {
        return Ok(Addition::NotSealed);
    }
    let append = |file: &mut File| {
        // This drops what an interrupted addition has left.
        file.set_len(listing.end)?;
        file.seek(SeekFrom::End(0))?;
        let mut out = BufWriter::new(&*file);
        write_frames(&mut out)?;
        out.flush()?;
        drop(out);
        // The old directory has every head, also those that are damaged in their own frames.
        let added = scan::walk(&source, listing.end)?;
        let frames = [listing.frames.as_slice(), &added.frames].concat();
        append_directory_of(&Listing { frames, ..added }, file, limit)
    };
    let appended = append(&mut file);
    if !matches!(appended, Ok(true)) {
        let _ = file.set_len(listing.end);
    }
    Ok(if appended.map_err(&io_error)? { Addition::Done } else { Addition::TooLarge })
}

/// Whether it is certain that no process will write to the trace again.
fn has_ended(trace: &LoadedTrace) -> bool {
    match trace.rings {
        RingFile::InUse(_) => false,
        RingFile::Left(_) => true,
        RingFile::Absent => trace.is_indexed || trace.processes.iter().all(|process| process.finished),
    }
}

/// Seals a file that this process has just written, whatever became of the processes in the file.
pub(super) fn seal_new_file(path: &Path) -> Result<(), Error> {
    let trace = LoadedTrace::load_alone(path)?;
    let mut file = File::options().write(true).open(path).map_err(Error::io(path))?;
    append_index(path, &mut file, &trace, NO_SIZE_LIMIT).map_err(Error::io(path))?;
    Ok(())
}

/// Appends the recovered frames, the tiles and the directory. Returns false if they do not fit in `limit` bytes.
fn append_index(path: &Path, file: &mut File, trace: &LoadedTrace, limit: u64) -> io::Result<bool> {
    // All that can follow the last whole frame is reserved space and a frame cut off by the death.
    file.set_len(trace.end)?;
    file.seek(SeekFrom::End(0))?;
    // The recovered events go first, since a launcher may kill this process while it builds the tiles.
    // Tiles are slow to build, and can be built again.
    let recovered_len = trace.recovered.len()? as usize;
    file.write_all(&trace.recovered.read(0, recovered_len)?)?;
    append_tiles(file, trace)?;
    append_directory_of(&scan::walk(&Source::file(path), scan::FIRST_FRAME)?, file, limit)
}

fn append_tiles(file: &mut File, trace: &LoadedTrace) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    for process in &trace.processes {
        for track in &process.tracks {
            zoom::build_pyramid(track, process.number_in_file, zoom::Cores::All, &mut out)?;
        }
    }
    out.flush()
}

/// Appends the directory, and points the file's header at it. Returns false if it does not fit in `limit` bytes.
fn append_directory_of(listing: &Listing, file: &mut File, limit: u64) -> io::Result<bool> {
    let Some(directory) = scan::directory_of(&listing.frames) else {
        return Err(io::Error::other("it has too many frames to index"));
    };
    if listing.end + directory.len() as u64 > limit {
        return Ok(false);
    }
    file.write_all(&directory)?;
    point_header_at(file, listing.end)?;
    Ok(true)
}

fn point_header_at(file: &mut File, directory: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset_of!(FileHeader, directory) as u64))?;
    file.write_all(&directory.to_le_bytes())
}
