//! The files in the user's cache: zoom indexes, and the results of long passes over a run.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::process::Process;
use crate::text::mix;

/// The oldest files are removed to keep the cache under this many bytes.
const BUDGET: u64 = 2 << 30;
/// The extensions of those files.
const EXTENSIONS: [&str; 2] = ["tiles", "pass"];
/// A run with fewer records is read again about as fast as a result is found.
const MIN_CACHED_RECORDS: u64 = 500_000;

/// Where the results of passes over one run are kept.
pub struct PassCache {
    dir: PathBuf,
    /// A hash of the checksums of all the run's frames, and of its files' dates. Any other events, names or samples give another.
    fingerprint: u64,
}

impl PassCache {
    /// The cache in `dir` for a run of `processes`, unless the run is small or still growing. `of_files` is the sum of the
    /// fingerprints of all that was loaded, also of what has since been joined to others.
    pub(super) fn of(dir: &Path, processes: &[Process], of_files: u64) -> Option<Self> {
        let records = processes.iter().map(Process::records).fold(0, u64::saturating_add);
        let is_settled = |process: &Process| !process.running && process.table_ns.is_none();
        if records < MIN_CACHED_RECORDS || !processes.iter().all(is_settled) {
            return None;
        }
        let mut fingerprint = of_files;
        for process in processes {
            fingerprint = mix(fingerprint ^ process.fingerprint);
            fingerprint = mix(fingerprint ^ process.fate.map_or(0, |fate| 1 + fate as u64));
        }
        Some(Self { dir: dir.into(), fingerprint })
    }

    /// The file for the result that has this key.
    pub fn path(&self, key: u64) -> PathBuf {
        self.dir.join(format!("{:016x}-{key:016x}.pass", self.fingerprint))
    }
}

/// Makes a file in the cache with what `write` gives, so that it appears whole or not at all.
pub fn save_in_cache(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    write(file.as_file_mut())?;
    make_room(dir, BUDGET.saturating_sub(file.as_file().metadata()?.len()))?;
    file.persist(path)?;
    Ok(())
}

/// A file in the cache. Older files sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    modified: SystemTime,
    len: u64,
    path: PathBuf,
}

/// Removes the oldest files in `dir` until the rest take at most `budget` bytes.
fn make_room(dir: &Path, budget: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in dir.read_dir()?.flatten() {
        if entry.path().extension().is_some_and(|extension| EXTENSIONS.iter().any(|own| extension == *own))
            && let Ok(metadata) = entry.metadata()
        {
            files.push(CachedFile {
                modified: metadata.modified()?,
                len: metadata.len(),
                path: entry.path(),
            });
        }
    }
    files.sort();
    let mut total = 0;
    for file in files.iter().rev() {
        total += file.len;
        if total > budget {
            let _ = std::fs::remove_file(&file.path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    #[test]
    fn the_oldest_files_make_room() {
        let dir = tempfile::tempdir().unwrap();
        let names = ["other.txt", "old.pass", "middle.tiles", "new.tiles"];
        for (age, name) in names.iter().enumerate() {
            let file = std::fs::File::create(dir.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(age as u64)).unwrap();
        }
        super::make_room(dir.path(), 250).unwrap();
        assert_eq!(names.map(|name| dir.path().join(name).exists()), [true, false, true, true]);
    }
}
