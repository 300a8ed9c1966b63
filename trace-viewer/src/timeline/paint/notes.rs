//! What the painting of a frame's rows leaves for its last steps: its notes, and where its labels are.

use egui::Rect;
use trace_report::units::duration;
use trace_source::Setup;

use crate::timeline::caches::overlay::OverlayCache;

#[derive(Default)]
pub struct Notes {
    /// What the frame leaves out or still waits for, for the footer.
    pub texts: Vec<String>,
    /// The names on the rows, which arrows must not strike through.
    pub labels: Vec<Rect>,
    /// Whether any row has a thread's states.
    pub has_states: bool,
    /// Whether any row has estimates from samples.
    pub has_estimates: bool,
}

impl Notes {
    /// Adds a note, unless it is there already.
    pub fn add(&mut self, note: &str) {
        if !self.texts.iter().any(|text| text == note) {
            self.texts.push(note.into());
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
}
