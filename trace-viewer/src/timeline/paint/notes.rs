//! What a frame says about itself: what it leaves out, and what it still waits for.

use egui::{FontId, Painter, Rect, pos2, vec2};
use trace_report::units::duration;
use trace_source::Setup;

use crate::timeline::caches::overlay::OverlayCache;
use crate::timeline::scene::Scene;
use crate::widgets::{SEPARATOR, paint_fitted_text};

/// The notes of one frame, for the plot's bottom right corner.
#[derive(Default)]
pub struct Notes {
    line: String,
    /// Whether a heading has the key to the sampled rows.
    pub has_legend: bool,
}

impl Notes {
    pub fn add(&mut self, note: &str) {
        if !self.line.is_empty() {
            self.line += SEPARATOR;
        }
        self.line += note;
    }

    /// Adds a note that many rows may have.
    pub fn add_once(&mut self, note: &str) {
        if !self.line.contains(note) {
            self.add(note);
        }
    }

    /// Says which of the waits and the critical path that `options` asks for are missing.
    pub fn add_for_overlay(&mut self, cache: &OverlayCache, options: &Setup) {
        if !options.waits && !options.critical_path {
            return;
        }
        let Some(overlay) = cache.get() else {
            self.add("finding the waits…");
            return;
        };
        if options.waits && overlay.least_ns > 1 {
            self.add(&format!("waits under {} are left out", duration(overlay.least_ns)));
        }
        if options.critical_path && overlay.is_cut {
            self.add("zoom in for the rest of the critical path");
        }
    }

    /// Paints the notes, and says so if the plot is empty.
    pub fn paint(self, painter: &Painter, scene: &Scene) {
        let plot = scene.geometry().plot;
        let palette = scene.palette;
        if scene.visible_rows().next().is_none() {
            let x = plot.x_range().shrink(12.0);
            paint_fitted_text(painter, "No track is shown.", x, plot.top() + 20.0, 13.0, palette.weak);
        }
        if self.line.is_empty() {
            return;
        }
        let galley = painter.layout_no_wrap(self.line, FontId::proportional(11.5), palette.weak);
        let size = galley.size();
        let label =
            Rect::from_min_size(pos2(plot.right() - size.x - 22.0, plot.bottom() - size.y - 6.0), size);
        painter.rect_filled(label.expand2(vec2(6.0, 2.0)), 0, palette.raised);
        painter.galley(label.min, galley, palette.weak);
    }
}
