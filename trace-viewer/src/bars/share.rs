//! The menu that passes a view on, as a command or as a picture.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use egui::containers::menu::MenuButton;
use egui::{Button, Ui};
use trace_core::text::brief;
use trace_source::{Failure, RunLocation, Source};

use super::command::{render_command, view_command};
use crate::data::{Task, TaskState};
use crate::picture::{Format, Picture, render};
use crate::timeline::Timeline;

/// Why there is no picture.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Read(#[from] Failure),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("rtrace failed to draw the picture")]
    Crashed,
}

pub struct ShareMenu {
    /// Where pictures go.
    folder: PathBuf,
    /// The picture that is being drawn. The task gives its path.
    export: Option<Task<Result<PathBuf, ExportError>>>,
    notice: Option<String>,
}

impl ShareMenu {
    /// A menu whose pictures go into `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, export: None, notice: None }
    }

    /// What the menu has last done, for the toolbar to say.
    pub fn notice(&self) -> Option<&str> {
        self.notice.as_deref()
    }

    /// Adds the menu's button. Fails in the frame in which an export turns out to have failed.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        timeline: &Timeline,
        location: &RunLocation,
    ) -> Result<(), ExportError> {
        MenuButton::new("Share").ui(ui, |ui| self.menu_ui(ui, timeline, location));
        self.finish_export(ui.ctx())
    }

    fn menu_ui(&mut self, ui: &mut Ui, timeline: &Timeline, location: &RunLocation) {
        if ui.button("Copy as command").clicked() {
            ui.ctx().copy_text(view_command(location, &timeline.run, &timeline.setup()));
            self.notice = Some("copied a command for rtrace view".into());
        }
        if ui.button("Copy as command for a picture").clicked() {
            let picture = picture_of(ui, timeline, Format::Png);
            ui.ctx().copy_text(render_command(location, &timeline.run, &picture));
            self.notice = Some("copied a command for rtrace render".into());
        }
        ui.separator();
        for (label, format) in [("Export PNG", Format::Png), ("Export SVG", Format::Svg)] {
            if ui.add_enabled(self.export.is_none(), Button::new(label)).clicked() {
                let source = timeline.source().clone();
                let picture = picture_of(ui, timeline, format);
                let folder = self.folder.clone();
                self.export = Some(Task::start(move || export(&source, &picture, &folder)));
                self.notice = Some("drawing…".into());
            }
        }
    }

    fn finish_export(&mut self, ctx: &egui::Context) -> Result<(), ExportError> {
        let Some(task) = &mut self.export else { return Ok(()) };
        let saved = match task.take(ctx) {
            TaskState::Running => return Ok(()),
            TaskState::Done(saved) => saved,
            TaskState::Crashed => Err(ExportError::Crashed),
        };
        self.export = None;
        self.notice = None;
        let path = saved?;
        self.notice = Some(brief(&format!("saved {}", path.display()), 300));
        Ok(())
    }
}

/// The timeline as the window shows it, within the limits of `rtrace render`'s flags.
fn picture_of(ui: &Ui, timeline: &Timeline, format: Format) -> Picture {
    let size = timeline.viewport.geometry.whole.size().round();
    Picture {
        setup: timeline.setup(),
        width: (size.x as u32).clamp(400, 8192),
        height: Some((size.y as u32).clamp(100, 16384)),
        scale: ui.pixels_per_point().clamp(1.0, 4.0),
        theme: ui.ctx().theme(),
        format,
    }
}

/// Draws a picture, and writes it under the first name of the form `rtrace-1.png` that is free.
fn export(source: &Source, picture: &Picture, folder: &Path) -> Result<PathBuf, ExportError> {
    let rendered = render(source, picture)?;
    let extension = match picture.format {
        Format::Png => "png",
        Format::Svg => "svg",
    };
    let mut number = 1;
    loop {
        let path = folder.join(format!("rtrace-{number}.{extension}"));
        match File::create_new(&path).and_then(|mut file| file.write_all(&rendered.bytes)) {
            Ok(()) => return Ok(std::path::absolute(&path).unwrap_or(path)),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(cause) => return Err(ExportError::Write { path, cause }),
        }
    }
}
