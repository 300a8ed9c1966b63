//! Definitions: the processes, names, tracks and other things that events refer to.

use super::category::Category;
use super::ids::{NameId, TrackId, TrackKind};
use super::meaning::{Meaning, Paradigm, classify};
pub use super::members::{Members, Progression};
use super::time::LocalNs;

/// Who recorded the events. This is a process's first definition; a later one replaces it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Process {
    /// The rank that the launcher gave the process, else 0.
    pub rank: u32,
    /// How many ranks the job has, or 0 if that is unknown.
    pub world_size: u32,
    /// The process id, which the system may have reused.
    pub pid: u32,
    /// The parent's process id.
    pub parent_pid: u32,
    /// A reading of the process's clock when recording began.
    pub started: LocalNs,
    /// The real-time clock at the same moment, in nanoseconds since 1970.
    pub started_unix_ns: u64,
    /// The run's id, which every process of the run has.
    pub run: String,
    /// The host's name.
    pub host: String,
    /// The clock's id, which is equal in processes whose local times share one clock. It is empty if unknown.
    pub clock: String,
    /// The program and its arguments.
    pub command: Vec<String>,
}

/// A thread, a stream or a queue. A later definition replaces an earlier one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Track {
    /// The id by which chunks refer to the track.
    pub id: TrackId,
    /// What the track shows.
    pub kind: TrackKind,
    /// The device that a stream belongs to, else 0.
    pub device: u32,
    /// The system's thread or stream id, which the system may have reused.
    pub system_id: u64,
    /// The track's name, as users see it.
    pub name: String,
}

/// Which device a process means by one of its numbers. A later definition replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Device {
    /// The number that the device's tracks have in [`Track::device`].
    pub id: u32,
    /// The product's name, such as `NVIDIA H100 80GB HBM3`, or nothing.
    pub model: String,
    /// The id that the device has in every process, as its maker's tools print it, or nothing.
    pub uuid: String,
}

/// A group of ranks that exchange messages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Communicator {
    /// The id by which events refer to the communicator.
    pub id: u32,
    /// The communicator that this one was made from, or 0.
    pub parent: u32,
    /// A key that is equal in every member, and different for any other communicator of these members.
    pub key: u64,
    /// The communicator's name, as users see it.
    pub name: String,
    /// The members, as world ranks, in the communicator's own rank order.
    pub members: Members,
    /// The other side of an intercommunicator, else empty.
    pub remote_members: Members,
    /// The library that the communicator belongs to: MPI, NCCL or gloo.
    pub paradigm: Paradigm,
}

/// One moment, read on this process's clock and on another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct ClockSync {
    /// The rank whose clock is the other one, or [`ClockSync::REAL_TIME`].
    pub reference_rank: u32,
    /// This process's reading.
    pub local: LocalNs,
    /// The other clock's reading.
    pub reference: u64,
    /// How far apart the two readings may be.
    pub error_ns: u64,
}

/// The calls of one region on one track that have no events. Later totals replace earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Totals {
    /// The track.
    pub track: TrackId,
    /// The region.
    pub name: NameId,
    /// Finished calls, at every level of a recursion, throttled ones included.
    pub calls: u64,
    /// The finished calls that were only counted, and are in none of the times.
    pub throttled: u64,
    /// Calls that never ended.
    pub unfinished: u64,
    /// The lengths of the finished calls.
    pub total_ns: u64,
    /// The time during which the region was open, counting a recursion once.
    pub inclusive_ns: u64,
    /// The time during which the region was innermost.
    pub exclusive_ns: u64,
    /// The shortest finished call, or 0.
    pub min_ns: u64,
    /// The longest finished call, or 0.
    pub max_ns: u64,
}

/// A sign that the process was alive at some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Alive {
    /// When the process was alive.
    pub time: LocalNs,
    /// How soon the next sign was due, or 0 if none was.
    pub period_ns: u64,
    /// Whether any thread had a region open. Unfinished regions then count up to this time.
    pub has_open_regions: bool,
}

