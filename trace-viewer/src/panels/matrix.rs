//! Who sends how much to whom: senders from the top, receivers from the left.
//!
//! With many ranks, a row or a column stands for a block of them. A one-sided call counts from its caller to its target.

use std::cmp::Reverse;

use egui::{
    Color32, ColorImage, Pos2, Rect, Role, Sense, StrokeKind, TextureFilter, TextureHandle, TextureOptions,
    Ui, Vec2, WidgetInfo, pos2,
};
use trace_analysis::{Ranks, Scope, Traffic};
use trace_core::text::brief;
use trace_report::units::count;
use trace_report::wording;
use trace_source::request;

use super::panel::{Action, Panel, PanelContext};
use crate::theme::Palette;
use crate::timeline::Timeline;
use crate::widgets::{counted, filling_scroll_area};

/// So many of the busiest pairs are listed.
const LISTED_PAIRS: usize = 20;

/// What the colours and the order of the pairs go by.
#[derive(Clone, Copy, Default, PartialEq)]
enum Measure {
    #[default]
    Messages,
    Bytes,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    messages: u64,
    bytes: u64,
    one_sided_calls: u64,
    one_sided_bytes: u64,
}

impl Amount {
    fn of([messages, bytes]: [u64; 2], [one_sided_calls, one_sided_bytes]: [u64; 2]) -> Self {
        Self { messages, bytes, one_sided_calls, one_sided_bytes }
    }

    fn add(&mut self, other: Self) {
        self.messages = self.messages.saturating_add(other.messages);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.one_sided_calls = self.one_sided_calls.saturating_add(other.one_sided_calls);
        self.one_sided_bytes = self.one_sided_bytes.saturating_add(other.one_sided_bytes);
    }

    fn is_empty(self) -> bool {
        self.by(Measure::Messages) == 0
    }

    fn by(self, measure: Measure) -> u64 {
        match measure {
            Measure::Messages => self.messages.saturating_add(self.one_sided_calls),
            Measure::Bytes => self.bytes.saturating_add(self.one_sided_bytes),
        }
    }

    fn describe(self) -> String {
        let messages =
            format!("{}, {} bytes", counted(self.messages, "message", "messages"), count(self.bytes));
        if self.one_sided_calls == 0 {
            return messages;
        }
        let calls = counted(self.one_sided_calls, "one-sided call", "one-sided calls");
        format!("{messages}; {calls}, {} bytes", count(self.one_sided_bytes))
    }
}

/// One cell of the matrix, as two indexes of blocks.
#[derive(Clone, Copy)]
struct Pair {
    sender: usize,
    receiver: usize,
}

impl Pair {
    /// Every pair, row by row.
    fn all(traffic: &Traffic) -> impl Iterator<Item = Self> {
        let side = traffic.blocks.len();
        (0..side).flat_map(move |sender| (0..side).map(move |receiver| Self { sender, receiver }))
    }

    fn amount(self, traffic: &Traffic) -> Amount {
        Amount::of(
            traffic.cells[self.sender][self.receiver],
            traffic.one_sided_cells[self.sender][self.receiver],
        )
    }

    /// The ranks of both blocks.
    fn ranks(self, traffic: &Traffic) -> Ranks {
        traffic.blocks[self.sender].iter().chain(&traffic.blocks[self.receiver]).copied().collect()
    }

    fn describe(self, traffic: &Traffic) -> String {
        let name_of = |block: usize| {
            let ranks = Ranks::from_iter(traffic.blocks[block].iter().copied());
            brief(&wording::ranks(&ranks), 30)
        };
        format!(
            "From {} to {}: {}",
            name_of(self.sender),
            name_of(self.receiver),
            self.amount(traffic).describe()
        )
    }
}

/// What is worked out of an answer for one measure and one theme.
struct Drawing {
    measure: Measure,
    /// The background that the texture was made for.
    canvas: Color32,
    texture: TextureHandle,
    /// The pairs to list, from the busiest.
    busiest: Vec<Pair>,
    total: Amount,
}

#[derive(Default)]
pub struct MatrixPanel {
    measure: Measure,
    drawing: Option<Drawing>,
}

impl Panel for MatrixPanel {
    type Request = request::Traffic;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Traffic> {
        Some(request::Traffic { scope: scope.clone() })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        ui.radio_value(&mut self.measure, Measure::Messages, "By messages");
        ui.radio_value(&mut self.measure, Measure::Bytes, "By bytes");
    }

    fn prepare(&mut self, _: &request::Traffic, _: &Traffic) {
        self.drawing = None;
    }

    /// A click on a pair shows only its ranks.
    fn ui(&mut self, ui: &mut Ui, traffic: &Traffic, _: &PanelContext<request::Traffic>) -> Option<Action> {
        if !is_square(traffic) {
            return None;
        }
        let palette = Palette::of(ui.ctx().theme());
        let measure = self.measure;
        if self.drawing.as_ref().is_some_and(|old| old.measure != measure || old.canvas != palette.canvas) {
            self.drawing = None;
        }
        let drawing = self.drawing.get_or_insert_with(|| Drawing::new(ui.ctx(), traffic, measure, palette));
        if drawing.total.is_empty() {
            ui.weak(describe_elsewhere(traffic).unwrap_or("No point-to-point message is sent here.".into()));
            collectives_ui(ui, traffic);
            return None;
        }

        let size = ui.available_height().min(ui.available_width() / 2.0).max(1.0);
        let clicked = ui.horizontal_top(|ui| {
            let in_matrix = drawing.matrix_ui(ui, traffic, size, palette);
            let list = filling_scroll_area().id_salt("pairs");
            let in_list = list.show(ui, |ui| ui.vertical(|ui| drawing.list_ui(ui, traffic)).inner).inner;
            in_matrix.or(in_list)
        });
        Some(Action::ShowRanks(clicked.inner?.ranks(traffic)))
    }
}

