//! What reading has shown, which users are told at the end.

use std::path::{Path, PathBuf};

use super::records::RecordError;
use crate::import::notes::Unshown;

/// A file of which only the start could be read.
pub struct DamagedFile {
    pub path: PathBuf,
    pub cause: RecordError,
}

/// The findings of one process, or of the whole archive.
#[derive(Default)]
pub struct Report {
    pub damaged_files: Vec<DamagedFile>,
    pub unshown: Unshown,
    /// Enters, leaves and starts of copies on tracks of intervals that have no partner.
    pub unpaired: u64,
    /// Kernels and copies whose launching call is not known.
    pub unlinked_work: u64,
    /// Nonblocking receives that never end.
    pub open_receives: u64,
    /// Call-stack samples.
    pub samples: u64,
    /// Spans that are known only as callers in a calling context.
    pub callers: u64,
    /// Whether any file of events exists.
    pub has_events: bool,
}

impl Report {
    /// Remembers the file at `path` as damaged, if reading it has failed.
    pub fn check(&mut self, path: &Path, outcome: Result<(), RecordError>) {
        if let Err(cause) = outcome {
            self.damaged_files.push(DamagedFile { path: path.into(), cause });
        }
    }

    pub fn absorb(&mut self, more: Self) {
        self.damaged_files.extend(more.damaged_files);
        self.unshown.absorb(more.unshown);
        self.unpaired += more.unpaired;
        self.unlinked_work += more.unlinked_work;
        self.open_receives += more.open_receives;
        self.samples += more.samples;
        self.callers += more.callers;
        self.has_events |= more.has_events;
    }
}
