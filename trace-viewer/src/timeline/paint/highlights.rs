//! The search's matches, each at least a pixel wide.

use egui::{Mesh, Painter, Rangef, Rect};
use trace_core::read::TrackIndex;

use crate::timeline::caches::Caches;
use crate::timeline::scene::Scene;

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
