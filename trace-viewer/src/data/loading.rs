//! Opening a run in the background.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trace_analysis::Scope;
use trace_convert::{Error, Progress};
use trace_core::read::{Options, Run};

use super::Job;

/// A run that is being opened.
pub struct Loading {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) scope: Scope,
    /// That of an import.
    pub(crate) progress: Arc<Progress>,
    pub(crate) job: Job<Result<Arc<Run>, Arc<Error>>>,
}

impl Loading {
    /// Starts to open `paths` as one run, of which the window will show `scope`.
    pub fn start(paths: Vec<PathBuf>, options: Options, scope: Scope) -> Self {
        let (opened, progress) = (paths.clone(), Arc::new(Progress::default()));
        let watched = progress.clone();
        let job = Job::start(move || {
            trace_convert::open(&opened, &options, &watched).map(Arc::new).map_err(Arc::new)
        });
        Self { paths, scope, progress, job }
    }

    /// The run or the reason why there is none, if either is known within `patience`.
    pub fn peek(&mut self, patience: Duration) -> Result<Option<&Run>, Arc<Error>> {
        self.job.wait(patience).map(|opened| opened.as_deref().map_err(Arc::clone)).transpose()
    }
}
