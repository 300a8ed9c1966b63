//! The problem type itself.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::kind::ProblemKind;
use super::place::ProblemPlace;

/// Something that users should know about a run that did open. `Display` gives one sentence for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    /// What is wrong.
    pub kind: ProblemKind,
    /// The part of the run that the problem concerns.
    pub place: ProblemPlace,
    /// How many things the problem concerns. A kind that counts something says what; any other kind has 1.
    pub count: u64,
}

impl Problem {
    /// A problem with a count of 1.
    pub fn new(kind: ProblemKind, place: ProblemPlace) -> Self {
        Self { kind, place, count: 1 }
    }

    /// This problem with another count.
    pub fn with_count(self, count: u64) -> Self {
        Self { count, ..self }
    }

    /// A problem that concerns the whole of one file.
    pub fn in_file(kind: ProblemKind, path: &Path) -> Self {
        Self::new(kind, ProblemPlace::File(path.into()))
    }

    /// The problem of a file that was left out of a run. The message of `error` must name the file.
    pub fn unreadable_file(path: &Path, error: &dyn Display) -> Self {
        Self::in_file(ProblemKind::UnreadableFile { error: error.to_string() }, path)
    }

    /// Whether the problem means that events are missing, or may be.
    pub fn is_incomplete(&self) -> bool {
        self.kind.is_incomplete()
    }

    /// This problem, with its place in the file at `path`.
    pub(crate) fn moved_to_file(self, path: &Path) -> Self {
        Self { place: self.place.moved_to_file(path), ..self }
    }
}