impl Drawing {
    fn new(ctx: &egui::Context, traffic: &Traffic, measure: Measure, palette: &Palette) -> Self {
        let mut total = Amount::default();
        let mut busiest = Vec::new();
        for pair in Pair::all(traffic) {
            let amount = pair.amount(traffic);
            if !amount.is_empty() {
                total.add(amount);
                busiest.push(pair);
            }
        }
        busiest.sort_by_key(|pair| Reverse(pair.amount(traffic).by(measure)));
        busiest.truncate(LISTED_PAIRS);

        let most = busiest.first().map_or(1, |pair| pair.amount(traffic).by(measure).max(1));
        let image = heat_image(traffic, measure, most, palette);
        let options = TextureOptions { minification: TextureFilter::Linear, ..TextureOptions::NEAREST };
        Self {
            measure,
            canvas: palette.canvas,
            texture: ctx.load_texture("matrix", image, options),
            busiest,
            total,
        }
    }

    /// Draws the matrix in a square of `size` points. Returns the pair that was clicked, if any.
    fn matrix_ui(&self, ui: &mut Ui, traffic: &Traffic, size: f32, palette: &Palette) -> Option<Pair> {
        let (rect, response) = ui.allocate_exact_size(Vec2::splat(size), Sense::click());
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Matrix"));
        let whole_texture = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));
        ui.painter().image(self.texture.id(), rect, whole_texture, Color32::WHITE);
        ui.painter().rect_stroke(rect, 0, (1.0, palette.line), StrokeKind::Outside);

        let side = traffic.blocks.len();
        let in_cells = (response.hover_pos()? - rect.min) / size * side as f32;
        let block_at = |cells: f32| (cells as usize).min(side - 1);
        let hovered = Pair { sender: block_at(in_cells.y), receiver: block_at(in_cells.x) };
        let response = response.on_hover_text_at_pointer(hovered.describe(traffic));
        response.clicked().then_some(hovered)
    }

    /// Lists the totals and the busiest pairs. Returns the pair that was clicked, if any.
    fn list_ui(&self, ui: &mut Ui, traffic: &Traffic) -> Option<Pair> {
        let mut clicked = None;
        ui.label(format!("In all: {}", self.total.describe()));
        collectives_ui(ui, traffic);
        ui.weak("Senders run from the top, and receivers from the left. The busiest pairs:");
        for &pair in &self.busiest {
            if ui.link(pair.describe(traffic)).clicked() {
                clicked = Some(pair);
            }
        }
        if let Some(text) = describe_elsewhere(traffic) {
            ui.weak(text);
        }
        clicked
    }
}

/// Whether the answer has a cell for each pair of blocks. One from another machine might not.
fn is_square(traffic: &Traffic) -> bool {
    let side = traffic.blocks.len();
    let has_side = |cells: &Vec<Vec<_>>| cells.len() == side && cells.iter().all(|row| row.len() == side);
    has_side(&traffic.cells) && has_side(&traffic.one_sided_cells) && traffic.collectives.len() == side
}

/// Says what the ranks gave to collectives, if anything. Those bytes have no receiver, and so no cell.
fn collectives_ui(ui: &mut Ui, traffic: &Traffic) {
    let bytes_of = |block: usize| traffic.collectives[block][1];
    let blocks = 0..traffic.blocks.len();
    let Some(largest) =
        blocks.clone().min_by_key(|&block| Reverse(bytes_of(block))).filter(|&block| bytes_of(block) > 0)
    else {
        return;
    };
    let all_bytes = count(blocks.map(bytes_of).fold(0, u64::saturating_add));
    let giver = brief(&wording::ranks(&Ranks::from_iter(traffic.blocks[largest].iter().copied())), 30);
    ui.label(format!(
        "Given to collectives: {all_bytes} bytes; the most by {giver}: {}",
        count(bytes_of(largest))
    ));
}

/// A texel for each pair. `most` is the top of the scale, and any message at all is well above its bottom.
fn heat_image(traffic: &Traffic, measure: Measure, most: u64, palette: &Palette) -> ColorImage {
    let side = traffic.blocks.len();
    if side == 0 {
        return ColorImage::new([1, 1], vec![palette.canvas]);
    }
    let color_of = |pair: Pair| {
        let amount = pair.amount(traffic);
        if amount.is_empty() {
            palette.canvas
        } else {
            palette.heat(0.15 + 0.85 * amount.by(measure) as f32 / most as f32)
        }
    };
    ColorImage::new([side, side], Pair::all(traffic).map(color_of).collect())
}

fn describe_elsewhere(traffic: &Traffic) -> Option<String> {
    let amount = Amount::of(traffic.elsewhere, traffic.one_sided_elsewhere);
    (!amount.is_empty()).then(|| format!("To ranks that are not shown: {}", amount.describe()))
}
