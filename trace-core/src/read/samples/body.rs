//! Reading the body of one of the sampler's frames.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Malformed;
use crate::read::problem::{Problem, ProblemKind, ProblemLog};
use crate::read::source::FrameRef;

/// The file that holds some samples, and the log of the run that it is part of.
#[derive(Clone, Default)]
pub(crate) struct SampleFile {
    pub path: Arc<PathBuf>,
    pub problems: Arc<ProblemLog>,
}

impl SampleFile {
    /// What `decode` makes of the frame's body. A damaged frame gives nothing, and becomes a problem of the run.
    pub fn read<T>(&self, frame: &FrameRef, decode: impl FnOnce(&[u8]) -> Result<T, Malformed>) -> Option<T> {
        match frame.body().and_then(|body| decode(&body).map_err(io::Error::other)) {
            Ok(decoded) => Some(decoded),
            Err(cause) => {
                let kind = ProblemKind::DamagedFrame { offset: frame.offset, cause: cause.to_string() };
                self.problems.add(Problem::in_file(kind, &self.path));
                None
            }
        }
    }
}
