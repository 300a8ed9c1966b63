//! Where the search's matches are, however short they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use trace_analysis::Highlight;
use trace_core::read::TrackIndex;
use trace_source::request;

use crate::data::Analyses;

type ByTrack = BTreeMap<TrackIndex, Vec<Highlight>>;

/// The last highlights that have arrived, if they still hold.
#[derive(Default)]
pub struct HighlightCache {
    latest: Option<(request::Highlights, Arc<ByTrack>)>,
}

impl HighlightCache {
    /// Asks for the `wanted` highlights, if there are any.
    pub fn update(&mut self, analyses: &mut Analyses, wanted: Option<request::Highlights>) {
        let Some(wanted) = wanted else {
            self.latest = None;
            return;
        };
        // Coarser columns would light time in which there is no match.
        self.latest.take_if(|(earlier, _)| earlier.pattern != wanted.pattern || earlier.level > wanted.level);
        if let Some(answer) = analyses.get(&wanted) {
            self.latest = Some((wanted, answer));
        }
    }

    /// Whether any highlights are shown.
    pub fn has_any(&self) -> bool {
        self.latest.as_ref().is_some_and(|(_, by_track)| !by_track.is_empty())
    }

    pub fn of_track(&self, track: TrackIndex) -> &[Highlight] {
        self.latest.as_ref().and_then(|(_, by_track)| by_track.get(&track)).map_or(&[], Vec::as_slice)
    }
}
