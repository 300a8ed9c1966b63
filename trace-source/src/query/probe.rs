//! Finding the span behind a pixel.

use serde::{Deserialize, Serialize};
use trace_analysis::Call;
use trace_core::read::{Run, Track, TrackIndex};
use trace_core::zoom::TileKey;
use trace_core::{LocalNs, Span, TIME_LIMIT};

use super::ribbon::{Ribbon, precedence_of};

/// Asks for the span at one depth that is open at an instant, or else for the first in `from..to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Probe {
    /// The track to look in.
    pub track: TrackIndex,
    /// The depth to look at. `None` asks for the innermost span that is open at the instant.
    pub depth: Option<u32>,
    /// The instant whose snapshot the pixel shows.
    pub instant: LocalNs,
    /// When the pixel begins.
    pub from: LocalNs,
    /// When the pixel ends.
    pub to: LocalNs,
}

impl Probe {
    pub(super) fn is_valid(&self, run: &Run) -> bool {
        run.has(self.track) && self.instant <= TIME_LIMIT
    }

    pub(super) fn find_span(&self, track: &Track) -> Option<Span> {
        let instant = self.instant;
        let open_at = |depth| track.first_span(depth, instant, instant + 1);
        if let Some(depth) = self.depth {
            return open_at(depth).or_else(|| track.first_span(depth, self.from, self.to));
        }
        let key = TileKey::covering(0, instant, instant + 1).next()?;
        let open_spans = track.tile(key).path(key.bin_of(instant)).len();
        let innermost_depth = open_spans.checked_sub(1)?;
        open_at(innermost_depth as u32)
    }

    /// The work that the ribbon of the track's device shows at the instant.
    pub(super) fn find_device_work(&self, run: &Run) -> Option<Call> {
        let key = TileKey::covering(0, self.instant, self.instant + 1).next()?;
        let mut best: Option<(u8, TrackIndex, usize)> = None;
        for index in Ribbon::Device(self.track).tracks(run) {
            let (_, stream) = run.track(index);
            for (depth, &name) in stream.tile(key).path(key.bin_of(self.instant)).iter().enumerate() {
                if let Some(precedence) = precedence_of(stream.names().get(name).meaning)
                    && best.is_none_or(|(highest, ..)| precedence > highest)
                {
                    best = Some((precedence, index, depth));
                }
            }
        }
        let (_, track, depth) = best?;
        let (_, stream) = run.track(track);
        let span = stream.first_span(depth as u32, self.instant, self.instant + 1)?;
        Some(Call { track, span })
    }
}
