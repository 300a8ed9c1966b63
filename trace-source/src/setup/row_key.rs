//! Naming a process or a track in flags and saved views.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};

use super::error::ParseSetupError;

/// A process, or one of its tracks, in terms that outlast the opening of a run: `RANK[.PROCESS][:TRACK]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RowKey {
    rank: u32,
    /// How many processes of the same rank come before this one.
    process: usize,
    track: Option<usize>,
}

/// The index that the first process of `rank` has in `run`, or would have.
fn first_process_of(rank: u32, run: &Run) -> usize {
    run.processes().partition_point(|process| process.meta.rank < rank)
}

impl RowKey {
    /// The key of the process with this index.
    pub fn of_process(run: &Run, index: usize) -> Self {
        let rank = run.processes()[index].meta.rank;
        Self { rank, process: index - first_process_of(rank, run), track: None }
    }

    /// The key of a track.
    pub fn of_track(run: &Run, index: TrackIndex) -> Self {
        Self { track: Some(index.track), ..Self::of_process(run, index.process) }
    }

    /// Whether the key names something in `run`.
    pub fn is_in(self, run: &Run) -> bool {
        let index = first_process_of(self.rank, run).saturating_add(self.process);
        let Some(process) = run.processes().get(index) else { return false };
        process.meta.rank == self.rank && self.track.is_none_or(|track| track < process.tracks.len())
    }
}

impl FromStr for RowKey {
    type Err = ParseSetupError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (rank_and_process, track) = match text.split_once(':') {
            Some((before, track)) => (before, Some(track)),
            None => (text, None),
        };
        let (rank, process) = rank_and_process.split_once('.').unwrap_or((rank_and_process, "0"));
        let not_a_number = |_| ParseSetupError::RowKey;
        Ok(Self {
            rank: rank.parse().map_err(not_a_number)?,
            process: process.parse().map_err(not_a_number)?,
            track: track.map(str::parse).transpose().map_err(not_a_number)?,
        })
    }
}

impl fmt::Display for RowKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.rank)?;
        if self.process > 0 {
            write!(f, ".{}", self.process)?;
        }
        if let Some(track) = self.track {
            write!(f, ":{track}")?;
        }
        Ok(())
    }
}
