//! What every importer is given, and the limit that they share.

use std::path::{Path, PathBuf};

use trace_core::MAX_TRACKS;

use crate::progress::Progress;

/// One file to import.
pub struct Input<'a> {
    pub path: &'a Path,
    /// The files of the same process that PyTorch wrote later, for further cycles of its schedule.
    pub later_files: &'a [PathBuf],
    /// Processes that have no rank are numbered from here.
    pub first_rank: u32,
    pub progress: &'a Progress,
}

/// A file has so many tracks that it is not to be read.
#[derive(Debug, thiserror::Error)]
#[error("it has more than {} tracks, the most that rtrace reads", MAX_TRACKS)]
pub struct TooManyTracks;

pub fn check_track_count(tracks: usize) -> Result<(), TooManyTracks> {
    if tracks > MAX_TRACKS { Err(TooManyTracks) } else { Ok(()) }
}
