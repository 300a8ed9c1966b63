//! Opening a run in the background.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trace_core::RunNs;
use trace_core::read::{Cancel, Run};
use trace_source::{Failure, Progress, RunLocation, Setup, Source};

use super::task::Task;

/// A run to open, and how to show it.
#[derive(Clone, Debug, Default)]
pub struct OpenRequest {
    /// Where the run is.
    pub place: RunLocation,
    /// The first view. The default is the run's last saved view, or else [`Setup::opening`].
    pub setup: Option<Setup>,
    /// Whether to keep up with the run as it grows.
    pub follow: bool,
    /// A run on the same machine to compare with.
    pub compare: Option<PathBuf>,
}

/// A run that has been opened.
pub struct Opened {
    pub source: Source,
    /// The part of the run between MPI's start-up and its end, if it has those.
    pub work: Option<Range<RunNs>>,
}

impl Opened {
    /// Finds the work of `source`, which blocks for a moment.
    pub fn of(source: Source) -> Result<Self, Failure> {
        Ok(Self { work: source.work_period()?, source })
    }
}

/// A run that is being opened.
pub struct Loading {
    pub(crate) request: OpenRequest,
    /// How far an import has got.
    pub(crate) progress: Arc<Progress>,
    pub(crate) task: Task<Result<Opened, Failure>>,
    /// Ends the wait for a followed job's first file.
    cancel: Cancel,
}

impl Loading {
    /// Starts to open a run. Indexes and imports are kept in `cache`.
    pub fn start(request: OpenRequest, cache: Option<PathBuf>) -> Self {
        let progress = Arc::new(Progress::default());
        let cancel = Cancel::default();
        let task = {
            let place = request.place.clone();
            let progress = progress.clone();
            let wait_for_job = request.follow.then(|| cancel.clone());
            Task::start(move || {
                Opened::of(Source::open_soon(&place, cache, wait_for_job.as_ref(), &progress)?)
            })
        };
        Self { request, progress, task, cancel }
    }

    /// The run or the reason why there is none, if either is known within `patience`.
    pub fn peek(&mut self, patience: Duration) -> Result<Option<&Run>, Failure> {
        match self.task.wait(patience) {
            Some(Ok(opened)) => Ok(Some(opened.source.run())),
            Some(Err(failure)) => Err(failure.clone()),
            None => Ok(None),
        }
    }
}

impl Drop for Loading {
    fn drop(&mut self) {
        self.cancel.set();
    }
}
