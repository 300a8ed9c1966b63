//! The search's matches, each at least a pixel wide.

use egui::{Mesh, Painter, Rangef, Rect};
use trace_analysis::{Matcher, Pattern, Ranks, Scope};
use trace_core::read::TrackIndex;
use trace_core::zoom::TileKey;
use trace_source::{Layout, request};

use crate::timeline::caches::Caches;
use crate::timeline::scene::Scene;

/// With more processes than this in view, a match is too small a dot to be worth its paint.
const MAX_PROCESSES: usize = 128;
/// A request's edges are at multiples of two to this power columns, so that a small move needs no new one.
const ALIGNMENT_BITS: u32 = 7;

/// The request for the matches in view, unless none are to be lit.
pub fn wanted_highlights(scene: &Scene) -> Option<request::Highlights> {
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

/// Lights the matches of one track. `y_of_depth` says where those at a depth go on the screen.
pub fn paint_highlights(
    painter: &Painter,
    scene: &Scene,
    caches: &mut Caches,
    index: TrackIndex,
    y_of_depth: impl Fn(usize) -> Rangef,
) {
    let highlights = caches.highlights.of_track(index);
    if highlights.is_empty() {
        return;
    }
    let geometry = scene.geometry();
    let (_, track) = scene.run.track(index);
    let colors = caches.colors.of_process(scene.run, index.process);
    let (from, to) = scene.viewport.time.range();
    let mut mesh = Mesh::default();
    for highlight in
        highlights.iter().filter(|highlight| highlight.time.end > from && highlight.time.start < to)
    {
        let left = geometry.snap(scene.x_of(highlight.time.start));
        let right = geometry.snap(scene.x_of(highlight.time.end)).max(left + geometry.pixel());
        let rect = Rect::from_x_y_ranges(left..=right, y_of_depth(highlight.depth as usize));
        if painter.clip_rect().intersects(rect) {
            mesh.add_colored_rect(rect, colors[track.names().slot(highlight.name)]);
        }
    }
    painter.add(mesh);
}
