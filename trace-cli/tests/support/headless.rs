//! The window with no display, driven by its labels.

use std::time::{Duration, Instant};

use egui::{OutputCommand, Role};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use trace_viewer::{App, Folders, Loading, Wish};

use super::{PATIENCE, Sandbox};

pub struct Window(pub Harness<'static, Option<App>>);

impl Window {
    /// It exports into the sandbox's working directory.
    pub fn start(sandbox: &Sandbox, wish: Wish) -> Self {
        let mut start =
            Some((Loading::start(wish, None), Folders { pictures: sandbox.cwd(), ..Folders::default() }));
        let builder =
            Harness::builder().with_size([1400.0, 1000.0]).with_step_dt(0.02).allow_missing_glyphs();
        let ui = move |ui: &mut egui::Ui, app: &mut Option<App>| {
            let new = |(loading, folders)| App::new(ui.ctx(), Some(loading), folders);
            *app = start.take().map(new).or(app.take());
            app.iter_mut().for_each(|app| app.ui(ui));
        };
        Self(builder.build_ui_state(ui, None))
    }

    pub fn open(sandbox: &Sandbox, wish: Wish) -> Self {
        let mut window = Self::start(sandbox, wish);
        window.rest();
        window
    }

    #[track_caller]
    pub fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < PATIENCE / 3, "it shows {:?}", self.labels());
            std::thread::sleep(Duration::from_millis(2));
            self.0.step();
        }
    }

    /// Waits until all that is under way has ended.
    #[track_caller]
    pub fn rest(&mut self) {
        for _ in 0..3 {
            self.0.run_steps(3);
            self.wait_until(|window| window.0.state().as_ref().is_some_and(App::is_at_rest));
        }
    }

    fn labels(&self) -> Vec<String> {
        let text = |node: egui_kittest::Node| node.accesskit_node().label().or(node.value());
        self.0.root().children_recursive().filter_map(text).collect()
    }

    /// The first label that has this in it.
    pub fn text(&self, part: &str) -> Option<String> {
        self.labels().into_iter().find(|label| label.contains(part))
    }

    #[track_caller]
    pub fn assert_shows(&self, part: &str) {
        assert!(self.text(part).is_some(), "{part:?} is not in {:?}", self.labels());
    }

    /// Clicks what has this label, and returns any text that this copies.
    #[track_caller]
    pub fn press(&mut self, label: &str) -> Option<String> {
        self.assert_shows(label);
        self.0.get_all_by_label_contains(label).next()?.click();
        self.0.step();
        let copied = |command: &OutputCommand| {
            if let OutputCommand::CopyText(text) = command { Some(text.clone()) } else { None }
        };
        let copied = self.0.output().platform_output.commands.iter().find_map(copied);
        self.rest();
        copied
    }

    pub fn fill(&mut self, label: &str, text: &str) {
        self.0.get_by_label(label).focus();
        self.0.run_steps(2);
        self.0.get_by_label(label).type_text(text);
        self.0.key_press(egui::Key::Enter);
        self.rest();
    }

    /// The texts to the right of the first that is `name`, within its panel.
    #[track_caller]
    pub fn row(&self, name: &str) -> Vec<String> {
        let edge = self.0.get_by_label("Details").rect().left() - 4.0;
        let labels =
            self.0.get_all_by_role(Role::Label).filter_map(|node| Some((node.rect(), node.value()?)));
        let labels = Vec::from_iter(labels);
        let Some(&(own, _)) = labels.iter().find(|(_, text)| text == name) else {
            panic!("no {name} in {:?}", self.labels())
        };
        let is_beside = |rect: &egui::Rect| {
            rect.left() > own.left()
                && own.y_range().contains(rect.center().y)
                && (rect.left() >= edge) == (own.left() >= edge)
        };
        let mut beside = Vec::from_iter(labels.iter().filter(|(rect, _)| is_beside(rect)));
        beside.sort_by(|a, b| a.0.left().total_cmp(&b.0.left()));
        beside.into_iter().map(|(_, text)| text.clone()).collect()
    }
}
