//! Removing the rings that dead processes left in `/dev/shm`, once their traces are gone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use trace_core::format::frame::FileHeader;
use trace_core::format::ring::{self, RingFileHeader, RingOwner};
use zerocopy::{FromBytes, IntoBytes};

/// Removes every orphaned ring file. Other users' files cannot be opened, and are left.
pub fn remove_orphaned_rings() {
    let Ok(entries) = fs::read_dir("/dev/shm") else { return };
    for entry in entries.flatten() {
        let path = entry.path();
        let is_rings = path.extension().is_some_and(|extension| extension == "rings")
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_rings && is_orphan(&path).unwrap_or(false) {
            let _ = fs::remove_file(path);
        }
    }
}

fn read_at<T: FromBytes + IntoBytes>(file: &File, offset: usize) -> io::Result<T> {
    let mut value = T::new_zeroed();
    file.read_exact_at(value.as_mut_bytes(), offset as u64)?;
    Ok(value)
}

/// Whether the ring file's process has ended, and its trace is known to be gone.
fn is_orphan(rings: &Path) -> io::Result<bool> {
    let file = File::open(rings)?;
    let header: RingFileHeader = read_at(&file, 0)?;
    if header.magic != ring::MAGIC || rings != ring::path_in_memory(header.file_id) {
        return Ok(false);
    }
    // A process holds the lock from before it writes the header until it ends.
    if file.try_lock_shared().is_err() {
        return Ok(false);
    }
    let owner: RingOwner = read_at(&file, RingOwner::OFFSET)?;
    is_trace_gone(&owner, &header)
}

/// Whether the trace that these rings belong to has been removed, or replaced by another.
fn is_trace_gone(owner: &RingOwner, rings: &RingFileHeader) -> io::Result<bool> {
    let path = Path::new(OsStr::from_bytes(owner.path()));
    if !path.is_absolute() {
        return Ok(false);
    }
    match File::open(path) {
        Ok(trace) => {
            let header: FileHeader = read_at(&trace, 0)?;
            Ok(!ring::is_same_id(header.file_id.get(), rings.file_id))
        }
        // A trace also seems to be missing from a container that lacks its file system.
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            let nearest_folder = path.ancestors().find_map(|folder| folder.metadata().ok());
            Ok(nearest_folder.is_some_and(|folder| folder.dev() == owner.device))
        }
        Err(cause) => Err(cause),
    }
}
