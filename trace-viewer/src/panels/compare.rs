//! What has changed since another run, by call path.

use std::path::PathBuf;

use egui::{Key, Label, RichText, TextEdit, Ui};
use trace_analysis::units::{call_path, count, duration, growth, signed};
use trace_core::text::brief;
use trace_query::{Comparison, PathChange};

use super::Action;
use super::table::{self, Contents, Heading};

const HEADINGS: [Heading; 7] = [
    ("Call path", 0.0),
    ("Exclusive", 74.0),
    ("Change", 70.0),
    ("Before", 66.0),
    ("After", 66.0),
    ("Inclusive", 74.0),
    ("Calls", 150.0),
];

pub struct Compare {
    /// The other run.
    pub path: Option<PathBuf>,
    typed: String,
}

impl Compare {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { typed: path.as_ref().map(|path| path.to_string_lossy().into()).unwrap_or_default(), path }
    }

    pub fn options(&mut self, ui: &mut Ui) {
        let label = ui.weak("The run before");
        let field = TextEdit::singleline(&mut self.typed).hint_text("The path of a file or a folder");
        let field = ui
            .add(field.desired_width((ui.available_width() - 240.0).clamp(60.0, 360.0)))
            .labelled_by(label.id);
        if ui.button("Read it").clicked()
            || (field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)))
        {
            self.path = Some(self.typed.trim()).filter(|text| !text.is_empty()).map(PathBuf::from);
            ui.ctx().request_repaint();
        }
    }
}

pub fn ui(ui: &mut Ui, comparison: &Comparison) -> Option<Action> {
    let Comparison { duration_ns, ranks, ref changes, paths, is_incomplete } = *comparison;
    let mut text = trace_analysis::diff_headline(duration_ns, ranks).join(" ");
    if changes.len() < paths {
        text +=
            &format!(" These {} of {} paths changed most.", count(changes.len() as u64), count(paths as u64));
    }
    ui.label(text);
    if is_incomplete {
        ui.colored_label(ui.visuals().warn_fg_color, "The run before is incomplete; `rtrace info` says why.");
    }
    table::show(ui, &HEADINGS, None, None, &mut &changes[..]).action
}

impl Contents for &[PathChange] {
    fn rows(&self) -> usize {
        self.len()
    }

    fn region(&self, row: usize) -> &str {
        self[row].path.last().map_or("", |frame| &frame.name)
    }

    fn cell(&mut self, ui: &mut Ui, row: usize, column: usize) {
        let PathChange { path, before, after } = &self[row];
        let [from, to] = [before, after].map(|means| count(means.calls.round() as u64));
        let text = match HEADINGS[column].0 {
            "Call path" => {
                // The last step comes first, since a narrow column loses its end.
                let Some((last, above)) = path.split_last() else { return };
                ui.add(Label::new(brief(&last.label(), 200)).truncate());
                if !above.is_empty() && ui.available_width() > 40.0 {
                    ui.add(
                        Label::new(RichText::new(brief(&format!("in {}", call_path(above)), 600)).weak())
                            .truncate(),
                    );
                }
                return;
            }
            "Exclusive" => signed(after.exclusive_ns - before.exclusive_ns),
            "Change" => growth(before.exclusive_ns, after.exclusive_ns),
            "Before" => duration(before.exclusive_ns.round() as u64),
            "After" => duration(after.exclusive_ns.round() as u64),
            "Inclusive" => signed(after.inclusive_ns - before.inclusive_ns),
            _ if from == to => from,
            _ => format!("{from} to {to}"),
        };
        ui.label(text);
    }
}
