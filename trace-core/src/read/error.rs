//! What can be wrong with a trace.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::MAX_TRACKS;
use crate::frame::VERSION;
use serde::{Deserialize, Serialize};

/// Why a run cannot be opened at all.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: the file is empty", .0.display())]
    Empty(PathBuf),
    #[error("{}: not an rtrace file, nor OTF2, Chrome JSON or an Nsight Systems export", .0.display())]
    Foreign(PathBuf),
    #[error("{}: this holds the last events of a trace; open the .rtrace file beside it", .0.display())]
    Rings(PathBuf),
    #[error(
        "{}: written in format version {version}, newer than version {VERSION}, which this rtrace reads; upgrade rtrace",
        path.display()
    )]
    Newer { path: PathBuf, version: u32 },
    #[error("{}: byte {offset} starts a kind of frame that only a newer rtrace reads; upgrade rtrace", path.display())]
    UnknownFrame { path: PathBuf, offset: u64 },
    #[error("{}: a process in it has more than {MAX_TRACKS} tracks, the most that rtrace reads", .0.display())]
    TooManyTracks(PathBuf),
    #[error("{}: {cause}", path.display())]
    Table { path: PathBuf, cause: String },
    #[error("{}: this file exists already, and rtrace replaces no trace", .0.display())]
    Exists(PathBuf),
    #[error("{}: this directory holds no .rtrace file, time table or other trace", .0.display())]
    NoTraces(PathBuf),
    #[error("{}: no run is called {wanted}; the runs here are {known}", path.display())]
    NoSuchRun { path: PathBuf, wanted: String, known: String },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}

/// Something that users should know about a run that did open.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    /// One sentence, which names the file or the process.
    pub text: String,
    /// Whether it means that events are missing, or may be.
    pub incomplete: bool,
}

/// The problems found so far. Queries add to it as they meet damaged chunks.
#[derive(Default)]
pub(crate) struct Problems(Mutex<BTreeSet<Problem>>);

impl Problems {
    pub fn add(&self, text: String, incomplete: bool) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(Problem { text, incomplete });
    }

    pub fn list(&self) -> Vec<Problem> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
