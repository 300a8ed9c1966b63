//! Which file each of a process's descriptors is open on, and where in that file it stands.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::Guest;

use super::paths::File;
use crate::runtime::static_ref::StaticRef;

const PAGE_ENTRIES: usize = 256;
/// Descriptors from `PAGES * PAGE_ENTRIES` on are not followed.
const PAGES: usize = 1024;

/// What is known of one descriptor.
#[derive(Default)]
pub struct Descriptor {
    /// Nothing until the descriptor has been looked up, and again once it is closed.
    pub file: StaticRef<File>,
    /// The offset of the next plain read or write, as far as this descriptor's own calls tell.
    position: AtomicI64,
    /// Where the last access ended.
    last_end: AtomicI64,
}

impl Descriptor {
    /// Says which file the descriptor is open on, and where it stands.
    pub fn assign(&self, file: &'static File, position: i64) {
        self.position.store(position, Relaxed);
        self.last_end.store(position, Relaxed);
        self.file.set(file);
    }

    pub fn seek(&self, position: i64) {
        self.position.store(position, Relaxed);
    }

    /// Notes an access, at `offset` or else at the position. Returns whether it starts where the last one ended.
    #[inline(always)]
    pub fn access(&self, offset: Option<i64>, bytes: u64) -> bool {
        let start = offset.unwrap_or_else(|| self.position.load(Relaxed));
        let end = start.wrapping_add(bytes as i64);
        if offset.is_none() {
            self.position.store(end, Relaxed);
        }
        let is_sequential = self.last_end.load(Relaxed) == start;
        self.last_end.store(end, Relaxed);
        is_sequential
    }
}

type Page = [Descriptor; PAGE_ENTRIES];

/// A process's descriptors. Any thread or signal handler reads them without a lock.
pub struct Descriptors {
    pages: Box<[StaticRef<Page>]>,
    /// The entry that `AT_FDCWD` stands for.
    working_directory: Descriptor,
}

impl Default for Descriptors {
    fn default() -> Self {
        Self {
            pages: (0..PAGES).map(|_| StaticRef::new()).collect(),
            working_directory: Descriptor::default(),
        }
    }
}

impl Descriptors {
    /// The entry of a descriptor, if there is one yet.
    #[inline(always)]
    pub fn get(&self, descriptor: c_int) -> Option<&Descriptor> {
        let Ok(number) = usize::try_from(descriptor) else {
            return (descriptor == libc::AT_FDCWD).then_some(&self.working_directory);
        };
        Some(&self.pages.get(number / PAGE_ENTRIES)?.get()?[number % PAGE_ENTRIES])
    }

    /// The entry of a descriptor, which is made if need be. One thread at a time may call this.
    pub fn make(&self, _: &Guest, descriptor: c_int) -> Option<&Descriptor> {
        if let Ok(number) = usize::try_from(descriptor)
            && let Some(page) = self.pages.get(number / PAGE_ENTRIES)
            && page.get().is_none()
        {
            page.set(Box::leak(Box::new(std::array::from_fn(|_| Descriptor::default()))));
        }
        self.get(descriptor)
    }

    pub fn forget(&self, descriptor: c_int) {
        if let Some(entry) = self.get(descriptor) {
            entry.file.clear();
        }
    }

    /// Forgets every descriptor from `first` on.
    pub fn forget_from(&self, first: usize) {
        for (index, page) in self.pages.iter().enumerate() {
            let entries = page.get().into_iter().flatten();
            for entry in entries.skip(first.saturating_sub(index * PAGE_ENTRIES)) {
                entry.file.clear();
            }
        }
    }
}

/// What the kernel says of an open descriptor.
pub struct Opened {
    pub path: PathBuf,
    pub is_folder: bool,
    pub is_writable: bool,
    pub position: i64,
}

/// What a descriptor is open on.
pub enum Lookup {
    FileOrFolder(Opened),
    /// A pipe, a socket or a device.
    Other,
    Closed,
}

/// Asks the kernel about a descriptor, or about the working directory for `AT_FDCWD`.
pub fn look_up(_: &Guest, descriptor: c_int) -> Lookup {
    // SAFETY: zeros are a valid `stat`.
    let mut about: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: the name is a C string, and the call only fills in the local.
    if unsafe { libc::fstatat(descriptor, c"".as_ptr(), &mut about, libc::AT_EMPTY_PATH) } != 0 {
        return Lookup::Closed;
    }
    let kind = about.st_mode & libc::S_IFMT;
    if kind != libc::S_IFREG && kind != libc::S_IFDIR {
        return Lookup::Other;
    }
    let link = if descriptor == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{descriptor}") };
    let Ok(mut path) = std::fs::read_link(format!("/proc/thread-self/{link}")) else { return Lookup::Other };
    if about.st_nlink == 0
        && let Some(plain) = path.to_str().and_then(|text| text.strip_suffix(" (deleted)"))
    {
        path = plain.into();
    }
    let is_folder = kind == libc::S_IFDIR;
    // SAFETY: both calls take only numbers, and change nothing.
    let (flags, position) = unsafe {
        if is_folder {
            (0, 0)
        } else {
            (libc::fcntl(descriptor, libc::F_GETFL), libc::lseek(descriptor, 0, libc::SEEK_CUR))
        }
    };
    Lookup::FileOrFolder(Opened {
        path,
        is_folder,
        is_writable: flags & libc::O_ACCMODE != libc::O_RDONLY,
        position,
    })
}
