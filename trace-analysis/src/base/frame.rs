//! The steps of which call paths are made.

use serde::{Deserialize, Serialize};
use trace_core::TrackKind;
use trace_core::read::Track;

/// Where a region ran. One name has separate figures for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RegionKind {
    /// On a thread.
    Host,
    /// On a device stream or queue.
    Device,
    /// On the host, owned by no single thread.
    Async,
}

impl RegionKind {
    pub(crate) const ALL: [Self; 3] = [Self::Host, Self::Device, Self::Async];

    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Device => "device",
            Self::Async => "async",
        }
    }

    /// The kind of the regions on `track`.
    pub fn of(track: &Track) -> Self {
        match track.meta.kind {
            TrackKind::Thread => Self::Host,
            TrackKind::Device => Self::Device,
            TrackKind::Async => Self::Async,
        }
    }
}

/// One step of a call path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The region.
    pub name: String,
    /// The function that made this MPI call, unless that is unknown or is the step before.
    pub caller: Option<String>,
    /// Where the region ran.
    pub kind: RegionKind,
}

impl Frame {
    /// A frame with no caller.
    pub(crate) fn plain(name: &str, kind: RegionKind) -> Self {
        Self { name: name.into(), caller: None, kind }
    }

    /// The pseudo-region for a thread's time in no region.
    pub(crate) fn outside() -> Self {
        Self::plain("code outside any region", RegionKind::Host)
    }

    /// The pseudo-region for the time that leads up to this frame: a thread's time in no region, or a stream's idle
    /// time.
    pub(crate) fn lead_up(&self) -> Self {
        let name = match self.kind {
            RegionKind::Host => format!("code before {}", self.label()),
            RegionKind::Device | RegionKind::Async => format!("the start of {}", self.name),
        };
        Self { name, caller: None, kind: self.kind }
    }

    /// The frame's name in tables, JSON and exports.
    pub fn label(&self) -> String {
        match (&self.caller, self.kind) {
            (Some(caller), _) => format!("{} from {caller}", self.name),
            (None, RegionKind::Host) => self.name.clone(),
            (None, kind) => format!("{} [{}]", self.name, kind.label()),
        }
    }
}
