//! The part of the window that holds the panels: a row of tabs, and the one that is open.

use std::sync::Arc;

use egui::Ui;
use trace_source::Source;

use super::PANELS;
use super::scope::PanelScope;
use super::tab::{AnyTab, SharedByTabs};
use crate::data::{Analyses, OpenRequest};
use crate::timeline::Timeline;

pub struct PanelArea {
    /// One for each row of [`PANELS`].
    tabs: Vec<Box<dyn AnyTab>>,
    /// The index of the tab that is open.
    open_tab: usize,
    shared: SharedByTabs,
}

impl PanelArea {
    pub fn new(source: &Source, request: &OpenRequest, ctx: &egui::Context) -> Self {
        let mut tabs = Vec::from_iter(PANELS.iter().map(|entry| (entry.create)()));
        let mut open_tab = 0;
        for (index, tab) in tabs.iter_mut().enumerate() {
            if tab.take_open_request(request) {
                open_tab = index;
            }
        }
        let shared = SharedByTabs {
            analyses: Analyses::new(source, ctx),
            scope: PanelScope::default(),
            cancelled: None,
        };
        Self { tabs, open_tab, shared }
    }

    /// Takes in the answers that have arrived, and follows the timeline to its range and its state of the run.
    pub fn begin_frame(&mut self, ui: &Ui, timeline: &Timeline) {
        let SharedByTabs { analyses, scope, .. } = &mut self.shared;
        if !Arc::ptr_eq(analyses.source().run(), &timeline.run) {
            // A run may grow faster than it is analysed, so what is under way ends first, unless its range is gone.
            let may_start_over =
                analyses.is_settled() || analyses.source().is_rough() || scope.is_behind(timeline);
            if may_start_over {
                *analyses = Analyses::new(timeline.source(), ui.ctx());
                ui.ctx().request_repaint();
            }
        }
        analyses.begin_frame();
        scope.update(ui, timeline);
    }

    /// Cancels what this frame did not ask for, and with `may_start` starts what it did.
    pub fn end_frame(&mut self, may_start: bool) {
        self.shared.analyses.end_frame(may_start);
    }

    /// Whether no analysis is under way, or about to be.
    pub fn is_at_rest(&self) -> bool {
        self.shared.scope.is_still() && self.shared.analyses.is_settled()
    }

    /// The panels' analyses. Unlike the timeline's, they may be of an earlier state of a run that is growing.
    pub fn analyses(&mut self) -> &mut Analyses {
        &mut self.shared.analyses
    }

    pub fn ui(&mut self, ui: &mut Ui, timeline: &mut Timeline) {
        ui.horizontal_wrapped(|ui| self.tab_row_ui(ui, timeline));
        self.tabs[self.open_tab].ui(ui, &mut self.shared, timeline);
    }

    fn tab_row_ui(&mut self, ui: &mut Ui, timeline: &Timeline) {
        ui.spacing_mut().item_spacing.x = 2.0;
        for (index, entry) in PANELS.iter().enumerate() {
            ui.selectable_value(&mut self.open_tab, index, entry.title);
        }
        if PANELS[self.open_tab].uses_scope {
            let scope = &mut self.shared.scope;
            ui.add_space(12.0);
            ui.checkbox(&mut scope.follows_view, "Follow the view")
                .on_hover_text("Study the measured range, or else the visible one");
            if scope.is_behind(timeline) {
                ui.ctx().request_repaint();
            }
        }
    }
}
