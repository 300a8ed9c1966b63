//! The last view of each run, and its bookmarks: one JSON file for each run.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, job_of};
use trace_core::text::stable_hash;
use trace_source::Setup;

use crate::json_file::{read, write};

/// A view that the user has named. The file holds it as the pair `[name, setup]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(String, Setup)", into = "(String, Setup)")]
pub struct Bookmark {
    pub name: String,
    pub setup: Setup,
}

impl From<(String, Setup)> for Bookmark {
    fn from((name, setup): (String, Setup)) -> Self {
        Self { name, setup }
    }
}

impl From<Bookmark> for (String, Setup) {
    fn from(bookmark: Bookmark) -> Self {
        (bookmark.name, bookmark.setup)
    }
}

/// The contents of one run's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Views {
    /// What the window showed when it was closed.
    #[serde(rename = "view")]
    pub last: Setup,
    pub bookmarks: Vec<Bookmark>,
}

/// A run's file of views could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot keep the bookmarks in {}: {cause}", path.display())]
pub struct SaveError {
    path: PathBuf,
    cause: io::Error,
}

/// A run's views, and the file that keeps them.
pub struct SavedViews {
    /// The views with this window's changes, which [`SavedViews::save`] writes.
    pub current: Views,
    /// What the file held when it was last read or written.
    on_disk: Views,
    path: Option<PathBuf>,
}

impl SavedViews {
    /// Reads the views of `run` from `folder`. Without a folder, nothing is read or ever written.
    pub fn load(run: &Run, folder: Option<&Path>) -> Self {
        Self::load_file(folder.map(|folder| folder.join(format!("{:016x}.json", identity(run)))))
    }

    fn load_file(path: Option<PathBuf>) -> Self {
        let views: Views = path.as_deref().and_then(|path| read(path).ok()).unwrap_or_default();
        Self { on_disk: views.clone(), current: views, path }
    }

    /// Changes to the views of `run` if that is another run, as when a followed folder gets a newer one.
    pub fn switch_to(&mut self, run: &Run) {
        let folder = self.path.as_deref().and_then(Path::parent);
        let other = Self::load(run, folder);
        if other.path != self.path {
            *self = other;
        }
    }

    /// Writes what has changed. Bookmarks that another window has added or removed stay so.
    pub fn save(&mut self) -> Result<(), SaveError> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        if self.current == self.on_disk {
            return Ok(());
        }
        self.merge_and_write(&path).map_err(|cause| SaveError { path, cause })?;
        self.on_disk = self.current.clone();
        Ok(())
    }

    fn merge_and_write(&mut self, path: &Path) -> io::Result<()> {
        let ours = &self.current.bookmarks;
        let before = &self.on_disk.bookmarks;
        let was_removed_here = |bookmark: &Bookmark| before.contains(bookmark) && !ours.contains(bookmark);
        let added_here = ours.iter().filter(|bookmark| !before.contains(bookmark));

        let mut merged = read::<Views>(path)?.bookmarks;
        merged.retain(|bookmark| !was_removed_here(bookmark));
        merged.extend(added_here.cloned());
        self.current.bookmarks = merged;
        write(path, &self.current)
    }
}

/// A hash that tells a run from others. It stays when a run grows or is moved, and does not depend on rtrace's
/// version.
fn identity(run: &Run) -> u64 {
    const NS_PER_DAY: u64 = 86_400_000_000_000;
    let text = match run.processes().first() {
        Some(first) if !first.meta.is_imported() => job_of(&first.meta.run).into(),
        // An import has no job id, so its times stand in for one.
        _ => {
            let extents = run.track_indexes().map(|index| run.track(index).1.extent());
            format!("{} {:?}", run.duration(), Vec::from_iter(extents.take(64)))
        }
    };
    // A launcher may give an id again on another day.
    let days = run.processes().iter().map(|process| process.meta.started_unix_ns / NS_PER_DAY);
    let first_day = days.min().unwrap_or(0);
    stable_hash(format!("{text} {first_day}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bookmark(name: &str) -> Bookmark {
        Bookmark { name: name.into(), setup: Setup::default() }
    }

    #[test]
    fn a_released_file_opens_and_is_written_in_the_same_shape() {
        let released = r#"{"view":{"from":5,"search":"solve"},"bookmarks":[["slow step",{"to":9}]]}"#;
        let views: Views = serde_json::from_str(released).unwrap();
        assert_eq!(views.last, Setup { from: Some(5), search: "solve".into(), ..Setup::default() });
        let setup = Setup { to: Some(9), ..Setup::default() };
        assert_eq!(views.bookmarks, [Bookmark { name: "slow step".into(), setup }]);

        let written = serde_json::to_value(&views).unwrap();
        assert_eq!(written["view"]["from"], 5);
        assert_eq!(written["bookmarks"][0][0], "slow step");
        assert_eq!(written["bookmarks"][0][1]["to"], 9);
    }

    #[test]
    fn two_windows_keep_one_anothers_changes() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("run.json");
        write(&path, &Views { bookmarks: vec![bookmark("old")], ..Views::default() }).unwrap();
        let mut first = SavedViews::load_file(Some(path.clone()));
        let mut second = SavedViews::load_file(Some(path.clone()));

        first.current.bookmarks = vec![bookmark("first")];
        first.save().unwrap();
        second.current.bookmarks.push(bookmark("second"));
        second.save().unwrap();
        assert_eq!(read::<Views>(&path).unwrap().bookmarks, [bookmark("first"), bookmark("second")]);
    }
}
