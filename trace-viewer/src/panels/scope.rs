//! The part of the run that the panels are about.

use std::time::Duration;

use egui::Ui;
use trace_analysis::{Ranks, Scope};
use trace_core::text::brief;
use trace_report::units::exact;
use trace_report::wording;

use crate::timeline::Timeline;

/// An analysis begins once the view has been still for so many seconds.
const STILL_SECONDS: f64 = 0.15;

/// A scope that follows the timeline's, unless it is told not to.
pub struct PanelScope {
    pub current: Scope,
    pub follows_view: bool,
    /// When `current` last changed, in egui's seconds.
    changed_at: f64,
    is_still: bool,
}

impl Default for PanelScope {
    fn default() -> Self {
        Self { current: Scope::default(), follows_view: true, changed_at: 0.0, is_still: false }
    }
}

impl PanelScope {
    /// Whether the next [`PanelScope::update`] will change the scope.
    pub fn is_behind(&self, timeline: &Timeline) -> bool {
        self.follows_view && self.current != timeline.scope()
    }

    /// Catches up with the timeline, once in each frame.
    pub fn update(&mut self, ui: &Ui, timeline: &Timeline) {
        let now = ui.input(|input| input.time);
        if self.is_behind(timeline) {
            self.current = timeline.scope();
            self.changed_at = now;
        }
        let still_at = self.changed_at + STILL_SECONDS;
        self.is_still = now >= still_at;
        if !self.is_still {
            ui.ctx().request_repaint_after(Duration::from_secs_f64(still_at - now));
        }
    }

    /// Whether the scope has stayed the same for long enough to be worth analysing.
    pub fn is_still(&self) -> bool {
        self.is_still
    }

    /// Adds the check box that says whether the scope follows the view.
    pub fn switch_ui(&mut self, ui: &mut Ui, timeline: &Timeline) {
        ui.checkbox(&mut self.follows_view, "Follow the view")
            .on_hover_text("Study the measured range, or else the visible one");
        if self.is_behind(timeline) {
            ui.ctx().request_repaint();
        }
    }

    /// Stops following the view, and stays at `scope`.
    pub fn hold(&mut self, scope: Scope) {
        self.follows_view = false;
        self.current = scope;
    }
}

/// A scope in words, such as "whole run" or "ranks 1-3, 3 ms to end".
pub fn describe_scope(Scope { ranks, from, to }: &Scope) -> String {
    let times = if from.is_none() && to.is_none() {
        "whole run".into()
    } else {
        // The ends keep the digits that tell a thousandth of the range.
        let length_ns = to.or(*from).unwrap_or(0).abs_diff(if to.is_some() { from.unwrap_or(0) } else { 0 });
        let unit_ns = 10_u64.pow(length_ns.max(1).ilog10().saturating_sub(3));
        let rounded = |time: i64| exact((time.max(0) as u64 + unit_ns / 2) / unit_ns * unit_ns);
        let from = from.map_or("start".into(), rounded);
        let to = to.map_or("end".into(), rounded);
        format!("{from} to {to}")
    };
    if *ranks == Ranks::default() { times } else { format!("{}, {times}", brief(&wording::ranks(ranks), 30)) }
}
