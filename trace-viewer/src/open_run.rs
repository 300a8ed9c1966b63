//! A run that is open, and how its parts share the window.

use std::ops::Range;
use std::sync::Arc;

use egui::{CentralPanel, Panel, Ui, UiBuilder, Vec2, ViewportCommand};
use trace_analysis::{Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_core::text::{brief, quoted};
use trace_source::{Failure, Layout, RunLocation, Setup};

use crate::bars::bookmarks::BookmarksMenu;
use crate::bars::share::{ExportError, ShareMenu};
use crate::bars::summary::SummaryBar;
use crate::bars::{controls, status};
use crate::baseline::Baseline;
use crate::data::{OpenRequest, Opened};
use crate::details;
use crate::folders::Folders;
use crate::overview::{Evidence, Overview};
use crate::panels::{PanelArea, titles};
use crate::preferences::PanelLayout;
use crate::refresh::{Refresh, may_grow};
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
    /// The timeline of a run that this one is compared with.
    pub baseline: Option<Baseline>,
    /// The part of the run between MPI's start-up and its end, if it has those.
    work: Option<Range<RunNs>>,
    overview: Overview,
    /// Whether the panel of a hang has been opened unasked, which is done once.
    has_told_of_hang: bool,
    panels: PanelArea,
    refresh: Refresh,
    saved_views: SavedViews,
    share_menu: ShareMenu,
    bookmarks_menu: BookmarksMenu,
    summary_bar: SummaryBar,
}

