//! What one row of a dense layout stands for.

use serde::{Deserialize, Serialize};
use trace_analysis::RoleGroup;
use trace_core::read::{Run, TrackIndex};
use trace_core::{Meaning, TrackKind};

/// One track, or one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ribbon {
    /// One track.
    Track(TrackIndex),
    /// All streams that a process has on the device of this stream.
    Device(TrackIndex),
}

impl Ribbon {
    /// The track by which the ribbon is known.
    pub fn track(self) -> TrackIndex {
        let (Self::Track(track) | Self::Device(track)) = self;
        track
    }

    /// All tracks that the ribbon shows.
    pub fn tracks(self, run: &Run) -> Vec<TrackIndex> {
        let Self::Device(known) = self else { return vec![self.track()] };
        let (process, stream) = run.track(known);
        let mut streams = Vec::new();
        for (track, other) in process.tracks.iter().enumerate() {
            if other.meta.kind == TrackKind::Device && other.meta.device == stream.meta.device {
                streams.push(TrackIndex { process: known.process, track });
            }
        }
        streams
    }
}

/// Which of several pieces of work that run at once a device's ribbon shows: the one with the highest precedence.
///
/// Compute comes first, so the communication and the copies that show are those which nothing hides. Regions that are put
/// around the work have none.
pub(super) fn precedence_of(meaning: Meaning) -> Option<u8> {
    match RoleGroup::of(meaning) {
        RoleGroup::Kernel => Some(3),
        RoleGroup::Nccl => Some(2),
        RoleGroup::Copy => Some(1),
        _ => None,
    }
}
