//! Growing and mapping files in ways that cannot raise a signal or touch the program's own files.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::{MmapMut, MmapOptions};

/// Whether space reserved in this file stays reserved when it is written through a mapping.
///
/// Copy-on-write and network file systems make no such promise, and an overlay may hide either.
pub fn is_fit_for_mapping(file: &File) -> bool {
    // SAFETY: zeros are a valid `statfs`.
    let mut file_system: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and the call only fills in the local.
    unsafe { libc::fstatfs(file.as_raw_fd(), &mut file_system) };
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC].contains(&file_system.f_type)
}

/// Creates a file named `stem` and `suffix` in `dir`, or `stem-2` and so on: no file is ever replaced.
pub fn create_new(dir: &Path, stem: &str, suffix: &str) -> io::Result<(File, PathBuf)> {
    std::fs::create_dir_all(dir)?;
    let mut path = dir.join(format!("{stem}{suffix}"));
    let mut attempt = 1;
    loop {
        match File::create_new(&path) {
            Ok(file) => return Ok((file, path)),
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            Err(_) => attempt += 1,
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
    // SAFETY: the call takes only numbers.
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
pub struct FileIdentity {
    pub device: u64,
    pub inode: u64,
}

impl From<&Metadata> for FileIdentity {
    fn from(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

impl FileIdentity {
    pub fn of(file: &File) -> io::Result<Self> {
        Ok(Self::from(&file.metadata()?))
    }
}

/// Opens `path` for writing, provided that it is still the same file.
pub fn reopen(path: &Path, identity: FileIdentity) -> io::Result<File> {
    let file = File::options().read(true).write(true).open(path)?;
    if FileIdentity::of(&file)? != identity {
        return Err(io::Error::from_raw_os_error(libc::ESTALE));
    }
    Ok(file)
}
