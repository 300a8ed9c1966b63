//! What the window shows, and how it goes from one run to the next.

use std::path::PathBuf;
use std::time::Duration;

use egui::{
    Align, CentralPanel, Key, Label, Layout, Modifiers, Panel, ProgressBar, RichText, Theme, Ui,
    ViewportCommand,
};
use trace_core::read::Run;
use trace_core::text::brief;
use trace_report::units::duration;
use trace_source::{Failure, RunLocation, Setup};

use crate::data::{Loading, OpenRequest, Task, TaskState};
use crate::dialogs::help;
use crate::dialogs::open::{Choice, OpenDialog};
use crate::folders::Folders;
use crate::open_run::OpenRun;
use crate::preferences::Preferences;
use crate::start_page::{self, StartChoice};
use crate::theme;
use crate::widgets::{SEPARATOR, counted, padded, was_typed};

/// Records a sample program, and gives the path of its run. It blocks, and is called on a thread of its own.
pub type RecordDemo = fn() -> Result<PathBuf, Failure>;

/// All that is in the window.
pub struct App {
    pub(crate) open_run: Option<OpenRun>,
    /// The next run. The one that is open stays until this has opened.
    loading: Option<Loading>,
    record_demo: Option<RecordDemo>,
    /// The demo, while it is being recorded.
    demo: Option<Task<Result<PathBuf, Failure>>>,
    open_dialog: Option<OpenDialog>,
    shows_help: bool,
    /// The text of the banner that tells of the last failure, until the user dismisses it.
    error_banner: Option<String>,
    folders: Folders,
    preferences: Preferences,
}

impl App {
    /// A window that shows the run that is loading, or else its start page.
    pub fn new(ctx: &egui::Context, loading: Option<Loading>, folders: Folders) -> Self {
        theme::install(ctx);
        let preferences = Preferences::load(folders.preferences.as_deref());
        if let Some(is_dark) = preferences.look.is_dark {
            ctx.set_theme(Theme::from_dark_mode(is_dark));
        }
        Self {
            open_run: None,
            loading,
            record_demo: None,
            demo: None,
            open_dialog: None,
            shows_help: false,
            error_banner: None,
            folders,
            preferences,
        }
    }

    /// Has the start page offer a demo.
    pub fn offer_demo(&mut self, record_demo: RecordDemo) {
        self.record_demo = Some(record_demo);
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

    /// Like [`App::is_at_rest`], whether or not the overview has filled in.
    pub fn is_at_rest_but_for_overview(&self) -> bool {
        self.open_run.as_ref().is_some_and(OpenRun::is_at_rest_but_for_overview)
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
        self.finish_demo(ui.ctx());
        self.finish_loading(ui.ctx());
        if let Some(run) = &mut self.open_run {
            run.begin_frame(ui);
        }
        Panel::top("toolbar").frame(padded(ui, 10, 6)).show(ui, |ui| ui.horizontal(|ui| self.toolbar_ui(ui)));
        self.banners_ui(ui);

        let has_keys = self.open_dialog.is_none() && !self.shows_help;
        if let Some(run) = &mut self.open_run {
            // A lost connection has a banner of its own.
            if let Err(Failure::Refused(text)) = run.ui(ui, &mut self.preferences.look.panels, has_keys) {
                self.error_banner = Some(text);
            }
        } else {
            CentralPanel::default_margins().show(ui, |ui| self.start_page_ui(ui));
        }
        self.show_dialogs(ui.ctx());
        self.preferences.look.window_size =
            Some((ui.ctx().content_rect().size() * ui.ctx().zoom_factor()).round().into());
    }

    /// Opens the demo's run, or says why there is none, if either is known by now.
    fn finish_demo(&mut self, ctx: &egui::Context) {
        let Some(demo) = &mut self.demo else { return };
        match demo.take(ctx) {
            TaskState::Running => return,
            TaskState::Done(Ok(path)) => self.open_local(vec![path]),
            TaskState::Done(Err(failure)) => self.error_banner = Some(failure.to_string()),
            TaskState::Crashed => self.error_banner = Some("rtrace failed to record the demo".into()),
        }
        self.demo = None;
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
            TaskState::Done(Ok(opened)) => {
                // Closing a run saves its view, which the next may read, so that comes first.
                self.open_run = None;
                let request = loading.request.clone();
                self.preferences.add_recent_run(request.place.clone(), describe(opened.source.run()));
                self.open_run =
                    Some(OpenRun::new(opened, request, &self.folders, &self.preferences.look.panels, ctx));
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
        if self.open_run.is_some()
            && ui.button("Start page").on_hover_text("Close this run, and list the recent ones").clicked()
        {
            self.open_run = None;
            ui.ctx().send_viewport_cmd(ViewportCommand::Title("rtrace".into()));
        }
        if let Some(loading) = &self.loading {
            progress_ui(ui, loading);
        } else if self.demo.is_some() {
            ui.weak("Recording the demo…");
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            if ui.button("Help").on_hover_text("?").clicked() {
                self.shows_help = true;
            }
            self.theme_button_ui(ui);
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

    fn theme_button_ui(&mut self, ui: &mut Ui) {
        let is_dark = ui.ctx().theme() == Theme::Dark;
        if ui.button(if is_dark { "Light" } else { "Dark" }).clicked() {
            ui.ctx().set_theme(Theme::from_dark_mode(!is_dark));
            self.preferences.look.is_dark = Some(!is_dark);
            self.preferences.save_look();
        }
    }

    fn start_page_ui(&mut self, ui: &mut Ui) {
        if self.loading.is_some() {
            return;
        }
        let record_demo = if self.demo.is_some() { None } else { self.record_demo };
        match start_page::ui(ui, &self.preferences.recent_runs, record_demo.is_some()) {
            Some(StartChoice::Browse) => self.ask_what_to_open(),
            Some(StartChoice::Demo) => self.demo = record_demo.map(Task::start),
            Some(StartChoice::Recent(place)) => self.open(OpenRequest { place, ..OpenRequest::default() }),
            None => return,
        }
        ui.ctx().request_repaint();
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.preferences.save_look();
    }
}

/// What a run is, for the list of recent ones: `lmp  ·  2 processes  ·  872 ms`.
fn describe(run: &Run) -> String {
    let program = run.processes().iter().map(|process| process.meta.program()).find(|name| !name.is_empty());
    let mut facts = Vec::from_iter(program.map(|name| brief(name, 40)));
    facts.push(counted(run.processes().len() as u64, "process", "processes"));
    facts.push(duration(run.duration() as u64));
    facts.join(SEPARATOR)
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
