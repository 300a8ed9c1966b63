//! A run that is open, and how its parts share the window.

use std::sync::Arc;

use egui::{CentralPanel, Panel, Ui, UiBuilder, Vec2, ViewportCommand};
use trace_core::text::brief;
use trace_source::{Failure, RunLocation, Setup, Source};

use crate::bars::bookmarks::BookmarksMenu;
use crate::bars::share::{ExportError, ShareMenu};
use crate::bars::summary::SummaryBar;
use crate::bars::{controls, status};
use crate::data::OpenRequest;
use crate::details;
use crate::folders::Folders;
use crate::panels::PanelArea;
use crate::refresh::Refresh;
use crate::saved_views::{SaveError, SavedViews};
use crate::timeline::Timeline;
use crate::widgets::padded;

/// Why a button of the toolbar has failed.
#[derive(Debug, thiserror::Error)]
pub enum ToolbarError {
    #[error(transparent)]
    Export(#[from] ExportError),
    #[error(transparent)]
    Bookmarks(#[from] SaveError),
}

pub struct OpenRun {
    pub location: RunLocation,
    pub timeline: Timeline,
    panels: PanelArea,
    refresh: Refresh,
    saved_views: SavedViews,
    share_menu: ShareMenu,
    bookmarks_menu: BookmarksMenu,
    summary_bar: SummaryBar,
}

impl OpenRun {
    pub fn new(source: &Source, request: OpenRequest, folders: &Folders, ctx: &egui::Context) -> Self {
        let title = format!("{} – rtrace", brief(&request.place.title(), 100));
        ctx.send_viewport_cmd(ViewportCommand::Title(title));
        let window = ctx.clone();
        source.on_loss(move || window.request_repaint());

        let panels = PanelArea::new(source, &request, ctx);
        let saved_views = SavedViews::load(source.run(), folders.views.as_deref());
        let setup = match request.setup {
            Some(setup) => setup,
            None if request.follow => Setup::default(),
            None => saved_views.current.last.clone(),
        };
        Self {
            location: request.place,
            timeline: Timeline::new(source, setup, ctx),
            panels,
            refresh: Refresh::new(request.follow),
            saved_views,
            share_menu: ShareMenu::new(folders.pictures.clone()),
            bookmarks_menu: BookmarksMenu::default(),
            summary_bar: SummaryBar::default(),
        }
    }

    /// How to open the run again with the view that it has now.
    pub fn request_to_reopen(&self) -> OpenRequest {
        OpenRequest {
            place: self.location.clone(),
            setup: Some(self.timeline.setup()),
            follow: self.refresh.follows,
            compare: None,
        }
    }

    /// Whether the last frame lacked nothing, and the run's clocks are corrected.
    pub fn is_at_rest(&self) -> bool {
        self.timeline.caches.is_settled() && !self.timeline.source().is_rough() && self.panels.is_at_rest()
    }

    /// Takes in the answers that have arrived. [`OpenRun::ui`] ends the frame.
    pub fn begin_frame(&mut self, ui: &Ui) {
        self.timeline.begin_frame();
        self.panels.begin_frame(ui, &self.timeline);
    }

    /// Adds the buttons that act on the run, and then its figures, from the right.
    pub fn toolbar_ui(&mut self, ui: &mut Ui) -> Result<(), ToolbarError> {
        let exported = self.share_menu.ui(ui, &self.timeline, &self.location);
        let bookmarked = self.bookmarks_menu.ui(ui, &mut self.timeline, &mut self.saved_views);
        let run = &self.timeline.run;
        if self.refresh.follows || run.processes().iter().any(|process| !process.finished) {
            ui.toggle_value(&mut self.refresh.follows, "Follow")
                .on_hover_text("Keep up with a job that is running");
        }
        self.summary_bar.update(self.panels.analyses());
        self.summary_bar.ui(ui, run, &self.location, self.share_menu.notice());
        exported?;
        bookmarked?;
        Ok(())
    }

    /// Fills `ui`, and ends the frame. Without `has_keys`, the keyboard is someone else's.
    pub fn ui(&mut self, ui: &mut Ui, has_keys: bool) -> Result<(), Failure> {
        Panel::top("controls")
            .frame(padded(ui, 10, 5))
            .show(ui, |ui| controls::ui(ui, &mut self.timeline, has_keys));
        let room = ui.available_size();
        // The status bar gets its place now, and its text once the timeline has moved.
        let status_panel = Panel::bottom("status").frame(padded(ui, 10, 4)).show(ui, status::reserve);
        let status_rect = status_panel.inner;

        let what_panels_show = |timeline: &Timeline| {
            let selection = &timeline.selection;
            (timeline.viewport.time, selection.measurement, selection.call, selection.stretch)
        };
        let shown_by_panels = what_panels_show(&self.timeline);
        self.panels_and_details_ui(ui, room);

        let mut status_ui = ui.new_child(UiBuilder::new().max_rect(status_rect));
        status_ui.set_clip_rect(status_rect);
        CentralPanel::no_frame().show(ui, |ui| self.timeline.ui(ui, has_keys, details::TOOLTIPS));
        status::ui(&mut status_ui, &self.timeline);

        self.timeline.end_frame();
        self.panels.end_frame(self.timeline.caches.may_start_analyses());
        // The panels were drawn before the timeline moved.
        if shown_by_panels != what_panels_show(&self.timeline) {
            ui.ctx().request_repaint();
        }
        self.keep_up_with_run(ui)?;
        match self.timeline.caches.queries.take_failure() {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// The part of the window under the timeline. `room` is what that part and the timeline share.
    fn panels_and_details_ui(&mut self, ui: &mut Ui, room: Vec2) {
        let bottom = Panel::bottom("tables")
            .resizable(true)
            .default_size((room.y * 0.34).min(300.0))
            .size_range(36.0..=(room.y * 0.85).max(36.0))
            .frame(padded(ui, 0, 0));
        bottom.show(ui, |ui| {
            let right = Panel::right("details")
                .default_size((room.x * 0.28).min(440.0))
                .size_range(200.0..=(room.x * 0.5).max(200.0))
                .frame(padded(ui, 12, 8));
            right.show(ui, |ui| {
                details::pane_ui(ui, &mut self.timeline);
                ui.take_available_space();
            });
            let left = CentralPanel::no_frame().frame(padded(ui, 12, 6));
            left.show(ui, |ui| self.panels.ui(ui, &mut self.timeline));
        });
    }

    /// Swaps in a later state of the run, once one is ready.
    fn keep_up_with_run(&mut self, ui: &Ui) -> Result<(), Failure> {
        let run_before = Arc::as_ptr(&self.timeline.run);
        self.refresh.step(ui, &mut self.timeline)?;
        if run_before != Arc::as_ptr(&self.timeline.run) {
            self.saved_views.switch_to(&self.timeline.run);
        }
        Ok(())
    }
}

impl Drop for OpenRun {
    fn drop(&mut self) {
        self.saved_views.current.last = self.timeline.setup();
        // No window is left to tell of a failure in, and no bookmark is at stake.
        let _ = self.saved_views.save();
    }
}
