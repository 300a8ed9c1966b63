//! Why a file cannot be read or written.

use std::io;
use std::path::{Path, PathBuf};

use trace_core::read::{self, Cancelled};

/// Why a file cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is in our own format.
    #[error(transparent)]
    Native(#[from] read::Error),
    /// The file is in another tool's format.
    #[error("{}: {cause}", path.display())]
    Foreign {
        /// The file.
        path: PathBuf,
        /// What is wrong with the file, and where.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The file is sound JSON, and no trace.
    #[error(
        "{}: this JSON holds no trace events: a Chrome trace has objects with the keys \"ph\" and \"ts\", in an \
         array or under \"traceEvents\"",
        .0.display()
    )]
    NoEvents(PathBuf),
    /// The caller cancelled the work.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl Error {
    /// An error about the file at `path`. `cause` is another error, or a sentence.
    pub(crate) fn at(path: &Path, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Foreign { path: path.into(), cause: cause.into() }
    }

    /// A function for `map_err`, which adds `path` to a failure to read or write.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        // Exporters write through `io::Result`, which carries a cancellation too.
        move |cause| match cause.downcast::<Cancelled>() {
            Ok(cancelled) => Self::Cancelled(cancelled),
            Err(cause) => Self::at(path, cause),
        }
    }
}
