//! A run that is open, and how its parts share the window.

use std::sync::Arc;

use egui::{CentralPanel, Panel, Ui, ViewportCommand};
use trace_core::text::brief;
use trace_query::{Failure, Place, Source};

use crate::app::{Folders, padded};
use crate::bars::{self, share::Share};
use crate::data::Wish;
use crate::memory::Memory;
use crate::panels::{Panels, details};
use crate::refresh::Refresh;
use crate::timeline::Timeline;

pub struct Shown {
    pub place: Place,
    pub timeline: Timeline,
    pub panels: Panels,
    pub refresh: Refresh,
    pub memory: Memory,
    pub share: Share,
}

impl Shown {
    pub fn new(source: &Source, wish: Wish, folders: &Folders, ctx: &egui::Context) -> Self {
        ctx.send_viewport_cmd(ViewportCommand::Title(format!(
            "{} – rtrace",
            brief(&wish.place.title(), 100)
        )));
        let (memory, waker) = (Memory::of(source.run(), folders.views.as_deref()), ctx.clone());
        source.on_loss(move || waker.request_repaint());
        let remembered = || Some(memory.kept.view.clone()).filter(|_| !wish.follow).unwrap_or_default();
        Self {
            timeline: Timeline::new(source, wish.setup.unwrap_or_else(remembered), ctx),
            panels: Panels::new(source, wish.compare, ctx),
            refresh: Refresh::new(wish.follow),
            share: Share::new(folders.pictures.clone()),
            place: wish.place,
            memory,
        }
    }

    /// How to open it again as it is.
    pub fn wish(&self) -> Wish {
        Wish {
            place: self.place.clone(),
            setup: Some(self.timeline.setup()),
            follow: self.refresh.follows,
            compare: None,
        }
    }

    pub fn begin_frame(&mut self, ui: &Ui) {
        self.timeline.begin_frame();
        self.panels.begin_frame(ui, &self.timeline);
    }

    /// Fills `ui`. Without `keys`, the keyboard is someone else's.
    pub fn ui(&mut self, ui: &mut Ui, keys: bool) -> Result<(), Failure> {
        let state = |timeline: &Timeline| (timeline.view, timeline.measured, timeline.selected);
        let Self { timeline, panels, .. } = self;
        Panel::top("controls").frame(padded(ui, 10, 5)).show(ui, |ui| bars::controls::ui(ui, timeline, keys));
        let size = ui.available_size();
        let status = Panel::bottom("status")
            .frame(padded(ui, 10, 4))
            .show(ui, |ui| ui.allocate_space([ui.available_width(), 16.0].into()).1);
        let before = state(timeline);
        let tables = Panel::bottom("tables").resizable(true).default_size((size.y * 0.34).min(300.0));
        tables.size_range(36.0..=(size.y * 0.85).max(36.0)).frame(padded(ui, 0, 0)).show(ui, |ui| {
            let details = Panel::right("details").default_size((size.x * 0.28).min(440.0));
            details.size_range(200.0..=(size.x * 0.5).max(200.0)).frame(padded(ui, 12, 8)).show(ui, |ui| {
                details::ui(ui, timeline);
                ui.take_available_space();
            });
            CentralPanel::no_frame().frame(padded(ui, 12, 6)).show(ui, |ui| panels.ui(ui, timeline));
        });
        let root = &mut ui.new_child(egui::UiBuilder::new().max_rect(status.inner));
        root.set_clip_rect(status.inner);
        CentralPanel::no_frame().show(ui, |ui| timeline.ui(ui, keys));
        bars::status(root, timeline);
        timeline.end_frame();
        panels.end_frame(timeline.store.is_settled() && !timeline.source.is_rough());
        // The panels were drawn before the timeline moved.
        if before != state(timeline) {
            ui.ctx().request_repaint();
        }
        let run = Arc::as_ptr(&self.timeline.run);
        self.refresh.step(ui, &mut self.timeline)?;
        if run != Arc::as_ptr(&self.timeline.run) {
            self.memory.follow(&self.timeline.run);
        }
        self.timeline.store.failure.take().map_or(Ok(()), Err)
    }
}

impl Drop for Shown {
    fn drop(&mut self) {
        self.memory.kept.view = self.timeline.setup();
        // No window is left to say so in, and no bookmark is at stake.
        let _ = self.memory.save();
    }
}