impl OpenRun {
    pub fn new(
        opened: Opened,
        request: OpenRequest,
        folders: &Folders,
        layout: &PanelLayout,
        ctx: &egui::Context,
    ) -> Self {
        let Opened { source, work } = opened;
        let title = format!("{} – rtrace", brief(&request.place.title(), 100));
        ctx.send_viewport_cmd(ViewportCommand::Title(title));
        let window = ctx.clone();
        source.on_loss(move || window.request_repaint());

        let panels = PanelArea::new(&source, &request, &layout.open_panel, ctx);
        let saved_views = SavedViews::load(source.run(), folders.views.as_deref());
        let setup = match request.setup {
            Some(setup) => setup,
            None if request.follow => Setup::default(),
            None if saved_views.current.last != Setup::default() => saved_views.current.last.clone(),
            // The work of a run that is compared has two ends, so the view goes on to the later.
            None if request.compare.is_some() => {
                Setup { to: None, ..Setup::opening(source.run(), work.as_ref()) }
            }
            None => Setup::opening(source.run(), work.as_ref()),
        };
        let work_scope = scope_of_work(source.run(), work.as_ref());
        let typed_paths = request.place.paths.iter().map(|path| quoted(&path.to_string_lossy()));
        let typed_run = brief(&Vec::from_iter(typed_paths).join(" "), 80);
        Self {
            location: request.place,
            timeline: Timeline::new(&source, setup, ctx),
            baseline: None,
            work,
            overview: Overview::new(&source, work_scope, typed_run, ctx),
            has_told_of_hang: false,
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
        self.is_at_rest_but_for_overview() && self.overview.is_at_rest()
    }

    /// Like [`OpenRun::is_at_rest`], whether or not the overview has filled in.
    pub fn is_at_rest_but_for_overview(&self) -> bool {
        self.timeline.caches.is_settled()
            && !self.timeline.source().is_rough()
            && self.panels.is_at_rest()
            && self.baseline.as_ref().map(Baseline::path) == self.panels.compared_run()
            && self.baseline.as_ref().is_none_or(Baseline::is_at_rest)
    }

    /// Takes in the answers that have arrived. [`OpenRun::ui`] ends the frame.
    pub fn begin_frame(&mut self, ui: &Ui) {
        self.timeline.begin_frame();
        self.panels.begin_frame(ui, &self.timeline);
        self.overview.update(&self.timeline);
        if self.overview.knows_of_hang() && !self.has_told_of_hang && self.panels.picked().is_none() {
            self.has_told_of_hang = true;
            self.panels.open(titles::STUCK);
        }
        let compared = self.panels.compared_run();
        if self.baseline.as_ref().map(Baseline::path) != compared {
            self.baseline = compared.map(|path| Baseline::open(path, &self.timeline));
        }
        if let Some(baseline) = &mut self.baseline {
            baseline.begin_frame(ui, self.work.as_ref().map(|work| work.start));
        }
    }

    /// Adds the buttons that act on the run, and then its figures, from the right.
    pub fn toolbar_ui(&mut self, ui: &mut Ui) -> Result<(), ToolbarError> {
        let exported = self.share_menu.ui(ui, &self.timeline, &self.location);
        let bookmarked = self.bookmarks_menu.ui(ui, &mut self.timeline, &mut self.saved_views);
        let run = &self.timeline.run;
        if self.refresh.follows || may_grow(run) {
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
    pub fn ui(&mut self, ui: &mut Ui, layout: &mut PanelLayout, has_keys: bool) -> Result<(), Failure> {
        Panel::top("controls")
            .frame(padded(ui, 10, 5))
            .show(ui, |ui| controls::ui(ui, &mut self.timeline, self.work.as_ref(), has_keys));
        let room = ui.available_size();
        // The status bar gets its place now, and its text once the timeline has moved.
        let status_panel = Panel::bottom("status").frame(padded(ui, 10, 4)).show(ui, status::reserve);
        let status_rect = status_panel.inner;

        let what_panels_show = |timeline: &Timeline| {
            let selection = &timeline.selection;
            let plot = timeline.viewport.geometry.plot;
            (timeline.viewport.time, plot, selection.measurement, selection.call, selection.stretch)
        };
        let shown_by_panels = what_panels_show(&self.timeline);
        self.side_ui(ui, room, layout);
        self.panels_ui(ui, room, layout);

        let mut status_ui = ui.new_child(UiBuilder::new().max_rect(status_rect));
        status_ui.set_clip_rect(status_rect);
        CentralPanel::no_frame().show(ui, |ui| self.timelines_ui(ui, has_keys));
        status::ui(&mut status_ui, &self.timeline);

        self.timeline.end_frame();
        self.panels.end_frame(self.timeline.caches.may_start_analyses());
        self.overview.end_frame(self.timeline.caches.may_start_analyses());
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

    /// The timeline, and under it that of the run before if there is one.
    fn timelines_ui(&mut self, ui: &mut Ui, has_keys: bool) {
        let is_compared = self.baseline.as_mut().is_some_and(|baseline| baseline.timeline().is_some());
        self.timeline.title = if is_compared { "This run:" } else { "Run of" };
        let Some(baseline) = self.baseline.as_mut().filter(|_| is_compared) else {
            self.timeline.ui(ui, has_keys, details::TOOLTIPS);
            return;
        };
        let whole = ui.available_rect_before_wrap();
        let (upper, lower) = whole.split_top_bottom_at_y(whole.center().y.round());
        let points_at_lower = ui.rect_contains_pointer(lower);
        let mut part_ui = |name, rect| ui.new_child(UiBuilder::new().id_salt(name).max_rect(rect));
        baseline.widen(&mut self.timeline);
        self.timeline.ui(&mut part_ui("after", upper), has_keys && !points_at_lower, details::TOOLTIPS);
        baseline.follow(&self.timeline);
        if let Some(timeline) = baseline.timeline() {
            let selected_before = (timeline.selection.call, timeline.selection.stretch);
            timeline.ui(&mut part_ui("before", lower), has_keys && points_at_lower, details::TOOLTIPS);
            timeline.end_frame();
            // The pane of details has room for one selection.
            if selected_before != (timeline.selection.call, timeline.selection.stretch) {
                self.timeline.selection.clear();
            } else if self.timeline.selection.has_details() {
                timeline.selection.clear();
            }
        }
        if baseline.lead(&mut self.timeline) {
            ui.ctx().request_repaint();
        }
    }

    /// The overview, and under it the details of what is selected. `room` is what is under the controls.
    fn side_ui(&mut self, ui: &mut Ui, room: Vec2, layout: &mut PanelLayout) {
        let usual_width = (room.x * 0.24).clamp(250.0, 420.0).round();
        let side = Panel::right(("side", usual_width as u32))
            .resizable(true)
            .default_size(layout.side_width.unwrap_or(usual_width))
            .size_range(200.0..=(room.x * 0.5).max(200.0))
            .frame(padded(ui, 0, 0));
        let shown = side.show(ui, |ui| {
            let of_baseline = self.baseline.as_mut().and_then(Baseline::timeline);
            let selected = [Some(&mut self.timeline), of_baseline]
                .into_iter()
                .flatten()
                .find(|timeline| timeline.selection.has_details());
            if let Some(timeline) = selected {
                let pane = Panel::bottom("details")
                    .resizable(true)
                    .default_size(room.y * 0.5)
                    .size_range(60.0..=(room.y * 0.9).max(60.0))
                    .frame(padded(ui, 12, 8));
                pane.show(ui, |ui| {
                    details::pane_ui(ui, timeline);
                    ui.take_available_space();
                });
            }
            CentralPanel::no_frame()
                .frame(padded(ui, 0, 8))
                .show(ui, |ui| self.overview.ui(ui, &self.timeline))
                .inner
        });
        note_dragged_size(ui, &mut layout.side_width, shown.response.rect.width(), "side");
        if let Some(evidence) = shown.inner {
            self.show_evidence(evidence);
            ui.ctx().request_repaint();
        }
    }

    fn panels_ui(&mut self, ui: &mut Ui, room: Vec2, layout: &mut PanelLayout) {
        let usual_height = (room.y * 0.33).min(380.0).round();
        let bottom = Panel::bottom(("panels", usual_height as u32))
            .resizable(true)
            .default_size(layout.panels_height.unwrap_or(usual_height))
            .size_range(36.0..=(room.y * 0.85).max(36.0))
            .frame(padded(ui, 0, 0));
        let shown = bottom.show(ui, |ui| {
            CentralPanel::no_frame()
                .frame(padded(ui, 12, 6))
                .show(ui, |ui| self.panels.ui(ui, &mut self.timeline));
        });
        note_dragged_size(ui, &mut layout.panels_height, shown.response.rect.height(), "panels");
        if let Some(title) = self.panels.picked() {
            title.clone_into(&mut layout.open_panel);
        }
    }

    fn show_evidence(&mut self, evidence: Evidence) {
        let timeline = &mut self.timeline;
        let mut first_view = Setup::opening(&timeline.run, self.work.as_ref());
        if may_grow(&timeline.run) {
            first_view.to = None;
        }
        match evidence {
            Evidence::Light(name) => return timeline.toggle_light(&name),
            Evidence::Wait(finding) => return timeline.show_evidence(&finding),
            Evidence::FirstView => timeline.show(first_view),
            Evidence::Panel(title) => {
                timeline.show(first_view);
                self.panels.open(title);
            }
            Evidence::Rank(rank) => {
                first_view.rows.ranks = Ranks::from_iter([rank]);
                first_view.rows.layout = Some(Layout::Nested);
                timeline.show(first_view);
            }
            Evidence::Straggler(rank) => {
                first_view.rows.layout = Some(Layout::Stragglers);
                timeline.show(first_view);
                timeline.selection.clear();
                let process = timeline.run.processes().iter().position(|process| process.meta.rank == rank);
                timeline.selection.processes.extend(process);
                return self.panels.open(titles::BY_RANK);
            }
            Evidence::Source(function) => {
                timeline.show(first_view);
                timeline.toggle_light(&function);
                self.panels.open(titles::SOURCE);
            }
        }
        timeline.selection.clear();
    }

    /// Swaps in a later state of the run, once one is ready.
    fn keep_up_with_run(&mut self, ui: &Ui) -> Result<(), Failure> {
        let run_before = Arc::as_ptr(&self.timeline.run);
        self.refresh.step(ui, &mut self.timeline, &mut self.work)?;
        if run_before != Arc::as_ptr(&self.timeline.run) {
            self.saved_views.switch_to(&self.timeline.run);
            self.overview.set_work(scope_of_work(&self.timeline.run, self.work.as_ref()));
        }
        Ok(())
    }
}

/// All ranks during `work`. Work that lasts to the run's end has no end, since the run may grow.
fn scope_of_work(run: &Run, work: Option<&Range<RunNs>>) -> Scope {
    Scope {
        ranks: Ranks::default(),
        from: work.map(|work| work.start),
        to: work.map(|work| work.end).filter(|&end| end < run.duration()),
    }
}

/// Keeps the size of the part called `name` in `kept`, if the user has just dragged it there. A size that only follows from
/// the window's is not kept.
fn note_dragged_size(ui: &Ui, kept: &mut Option<f32>, size: f32, name: &str) {
    let id = ui.scope_id().with((name, "size"));
    let last_size = ui.data_mut(|data| std::mem::replace(data.get_temp_mut_or(id, size), size));
    if size != last_size && ui.input(|input| input.pointer.any_down() || input.pointer.any_released()) {
        *kept = Some(size);
    }
}

impl Drop for OpenRun {
    fn drop(&mut self) {
        self.saved_views.current.last = self.timeline.setup();
        // No window is left to tell of a failure in, and no bookmark is at stake.
        let _ = self.saved_views.save();
    }
}
