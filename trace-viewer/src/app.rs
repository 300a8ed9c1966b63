//! What the window shows, and how it goes from one run to the next.

use std::path::PathBuf;
use std::sync::Arc;

use egui::{Align, CentralPanel, Frame, Key, Label, Layout, Margin, Modifiers, Panel, Ui, ViewportCommand};
use trace_analysis::{Ranks, Scope, Summary};
use trace_core::read::{Options, Run};
use trace_core::text::brief;

use crate::data::{Job, Loading};
use crate::look;
use crate::panels::open::{OpenDialog, Outcome};
use crate::panels::profile::ProfileTable;
use crate::panels::{details, toolbar};
use crate::timeline::Timeline;

/// A run that is open.
pub struct Shown {
    pub timeline: Timeline,
    title: String,
    /// The ranks that the profile is of.
    ranks: Ranks,
    /// These read every event, so they start only once the first picture is up.
    profile: Option<Job<ProfileTable>>,
    summary: Option<Job<Summary>>,
}

pub struct App {
    pub shown: Option<Shown>,
    loading: Option<Loading>,
    dialog: Option<OpenDialog>,
    error: Option<String>,
    cache: Option<PathBuf>,
}

impl App {
    pub fn new(ctx: &egui::Context, loading: Option<Loading>, cache: Option<PathBuf>) -> Self {
        look::install(ctx);
        Self { shown: None, loading, dialog: None, error: None, cache }
    }

    pub fn ui(&mut self, ui: &mut Ui) {
        let dropped: Vec<PathBuf> =
            ui.input(|input| input.raw.dropped_files.iter().map(|file| file.path().into()).collect());
        if !dropped.is_empty() {
            self.open(dropped);
        }
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::O)) {
            self.ask_what_to_open();
        }
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::Q)) {
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }
        self.finish_loading(ui.ctx());
        Panel::top("toolbar").frame(padded(ui, 10, 7)).show(ui, |ui| ui.horizontal(|ui| self.toolbar(ui)));
        self.show_error(ui);
        match &mut self.shown {
            Some(shown) => shown.ui(ui, self.dialog.is_none()),
            None => drop(CentralPanel::default_margins().show(ui, |ui| self.welcome(ui))),
        }
        match self.dialog.as_mut().and_then(|dialog| dialog.show(ui.ctx())) {
            Some(Outcome::Chosen(path)) => self.open(vec![path]),
            Some(Outcome::Cancelled) => self.dialog = None,
            None => return,
        }
        ui.ctx().request_repaint();
    }

    fn open(&mut self, paths: Vec<PathBuf>) {
        let options = Options { cache: self.cache.clone(), ..Options::default() };
        (self.dialog, self.error) = (None, None);
        self.loading = Some(Loading::start(paths, options, Scope::default()));
    }

    fn ask_what_to_open(&mut self) {
        let trace = self.shown.as_ref().and_then(|shown| shown.timeline.run.processes().first());
        let folder =
            trace.and_then(|process| Some(std::path::absolute(process.path()).ok()?.parent()?.into()));
        self.dialog =
            Some(OpenDialog::at(folder.or_else(|| std::env::current_dir().ok()).unwrap_or("/".into())));
    }

    /// The run that is shown stays until the next one has opened.
    fn finish_loading(&mut self, ctx: &egui::Context) {
        let Some(loading) = &mut self.loading else { return };
        match loading.job.poll(ctx).cloned() {
            Some(Ok(run)) => self.shown = Some(Shown::new(run, loading, ctx)),
            Some(Err(error)) => self.error = Some(error.to_string()),
            None if loading.job.failed() => {
                self.error = Some(format!("{}: rtrace failed to read it", title_of(loading)))
            }
            None => return,
        }
        self.loading = None;
    }

    fn toolbar(&mut self, ui: &mut Ui) {
        if ui.button("Open…").on_hover_text("Ctrl+O").clicked() {
            self.ask_what_to_open();
        }
        if let Some(loading) = &self.loading {
            ui.spinner();
            ui.weak(format!("Opening {}", brief(&title_of(loading), 60)));
            if let Some(part) = loading.progress.part() {
                ui.add(egui::ProgressBar::new(part).desired_width(120.0).desired_height(8.0));
            }
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            toolbar::theme_button(ui);
            if let Some(Shown { timeline, title, summary, .. }) = &mut self.shown {
                let summary = summary.as_mut().and_then(|job| job.poll(ui.ctx()));
                toolbar::run_controls(ui, timeline, title, summary.as_deref());
            }
        });
    }

    fn show_error(&mut self, ui: &mut Ui) {
        let Some(error) = self.error.clone() else { return };
        Panel::top("error").frame(padded(ui, 10, 7)).show(ui, |ui| {
            ui.horizontal(|ui| {
                if ui.button("Dismiss").clicked() {
                    self.error = None;
                }
                ui.add(
                    Label::new(egui::RichText::new(brief(&error, 1000)).color(ui.visuals().warn_fg_color))
                        .wrap(),
                );
            });
        });
    }

    fn welcome(&mut self, ui: &mut Ui) {
        if self.loading.is_some() {
            return;
        }
        ui.vertical_centered(|ui| {
            ui.add_space(ui.available_height() / 3.0);
            ui.label(egui::RichText::new("rtrace").size(34.0));
            ui.weak("Drop a trace or a run's folder here: .rtrace, OTF2, Chrome JSON or Nsight SQLite.");
            ui.add_space(10.0);
            if ui.button("Open a trace…").clicked() {
                self.ask_what_to_open();
            }
            ui.add_space(24.0);
            ui.weak("To make one:");
            ui.monospace("rtrace record -- ./your-program");
        });
    }
}

