//! The window with no display, driven by its labels.

use std::time::{Duration, Instant};

use egui::{OutputCommand, Role, Shape};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use trace_viewer::{App, Folders, Loading, OpenRequest};

use super::{PATIENCE, Sandbox};

/// The viewer under egui's test harness. The app is made in the first frame, since it needs egui's context.
pub struct Window(pub Harness<'static, Option<App>>);

impl Window {
    /// Starts to open a run, and does not wait for it. Exports go into the sandbox's working directory.
    pub fn start(sandbox: &Sandbox, request: OpenRequest) -> Self {
        let folders = Folders { pictures: sandbox.cwd(), ..Folders::default() };
        let mut for_first_frame = Some((Loading::start(request, None), folders));
        let draw = move |ui: &mut egui::Ui, app: &mut Option<App>| {
            if let Some((loading, folders)) = for_first_frame.take() {
                *app = Some(App::new(ui.ctx(), Some(loading), folders));
            }
            if let Some(app) = app {
                app.ui(ui);
            }
        };
        let builder =
            Harness::builder().with_size([1400.0, 1000.0]).with_step_dt(0.02).allow_missing_glyphs();
        Self(builder.build_ui_state(draw, None))
    }

    /// Opens a run, and waits until the window shows all of it.
    pub fn open(sandbox: &Sandbox, request: OpenRequest) -> Self {
        let mut window = Self::start(sandbox, request);
        window.wait_until_idle();
        window
    }

    /// Draws frames until `is_done` holds. Panics with the window's labels if that takes too long.
    #[track_caller]
    pub fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < PATIENCE / 3, "it shows {:?}", self.labels());
            std::thread::sleep(Duration::from_millis(2));
            self.0.step();
        }
    }

    /// Waits until all that is under way has ended, including what its answers set off.
    #[track_caller]
    pub fn wait_until_idle(&mut self) {
        for _ in 0..3 {
            self.0.run_steps(3);
            self.wait_until(|window| window.0.state().as_ref().is_some_and(App::is_at_rest));
        }
    }

    /// Every text in the window.
    pub fn labels(&self) -> Vec<String> {
        let text = |node: egui_kittest::Node| node.accesskit_node().label().or(node.value());
        self.0.root().children_recursive().filter_map(text).collect()
    }

    /// All that is painted as text, which includes what is no widget.
    pub fn painted(&self) -> Vec<String> {
        let texts = self.0.output().shapes.iter().filter_map(|clipped| match &clipped.shape {
            Shape::Text(text) => Some(text.galley.text().to_owned()),
            _ => None,
        });
        texts.collect()
    }

    /// The first label that has `part` in it.
    pub fn text(&self, part: &str) -> Option<String> {
        self.labels().into_iter().find(|label| label.contains(part))
    }

    /// Panics unless a label has `part` in it.
    #[track_caller]
    pub fn assert_shows(&self, part: &str) {
        assert!(self.text(part).is_some(), "{part:?} is not in {:?}", self.labels());
    }

    /// Clicks what has this label, or else the first that holds it, and returns any text that this copies.
    #[track_caller]
    pub fn press(&mut self, label: &str) -> Option<String> {
        self.assert_shows(label);
        let whole = self.0.query_all_by_label(label).next();
        whole.or_else(|| self.0.get_all_by_label_contains(label).next())?.click();
        self.0.step();
        let copied = self.copied_text();
        self.wait_until_idle();
        copied
    }

    /// The text that the last frame has put on the clipboard.
    fn copied_text(&self) -> Option<String> {
        self.0.output().platform_output.commands.iter().find_map(|command| match command {
            OutputCommand::CopyText(text) => Some(text.clone()),
            _ => None,
        })
    }

    /// Types `text` into the field with this label, and presses Enter.
    pub fn fill(&mut self, label: &str, text: &str) {
        self.0.get_by_label(label).focus();
        self.0.run_steps(2);
        self.0.get_by_label(label).type_text(text);
        self.0.key_press(egui::Key::Enter);
        self.wait_until_idle();
    }

    /// The texts to the right of the first label that is `name`, within its panel, from left to right.
    #[track_caller]
    pub fn row(&self, name: &str) -> Vec<String> {
        let mut labels = Vec::new();
        for node in self.0.get_all_by_role(Role::Label) {
            if let Some(text) = node.value() {
                labels.push((node.rect(), text));
            }
        }
        let Some(&(named, _)) = labels.iter().find(|(_, text)| text == name) else {
            panic!("no {name} in {:?}", self.labels())
        };
        let details_edge = self.0.get_by_label("What to fix").rect().left() - 4.0;
        let is_in_details = |rect: &egui::Rect| rect.left() >= details_edge;
        labels.retain(|(rect, _)| {
            let is_on_same_line = named.y_range().contains(rect.center().y);
            is_on_same_line && rect.left() > named.left() && is_in_details(rect) == is_in_details(&named)
        });
        labels.sort_by(|(one, _), (other, _)| one.left().total_cmp(&other.left()));
        labels.into_iter().map(|(_, text)| text).collect()
    }

    /// The cells of one row of the table in a panel whose first column has this `title`. The top row has the index 0.
    pub fn row_under(&self, title: &str, index: usize) -> Vec<String> {
        let title = self.0.get_by_label(title).rect();
        let overview_edge = self.0.get_by_label("What to fix").rect().left();
        let mut cells = Vec::new();
        for node in self.0.get_all_by_role(Role::Label) {
            let middle = node.rect().center();
            if middle.y > title.bottom() && (title.left()..overview_edge).contains(&middle.x) {
                cells.push((middle.y.round() as i32, middle.x as i32, node.value().unwrap_or_default()));
            }
        }
        cells.sort();
        let row = cells.chunk_by(|one, other| one.0 == other.0).nth(index).unwrap();
        row.iter().map(|(_, _, text)| text.clone()).collect()
    }
}
