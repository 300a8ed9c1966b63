//! What the window remembers of itself, whatever the run: its theme, its sizes, and the runs that it has shown.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use trace_source::RunLocation;

use crate::json_file;

/// So many runs are remembered.
const MAX_RECENT_RUNS: usize = 10;

/// How the parts of the window share it. A size is `None` until the user has dragged it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PanelLayout {
    pub side_width: Option<f32>,
    pub panels_height: Option<f32>,
    /// The title of the panel that the user has last picked.
    pub open_panel: String,
}

/// What the user can change about the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Look {
    /// `None` follows the desktop.
    pub is_dark: Option<bool>,
    /// The width and the height in points, at the interface's usual scale.
    pub window_size: Option<[f32; 2]>,
    pub panels: PanelLayout,
}

/// A run that the window has shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecentRun {
    pub location: RunLocation,
    /// What the run is, in a few words.
    pub description: String,
    /// When it was last opened, in seconds since 1970.
    pub opened_unix_s: u64,
}

/// The contents of the file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    look: Look,
    /// From the newest.
    recent_runs: Vec<RecentRun>,
}

/// The preferences, and the file that keeps them. They are no great loss, so a file that cannot be read or written is
/// passed over.
pub struct Preferences {
    pub look: Look,
    pub recent_runs: Vec<RecentRun>,
    /// The look as it was last read or written.
    saved_look: Look,
    path: Option<PathBuf>,
}

impl Preferences {
    /// Reads the file at `path`. Without one, nothing is read or ever written.
    pub fn load(path: Option<&Path>) -> Self {
        let Stored { look, recent_runs } = read(path);
        Self { saved_look: look.clone(), look, recent_runs, path: path.map(PathBuf::from) }
    }

    /// Writes the look, if it has changed.
    pub fn save_look(&mut self) {
        if self.look != self.saved_look {
            self.saved_look = self.look.clone();
            let look = self.look.clone();
            self.change_file(|stored| stored.look = look);
        }
    }

    /// Puts a run first among the recent ones.
    pub fn add_recent_run(&mut self, mut location: RunLocation, description: String) {
        if location.host.is_none() {
            for path in &mut location.paths {
                *path = std::path::absolute(&*path).unwrap_or_else(|_| path.clone());
            }
        }
        self.change_file(|stored| {
            stored.recent_runs.retain(|recent| recent.location != location);
            stored.recent_runs.insert(0, RecentRun { location, description, opened_unix_s: unix_seconds() });
            stored.recent_runs.truncate(MAX_RECENT_RUNS);
        });
    }

    /// Changes a part of the file, and leaves the rest as another window may have changed it.
    fn change_file(&mut self, change: impl FnOnce(&mut Stored)) {
        let mut stored = read(self.path.as_deref());
        change(&mut stored);
        if let Some(path) = &self.path {
            let _ = json_file::write(path, &stored);
        }
        self.recent_runs = stored.recent_runs;
    }
}

fn read(path: Option<&Path>) -> Stored {
    path.and_then(|path| json_file::read(path).ok()).unwrap_or_default()
}

/// The present, in seconds since 1970.
pub fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs())
}
