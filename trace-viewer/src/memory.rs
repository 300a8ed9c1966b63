//! The last view of each run, and its bookmarks.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trace_core::read::Run;
use trace_core::text::stable_hash;
use trace_query::Setup;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    pub view: Setup,
    /// Each with its name.
    pub bookmarks: Vec<(String, Setup)>,
}

pub struct Memory {
    pub kept: Kept,
    /// What the file held when it was last read or written.
    saved: Kept,
    path: Option<PathBuf>,
}

/// A file that is missing holds nothing.
fn read(path: &Path) -> io::Result<Kept> {
    match std::fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Kept::default()),
        bytes => Ok(serde_json::from_slice(&bytes?)?),
    }
}

impl Memory {
    /// That of `run`, in `folder`. It follows a run that is moved or copied, and one that grows.
    pub fn of(run: &Run, folder: Option<&Path>) -> Self {
        let identity = run.processes().first().map(|process| match process.meta.is_imported() {
            // An import's name is a hash of its source's path, size and time.
            true => format!("{:?}", process.path().file_name()),
            false => format!("{} {} {}", process.meta.run, process.meta.pid, process.meta.started_unix_ns),
        });
        let path = folder
            .zip(identity)
            .map(|(folder, text)| folder.join(format!("{:016x}.json", stable_hash(text.as_bytes()))));
        let kept = path.as_deref().and_then(|path| read(path).ok()).unwrap_or_default();
        Self { saved: kept.clone(), kept, path }
    }

    /// Writes what has changed. Bookmarks that another window has added or removed stay so.
    pub fn save(&mut self) -> Result<(), String> {
        let Some(path) = self.path.clone().filter(|_| self.kept != self.saved) else { return Ok(()) };
        let mut write = || {
            let mut bookmarks = read(&path)?.bookmarks;
            bookmarks.retain(|one| self.kept.bookmarks.contains(one) || !self.saved.bookmarks.contains(one));
            bookmarks.extend(
                self.kept.bookmarks.iter().filter(|one| !self.saved.bookmarks.contains(one)).cloned(),
            );
            self.kept.bookmarks = bookmarks;
            let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(&self.kept)?)?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(|cause| format!("cannot keep the bookmarks in {}: {cause}", path.display()))?;
        self.saved = self.kept.clone();
        Ok(())
    }
}
