//! Where the window keeps its files.

use std::path::PathBuf;

/// Where the window keeps things. By default it keeps none.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Indexes and imports.
    pub cache: Option<PathBuf>,
    /// Each run's last view, and its bookmarks.
    pub views: Option<PathBuf>,
    /// The file with the theme, the sizes and the recent runs.
    pub preferences: Option<PathBuf>,
    /// Exported pictures. The default is the current directory.
    pub pictures: PathBuf,
}
