//! The part of the window that holds the panels: a row of tabs, and the one that is open.

use std::path::Path;

use egui::Ui;
use trace_source::Source;

use super::PANELS;
use super::scope::PanelScope;
use super::tab::{AnyTab, PanelEntry, SharedByTabs};
use crate::data::{Analyses, OpenRequest};
use crate::timeline::Timeline;

pub struct PanelArea {
    /// One for each row of [`PANELS`].
    tabs: Vec<Box<dyn AnyTab>>,
    /// The index of the tab that is open.
    open_tab: usize,
    /// The title of the panel that the user has last picked here, if any.
    picked: Option<&'static str>,
    shared: SharedByTabs,
}

impl PanelArea {
    /// An area that shows the panel called `title`, unless `request` asks for another.
    pub fn new(source: &Source, request: &OpenRequest, title: &str, ctx: &egui::Context) -> Self {
        let mut tabs = Vec::from_iter(PANELS.iter().map(|entry| (entry.create)()));
        let mut open_tab = index_of(title).unwrap_or(0);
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
        Self { tabs, open_tab, picked: None, shared }
    }

    /// Takes in the answers that have arrived, and follows the timeline to its range and its state of the run.
    pub fn begin_frame(&mut self, ui: &Ui, timeline: &Timeline) {
        let SharedByTabs { analyses, scope, .. } = &mut self.shared;
        analyses.keep_up_with(timeline.source(), scope.is_behind(timeline));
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

    /// The title of the panel that the user has last picked, if any.
    pub fn picked(&self) -> Option<&'static str> {
        self.picked
    }

    /// Opens the panel called `title`, on the part of the run that is in view.
    pub fn open(&mut self, title: &str) {
        self.open_tab = index_of(title).unwrap_or(self.open_tab);
        self.shared.scope.follows_view = true;
    }

    /// The path of the run whose timeline should be shown under this run's, if any.
    pub fn compared_run(&self) -> Option<&Path> {
        self.tabs.iter().find_map(|tab| tab.compared_run())
    }

    pub fn ui(&mut self, ui: &mut Ui, timeline: &mut Timeline) {
        if !(PANELS[self.open_tab].is_offered)(&timeline.run) {
            self.open_tab = 0;
        }
        let open = &PANELS[self.open_tab];
        let mut clicked = ui.horizontal_wrapped(|ui| tab_row_ui(ui, open, timeline)).inner;
        let mut second_row_ui = |ui: &mut Ui| clicked = clicked.or(panels_of_tab_ui(ui, open));
        self.tabs[self.open_tab].ui(ui, &mut self.shared, timeline, &mut second_row_ui);
        if let Some(index) = clicked {
            self.open_tab = index;
            self.picked = Some(PANELS[index].title);
            ui.ctx().request_repaint();
        }
    }
}

fn index_of(title: &str) -> Option<usize> {
    PANELS.iter().position(|entry| entry.title == title)
}

/// Adds a button for each tab. Returns the index of the first panel of the one that was clicked, unless that is open.
fn tab_row_ui(ui: &mut Ui, open: &PanelEntry, timeline: &Timeline) -> Option<usize> {
    ui.spacing_mut().item_spacing.x = 2.0;
    let mut clicked = None;
    for (index, entry) in PANELS.iter().enumerate() {
        let is_first_of_tab = index == 0 || PANELS[index - 1].tab != entry.tab;
        if !is_first_of_tab || !(entry.is_offered)(&timeline.run) {
            continue;
        }
        let is_open = entry.tab == open.tab;
        if ui.selectable_label(is_open, entry.tab).clicked() && !is_open {
            clicked = Some(index);
        }
    }
    clicked
}

/// Adds a button for each panel that shares the open tab, if several do. Returns the index of the one that was clicked.
fn panels_of_tab_ui(ui: &mut Ui, open: &PanelEntry) -> Option<usize> {
    if open.tab == open.title {
        return None;
    }
    let mut clicked = None;
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        ui.spacing_mut().button_padding = [7.0, 2.0].into();
        for (index, entry) in PANELS.iter().enumerate().filter(|(_, entry)| entry.tab == open.tab) {
            if ui.selectable_label(entry.title == open.title, entry.title).clicked() {
                clicked = Some(index);
            }
        }
    });
    ui.separator();
    clicked
}
