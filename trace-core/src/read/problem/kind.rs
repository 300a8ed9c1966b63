//! The kinds of problem, and which of them make a run incomplete.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::place::serialize_lossily;
use crate::RunNs;
use crate::model::meta::Note;

/// What is wrong with a run, a file, a process or a track.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProblemKind {
    /// A directory holds several runs, and the newest was opened. The count is the number of runs.
    SeveralRuns {
        /// The tag of the run that was opened.
        newest_tag: String,
        /// The tags of the other runs, newest first.
        other_tags: Vec<String>,
    },
    /// Files of separate runs were opened as one run. The count is the number of runs.
    MixedRuns,
    /// A file repeats processes of another file, and those copies were left out.
    DuplicateProcesses,
    /// A file in a directory could not be opened or imported, and was left out.
    UnreadableFile {
        /// The error's message, which names the file.
        error: String,
    },
    /// A JSON file in a directory is no trace, and was left out.
    NotATrace,

    /// A file was opened frame by frame, because the index that its header points at is missing.
    OpenedWithoutIndex,
    /// A check of every byte found a file's index missing, and no other damage to explain that.
    IndexMissing,
    /// A file has neither an end frame nor a ring file.
    EndMissing,
    /// A file ends before the first event in its ring file.
    EndsBeforeRings,
    /// Some bytes between two frames are no frame.
    DamagedBytes {
        /// The offset of the first damaged byte.
        start: u64,
        /// The offset of the next whole frame.
        end: u64,
    },
    /// A frame's contents break the format.
    DamagedFrame {
        /// Where the frame starts in its file.
        offset: u64,
        /// The rule that the frame breaks, or the system's error.
        cause: String,
    },
    /// A file's last events are in a ring file that cannot be read.
    UnreadableRings {
        /// The ring file.
        #[serde(serialize_with = "serialize_lossily")]
        rings: PathBuf,
        /// The rule that the ring file breaks, or the system's error.
        cause: String,
    },
    /// Some of a track's chunks are missing or out of order.
    LostChunks,
    /// One of a track's chunks cannot be read. The count is the number of events in the chunk.
    UnreadableChunk {
        /// Where the chunk's frame starts in its file.
        offset: u64,
        /// The rule that the chunk breaks, or the system's error.
        cause: String,
    },

    /// A process is still writing its trace.
    StillRunning,
    /// A process's recording stopped, and the process went on.
    StoppedEarly,
    /// A process ended without finishing its trace.
    Died(DeathCause),
    /// A process has no end frame and no ring file. It may have died, or its file may be cut short.
    EndUnknown,
    /// A process's time table has no last line.
    UnfinishedTimeTable,
    /// A process could not record some of its events. The count is the number of those events.
    DroppedEvents,

    /// Some ranks of an MPI job have no trace. The count is the number of those ranks.
    MissingRanks {
        /// The job's run tag, if the opened files are of several jobs.
        run_tag: Option<String>,
        /// How many ranks the job has.
        world_size: u32,
        /// The ranks that have no trace, in rising order.
        ranks: Vec<RankRange>,
        /// Whether the run is a piece that was cut without those ranks on purpose.
        were_cut_out: bool,
    },
    /// Only the hosts' dates relate some clocks to the first clock. The count is the number of those clocks.
    UnalignedClocks {
        /// How many clocks the run has.
        clocks: u64,
        /// The first rank that ran on an unaligned clock.
        first_rank: u32,
        /// The host of that rank.
        first_host: String,
    },
    /// The flight recorder has let go of some of the run.
    LetGo {
        /// The start and the end of each stretch that is whole.
        kept: Vec<(RunNs, RunNs)>,
    },
    /// Some imported ranks come as several processes each. The count is the number of those ranks.
    SharedRanks {
        /// The first such rank.
        first_rank: u32,
        /// How many processes have that rank.
        first_rank_processes: u64,
    },

    /// A sentence that a writer or an importer stored in a file.
    Note {
        /// The stored sentence.
        text: String,
        /// Whether the note is flagged as making the trace incomplete.
        is_incomplete: bool,
    },
}

/// What is known of why a process did not finish its trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DeathCause {
    /// The signal with this number killed the process.
    Signal(u32),
    /// The process has an exit status, so it called `exec` or left by a direct system call.
    ExecOrDirectExit,
    /// Nobody saw the process end.
    Unknown,
}

/// Consecutive ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RankRange {
    /// The lowest rank in the range.
    pub first: u32,
    /// The highest rank in the range.
    pub last: u32,
}

impl ProblemKind {
    /// Whether a problem of this kind means that events are missing, or may be.
    pub fn is_incomplete(&self) -> bool {
        match self {
            Self::SeveralRuns { .. }
            | Self::MixedRuns
            | Self::DuplicateProcesses
            | Self::NotATrace
            | Self::UnalignedClocks { .. }
            | Self::LetGo { .. }
            | Self::SharedRanks { .. } => false,
            Self::UnreadableFile { .. }
            | Self::OpenedWithoutIndex
            | Self::IndexMissing
            | Self::EndMissing
            | Self::EndsBeforeRings
            | Self::DamagedBytes { .. }
            | Self::DamagedFrame { .. }
            | Self::UnreadableRings { .. }
            | Self::LostChunks
            | Self::UnreadableChunk { .. }
            | Self::StillRunning
            | Self::StoppedEarly
            | Self::Died(_)
            | Self::EndUnknown
            | Self::UnfinishedTimeTable
            | Self::DroppedEvents => true,
            Self::MissingRanks { were_cut_out, .. } => !were_cut_out,
            Self::Note { is_incomplete, .. } => *is_incomplete,
        }
    }
}

impl From<Note> for ProblemKind {
    fn from(note: Note) -> Self {
        Self::Note { is_incomplete: note.is_incomplete(), text: note.text }
    }
}
