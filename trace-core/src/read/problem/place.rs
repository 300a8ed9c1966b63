//! Where in a run a problem is.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

/// The part of a run that a problem concerns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProblemPlace {
    /// The run as a whole.
    Run,
    /// The directory in which the run was found.
    Directory(#[serde(serialize_with = "serialize_lossily")] PathBuf),
    /// One file.
    File(#[serde(serialize_with = "serialize_lossily")] PathBuf),
    /// One process.
    Process {
        /// The file that holds the process.
        #[serde(serialize_with = "serialize_lossily")]
        file: PathBuf,
        /// The process's rank and id.
        process: ProcessLabel,
    },
    /// One track.
    Track {
        /// The file that holds the track.
        #[serde(serialize_with = "serialize_lossily")]
        file: PathBuf,
        /// The track's name.
        name: String,
    },
}

/// What messages identify a process by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessLabel {
    /// The process's rank.
    pub rank: u32,
    /// The process's id. An imported process may have none.
    pub pid: Option<u32>,
}

impl ProblemPlace {
    /// The file that the place is in, if the place is in one file.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Run | Self::Directory(_) => None,
            Self::File(file) | Self::Process { file, .. } | Self::Track { file, .. } => Some(file),
        }
    }

    pub(super) fn moved_to_file(mut self, path: &Path) -> Self {
        match &mut self {
            Self::Run | Self::Directory(_) => {}
            Self::File(file) | Self::Process { file, .. } | Self::Track { file, .. } => *file = path.into(),
        }
        self
    }
}

/// Serialises a path as it is displayed. Serde's own way fails for a path that is not UTF-8.
pub(super) fn serialize_lossily<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&path.to_string_lossy())
}
