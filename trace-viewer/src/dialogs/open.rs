//! The dialog that picks a trace. It is drawn here because a cluster's login node has no desktop
//! portal to ask.

use std::io;
use std::path::{Path, PathBuf};

use egui::{Align, Button, Frame, Id, Layout, Modal, ScrollArea, TextEdit, Ui};
use trace_core::text::brief;

use crate::data::Task;
use crate::widgets::was_submitted;

const ENTRY_HEIGHT: f32 = 24.0;

/// How the user has ended the dialog.
pub enum Choice {
    /// Open this trace, or the newest run in this folder.
    Open(PathBuf),
    Cancel,
}

/// A subfolder or a trace. Folders sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    is_trace: bool,
    path: PathBuf,
}

/// What the user has asked for in one frame.
#[derive(Default)]
struct Requests {
    choice: Option<Choice>,
    next_folder: Option<PathBuf>,
}

pub struct OpenDialog {
    folder: PathBuf,
    typed_path: String,
    listing: Task<io::Result<Vec<Entry>>>,
}

impl OpenDialog {
    /// A dialog that lists `folder`.
    pub fn at(folder: PathBuf) -> Self {
        let listed = folder.clone();
        Self {
            typed_path: folder.to_string_lossy().into(),
            folder,
            listing: Task::start(move || list(&listed)),
        }
    }

    /// Shows the dialog for one frame. Returns the user's choice, once there is one.
    pub fn show(&mut self, ctx: &egui::Context) -> Option<Choice> {
        let frame = Frame::popup(&ctx.global_style()).inner_margin(14);
        let modal = Modal::new(Id::unique("open")).frame(frame).show(ctx, |ui| self.ui(ui));
        if modal.should_close() { Some(Choice::Cancel) } else { modal.inner }
    }

    fn ui(&mut self, ui: &mut Ui) -> Option<Choice> {
        let mut requests = Requests::default();
        ui.set_width(600.0_f32.min(ui.ctx().content_rect().width() - 40.0));
        let heading = ui.heading("Open a trace, or a folder with a run in it");
        ui.add_space(6.0);
        ui.horizontal(|ui| self.path_ui(ui, heading.id, &mut requests));
        ui.separator();
        let has_traces = self.listing_ui(ui, &mut requests);
        ui.separator();
        let size = [ui.available_width(), 24.0].into();
        ui.allocate_ui_with_layout(size, Layout::right_to_left(Align::Center), |ui| {
            if ui.add_enabled(has_traces, Button::new("Open the newest run here")).clicked() {
                requests.choice = Some(Choice::Open(self.folder.clone()));
            }
            if ui.button("Cancel").clicked() {
                requests.choice = Some(Choice::Cancel);
            }
        });
        if let Some(folder) = requests.next_folder {
            *self = Self::at(folder);
        }
        requests.choice
    }

    /// The "Up" button and the field for a path.
    fn path_ui(&mut self, ui: &mut Ui, label: Id, requests: &mut Requests) {
        let parent = self.folder.parent();
        if ui.add_enabled(parent.is_some(), Button::new("Up")).clicked() {
            requests.next_folder = parent.map(PathBuf::from);
        }
        let field = TextEdit::singleline(&mut self.typed_path).desired_width(f32::INFINITY);
        let field = ui.add(field).labelled_by(label);
        if ui.memory(|memory| memory.focused().is_none()) && !field.lost_focus() {
            field.request_focus();
        }
        if was_submitted(ui, &field) {
            requests.next_folder = Some(self.folder.join(&self.typed_path));
        }
    }

    /// The folder's entries. Returns whether any of them is a trace.
    fn listing_ui(&mut self, ui: &mut Ui, requests: &mut Requests) -> bool {
        let height = 300.0_f32.min(ui.ctx().content_rect().height() - 160.0);
        let area = ScrollArea::vertical()
            .id_salt(&self.folder)
            .min_scrolled_height(height)
            .max_height(height)
            .auto_shrink(false);
        match self.listing.poll(ui.ctx()) {
            None => {
                area.show(ui, |ui| ui.spinner());
                false
            }
            // What was typed is a file.
            Some(Err(cause)) if cause.kind() == io::ErrorKind::NotADirectory => {
                requests.choice = Some(Choice::Open(self.folder.clone()));
                false
            }
            Some(Err(cause)) => {
                let text = brief(&format!("{}: {cause}", self.folder.display()), 1000);
                area.show(ui, |ui| ui.colored_label(ui.visuals().warn_fg_color, text));
                false
            }
            Some(Ok(entries)) => {
                area.show_rows(ui, ENTRY_HEIGHT, entries.len(), |ui, visible| {
                    for entry in &entries[visible] {
                        entry_ui(ui, entry, requests);
                    }
                });
                entries.last().is_some_and(|entry| entry.is_trace)
            }
        }
    }
}

fn entry_ui(ui: &mut Ui, entry: &Entry, requests: &mut Requests) {
    let mut name = brief(&entry.path.file_name().unwrap_or_default().to_string_lossy(), 200);
    if !entry.is_trace {
        name.push('/');
    }
    let size = [ui.available_width(), ENTRY_HEIGHT].into();
    // The empty text at the right pushes the name to the left.
    let button = Button::selectable(false, name).right_text("").truncate().min_size(size);
    if !ui.add(button).clicked() {
        return;
    }
    if entry.is_trace {
        requests.choice = Some(Choice::Open(entry.path.clone()));
    } else {
        requests.next_folder = Some(entry.path.clone());
    }
}

/// A folder's subfolders and then its traces, without the hidden ones.
fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        let path = entry.path();
        if path.is_dir() {
            entries.push(Entry { is_trace: false, path });
        } else if trace_source::is_named_like_a_trace(&path) {
            entries.push(Entry { is_trace: true, path });
        }
    }
    entries.sort();
    Ok(entries)
}
