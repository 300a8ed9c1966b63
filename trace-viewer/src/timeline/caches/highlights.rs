//! Where the search's matches are, however short they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use trace_analysis::{Highlight, Matcher, Pattern, Ranks, Scope};
use trace_core::read::TrackIndex;
use trace_core::zoom::TileKey;
use trace_source::{Layout, request};

use crate::data::Analyses;
use crate::timeline::scene::Scene;

/// With more processes than this in view, a match is too small a dot to be worth its paint.
const MAX_PROCESSES: usize = 128;
/// A request's edges are at multiples of two to this power columns, so that a small move needs no new one.
const ALIGNMENT_BITS: u32 = 7;

type ByTrack = BTreeMap<TrackIndex, Vec<Highlight>>;

/// The last highlights that have arrived, if they still hold.
#[derive(Default)]
pub struct HighlightCache {
    latest: Option<(request::Highlights, Arc<ByTrack>)>,
}

impl HighlightCache {
    /// Asks for the highlights of the view.
    pub fn update(&mut self, analyses: &mut Analyses, scene: &Scene) {
        let Some(wanted) = request_for(scene) else {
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

fn request_for(scene: &Scene) -> Option<request::Highlights> {
    let search = &scene.options.search;
    if scene.rows.layout == Layout::Stragglers {
        return None;
    }
    Matcher::of_field(search)?;
    let in_view = scene.run.processes().iter().zip(scene.visible_processes());
    let ranks =
        Vec::from_iter(in_view.filter(|&(_, is_visible)| is_visible).map(|(process, _)| process.meta.rank));
    if ranks.len() > MAX_PROCESSES {
        return None;
    }
    let (from, to) = scene.viewport.time.range();
    let level = TileKey::level_for(to.abs_diff(from), scene.geometry().columns());
    let block_bits = (level + ALIGNMENT_BITS).min(61);
    let scope = Scope {
        ranks: Ranks::from_iter(ranks),
        from: Some(from.max(0) >> block_bits << block_bits),
        to: Some(((to >> block_bits) + 1).saturating_mul(1 << block_bits)),
    };
    let shows_every_call = scene.rows.layout == Layout::Nested && scene.options.rows.flipped.is_empty();
    let with_long_matches = !shows_every_call || !scene.rows.ribbons.is_empty();
    Some(request::Highlights { pattern: Pattern::Typed(search.clone()), scope, level, with_long_matches })
}
