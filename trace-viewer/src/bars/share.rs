//! Keeping a view and passing it on: bookmarks, commands and pictures.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{Key, PopupCloseBehavior, ScrollArea, TextEdit, Theme, Ui};
use trace_analysis::units::duration;
use trace_core::read::{Pick, Run};
use trace_core::text::{brief, quoted, run_tag};
use trace_query::Place;

use crate::data::Job;
use crate::memory::Memory;
use crate::picture::{Format, Picture, render};
use crate::timeline::Timeline;

pub struct Share {
    /// What was last done.
    pub notice: Option<String>,
    folder: PathBuf,
    export: Option<Job<Result<PathBuf, String>>>,
    /// The name of the next bookmark.
    name: String,
}

/// Writes under the first such name that is free.
fn save(folder: &Path, extension: &str, bytes: &[u8]) -> Result<PathBuf, String> {
    let mut number = 0;
    loop {
        number += 1;
        let path = folder.join(format!("rtrace-{number}.{extension}"));
        match File::create_new(&path).and_then(|mut file| file.write_all(bytes)) {
            Ok(()) => return Ok(std::path::absolute(&path).unwrap_or(path)),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(format!("cannot write {}: {cause}", path.display())),
        }
    }
}

fn picture_of(ui: &Ui, timeline: &Timeline, format: Format) -> Picture {
    let (size, scale) = (timeline.frame.whole.size().round(), ui.pixels_per_point().clamp(1.0, 4.0));
    let (width, height) = ((size.x as u32).clamp(400, 8192), Some((size.y as u32).clamp(100, 16384)));
    Picture { setup: timeline.setup(), width, height, scale, theme: ui.ctx().theme(), format }
}

fn command(verb: &str, place: &Place, run: &Run, picture: &Picture) -> String {
    let (mut place, mut flags) = (place.clone(), picture.setup.flags());
    // The folder may get a newer run.
    let is_folder =
        matches!(&place.paths[..], [path] if path.extension().is_none_or(|ending| ending != "rtrace"));
    if let Some(first) = run
        .processes()
        .first()
        .filter(|first| is_folder && place.pick == Pick::Newest && !first.meta.is_imported())
    {
        place.pick = Pick::Run(run_tag(&first.meta.run));
    }
    // With no flag at all, the window would show the view that it remembers.
    flags.extend((flags.is_empty() && verb == "view").then(|| "--from=0ns".into()));
    let mut words = [vec!["rtrace".into(), verb.into()], place.words(), flags].concat();
    if verb == "render" {
        words.extend([
            format!("--width={}", picture.width),
            format!("--height={}", picture.height.unwrap_or(100)),
        ]);
        words.extend((picture.scale != 1.0).then(|| format!("--scale={}", picture.scale)));
        words.extend((picture.theme == Theme::Light).then(|| "--theme=light".into()));
        words.extend(["-o", "timeline.png"].map(String::from));
    }
    Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")
}

impl Share {
    /// Pictures go into `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self { notice: None, folder, export: None, name: String::new() }
    }

    pub fn menu(&mut self, ui: &mut Ui, timeline: &Timeline, place: &Place) -> Result<(), String> {
        MenuButton::new("Share").ui(ui, |ui| {
            for (label, verb) in [("Copy as command", "view"), ("Copy as command for a picture", "render")] {
                if ui.button(label).clicked() {
                    ui.ctx().copy_text(command(
                        verb,
                        place,
                        &timeline.run,
                        &picture_of(ui, timeline, Format::Png),
                    ));
                    self.notice = Some(format!("copied a command for rtrace {verb}"));
                }
            }
            ui.separator();
            for (label, format, extension) in
                [("Export PNG", Format::Png, "png"), ("Export SVG", Format::Svg, "svg")]
            {
                if ui.add_enabled(self.export.is_none(), egui::Button::new(label)).clicked() {
                    let (source, picture, folder) =
                        (timeline.source.clone(), picture_of(ui, timeline, format), self.folder.clone());
                    let draw = move || render(&source, &picture).map_err(|failure| failure.to_string());
                    self.export = Some(Job::start(move || save(&folder, extension, &draw()?.bytes)));
                    self.notice = Some("drawing…".into());
                }
            }
        });
        let Some(job) = &mut self.export else { return Ok(()) };
        let saved = match job.poll(ui.ctx()).cloned() {
            None if !job.failed() => return Ok(()),
            saved => saved.unwrap_or(Err("rtrace failed to draw the picture".into())),
        };
        (self.export, self.notice) =
            (None, saved.as_ref().ok().map(|path| brief(&format!("saved {}", path.display()), 300)));
        saved.map(drop)
    }

    pub fn bookmarks(
        &mut self,
        ui: &mut Ui,
        timeline: &mut Timeline,
        memory: &mut Memory,
    ) -> Result<(), String> {
        let (mut has_changed, all) = (false, &mut memory.kept.bookmarks);
        let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
        MenuButton::new("Bookmarks").config(config).ui(ui, |ui| {
            ui.set_width(320.0);
            ui.horizontal(|ui| {
                let field =
                    ui.add(TextEdit::singleline(&mut self.name).hint_text("Name").desired_width(190.0));
                let button = ui.button("Add this view");
                if button.clicked() || (field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)))
                {
                    let (from, width) = (timeline.view.range().0.max(0) as u64, timeline.view.width() as u64);
                    let typed = Some(std::mem::take(&mut self.name)).filter(|name| !name.trim().is_empty());
                    all.push((
                        typed.unwrap_or(format!("{} from {}", duration(width), duration(from))),
                        timeline.setup(),
                    ));
                    has_changed = true;
                }
                ui.ctx().accesskit_node_builder(field.id, |node| node.set_label("Name of the bookmark"));
            });
            ScrollArea::vertical().max_height(400.0).show(ui, |ui| {
                all.retain(|(name, setup)| {
                    let row =
                        |ui: &mut Ui| (ui.button("Remove").clicked(), ui.button(brief(name, 36)).clicked());
                    let (is_removed, is_chosen) = ui.horizontal(row).inner;
                    if is_chosen {
                        timeline.show(setup.clone());
                        ui.close();
                    }
                    has_changed |= is_removed;
                    !is_removed
                });
            });
        });
        if has_changed { memory.save() } else { Ok(()) }
    }
}
