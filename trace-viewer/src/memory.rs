//! The last view of each run, and its bookmarks.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, job_of};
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

/// What tells a run from others. It stays when a run grows or is moved, and does not depend on rtrace's version.
fn identity(run: &Run) -> u64 {
    let text = match run.processes().first() {
        Some(first) if !first.meta.is_imported() => job_of(&first.meta.run).into(),
        _ => {
            let tracks = run.track_indexes().map(|index| run.track(index).1.extent());
            format!("{} {:?}", run.duration(), Vec::from_iter(tracks.take(64)))
        }
    };
    // A launcher may give an id again on another day.
    let day = run.processes().iter().map(|process| process.meta.started_unix_ns / 86_400_000_000_000).min();
    stable_hash(format!("{text} {}", day.unwrap_or(0)).as_bytes())
}

impl Memory {
    /// That of `run`, in `folder`.
    pub fn of(run: &Run, folder: Option<&Path>) -> Self {
        let path = folder.map(|folder| folder.join(format!("{:016x}.json", identity(run))));
        let kept = path.as_deref().and_then(|path| read(path).ok()).unwrap_or_default();
        Self { saved: kept.clone(), kept, path }
    }

    /// Becomes that of `run`, if a folder that is followed has got a newer one.
    pub fn follow(&mut self, run: &Run) {
        let other = Self::of(run, self.path.as_deref().and_then(Path::parent));
        if other.path != self.path {
            *self = other;
        }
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
