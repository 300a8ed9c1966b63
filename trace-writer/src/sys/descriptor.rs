//! The one descriptor that a recording process keeps open, and where it hides from the program's own.

use std::fs::{File, Metadata};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use super::files::{FileIdentity, reopen};
use super::{errno, procfs};

/// A higher number would make the kernel's table of descriptors, and so every `fork`, costly.
const HIGHEST_WANTED: u64 = 1024;
/// The first number after those of standard input, output and error.
const FIRST_NONSTANDARD: u64 = 3;
const NO_DESCRIPTOR: RawFd = -1;

/// What a forked child needs in order to close its parent's trace.
struct OpenTrace {
    descriptor: AtomicI32,
    device: AtomicU64,
    inode: AtomicU64,
}

static OPEN_TRACE: OpenTrace = OpenTrace {
    descriptor: AtomicI32::new(NO_DESCRIPTOR),
    device: AtomicU64::new(0),
    inode: AtomicU64::new(0),
};

/// An open file that survives a program which closes descriptors that are not its own.
pub struct GuardedFile {
    /// The file is not closed as it is dropped: by then its number might be the program's.
    file: ManuallyDrop<File>,
    path: PathBuf,
    identity: FileIdentity,
}

impl GuardedFile {
    pub fn new(file: File, path: PathBuf) -> io::Result<Self> {
        let identity = FileIdentity::of(&file)?;
        Ok(Self { file: keep_out_of_the_way(file, identity), path, identity })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn identity(&self) -> FileIdentity {
        self.identity
    }

    /// The file, opened again if the program has closed it.
    ///
    /// This fails if the file has been deleted: all that went into it would be lost without a word.
    pub fn get(&mut self) -> io::Result<&File> {
        let is_ours = |about: Metadata| FileIdentity::from(&about) == self.identity && about.nlink() > 0;
        if !self.file.metadata().is_ok_and(is_ours) {
            let reopened = reopen(&self.path, self.identity)?;
            self.file = keep_out_of_the_way(reopened, self.identity);
        }
        Ok(&self.file)
    }

    /// Moves the file to `path`, in place of any that is there.
    pub fn rename(&mut self, path: &Path) -> io::Result<()> {
        std::fs::rename(&self.path, path)?;
        self.path = path.into();
        Ok(())
    }

    /// Closes the file, unless the program has done that.
    pub fn close(self) {
        if identity_behind(self.file.as_raw_fd()) == Some(self.identity) {
            drop(ManuallyDrop::into_inner(self.file));
        }
    }
}

/// Moves a descriptor to a high number, so that the program's own files get the usual ones.
fn keep_out_of_the_way(file: File, identity: FileIdentity) -> ManuallyDrop<File> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let copy = duplicate_past_limit(&file, limit).or_else(|| duplicate_within_limit(&file, limit));
    let moved = copy.unwrap_or(file);
    OPEN_TRACE.descriptor.store(moved.as_raw_fd(), Relaxed);
    OPEN_TRACE.device.store(identity.device, Relaxed);
    OPEN_TRACE.inode.store(identity.inode, Relaxed);
    ManuallyDrop::new(moved)
}

/// A copy of the descriptor, with the first free number from `lowest` on.
fn duplicate(file: &File, lowest: u64) -> Option<File> {
    // SAFETY: the call takes only numbers.
    let copy = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest as i32) };
    if copy < 0 {
        return None;
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Some(unsafe { File::from_raw_fd(copy) })
}

/// A descriptor just past the program's limit, which takes none of those that the program may use.
///
/// The limit is raised for a moment, so this is done only if no other thread can see that.
fn duplicate_past_limit(file: &File, limit: libc::rlimit) -> Option<File> {
    if limit.rlim_cur > HIGHEST_WANTED || limit.rlim_cur == limit.rlim_max || procfs::thread_count() != 1 {
        return None;
    }
    let raised = libc::rlimit { rlim_cur: limit.rlim_cur + 1, ..limit };
    // SAFETY: the pointer is to a local.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) };
    let copy = duplicate(file, limit.rlim_cur);
    // SAFETY: the pointer is to a local.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) };
    copy
}

/// A descriptor that is among the last that the program would get, if one of those is free.
fn duplicate_within_limit(file: &File, limit: libc::rlimit) -> Option<File> {
    let highest = limit.rlim_cur.saturating_sub(1).min(HIGHEST_WANTED);
    [highest, highest / 2, FIRST_NONSTANDARD].into_iter().find_map(|lowest| duplicate(file, lowest))
}

/// In a forked child, closes the parent's trace, unless the program has reused its number.
pub fn close_inherited() {
    let descriptor = OPEN_TRACE.descriptor.swap(NO_DESCRIPTOR, Relaxed);
    if descriptor == NO_DESCRIPTOR {
        return;
    }
    let trace =
        FileIdentity { device: OPEN_TRACE.device.load(Relaxed), inode: OPEN_TRACE.inode.load(Relaxed) };
    let saved_errno = errno::get();
    if identity_behind(descriptor) == Some(trace) {
        // SAFETY: the descriptor is still the trace's, which the child does not use.
        unsafe { libc::close(descriptor) };
    }
    errno::set(saved_errno);
}

/// Which file a descriptor is open on, if it is open.
fn identity_behind(descriptor: RawFd) -> Option<FileIdentity> {
    // SAFETY: zeros are a valid `stat`.
    let mut about: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: the call only fills in the local.
    if unsafe { libc::fstat(descriptor, &mut about) } != 0 {
        return None;
    }
    Some(FileIdentity { device: about.st_dev, inode: about.st_ino })
}

/// Gives the calling thread an empty table of descriptors, so that what it opens takes no number from the program.
/// Before Linux 5.9 this does nothing.
pub fn use_private_table() {
    // SAFETY: the call takes only numbers, and closes only this thread's new copies.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
}
