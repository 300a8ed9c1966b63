//! Who sends how much to whom, and who waits for whom: as a matrix, and as a table of pairs.
//!
//! With many ranks, a row or a column stands for a block of them. A one-sided call counts from its caller to its target.

mod grid;

use std::cmp::Reverse;

use egui::{Label, RichText, Ui, UiBuilder};
use grid::{Grid, Measure};
use trace_analysis::{Scope, Traffic};
use trace_report::tables::{self, RankPair};
use trace_report::units::size;
use trace_source::request::{self, Matrices};

use super::charts::name_of_block;
use super::listing::Listing;
use super::panel::{Action, Panel, PanelContext};
use super::table::{RowStyle, ShownColumn};
use crate::theme::Palette;
use crate::timeline::Timeline;
use crate::widgets::{SEPARATOR, counted};

const COLUMNS: [ShownColumn; 6] = [
    ShownColumn::names("from_ranks", "From rank"),
    ShownColumn::figures("to_ranks", 70.0),
    ShownColumn::figures("wait_ns", 90.0),
    ShownColumn::figures("bytes", 76.0),
    ShownColumn::figures("messages", 84.0),
    ShownColumn::figures("mean_bytes", 80.0),
];

/// A wider table would only put its senders far from their receivers.
const WIDEST_TABLE: f32 = 640.0;

pub struct MatrixPanel {
    measure: Measure,
    pairs: Vec<RankPair>,
    /// The totals, and what has no cell, in words.
    remarks: String,
    listing: Listing,
    grid: Option<Grid>,
}

impl Default for MatrixPanel {
    fn default() -> Self {
        let measure = Measure::Bytes;
        Self {
            measure,
            pairs: Vec::new(),
            remarks: String::new(),
            listing: Listing::by(measure.key()),
            grid: None,
        }
    }
}

impl Panel for MatrixPanel {
    type Request = request::Traffic;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Traffic> {
        Some(request::Traffic { scope: scope.clone(), with_waits: self.measure == Measure::WaitingTime })
    }

    fn can_stand_in(earlier: &request::Traffic, wanted: &request::Traffic) -> bool {
        earlier.with_waits || !wanted.with_waits
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        let before = self.measure;
        ui.radio_value(&mut self.measure, Measure::Bytes, "By bytes");
        ui.radio_value(&mut self.measure, Measure::Messages, "By messages");
        ui.radio_value(&mut self.measure, Measure::WaitingTime, "By waiting time").on_hover_text(
            "How long the rank of each column waits for that of each row, in messages and in collectives",
        );
        if self.measure != before {
            self.listing = Listing::by(self.measure.key());
            ui.ctx().request_repaint();
        }
    }

    fn prepare(&mut self, _: &request::Traffic, Matrices { traffic, waits }: &Matrices) {
        self.pairs = tables::rank_pairs(traffic, waits.as_deref());
        self.remarks = remarks_on(traffic);
        if waits.is_some() {
            self.remarks = format!(
                "The To rank waits for the From rank, which may wait in turn{SEPARATOR}{}",
                self.remarks
            );
        }
        self.listing.forget_rows();
        self.grid = None;
    }

    /// A click on a pair shows only its ranks.
    fn ui(
        &mut self,
        ui: &mut Ui,
        Matrices { traffic, waits }: &Matrices,
        _: &PanelContext<request::Traffic>,
    ) -> Option<Action> {
        if self.pairs.is_empty() {
            ui.weak("No message passes between the ranks that are shown.");
            ui.weak(&self.remarks);
            return None;
        }
        let palette = Palette::of(ui.ctx().theme());
        self.grid.take_if(|grid| !grid.is_for(self.measure, palette));
        let grid =
            self.grid.get_or_insert_with(|| Grid::new(ui.ctx(), traffic, &self.pairs, self.measure, palette));
        let whole = ui.available_rect_before_wrap();
        let (used, in_grid) = grid.ui(ui, whole.with_max_x(whole.center().x), traffic, &self.pairs);

        let mut ui =
            ui.new_child(UiBuilder::new().id_salt("pairs").max_rect(whole.with_min_x(used.right() + 12.0)));
        ui.add(Label::new(RichText::new(&self.remarks).small()).truncate());
        ui.set_max_width(ui.available_width().min(WIDEST_TABLE));
        let mut columns = COLUMNS.to_vec();
        columns.retain(|column| waits.is_some() || column.key != "wait_ns");
        let mut rows = PairRows { traffic, pairs: &self.pairs };
        let in_table = self.listing.show(
            &mut ui,
            (&tables::traffic(traffic, &self.pairs), &columns),
            "",
            None,
            &mut rows,
        );
        in_grid.map(|[sender, receiver]| show_blocks(traffic, sender, receiver)).or(in_table)
    }
}

fn show_blocks(traffic: &Traffic, sender: usize, receiver: usize) -> Action {
    Action::ShowRanks(traffic.blocks[sender].iter().chain(&traffic.blocks[receiver]).copied().collect())
}

struct PairRows<'a> {
    traffic: &'a Traffic,
    pairs: &'a [RankPair],
}

impl RowStyle for PairRows<'_> {
    fn action(&self, row: usize, _: bool) -> Option<Action> {
        Some(show_blocks(self.traffic, self.pairs[row].sender, self.pairs[row].receiver))
    }
}

/// The totals of the matrix, and what has no cell in it.
fn remarks_on(traffic: &Traffic) -> String {
    let sum = |cells: &[Vec<[u64; 2]>]| {
        let add = |[calls, bytes]: [u64; 2], more: &[u64; 2]| {
            [calls.saturating_add(more[0]), bytes.saturating_add(more[1])]
        };
        cells.iter().flatten().fold([0, 0], add)
    };
    let messages =
        |[count, bytes]: [u64; 2]| format!("{}, {}", counted(count, "message", "messages"), size(bytes));
    let one_sided = |[count, bytes]: [u64; 2]| {
        format!("{}, {}", counted(count, "one-sided call", "one-sided calls"), size(bytes))
    };
    let mut remarks = vec![format!("In all: {}", messages(sum(&traffic.cells)))];
    if sum(&traffic.one_sided_cells)[0] > 0 {
        remarks.push(one_sided(sum(&traffic.one_sided_cells)));
    }
    if traffic.elsewhere[0] > 0 {
        remarks.push(format!("To ranks that are not shown: {}", messages(traffic.elsewhere)));
    }
    if traffic.one_sided_elsewhere[0] > 0 {
        remarks.push(format!("On ranks that are not shown: {}", one_sided(traffic.one_sided_elsewhere)));
    }
    // The bytes that go into a collective have no receiver, and so no cell.
    let givers = traffic.blocks.iter().zip(&traffic.collectives);
    if let Some((block, &[_, most_bytes @ 1..=u64::MAX])) =
        givers.min_by_key(|(_, [_, bytes])| Reverse(*bytes))
    {
        let all_bytes = traffic.collectives.iter().fold(0, |sum: u64, [_, bytes]| sum.saturating_add(*bytes));
        let giver = name_of_block(block);
        remarks.push(format!(
            "Given to collectives: {}; the most by {giver}: {}",
            size(all_bytes),
            size(most_bytes)
        ));
    }
    remarks.join(SEPARATOR)
}
