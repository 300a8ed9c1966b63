//! What the window shows, and how it goes from one run to the next.

use std::path::PathBuf;
use std::time::Duration;

use egui::{
    Align, CentralPanel, Key, Label, Layout, Modifiers, Panel, ProgressBar, RichText, Ui, ViewportCommand,
};
use trace_core::text::brief;
use trace_source::{Failure, RunLocation, Setup};

use crate::data::{Loading, OpenRequest, TaskState};
use crate::dialogs::help;
use crate::dialogs::open::{Choice, OpenDialog};
use crate::folders::Folders;
use crate::open_run::OpenRun;
use crate::theme;
use crate::widgets::{padded, was_typed};

/// All that is in the window.
pub struct App {
    pub(crate) open_run: Option<OpenRun>,
    /// The next run. The one that is open stays until this has opened.
    loading: Option<Loading>,
    open_dialog: Option<OpenDialog>,
    shows_help: bool,
    /// The text of the banner that tells of the last failure, until the user dismisses it.
    error_banner: Option<String>,
    folders: Folders,
}

impl App {
    /// A window that shows the run that is loading, or else asks for one.
    pub fn new(ctx: &egui::Context, loading: Option<Loading>, folders: Folders) -> Self {
        theme::install(ctx);
        Self { open_run: None, loading, open_dialog: None, shows_help: false, error_banner: None, folders }
    }

    /// Whether a run is shown.
    pub fn has_rows(&self) -> bool {
        self.open_run.is_some()
    }

    /// Whether the last frame had all of its spans in full detail.
    pub fn is_sharp(&self) -> bool {
        self.open_run.as_ref().is_some_and(|run| run.timeline.caches.queries.is_settled())
    }

    /// Whether the last frame had at least a coarse picture everywhere.
    pub fn is_covered(&self) -> bool {
        self.open_run.as_ref().is_some_and(|run| !run.timeline.caches.queries.has_gaps())
    }

    /// Whether the last frame was sharp, waited for no analysis, and had the run's clocks corrected.
    pub fn is_at_rest(&self) -> bool {
        self.open_run.as_ref().is_some_and(OpenRun::is_at_rest)
    }

    /// Changes the view, as a bookmark does.
    pub fn show(&mut self, setup: Setup) {
        if let Some(run) = &mut self.open_run {
            run.timeline.show(setup);
        }
    }

    /// Draws one frame.
    pub fn ui(&mut self, ui: &mut Ui) {
        self.open_dropped_files(ui);
        self.handle_shortcuts(ui);
        self.finish_loading(ui.ctx());
        if let Some(run) = &mut self.open_run {
            run.begin_frame(ui);
        }
        Panel::top("toolbar").frame(padded(ui, 10, 6)).show(ui, |ui| ui.horizontal(|ui| self.toolbar_ui(ui)));
        self.banners_ui(ui);

        let has_keys = self.open_dialog.is_none() && !self.shows_help;
        if let Some(run) = &mut self.open_run {
            // A lost connection has a banner of its own.
            if let Err(Failure::Refused(text)) = run.ui(ui, has_keys) {
                self.error_banner = Some(text);
            }
        } else {
            CentralPanel::default_margins().show(ui, |ui| self.welcome_ui(ui));
        }
        self.show_dialogs(ui.ctx());
    }

    fn open_dropped_files(&mut self, ui: &Ui) {
        let paths: Vec<PathBuf> =
            ui.input(|input| input.raw.dropped_files.iter().map(|file| file.path().into()).collect());
        if !paths.is_empty() {
            self.open_local(paths);
        }
    }

