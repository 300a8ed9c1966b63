//! Opening a run in the background.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trace_core::read::Run;
use trace_query::{Failure, Place, Progress, Setup, Source};

use super::Job;

/// A run, and how it is to be shown.
#[derive(Clone, Debug, Default)]
pub struct Wish {
    /// Where it is.
    pub place: Place,
    /// The first view. The default is the one that is remembered for it.
    pub setup: Option<Setup>,
    /// Whether to keep up with it as it grows.
    pub follow: bool,
    /// A run on the same machine to compare it with.
    pub compare: Option<PathBuf>,
}

/// A run that is being opened.
pub struct Loading {
    pub(crate) wish: Wish,
    /// That of an import.
    pub(crate) progress: Arc<Progress>,
    pub(crate) job: Job<Result<Source, Failure>>,
}

/// Whether a job that is to be followed may have yet to write its first file.
fn is_yet_to_come(place: &Place) -> bool {
    let is_trace = |entry: std::fs::DirEntry| trace_query::is_named_like_a_trace(&entry.path());
    let is_empty =
        |path: &PathBuf| path.read_dir().map_or(!path.exists(), |entries| !entries.flatten().any(is_trace));
    place.host.is_none() && place.paths.iter().all(is_empty)
}

impl Loading {
    /// Starts to open a run. Indexes and imports are kept in `cache`.
    pub fn start(wish: Wish, cache: Option<PathBuf>) -> Self {
        let (Wish { place, follow, .. }, progress) = (wish.clone(), Arc::new(Progress::default()));
        let watched = progress.clone();
        let job = Job::start(move || {
            loop {
                let is_awaited = follow && is_yet_to_come(&place) && Arc::strong_count(&watched) > 1;
                match Source::open(&place, cache.clone(), true, &watched) {
                    Err(_) if is_awaited => std::thread::sleep(Duration::from_millis(500)),
                    opened => return opened,
                }
            }
        });
        Self { wish, progress, job }
    }

    /// The run or the reason why there is none, if either is known within `patience`.
    pub fn peek(&mut self, patience: Duration) -> Result<Option<&Run>, Failure> {
        let opened = self.job.wait(patience).map(|opened| opened.as_ref().map_err(Failure::clone));
        Ok(opened.transpose()?.map(|source| &**source.run()))
    }
}
