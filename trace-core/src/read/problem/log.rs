//! The problems of one run, gathered from all threads.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::record::Problem;
use super::wording::ListingKey;

/// The problems found so far, each once. Queries add to the log as they meet damaged chunks.
#[derive(Default)]
pub(crate) struct ProblemLog(Mutex<BTreeMap<ListingKey, Problem>>);

impl ProblemLog {
    pub fn add(&self, problem: Problem) {
        let key = ListingKey::of(&problem);
        self.lock().entry(key).or_insert(problem);
    }

    pub fn add_all(&self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            self.add(problem);
        }
    }

    /// The problems in the order in which users see them, whichever thread found which first.
    pub fn list(&self) -> Vec<Problem> {
        self.lock().values().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<ListingKey, Problem>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
