//! Running the flight recorder on a real file.

use std::io;
use std::path::Path;

use trace_core::LocalNs;
use trace_core::flight::{Prunable, Pruner};

use super::notices::{NoticeFile, notices_path};
use crate::config::options::FlightOptions;
use crate::sys::stderr::say;

/// The pruning of one file. A failure leaves the file whole, and the next round tries again.
pub struct FlightRecorder {
    pruner: Pruner,
    notices: NoticeFile,
    /// What a warning calls the file, until one has been given.
    name_for_warning: Option<String>,
}

impl FlightRecorder {
    /// The recorder for the file at `path`, of a process in `run`, if `options` ask for one.
    pub fn new(options: &FlightOptions, path: &Path, run: &str) -> Option<Self> {
        let policy = options.policy()?;
        let options = options.clone();
        Some(Self {
            pruner: Pruner::new(policy, Box::new(move |region| options.limit_of(region))),
            notices: NoticeFile::new(notices_path(path.parent()?, run), policy),
            name_for_warning: Some(path.display().to_string()),
        })
    }

    /// Begins a round, unless one is under way. The file has every event before `now`.
    pub fn begin_round(&mut self, file: &mut impl Prunable, now: LocalNs) {
        let begun = self.pruner.begin_round(file, now);
        self.warn_of_failure(begun);
    }

    /// Does a little of the round, and says whether there is more to do.
    pub fn step(&mut self, file: &mut impl Prunable) -> bool {
        let stepped = self.pruner.step(file, &mut self.notices);
        self.warn_of_failure(stepped).unwrap_or(false)
    }

    /// Prunes a file that is about to be finished.
    pub fn finish(mut self, file: &mut impl Prunable, now: LocalNs) {
        let finished = self.pruner.do_last_round(file, &mut self.notices, now);
        self.warn_of_failure(finished);
    }

    fn warn_of_failure<T>(&mut self, result: io::Result<T>) -> Option<T> {
        // A file that has been finished, or has failed, has had its own message.
        if let Err(cause) = &result
            && cause.kind() != io::ErrorKind::NotFound
            && let Some(name) = self.name_for_warning.take()
        {
            say(&format!("cannot let go of the old part of {name}: {cause}; it grows until that succeeds"));
        }
        result.ok()
    }
}
