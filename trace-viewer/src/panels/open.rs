//! The dialog that picks a trace. It is drawn here because a cluster's login node has no desktop
//! portal to ask.

use std::io;
use std::path::{Path, PathBuf};

use egui::{Align, Button, Frame, Id, Key, Layout, Modal, ScrollArea, TextEdit, Ui};
use trace_core::text::brief;

use crate::data::Job;

/// A folder's subfolders, then its traces. The flag is set for a trace.
type Listing = io::Result<Vec<(bool, PathBuf)>>;

pub enum Outcome {
    Chosen(PathBuf),
    Cancelled,
}

pub struct OpenDialog {
    folder: PathBuf,
    typed: String,
    listing: Job<Listing>,
}

fn list(folder: &Path) -> Listing {
    let mut entries = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let (path, hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        let is_trace = !path.is_dir();
        if !hidden && (!is_trace || trace_query::is_named_like_a_trace(&path)) {
            entries.push((is_trace, path));
        }
    }
    entries.sort();
    Ok(entries)
}

impl OpenDialog {
    pub fn at(folder: PathBuf) -> Self {
        let listed = folder.clone();
        Self { typed: folder.to_string_lossy().into(), folder, listing: Job::start(move || list(&listed)) }
    }

    pub fn show(&mut self, ctx: &egui::Context) -> Option<Outcome> {
        let modal = Modal::new(Id::unique("open"))
            .frame(Frame::popup(&ctx.global_style()).inner_margin(14))
            .show(ctx, |ui| self.ui(ui));
        if modal.should_close() { Some(Outcome::Cancelled) } else { modal.inner }
    }

    fn ui(&mut self, ui: &mut Ui) -> Option<Outcome> {
        let (mut outcome, mut go_to) = (None, None);
        ui.set_width(600.0_f32.min(ui.ctx().content_rect().width() - 40.0));
        let heading = ui.heading("Open a trace, or a folder with a run in it");
        ui.add_space(6.0);
        ui.horizontal(|ui| {
            if ui.add_enabled(self.folder.parent().is_some(), Button::new("Up")).clicked() {
                go_to = self.folder.parent().map(PathBuf::from);
            }
            let field = ui
                .add(TextEdit::singleline(&mut self.typed).desired_width(f32::INFINITY))
                .labelled_by(heading.id);
            if ui.memory(|memory| memory.focused().is_none()) && !field.lost_focus() {
                field.request_focus();
            }
            if field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
                go_to = Some(self.folder.join(&self.typed));
            }
        });
        ui.separator();
        let height = 300.0_f32.min(ui.ctx().content_rect().height() - 160.0);
        let area = ScrollArea::vertical()
            .id_salt(&self.folder)
            .min_scrolled_height(height)
            .max_height(height)
            .auto_shrink(false);
        let mut has_traces = false;
        match self.listing.poll(ui.ctx()) {
            None => drop(area.show(ui, |ui| ui.spinner())),
            // What was typed is a file.
            Some(Err(cause)) if cause.kind() == io::ErrorKind::NotADirectory => {
                outcome = Some(Outcome::Chosen(self.folder.clone()));
            }
            Some(Err(cause)) => {
                let text = brief(&format!("{}: {cause}", self.folder.display()), 1000);
                area.show(ui, |ui| ui.colored_label(ui.visuals().warn_fg_color, text));
            }
            Some(Ok(entries)) => {
                has_traces = entries.last().is_some_and(|&(is_trace, _)| is_trace);
                area.show_rows(ui, 24.0, entries.len(), |ui, rows| {
                    for (is_trace, path) in &entries[rows] {
                        let name = brief(&path.file_name().unwrap_or_default().to_string_lossy(), 200);
                        let entry = Button::selectable(false, if *is_trace { name } else { name + "/" });
                        let entry =
                            entry.right_text("").truncate().min_size([ui.available_width(), 24.0].into());
                        match ui.add(entry).clicked() {
                            true if *is_trace => outcome = Some(Outcome::Chosen(path.clone())),
                            true => go_to = Some(path.clone()),
                            false => {}
                        }
                    }
                });
            }
        }
        ui.separator();
        ui.allocate_ui_with_layout(
            [ui.available_width(), 24.0].into(),
            Layout::right_to_left(Align::Center),
            |ui| {
                if ui.add_enabled(has_traces, Button::new("Open the newest run here")).clicked() {
                    outcome = Some(Outcome::Chosen(self.folder.clone()));
                }
                if ui.button("Cancel").clicked() {
                    outcome = Some(Outcome::Cancelled);
                }
            },
        );
        if let Some(folder) = go_to {
            *self = Self::at(folder);
        }
        outcome
    }
}
