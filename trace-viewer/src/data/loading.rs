//! Opening a run in the background.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trace_core::read::{Cancel, Run};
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
    cancel: Cancel,
}

impl Drop for Loading {
    fn drop(&mut self) {
        self.cancel.set();
    }
}

impl Loading {
    /// Starts to open a run. Indexes and imports are kept in `cache`.
    pub fn start(wish: Wish, cache: Option<PathBuf>) -> Self {
        let (progress, cancel) = (Arc::new(Progress::default()), Cancel::default());
        let (place, watched, patience) =
            (wish.place.clone(), progress.clone(), wish.follow.then(|| cancel.clone()));
        let job = Job::start(move || Source::open_soon(&place, cache, patience.as_ref(), &watched));
        Self { wish, progress, job, cancel }
    }

    /// The run or the reason why there is none, if either is known within `patience`.
    pub fn peek(&mut self, patience: Duration) -> Result<Option<&Run>, Failure> {
        let opened = self.job.wait(patience).map(|opened| opened.as_ref().map_err(Failure::clone));
        Ok(opened.transpose()?.map(|source| &**source.run()))
    }
}