/// How the process ended. A later exit replaces an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Exit {
    /// When the process ended.
    pub time: LocalNs,
    /// The signal that killed the process, or 0.
    pub signal: u32,
    /// The exit status, if no signal killed the process.
    pub status: u32,
}

/// Something that users should know about this process's trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Note {
    /// Any of [`Note::INCOMPLETE`], [`Note::DAMAGED_SOURCE`] and [`Note::LACKS_DEVICE_WORK`].
    pub flags: u32,
    /// One sentence.
    pub text: String,
}

/// A region, mark, counter, attribute key or text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Name {
    /// The id by which events refer to the name.
    pub id: NameId,
    /// The group in which views colour and total the region.
    pub category: Category,
    /// The source line, or 0.
    pub line: u32,
    /// The name as users see it.
    pub text: String,
    /// The source file, or the binary if the source is unknown, or nothing.
    pub file: String,
    /// The region's paradigm and role.
    pub meaning: Meaning,
    /// For a call site, the call site from which its function was called, if that is known.
    pub caller: NameId,
}

impl Name {
    /// A name with no source place, whose meaning is inferred from its text.
    pub fn classified(id: NameId, text: String, category: Category) -> Self {
        let meaning = classify(&text, category);
        Self { id, category, line: 0, text, file: String::new(), meaning, caller: NameId::NONE }
    }
}

impl Communicator {
    /// What stands in `members` for a process whose world rank is not known.
    pub const UNKNOWN_MEMBER: u32 = u32::MAX;

    /// The world ranks that the communicator's peers and roots stand for.
    pub fn peers(&self) -> &Members {
        if self.remote_members.is_empty() { &self.members } else { &self.remote_members }
    }
}

impl Process {
    /// The clock of every process in a piece that was cut from a run.
    pub const PIECE_CLOCK: &str = "cut";

    /// Whether the process is in a piece that was cut from a run.
    pub fn is_piece(&self) -> bool {
        self.clock == Self::PIECE_CLOCK
    }

    /// Whether another tool recorded the process. rtrace's writer gives every run an id.
    pub fn is_imported(&self) -> bool {
        self.run.is_empty()
    }

    /// The program's name without its directory.
    pub fn program(&self) -> &str {
        self.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }
}

impl Totals {
    /// The finished calls that the times count.
    pub fn timed_calls(&self) -> u64 {
        self.calls.saturating_sub(self.throttled)
    }

    /// Adds the figures of other calls. Sums saturate.
    pub fn add(&mut self, more: &Self) {
        if more.timed_calls() > 0 {
            self.min_ns = if self.timed_calls() > 0 { self.min_ns.min(more.min_ns) } else { more.min_ns };
            self.max_ns = self.max_ns.max(more.max_ns);
        }
        self.calls = self.calls.saturating_add(more.calls);
        self.throttled = self.throttled.saturating_add(more.throttled);
        self.unfinished = self.unfinished.saturating_add(more.unfinished);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.inclusive_ns = self.inclusive_ns.saturating_add(more.inclusive_ns);
        self.exclusive_ns = self.exclusive_ns.saturating_add(more.exclusive_ns);
    }
}

impl ClockSync {
    /// The `reference_rank` which says that the other clock is the host's real-time clock.
    pub const REAL_TIME: u32 = u32::MAX;
}

impl Note {
    /// The flag of a note that makes the trace incomplete.
    pub const INCOMPLETE: u32 = 1;
    /// The flag of a note on damage in the file that the trace was imported from.
    pub const DAMAGED_SOURCE: u32 = 2;
    /// The flag of a note which says that the devices' work is no longer recorded, while all else still is.
    pub const LACKS_DEVICE_WORK: u32 = 4;

    /// Whether the note has the flag [`Note::LACKS_DEVICE_WORK`].
    pub fn is_about_device_work(&self) -> bool {
        self.flags & Self::LACKS_DEVICE_WORK != 0
    }

    /// Whether the note means that the trace is incomplete.
    pub fn is_incomplete(&self) -> bool {
        self.flags & Self::INCOMPLETE != 0
    }
}
