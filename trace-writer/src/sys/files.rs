//! Growing and mapping files in ways that cannot raise a signal or touch the program's own files.

use std::fs::{File, Metadata};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::{MmapMut, MmapOptions};

/// A trace is open under this number, or the next that is free.
pub const FIRST_DESCRIPTOR: i32 = 200;

/// Whether space reserved in this file stays reserved when it is written through a mapping.
///
/// Copy-on-write and network file systems make no such promise, and an overlay may hide either.
pub fn is_fit_for_mapping(file: &File) -> bool {
    // SAFETY: zeros are a valid `statfs`, and the descriptor is open.
    let kind = unsafe {
        let mut info: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut info);
        info.f_type
    };
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC].contains(&kind)
}

/// Creates `stem` and `suffix` in `dir`, or `stem-2` and so on: no file is ever replaced.
pub fn create_new(dir: &Path, stem: &str, suffix: &str) -> io::Result<(File, PathBuf)> {
    std::fs::create_dir_all(dir)?;
    let (mut path, mut attempt) = (dir.join(format!("{stem}{suffix}")), 1);
    loop {
        match File::create_new(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            other => return Ok((other?, path)),
        }
        path = dir.join(format!("{stem}-{attempt}{suffix}"));
    }
}

/// Fails if a file of this size would raise SIGXFSZ.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}

/// Allocates part of a file. Writing to a mapping of a hole raises SIGBUS when the disk is full.
pub fn reserve(file: &File, offset: u64, len: u64) -> io::Result<()> {
    check_size_limit(offset + len)?;
    // SAFETY: it takes only numbers.
    match unsafe { libc::fallocate(file.as_raw_fd(), 0, offset as i64, len as i64) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Allocates part of a file and maps it.
pub fn map_reserved(file: &File, offset: u64, len: u64) -> io::Result<MmapMut> {
    reserve(file, offset, len)?;
    // SAFETY: this process created the file, and rtrace changes a trace only after its process ends.
    unsafe { MmapOptions::new().offset(offset).len(len as usize).map_mut(file) }
}

/// What tells one file from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity(u64, u64);

impl Identity {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self(metadata.dev(), metadata.ino()))
    }
}

/// Opens `path` for writing, provided that it is still the same file.
pub fn reopen(path: &Path, identity: Identity) -> io::Result<File> {
    let file = File::options().read(true).write(true).open(path)?;
    if Identity::of(&file)? == identity { Ok(file) } else { Err(io::Error::from_raw_os_error(libc::ESTALE)) }
}

/// An open file that survives a program which closes descriptors that are not its own.
pub struct GuardedFile {
    /// Never closed: by then the number might be the program's.
    file: ManuallyDrop<File>,
    path: PathBuf,
    identity: Identity,
}

impl GuardedFile {
    pub fn new(file: File, path: PathBuf) -> io::Result<Self> {
        Ok(Self { identity: Identity::of(&file)?, file: out_of_the_way(file), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the file has been deleted: all that went into it would be lost without a word.
    pub fn get(&mut self) -> io::Result<&File> {
        let is_ours =
            |about: Metadata| Identity(about.dev(), about.ino()) == self.identity && about.nlink() > 0;
        if !self.file.metadata().is_ok_and(is_ours) {
            self.file = out_of_the_way(reopen(&self.path, self.identity)?);
        }
        Ok(&self.file)
    }
}

/// Moves a descriptor to a high number, so that the program's own files get the usual ones.
fn out_of_the_way(file: File) -> ManuallyDrop<File> {
    // SAFETY: it takes only numbers, and a descriptor that it returns is new and ours.
    let moved = [FIRST_DESCRIPTOR, 3].into_iter().find_map(|lowest| unsafe {
        let copy = libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest);
        (copy >= 0).then(|| File::from_raw_fd(copy))
    });
    ManuallyDrop::new(moved.unwrap_or(file))
}
