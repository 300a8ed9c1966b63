//! Other tools' traces in, and ours out.
//!
//! An import writes a `.rtrace` file into the user's cache, so every command and the viewer have only that
//! format to read. An export reads a whole run; a piece of one is cut into a `.rtrace` file first.

mod cache;
mod cautions;
mod cut;
mod export;
mod formats;
mod import;
mod otf2;
mod sink;
mod spans;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

pub use cache::{Native, open};
pub use export::convert;
pub use formats::is_named_like_a_trace;

/// Why a file cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is in our own format.
    #[error(transparent)]
    Native(#[from] trace_core::read::Error),
    /// It is in another.
    #[error("{}: {cause}", path.display())]
    Foreign {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and where.
        cause: String,
    },
    /// It is sound JSON, and no trace.
    #[error(
        "{}: this JSON holds no trace events: a Chrome trace has objects with the keys \"ph\" and \"ts\", in an \
         array or under \"traceEvents\"",
        .0.display()
    )]
    NoEvents(PathBuf),
}

impl Error {
    fn new(path: &Path, cause: impl ToString) -> Self {
        Self::Foreign { path: path.into(), cause: cause.to_string() }
    }

    fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::new(path, cause)
    }
}

/// How far the import of one file has come. Any thread may look.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    all: AtomicU64,
}

impl Progress {
    /// From 0 to 1, while a file is being imported.
    pub fn part(&self) -> Option<f32> {
        let [done, all] = [&self.done, &self.all].map(|count| count.load(Ordering::Relaxed));
        (all > 0).then(|| (done as f32 / all as f32).min(1.0))
    }

    fn begin(&self, all: u64) {
        self.done.store(0, Ordering::Relaxed);
        self.all.store(all, Ordering::Relaxed);
    }

    fn add(&self, done: u64) {
        self.done.fetch_add(done, Ordering::Relaxed);
    }
}
