//! What one process knows of its files. A forked child begins anew, and looks up the descriptors that it has inherited.

use std::collections::BTreeMap;
use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::ptr;
use std::sync::Mutex;

use trace_core::Role;
use trace_core::files::FileTotals;
use trace_core::text::{mix, stable_hash};
use trace_writer::adapter::{self, Guest, IdTable, ProcessLocal, lock};

use super::descriptors::{self, Descriptor, Descriptors, Lookup};
use super::paths::{File, Files, IGNORED, is_users};

/// So many ways of writing a folder are remembered.
const MOST_SPELLINGS: usize = 1 << 16;

static STATE: ProcessLocal<FileState> = ProcessLocal::new();

/// A path, a role and a class of size.
type TotalsKey = (&'static [u8], Role, usize);

/// The locks here are taken only by guests, so no signal handler can find one held by its own thread.
#[derive(Default)]
pub struct FileState {
    pub descriptors: Descriptors,
    /// Its lock is also held while `descriptors` or `folders` grow.
    files: Mutex<KnownFiles>,
    /// From the hash of a folder as the program has written it, to the address of its [`File`].
    folders: IdTable,
    /// The addresses of the threads' counts.
    pub threads: Mutex<Vec<usize>>,
    /// The counts that no trace has taken.
    pub for_journal: Mutex<BTreeMap<TotalsKey, FileTotals>>,
}

#[derive(Default)]
struct KnownFiles {
    by_path: Files,
    spellings: usize,
}

impl FileState {
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        STATE.get()
    }

    fn get_or_make(_: &Guest) -> Option<&'static Self> {
        STATE.get_or_init(Self::default)
    }

    /// The entry of a descriptor that has been looked up, and its file.
    #[inline(always)]
    pub fn known(descriptor: c_int) -> Option<(&'static Descriptor, &'static File)> {
        let entry = Self::get()?.descriptors.get(descriptor)?;
        Some((entry, entry.file.get()?))
    }

    /// The entry of an open descriptor and its file, which are looked up if need be.
    #[inline(always)]
    pub fn of(descriptor: c_int) -> Option<(&'static Descriptor, &'static File)> {
        Self::known(descriptor).or_else(|| Self::look_up(descriptor, false))
    }

    /// Asks the kernel what a descriptor is open on. With `is_runtimes`, the answer is known to be none of the user's.
    #[cold]
    pub fn look_up(descriptor: c_int, is_runtimes: bool) -> Option<(&'static Descriptor, &'static File)> {
        adapter::as_guest(|guest| {
            let state = Self::get_or_make(guest)?;
            let lookup = if is_runtimes { Lookup::Other } else { descriptors::look_up(guest, descriptor) };
            let mut files = lock(&state.files);
            let (file, position) = match lookup {
                Lookup::Closed => return None,
                // Even a system folder needs its path, since the user's own may be reached from it.
                Lookup::FileOrFolder(opened) if opened.is_folder => {
                    (files.by_path.get(&with_slash(opened.path)), 0)
                }
                Lookup::FileOrFolder(opened) if is_followed(guest, &opened.path, opened.is_writable) => {
                    (files.by_path.get(opened.path.as_os_str().as_bytes()), opened.position)
                }
                _ => (&IGNORED, 0),
            };
            let entry = state.descriptors.make(guest, descriptor)?;
            entry.assign(file, position);
            Some((entry, file))
        })?
    }

    /// The folder that holds `path`, which if it is relative starts at the descriptor `start`.
    pub fn folder_of(start: c_int, path: &[u8]) -> Option<&'static File> {
        let start = if path.starts_with(b"/") { &IGNORED } else { Self::of(start)?.1 };
        let written = &path[..path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
        let key = mix(stable_hash(written) ^ ptr::from_ref(start).addr() as u64) | 1;
        if let Some(address) = Self::get().and_then(|state| state.folders.get(key)) {
            // SAFETY: the table holds only the addresses of files, which are never freed.
            return Some(unsafe { &*ptr::with_exposed_provenance(address as usize) });
        }
        adapter::as_guest(|guest| {
            let state = Self::get_or_make(guest)?;
            let whole =
                without_dots(&Path::new(OsStr::from_bytes(start.path)).join(OsStr::from_bytes(written)));
            let mut files = lock(&state.files);
            let whole = with_slash(whole);
            let is_followed = is_followed(guest, Path::new(OsStr::from_bytes(&whole)), false);
            let folder = if is_followed { files.by_path.get(&whole) } else { &IGNORED };
            if files.spellings < MOST_SPELLINGS {
                files.spellings += 1;
                state.folders.set(key, ptr::from_ref(folder).expose_provenance() as u64);
            }
            Some(folder)
        })?
    }
}

/// Whether the calls on a path are to be counted. The first such path has the options read.
fn is_followed(guest: &Guest, path: &Path, is_written: bool) -> bool {
    is_users(path, is_written, || std::env::current_dir().ok())
        && adapter::is_under_recorder(guest)
        && adapter::config().is_some()
}

fn with_slash(folder: PathBuf) -> Vec<u8> {
    folder.join("").into_os_string().into_vec()
}

/// A path without its `.` and `..`, as far as its text tells.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
