//! Makes the trace of a process that has ended self-contained and quick to open.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::mem::offset_of;
use std::path::Path;
use std::sync::Arc;

use super::file::{Loaded, Opening};
use super::recover::Rings;
use super::source::Source;
use super::{Error, scan};
use crate::frame::FileHeader;
use crate::zoom;

/// Appends to a trace the events left in its rings, its tiles and its directory.
///
/// Returns whether the file is sealed. It is left alone if it is damaged, if its process may still
/// be running, or if another rtrace is at work on it. Nothing that the file holds is changed, and
/// it opens as before if this is interrupted.
pub fn seal(path: &Path) -> Result<bool, Error> {
    seal_within(path, u64::MAX)
}

/// The same, but it also leaves the file unsealed if it would grow past `limit` bytes.
pub fn seal_within(path: &Path, limit: u64) -> Result<bool, Error> {
    let io = Error::io(path);
    let mut file = File::options().write(true).open(path).map_err(&io)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(false);
    }
    let loaded = Opening { path, cache: None, problems: &Arc::default() }.load()?;
    let ended = match loaded.rings {
        Rings::InUse(_) => false,
        Rings::Left(_) => true,
        Rings::Absent => loaded.indexed || loaded.processes.iter().all(|process| process.finished),
    };
    if !ended || loaded.damaged {
        return Ok(false);
    }
    if !loaded.indexed {
        let appended = append_index(path, &mut file, &loaded, limit);
        if !matches!(appended, Ok(true)) {
            // Half an index is of no use, and on a full disk the space is.
            let _ = file.set_len(loaded.end);
            return appended.map_err(io);
        }
    }
    if let Rings::Left(rings) = &loaded.rings {
        std::fs::remove_file(rings).map_err(Error::io(rings))?;
    }
    Ok(true)
}

/// Seals a file that this process has just written, whatever became of the processes in it.
pub(super) fn index_new_file(path: &Path) -> Result<(), Error> {
    let loaded = Opening { path, cache: None, problems: &Arc::default() }.load()?;
    let mut file = File::options().write(true).open(path).map_err(Error::io(path))?;
    append_index(path, &mut file, &loaded, u64::MAX).map(drop).map_err(Error::io(path))
}

fn append_index(path: &Path, file: &mut File, loaded: &Loaded, limit: u64) -> io::Result<bool> {
    // All that can follow the last whole frame is reserved space and a frame cut off by the death.
    file.set_len(loaded.end)?;
    file.seek(SeekFrom::End(0))?;
    let mut out = BufWriter::new(&*file);
    out.write_all(&loaded.recovered.read(0, loaded.recovered.len()? as usize)?)?;
    for process in &loaded.processes {
        for track in &process.tracks {
            zoom::build_pyramid(track, process.slot, zoom::Cores::All, &mut out)?;
        }
    }
    out.flush()?;
    drop(out);
    let listing = scan::list(&Source::file(path), 0)?;
    let directory =
        scan::directory_of(&listing.frames).ok_or(io::Error::other("it has too many frames to index"))?;
    if listing.end + directory.len() as u64 > limit {
        return Ok(false);
    }
    file.write_all(&directory)?;
    file.seek(SeekFrom::Start(offset_of!(FileHeader, directory) as u64))?;
    file.write_all(&listing.end.to_le_bytes())?;
    Ok(true)
}
