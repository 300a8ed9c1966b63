//! A window with no display.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use egui::{Event, Modifiers, MouseWheelUnit, PointerButton, Pos2, TouchPhase, pos2, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;
use trace_core::read::TrackIndex;
use trace_query::Place;

use super::runs::{self, Trace};
use crate::timeline::{Content, LANE, PADDING, Timeline};
use crate::{App, Folders, Loading, Wish};

pub struct Driver {
    pub harness: Harness<'static, Option<App>>,
    pub dir: TempDir,
}

impl Driver {
    /// Shows a run in which each of `ranks` processes did the same.
    pub fn showing(ranks: u32, fill: fn(&mut Trace)) -> Self {
        Self::showing_each(ranks, |trace, _| fill(trace))
    }

    pub fn showing_each(ranks: u32, fill: impl Fn(&mut Trace, u32)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let paths: Vec<PathBuf> =
            (0..ranks).map(|rank| runs::write(dir.path(), rank, |trace| fill(trace, rank))).collect();
        Self::of(Wish { place: Place { paths, ..Place::default() }, ..Wish::default() }, dir)
    }

    /// It keeps its views and its pictures in `dir`.
    pub fn of(wish: Wish, dir: TempDir) -> Self {
        let has_run = !wish.place.paths.is_empty();
        let mut loading = has_run.then(|| Loading::start(wish, None));
        let folders =
            Folders { cache: None, views: Some(dir.path().join("views")), pictures: dir.path().into() };
        let builder =
            Harness::builder().with_size([1200.0, 800.0]).with_step_dt(1.0 / 60.0).allow_missing_glyphs();
        let harness = builder.build_ui_state(
            move |ui, app: &mut Option<App>| {
                app.get_or_insert_with(|| App::new(ui.ctx(), loading.take(), folders.clone())).ui(ui)
            },
            None,
        );
        let mut driver = Self { harness, dir };
        driver.wait_for(if has_run { "Exclusive" } else { "Open a trace…" });
        driver.settle();
        driver
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
            std::thread::sleep(Duration::from_millis(1));
            self.harness.step();
        }
    }

    pub fn shows(&self, text: &str) -> bool {
        self.harness.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(text, |driver| driver.shows(text));
    }

    /// Lets the wheel come to rest, and the workers catch up.
    pub fn settle(&mut self) {
        self.harness.run_steps(30);
        let settled = |app: &App| app.shown.is_none() || app.is_at_rest();
        for _ in 0..3 {
            self.wait_until("settling", |driver| driver.harness.state().as_ref().is_some_and(settled));
            self.harness.run_steps(2);
        }
    }

    pub fn timeline(&self) -> &Timeline {
        &self.harness.state().as_ref().unwrap().shown.as_ref().unwrap().timeline
    }

    /// The middle of a lane of the first track, at `time`.
    pub fn at(&self, time: u64, depth: u32) -> Pos2 {
        self.on(TrackIndex { process: 0, track: 0 }, time, depth)
    }

    pub fn on(&self, track: TrackIndex, time: u64, depth: u32) -> Pos2 {
        let timeline = self.timeline();
        let row =
            timeline.visible_rows().into_iter().find(|row| row.content == Content::Track(track)).unwrap();
        pos2(
            timeline.x_of(time as i64),
            timeline.frame.y_of(row.y).min + PADDING + (depth as f32 + 0.5) * LANE,
        )
    }

    pub fn press(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.settle();
    }

    pub fn key(&mut self, key: egui::Key) {
        self.harness.key_press(key);
        self.settle();
    }

    /// Types into the field with this label.
    pub fn fill(&mut self, label: &str, text: &str) {
        self.harness.get_by_label(label).focus();
        self.harness.run_steps(2);
        self.harness.key_press_modifiers(Modifiers::COMMAND, egui::Key::A);
        self.harness.key_press(egui::Key::Delete);
        self.harness.get_by_label(label).type_text(text);
        self.settle();
    }

    /// Clicks an item of the menu whose label starts so.
    pub fn pick(&mut self, menu: &str, item: &str) {
        self.harness.get_by_label_contains(menu).click();
        self.harness.run_steps(3);
        self.press(item);
    }

    /// The name and the start of the selected call.
    pub fn selected(&self) -> (usize, String, u64) {
        let (call, run) = (self.timeline().selected.unwrap(), &self.timeline().run);
        (
            call.track.process,
            run.track(call.track).1.names().get(call.span.name).text.clone(),
            call.span.start,
        )
    }

    /// All that is painted as text.
    pub fn painted(&self) -> Vec<String> {
        let text = |clipped: &egui::epaint::ClippedShape| match &clipped.shape {
            egui::Shape::Text(text) => Some(text.galley.text().to_owned()),
            _ => None,
        };
        self.harness.output().shapes.iter().filter_map(text).collect()
    }

    fn button(&mut self, pos: Pos2, button: PointerButton, pressed: bool) {
        self.harness.hover_at(pos);
        self.harness.event(Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE });
        self.harness.step();
    }

    pub fn click(&mut self, pos: Pos2, times: usize) {
        for _ in 0..times {
            self.button(pos, PointerButton::Primary, true);
            self.button(pos, PointerButton::Primary, false);
        }
        self.settle();
    }

    pub fn click_with(&mut self, pos: Pos2, modifiers: Modifiers) {
        self.harness.hover_at(pos);
        for pressed in [true, false] {
            let event = Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers };
            self.harness.event_modifiers(event, modifiers);
        }
        self.settle();
    }

    pub fn drag(&mut self, button: PointerButton, from: Pos2, to: Pos2) {
        self.button(from, button, true);
        self.harness.hover_at(from.lerp(to, 0.5));
        self.button(to, button, false);
        self.settle();
    }

    pub fn wheel(&mut self, at: Pos2, lines: f32, modifiers: Modifiers) {
        self.harness.hover_at(at);
        let wheel = Event::MouseWheel {
            unit: MouseWheelUnit::Line,
            delta: vec2(0.0, lines),
            phase: TouchPhase::Move,
            source: egui::MouseWheelSource::Wheel,
            modifiers,
        };
        self.harness.event_modifiers(wheel, modifiers);
        self.settle();
    }

    /// The value beside a label in the details.
    pub fn detail(&self, label: &str) -> String {
        let row = self
            .harness
            .get_all_by_label(label)
            .map(|node| node.rect())
            .find(|rect| rect.left() > 800.0)
            .unwrap();
        let mut labels = self.harness.get_all_by_role(egui::Role::Label);
        labels
            .find(|node| node.rect().left() > row.right() && row.y_range().contains(node.rect().center().y))
            .unwrap()
            .value()
            .unwrap()
    }
}