    fn handle_shortcuts(&mut self, ui: &Ui) {
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::O)) {
            self.ask_what_to_open();
        }
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::Q)) {
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }
        if was_typed(ui, "?") {
            self.shows_help = !self.shows_help;
        }
    }

    fn show_dialogs(&mut self, ctx: &egui::Context) {
        if self.shows_help {
            self.shows_help = help::show(ctx);
        }
        let Some(dialog) = &mut self.open_dialog else { return };
        let Some(choice) = dialog.show(ctx) else { return };
        match choice {
            Choice::Open(path) => self.open_local(vec![path]),
            Choice::Cancel => self.open_dialog = None,
        }
        ctx.request_repaint();
    }

    /// Starts to open a run on this machine.
    fn open_local(&mut self, paths: Vec<PathBuf>) {
        let place = RunLocation { paths, ..RunLocation::default() };
        self.open(OpenRequest { place, ..OpenRequest::default() });
    }

    fn open(&mut self, request: OpenRequest) {
        self.open_dialog = None;
        self.error_banner = None;
        self.loading = Some(Loading::start(request, self.folders.cache.clone()));
    }

    fn ask_what_to_open(&mut self) {
        let folder = self.folder_of_open_run().or_else(|| std::env::current_dir().ok());
        self.open_dialog = Some(OpenDialog::at(folder.unwrap_or_else(|| "/".into())));
    }

    /// The folder that holds the open run, if that is on this machine.
    fn folder_of_open_run(&self) -> Option<PathBuf> {
        let location = &self.open_run.as_ref()?.location;
        if location.host.is_some() {
            return None;
        }
        let path = std::path::absolute(location.paths.first()?).ok()?;
        path.parent().map(PathBuf::from)
    }

    /// Shows the run that was loading, or why it has failed, if either is known by now.
    fn finish_loading(&mut self, ctx: &egui::Context) {
        let Some(loading) = &mut self.loading else { return };
        match loading.task.take(ctx) {
            TaskState::Running => return,
            TaskState::Done(Ok(source)) => {
                // Closing a run saves its view, which the next may read, so that comes first.
                self.open_run = None;
                self.open_run = Some(OpenRun::new(&source, loading.request.clone(), &self.folders, ctx));
            }
            TaskState::Done(Err(failure)) => self.error_banner = Some(failure.to_string()),
            TaskState::Crashed => {
                self.error_banner =
                    Some(format!("{}: rtrace failed to read it", loading.request.place.title()));
            }
        }
        self.loading = None;
    }

    fn toolbar_ui(&mut self, ui: &mut Ui) {
        if ui.button("Open…").on_hover_text("Ctrl+O").clicked() {
            self.ask_what_to_open();
        }
        if let Some(loading) = &self.loading {
            progress_ui(ui, loading);
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            if ui.button("Help").on_hover_text("?").clicked() {
                self.shows_help = true;
            }
            theme_button(ui);
            if let Some(run) = &mut self.open_run
                && let Err(error) = run.toolbar_ui(ui)
            {
                self.error_banner = Some(error.to_string());
            }
        });
    }

    fn banners_ui(&mut self, ui: &mut Ui) {
        if self.loading.is_none()
            && let Some(run) = &self.open_run
            && let Some(failure) = run.timeline.source().loss()
        {
            let text = format!("{failure}. What was not read until then is missing from the picture.");
            if banner_ui(ui, "Reconnect", &text) {
                self.open(run.request_to_reopen());
            }
        }
        if let Some(text) = &self.error_banner
            && banner_ui(ui, "Dismiss", text)
        {
            self.error_banner = None;
        }
    }

    fn welcome_ui(&mut self, ui: &mut Ui) {
        if self.loading.is_some() {
            return;
        }
        ui.vertical_centered(|ui| {
            ui.add_space(ui.available_height() / 3.0);
            ui.label(RichText::new("rtrace").size(34.0));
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

fn progress_ui(ui: &mut Ui, loading: &Loading) {
    // A spinner would take the cores from the reading, under software rendering.
    ui.ctx().request_repaint_after(Duration::from_millis(250));
    let verb = if loading.request.follow { "Waiting for" } else { "Opening" };
    ui.weak(format!("{verb} {}…", brief(&loading.request.place.title(), 60)));
    if let Some(part) = loading.progress.part() {
        ui.add(ProgressBar::new(part).desired_width(120.0).desired_height(8.0));
    }
}

fn theme_button(ui: &mut Ui) {
    let (label, other_theme) = match ui.ctx().theme() {
        egui::Theme::Dark => ("Light", egui::Theme::Light),
        egui::Theme::Light => ("Dark", egui::Theme::Dark),
    };
    if ui.button(label).clicked() {
        ui.ctx().set_theme(other_theme);
    }
}

/// A warning across the window. Returns whether its button was clicked.
fn banner_ui(ui: &mut Ui, button: &'static str, text: &str) -> bool {
    let mut was_clicked = false;
    Panel::top(button).frame(padded(ui, 10, 7)).show(ui, |ui| {
        ui.horizontal(|ui| {
            was_clicked = ui.button(button).clicked();
            let warning = RichText::new(brief(text, 1000)).color(ui.visuals().warn_fg_color);
            ui.add(Label::new(warning).wrap());
        });
    });
    was_clicked
}
