//! What the window shows, and how it goes from one run to the next.

use std::path::PathBuf;
use std::time::Duration;

use egui::{
    Align, CentralPanel, Frame, Key, Label, Layout, Margin, Modifiers, Panel, RichText, Ui, ViewportCommand,
};
use trace_core::text::brief;
use trace_query::{Failure, Place, Setup};

use crate::bars;
use crate::data::{Loading, Wish};
use crate::look;
use crate::panels::help;
use crate::panels::open::{OpenDialog, Outcome};
use crate::shown::Shown;

/// Where the window keeps things. By default it keeps none.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Indexes and imports.
    pub cache: Option<PathBuf>,
    /// Each run's last view, and its bookmarks.
    pub views: Option<PathBuf>,
    /// Exported pictures. The default is the current directory.
    pub pictures: PathBuf,
}

/// All that is in the window.
pub struct App {
    pub(crate) shown: Option<Shown>,
    loading: Option<Loading>,
    dialog: Option<OpenDialog>,
    shows_help: bool,
    error: Option<String>,
    folders: Folders,
}

impl App {
    /// It shows the run that is loading, or else asks for one.
    pub fn new(ctx: &egui::Context, loading: Option<Loading>, folders: Folders) -> Self {
        look::install(ctx);
        Self { shown: None, loading, dialog: None, shows_help: false, error: None, folders }
    }

    /// Whether a run is shown.
    pub fn has_rows(&self) -> bool {
        self.shown.is_some()
    }

    /// Whether the last frame had all of its spans in full detail.
    pub fn is_sharp(&self) -> bool {
        self.shown.as_ref().is_some_and(|shown| shown.timeline.store.is_settled())
    }

    /// Whether the last frame had at least a coarse picture everywhere.
    pub fn is_covered(&self) -> bool {
        self.shown.as_ref().is_some_and(|shown| !shown.timeline.store.has_gaps)
    }

    /// Whether it is sharp, waits for no study, and has its clocks corrected.
    pub fn is_at_rest(&self) -> bool {
        self.is_sharp()
            && self.shown.as_ref().is_some_and(|shown| {
                shown.timeline.is_complete() && !shown.timeline.source.is_rough() && shown.panels.is_at_rest()
            })
    }

    /// Changes the view, as a bookmark does.
    pub fn show(&mut self, setup: Setup) {
        self.shown.iter_mut().for_each(|shown| shown.timeline.show(setup.clone()));
    }

    /// Draws one frame.
    pub fn ui(&mut self, ui: &mut Ui) {
        let dropped: Vec<PathBuf> =
            ui.input(|input| input.raw.dropped_files.iter().map(|file| file.path().into()).collect());
        if !dropped.is_empty() {
            self.open_here(dropped);
        }
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::O)) {
            self.ask_what_to_open();
        }
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::Q)) {
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }
        let is_question = |event: &egui::Event| matches!(event, egui::Event::Text(text) if text == "?");
        self.shows_help ^= !ui.text_edit_focused() && ui.input(|input| input.events.iter().any(is_question));
        self.finish_loading(ui.ctx());
        self.shown.iter_mut().for_each(|shown| shown.begin_frame(ui));
        Panel::top("toolbar").frame(padded(ui, 10, 6)).show(ui, |ui| ui.horizontal(|ui| self.toolbar(ui)));
        self.show_troubles(ui);
        match self.shown.as_mut().map(|shown| shown.ui(ui, self.dialog.is_none() && !self.shows_help)) {
            Some(Err(Failure::Refused(text))) => self.error = Some(text),
            Some(_) => {}
            None => drop(CentralPanel::default_margins().show(ui, |ui| self.welcome(ui))),
        }
        self.shows_help = self.shows_help && help::show(ui.ctx());
        match self.dialog.as_mut().and_then(|dialog| dialog.show(ui.ctx())) {
            Some(Outcome::Chosen(path)) => self.open_here(vec![path]),
            Some(Outcome::Cancelled) => self.dialog = None,
            None => return,
        }
        ui.ctx().request_repaint();
    }

    fn open_here(&mut self, paths: Vec<PathBuf>) {
        self.open(Wish { place: Place { paths, ..Place::default() }, ..Wish::default() });
    }

    fn open(&mut self, wish: Wish) {
        (self.dialog, self.error) = (None, None);
        self.loading = Some(Loading::start(wish, self.folders.cache.clone()));
    }

    fn ask_what_to_open(&mut self) {
        let place = self.shown.as_ref().map(|shown| &shown.place).filter(|place| place.host.is_none());
        let folder =
            place.and_then(|place| Some(std::path::absolute(place.paths.first()?).ok()?.parent()?.into()));
        self.dialog =
            Some(OpenDialog::at(folder.or_else(|| std::env::current_dir().ok()).unwrap_or("/".into())));
    }

    /// The run that is shown stays until the next one has opened.
    fn finish_loading(&mut self, ctx: &egui::Context) {
        let Some(loading) = &mut self.loading else { return };
        match loading.job.poll(ctx).cloned() {
            Some(Ok(source)) => {
                // It saves what the next may read.
                self.shown = None;
                self.shown = Some(Shown::new(&source, loading.wish.clone(), &self.folders, ctx));
            }
            Some(Err(failure)) => self.error = Some(failure.to_string()),
            None if loading.job.failed() => {
                self.error = Some(format!("{}: rtrace failed to read it", loading.wish.place.title()));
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
            // A spinner would take the cores from the reading, under software rendering.
            ui.ctx().request_repaint_after(Duration::from_millis(250));
            let verb = if loading.wish.follow { "Waiting for" } else { "Opening" };
            ui.weak(format!("{verb} {}…", brief(&loading.wish.place.title(), 60)));
            if let Some(part) = loading.progress.part() {
                ui.add(egui::ProgressBar::new(part).desired_width(120.0).desired_height(8.0));
            }
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            self.shows_help |= ui.button("Help").on_hover_text("?").clicked();
            bars::theme_button(ui);
            if let Some(Err(text)) = self.shown.as_mut().map(|shown| bars::run_controls(ui, shown)) {
                self.error = Some(text);
            }
        });
    }

    fn show_troubles(&mut self, ui: &mut Ui) {
        let lost = self.shown.as_ref().and_then(|shown| Some((shown.timeline.source.loss()?, shown.wish())));
        if let Some((failure, wish)) = lost.filter(|_| self.loading.is_none())
            && banner(
                ui,
                "Reconnect",
                &format!("{failure}. What was not read until then is missing from the picture."),
            )
        {
            self.open(wish);
        }
        self.error.take_if(|error| banner(ui, "Dismiss", error));
    }

    fn welcome(&mut self, ui: &mut Ui) {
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

pub(crate) fn padded(ui: &Ui, x: i8, y: i8) -> Frame {
    Frame::new().fill(ui.visuals().panel_fill).inner_margin(Margin::symmetric(x, y))
}

/// A warning across the window. Returns whether its button was clicked.
fn banner(ui: &mut Ui, button: &'static str, text: &str) -> bool {
    let contents = |ui: &mut Ui| {
        let clicked = ui.button(button).clicked();
        ui.add(Label::new(RichText::new(brief(text, 1000)).color(ui.visuals().warn_fg_color)).wrap());
        clicked
    };
    Panel::top(button).frame(padded(ui, 10, 7)).show(ui, |ui| ui.horizontal(contents).inner).inner
}