fn padded(ui: &Ui, x: i8, y: i8) -> Frame {
    Frame::new().fill(ui.visuals().panel_fill).inner_margin(Margin::symmetric(x, y))
}

fn title_of(loading: &Loading) -> String {
    let first = loading.paths.first().and_then(|path| std::path::absolute(path).ok()).unwrap_or_default();
    let first = first.file_name().unwrap_or(first.as_os_str()).to_string_lossy();
    match loading.paths.len() {
        ..=1 => first.into(),
        paths => format!("{first} and {} more", paths - 1),
    }
}

impl Shown {
    fn new(run: Arc<Run>, loading: &Loading, ctx: &egui::Context) -> Self {
        let title = title_of(loading);
        ctx.send_viewport_cmd(ViewportCommand::Title(format!("{} – rtrace", brief(&title, 100))));
        let timeline = Timeline::new(run, &loading.scope, ctx);
        Self { timeline, title, ranks: loading.scope.ranks.clone(), profile: None, summary: None }
    }

    fn ui(&mut self, ui: &mut Ui, keys: bool) {
        let size = ui.available_size();
        let was = (self.timeline.view, self.timeline.store.is_settled());
        Panel::bottom("status").frame(padded(ui, 10, 4)).show(ui, |ui| toolbar::status(ui, &self.timeline));
        self.timeline.store.begin_frame();
        let tables = Panel::bottom("tables").resizable(true).default_size((size.y * 0.3).min(260.0));
        tables.size_range(60.0..=(size.y * 0.6).max(60.0)).frame(padded(ui, 0, 0)).show(ui, |ui| {
            let details = Panel::right("details").default_size((size.x * 0.28).min(440.0));
            details.size_range(200.0..=(size.x * 0.4).max(200.0)).frame(padded(ui, 12, 8)).show(ui, |ui| {
                details::ui(ui, &mut self.timeline);
                ui.take_available_space();
            });
            CentralPanel::no_frame().frame(padded(ui, 12, 8)).show(ui, |ui| self.profile_ui(ui));
        });
        CentralPanel::no_frame().show(ui, |ui| self.timeline.ui(ui, keys));
        self.timeline.store.end_frame();

        let (run, settled) = (self.timeline.run.clone(), self.timeline.store.is_settled());
        // One at a time, however fast the ranks change.
        let is_busy = self.profile.as_mut().is_some_and(|job| job.poll(ui.ctx()).is_none() && !job.failed());
        if settled && !is_busy && (self.profile.is_none() || self.ranks != self.timeline.rows.ranks) {
            self.ranks = self.timeline.rows.ranks.clone();
            let (profiled, scope) = (run.clone(), Scope { ranks: self.ranks.clone(), ..Scope::default() });
            self.profile =
                Some(Job::start(move || ProfileTable::new(trace_analysis::profile(&profiled, &scope))));
            self.summary.get_or_insert_with(|| Job::start(move || trace_analysis::summary(&run)));
            ui.ctx().request_repaint();
        }
        // The status line was drawn before the timeline moved.
        if was != (self.timeline.view, settled) {
            ui.ctx().request_repaint();
        }
    }

    fn profile_ui(&mut self, ui: &mut Ui) {
        let Timeline { run, selected, .. } = &self.timeline;
        let selected = selected.map(|call| run.track(call.track).1.names().get(call.span.name).text.as_str());
        let is_current = self.ranks == self.timeline.rows.ranks;
        if let Some(table) = self.profile.as_mut().filter(|_| is_current).and_then(|job| job.poll(ui.ctx())) {
            return table.ui(ui, selected);
        }
        ui.heading("Profile");
        ui.weak(if self.profile.as_ref().is_some_and(Job::failed) {
            "rtrace failed to compute it."
        } else {
            "Reading every event…"
        });
    }
}
