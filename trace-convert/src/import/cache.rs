//! Keeping imports in the user's cache, so that each file is imported once.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempDir};
use trace_core::read::Options;
use trace_core::text::stable_hash;

use super::detect::Format;
use super::input::Input;
use super::{chrome, nsys, otf2};
use crate::error::Error;
use crate::sink::Sink;

/// The version of the importers. It must rise whenever an import would come out differently.
const IMPORTER_VERSION: u32 = 9;
/// Past this many bytes, the imports that have gone unused the longest are removed.
const BUDGET_BYTES: u64 = 4 << 30;
/// An import that was used within this time may be open in a window, and stays.
const MAY_BE_IN_USE: Duration = Duration::from_secs(24 * 3600);

pub struct ImportCache {
    /// The folder of imports in the user's cache, if there is a cache.
    dir: Option<PathBuf>,
    /// The temporary folder that takes its place if it cannot be written.
    scratch: Option<TempDir>,
}

impl ImportCache {
    pub fn new(options: &Options) -> Self {
        let dir = options.cache.as_ref().map(|index_dir| index_dir.with_file_name("imports"));
        Self { dir, scratch: None }
    }

    /// The temporary folder, if any import is in one. Dropping it deletes those imports.
    pub fn into_scratch(self) -> Option<TempDir> {
        self.scratch
    }

    /// The path of the import of `input`, whose canonical path is `canonical`.
    pub fn find_or_import(
        &mut self,
        input: &Input,
        canonical: &Path,
        format: Format,
    ) -> Result<PathBuf, Error> {
        let name = import_name(canonical, format, input);
        if let Some(dir) = &self.dir {
            let earlier = dir.join(&name);
            if earlier.is_file() {
                mark_as_used(&earlier);
                return Ok(earlier);
            }
        }
        let (file, dir) = self.create_file()?;
        prune(&dir);
        let sink = Sink::new(file.as_file(), &dir);
        match format {
            Format::Chrome => chrome::import(input, &sink)?,
            Format::Otf2 => otf2::import(input, &sink)?,
            Format::Nsys => nsys::import(input, &sink)?,
        }
        sink.finish()?;
        let path = dir.join(name);
        file.persist(&path).map_err(|failure| Error::at(&dir, failure.error))?;
        Ok(path)
    }

    /// A new temporary file, and the folder that it is in: the cache if possible.
    fn create_file(&mut self) -> Result<(NamedTempFile, PathBuf), Error> {
        if let Some(dir) = &self.dir
            && fs::create_dir_all(dir).is_ok()
            && let Ok(file) = create_file_in(dir)
        {
            return Ok((file, dir.clone()));
        }
        let scratch = match self.scratch.take() {
            Some(scratch) => scratch,
            None => TempDir::new().map_err(Error::io(&std::env::temp_dir()))?,
        };
        let dir = self.scratch.insert(scratch).path().to_owned();
        let file = create_file_in(&dir).map_err(Error::io(&dir))?;
        Ok((file, dir))
    }
}

fn create_file_in(dir: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".importing-").tempfile_in(dir)
}

/// The file name of an import: a hash of all that decides its contents.
fn import_name(source: &Path, format: Format, input: &Input) -> String {
    let first_rank = input.first_rank;
    let mut files = if format == Format::Otf2 { crate::otf2::files_of(source) } else { vec![source.into()] };
    files.extend_from_slice(input.later_files);
    let stamps: Vec<_> = files.iter().map(|file| (file, change_stamp(file))).collect();
    let key = format!("{} {IMPORTER_VERSION} {first_rank} {stamps:?}", env!("CARGO_PKG_VERSION"));
    format!("{:016x}.rtrace", stable_hash(key.as_bytes()))
}

/// What changes when a file does. A copy may keep its time of modification, but not its time of change.
fn change_stamp(path: &Path) -> Option<impl Debug + use<>> {
    let metadata = path.metadata().ok()?;
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = metadata.created().ok();
    Some((metadata.len(), metadata.modified().ok(), changed))
}

/// An import's time of modification is the time of its last use.
fn mark_as_used(import: &Path) {
    if let Ok(file) = File::open(import) {
        let _ = file.set_modified(SystemTime::now());
    }
}

/// A file in the cache. Sorting puts the most recently used first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    unused_for: Duration,
    bytes: u64,
    path: PathBuf,
}

impl CachedFile {
    fn of(entry: fs::DirEntry) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        let unused_for = metadata.modified().ok()?.elapsed().unwrap_or_default();
        Some(Self { unused_for, bytes: metadata.len(), path: entry.path() })
    }
}

/// Removes the imports that are past the budget, and what killed imports have left.
fn prune(dir: &Path) {
    let Ok(entries) = dir.read_dir() else { return };
    let mut files: Vec<CachedFile> = entries.flatten().filter_map(CachedFile::of).collect();
    files.sort();
    let mut bytes_so_far = 0;
    for file in files {
        bytes_so_far += file.bytes;
        let is_leftover = file.path.extension().is_none_or(|extension| extension != "rtrace");
        if file.unused_for > MAY_BE_IN_USE && (bytes_so_far > BUDGET_BYTES || is_leftover) {
            let _ = fs::remove_file(file.path);
        }
    }
}
