//! Why a file or a run cannot be opened or rewritten at all.

use std::io;
use std::path::{Path, PathBuf};
use std::str::Utf8Error;

use crate::MAX_TRACKS;
use crate::format::frame::VERSION;
use crate::format::time_table::TimeTableError;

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
    Table { path: PathBuf, cause: TimeTableError },
    #[error("{}: a time table must be UTF-8: {cause}", path.display())]
    TableNotUtf8 { path: PathBuf, cause: Utf8Error },
    #[error("{}: a time table has no events to merge", .0.display())]
    TableInMerge(PathBuf),
    #[error("{}: this file exists already, and rtrace replaces no trace", .0.display())]
    Exists(PathBuf),
    #[error("{}: this directory holds no .rtrace file, time table or other trace", .0.display())]
    NoTraces(PathBuf),
    #[error("{}: no run is called {wanted}; the runs here are {known}", path.display())]
    NoSuchRun { path: PathBuf, wanted: String, known: String },
}

impl Error {
    /// A function for `map_err` that says which file an I/O error is about.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}
