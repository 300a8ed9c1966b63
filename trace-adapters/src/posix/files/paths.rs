//! Which files are the user's, and one record for each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use trace_core::NameId;

use crate::posix::span::text_id;
use crate::runtime::bytes::contains;
use crate::runtime::cached_name::CachedName;

/// A process tells so many files and folders apart.
const MOST_FILES: usize = 1 << 17;
/// The one name of all further files.
const OTHER_FILES: &[u8] = b"(other files)";

/// No file under these holds the user's data.
const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
/// The one folder in `/dev` that may.
const SHARED_MEMORY: &str = "/dev/shm";
/// A file under these is the user's only if it is written, or is under the working directory.
const SYSTEM_FOLDERS: [&str; 11] =
    ["/bin", "/boot", "/etc", "/lib", "/lib32", "/lib64", "/run", "/sbin", "/usr", "/var/cache", "/var/lib"];
/// A path with any of these is of installed code, of a runtime, or of rtrace.
const RUNTIME_PARTS: [&str; 20] = [
    "/lib/python",
    "/pyvenv.cfg",
    "/site-packages/",
    "/__pycache__",
    "/share/openmpi",
    "/share/pmix",
    "/lib/openmpi",
    "/ompi.",
    "/pmix",
    "/.pmix",
    "/.openmpi",
    "/prte.",
    "/prterun.",
    "_segment.",
    "/memfd:",
    "/dev/shm/sem.",
    "/dev/shm/__KMP",
    "/dev/shm/nccl-",
    ".rtrace",
    "/.cache/rtrace",
];

/// A file or a folder. A folder's path ends in a slash.
pub struct File {
    pub path: &'static [u8],
    name: CachedName,
}

/// What a descriptor is open on if that is not the user's: a pipe, a socket, a device or a system file.
pub static IGNORED: File = File { path: b"", name: CachedName::new() };

impl File {
    #[inline(always)]
    pub fn is_ignored(&self) -> bool {
        std::ptr::eq(self, &IGNORED)
    }

    #[inline]
    pub fn is_folder(&self) -> bool {
        self.path.ends_with(b"/")
    }

    /// The id of the file's path in the trace.
    pub fn name(&self) -> NameId {
        text_id(&self.name, self.path)
    }
}

/// The files and folders that a process has met.
#[derive(Default)]
pub struct Files(HashMap<&'static [u8], &'static File>);

impl Files {
    /// The record of the file with this path.
    pub fn get(&mut self, path: &[u8]) -> &'static File {
        let path = if self.0.len() < MOST_FILES || self.0.contains_key(path) { path } else { OTHER_FILES };
        if let Some(file) = self.0.get(path) {
            return file;
        }
        let file = Box::leak(Box::new(File { path: Vec::leak(path.into()), name: CachedName::new() }));
        self.0.insert(file.path, file);
        file
    }
}

/// Whether an absolute path is one of the user's. `working_directory` is asked only for a system folder.
pub fn is_users(path: &Path, is_written: bool, working_directory: impl FnOnce() -> Option<PathBuf>) -> bool {
    let is_under_any = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
    let bytes = path.as_os_str().as_encoded_bytes();
    if (is_under_any(&KERNEL_FOLDERS) && !path.starts_with(SHARED_MEMORY))
        || RUNTIME_PARTS.iter().any(|part| contains(bytes, part.as_bytes()))
    {
        return false;
    }
    // A program that works in `/` or `/usr` has not made all of that its own.
    let holds_path = |folder: PathBuf| folder.components().count() > 2 && path.starts_with(folder);
    is_written || !is_under_any(&SYSTEM_FOLDERS) || working_directory().is_some_and(holds_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn system_files_are_the_users_only_if_written_or_in_the_working_directory() {
        let cases = [
            ("/scratch/run/out.h5", false, "/", true),
            ("/usrdata/in", false, "/", true),
            ("/dev/shm/checkpoint", true, "/", true),
            ("/dev/shm/vader_segment.host.0", true, "/", false),
            ("/proc/self/maps", false, "/proc/self", false),
            ("/etc/passwd", false, "/", false),
            ("/usr/share/case/in.melt", false, "/usr", false),
            ("/usr/share/case/in.melt", false, "/usr/share/case", true),
            ("/var/lib/db/table", true, "/", true),
            ("/home/u/venv/lib/python3.12/os.py", false, "/home/u", false),
        ];
        for (path, is_written, working_directory, expected) in cases {
            assert_eq!(
                is_users(path.as_ref(), is_written, || Some(working_directory.into())),
                expected,
                "{path}"
            );
        }
    }
}
