//! Opening a run in the background.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trace_analysis::Scope;
use trace_core::read::{Error, Options, Run};

use super::Job;

/// A run that is being opened.
pub struct Loading {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) scope: Scope,
    pub(crate) job: Job<Result<Arc<Run>, Arc<Error>>>,
}

impl Loading {
    /// Starts to open `paths` as one run, of which the window will show `scope`.
    pub fn start(paths: Vec<PathBuf>, options: Options, scope: Scope) -> Self {
        let opened = paths.clone();
        let job = Job::start(move || trace_analysis::open(&opened, &options).map(Arc::new).map_err(Arc::new));
        Self { paths, scope, job }
    }

    /// The run or the reason why there is none, if either is known within `patience`.
    pub fn peek(&mut self, patience: Duration) -> Result<Option<&Run>, Arc<Error>> {
        self.job.wait(patience).map(|opened| opened.as_deref().map_err(Arc::clone)).transpose()
    }
}
