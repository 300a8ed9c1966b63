//! Where the ranks of a running, hung or dead job stand: the verdict, who waits for whom, and the ranks by call stack.

mod drawing;
mod wait_graph;

use egui::{Label, RichText, Ui, UiBuilder};
use trace_analysis::base::may_have_hung;
use trace_analysis::{Scope, StackGroup};
use trace_core::read::Run;
use trace_core::text::brief;
use trace_report::{tables, wording};
use trace_source::request::{self, Standstill};
use wait_graph::WaitGraph;

use super::panel::{Action, Panel, PanelContext};
use super::table::{RowStyle, ShownColumn, TableView};
use crate::timeline::Timeline;
use crate::widgets::filling_scroll_area;

const COLUMNS: [ShownColumn; 5] = [
    ShownColumn::names("whole_stack", "Call stack"),
    ShownColumn::figures("ranks", 70.0),
    ShownColumn::figures("since", 124.0),
    ShownColumn::figures("state", 60.0),
    ShownColumn::figures("threads", 56.0),
];

/// So many sentences are listed. `rtrace stuck` has them all.
const MAX_SENTENCES: usize = 40;

#[derive(Default)]
pub struct StuckPanel {
    /// The causes, or why none is known.
    verdicts: Vec<String>,
    has_cause: bool,
    /// The waits and the unfinished kernels, in words.
    sentences: Vec<String>,
    graph: WaitGraph,
    shows_sentences: bool,
}

impl Panel for StuckPanel {
    type Request = request::Hang;

    const USES_SCOPE: bool = false;

    fn is_offered(run: &Run) -> bool {
        may_have_hung(run)
    }

    fn request(&self, _: &Scope, _: &Timeline) -> Option<request::Hang> {
        Some(request::Hang)
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        ui.checkbox(&mut self.shows_sentences, "List the waits");
        ui.separator();
        let Some(verdict) = self.verdicts.first() else { return };
        let color = if self.has_cause { ui.visuals().warn_fg_color } else { ui.visuals().text_color() };
        // The rest of the row is for the state of the request.
        let room = [(ui.available_width() - 130.0).max(0.0), ui.available_height()];
        ui.allocate_ui(room.into(), |ui| ui.add(Label::new(RichText::new(verdict).color(color)).truncate()));
    }

    fn prepare(&mut self, _: &request::Hang, Standstill { stuck, .. }: &Standstill) {
        let listed =
            |all: Vec<String>| all.iter().take(MAX_SENTENCES).map(|text| brief(text, 1000)).collect();
        self.verdicts = listed(wording::verdicts(stuck));
        self.has_cause = !self.verdicts.is_empty();
        if !self.has_cause {
            self.verdicts.push(wording::verdict_without_cause(stuck).into());
        }
        let mut sentences = Vec::from_iter(stuck.waits.iter().take(MAX_SENTENCES).map(wording::blocked));
        sentences.extend(stuck.group_waits.iter().filter(|wait| !wait.has_cause()).map(wording::group_wait));
        sentences.extend(wording::unfinished_kernels(&stuck.kernels));
        sentences.extend(stuck.threads.iter().take(MAX_SENTENCES).map(wording::blocked_thread));
        self.sentences = listed(sentences);
        self.graph = WaitGraph::of(stuck);
    }

    /// A click on a node or on a call stack shows only its ranks.
    fn ui(
        &mut self,
        ui: &mut Ui,
        Standstill { stuck, now, .. }: &Standstill,
        _: &PanelContext<request::Hang>,
    ) -> Option<Action> {
        let (left, right) = ui.available_rect_before_wrap().split_left_right_at_fraction(0.55);
        let mut waits_ui = ui.new_child(UiBuilder::new().id_salt("waits").max_rect(left));
        let mut in_graph = None;
        if self.shows_sentences || self.graph.nodes.is_empty() {
            filling_scroll_area().show(&mut waits_ui, |ui| {
                for sentence in self.verdicts.iter().skip(1).chain(&self.sentences) {
                    ui.add(Label::new(sentence).wrap());
                }
            });
        } else {
            in_graph = drawing::graph_ui(&waits_ui, &self.graph);
        }
        let mut stacks_ui =
            ui.new_child(UiBuilder::new().id_salt("stacks").max_rect(right.with_min_x(right.left() + 12.0)));
        let table = tables::stack_groups(&stuck.groups, *now);
        in_graph
            .or(TableView::new(&table, &COLUMNS).show(&mut stacks_ui, &mut StackRows(&stuck.groups)).action)
    }
}

struct StackRows<'a>(&'a [StackGroup]);

impl RowStyle for StackRows<'_> {
    fn action(&self, row: usize, _: bool) -> Option<Action> {
        Some(Action::ShowRanks(self.0[row].ranks.iter().copied().collect()))
    }

    /// The innermost call comes first, since a narrow column loses its end.
    fn name_ui(&mut self, ui: &mut Ui, row: usize, text: &dyn Fn() -> String) {
        let labels = Vec::from_iter(self.0[row].stack.iter().rev().map(|frame| frame.label()));
        let stack = if labels.is_empty() { text() } else { labels.join(" in ") };
        ui.add(Label::new(brief(&stack, 600)).truncate());
    }
}
