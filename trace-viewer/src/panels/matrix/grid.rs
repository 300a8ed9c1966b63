//! The matrix's picture: senders from the top and receivers from the left, with their axes and a scale of colours.

use egui::{
    Align2, Color32, ColorImage, Pos2, Rect, Role, Sense, StrokeKind, TextureFilter, TextureHandle,
    TextureOptions, Ui, Vec2, WidgetInfo, pos2, vec2,
};
use trace_analysis::Traffic;
use trace_report::tables::RankPair;
use trace_report::units::{count, duration, size};

use crate::panels::charts::{heat_color, label_step, name_of_block, paint_axis_label, paint_color_scale};
use crate::theme::Palette;
use crate::widgets::counted;

/// The room of the axes, at the left of the cells and above them.
const AXES: Vec2 = vec2(62.0, 15.0);
/// The room of the scale, at the right of the cells.
const SCALE_WIDTH: f32 = 84.0;

/// What the colours and the order of the pairs go by.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Bytes,
    Messages,
    WaitingTime,
}

impl Measure {
    /// The column of the table of pairs that has this measure.
    pub fn key(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Messages => "messages",
            Self::WaitingTime => "wait_ns",
        }
    }

    /// A pair's amount, unless its cell is blank. Empty messages have a cell, though they have no bytes.
    fn of(self, pair: &RankPair) -> Option<u64> {
        match self {
            Self::WaitingTime => pair.wait_ns.filter(|&ns| ns > 0),
            _ if pair.messages == 0 => None,
            Self::Bytes => Some(pair.bytes),
            Self::Messages => Some(pair.messages),
        }
    }

    fn text(self, amount: u64) -> String {
        match self {
            Self::Bytes => size(amount),
            Self::Messages => count(amount),
            Self::WaitingTime => duration(amount),
        }
    }
}

/// The cells of one answer, for one measure and one theme.
pub struct Grid {
    measure: Measure,
    palette: &'static Palette,
    texture: TextureHandle,
    /// The top of the scale.
    most: u64,
}

impl Grid {
    /// `pairs` are those of `traffic`, and there is at least one.
    pub fn new(
        ctx: &egui::Context,
        traffic: &Traffic,
        pairs: &[RankPair],
        measure: Measure,
        palette: &'static Palette,
    ) -> Self {
        let side = traffic.blocks.len();
        let most = pairs.iter().filter_map(|pair| measure.of(pair)).max().unwrap_or(0);
        let mut pixels = vec![palette.canvas; side * side];
        for pair in pairs {
            if let Some(amount) = measure.of(pair) {
                pixels[pair.sender * side + pair.receiver] =
                    heat_color((amount as f64 / most.max(1) as f64) as f32, palette);
            }
        }
        let options = TextureOptions { minification: TextureFilter::Linear, ..TextureOptions::NEAREST };
        Self {
            measure,
            palette,
            texture: ctx.load_texture("matrix", ColorImage::new([side, side], pixels), options),
            most,
        }
    }

    pub fn is_for(&self, measure: Measure, palette: &Palette) -> bool {
        self.measure == measure && self.palette.canvas == palette.canvas
    }

    /// Draws the matrix into the top left of `room`. Returns what it has used, and the blocks of a cell that was clicked.
    pub fn ui(
        &self,
        ui: &Ui,
        room: Rect,
        traffic: &Traffic,
        pairs: &[RankPair],
    ) -> (Rect, Option<[usize; 2]>) {
        let length = (room.size() - AXES - vec2(SCALE_WIDTH, 2.0)).min_elem().floor().max(8.0);
        let cells = Rect::from_min_size(room.min + AXES, Vec2::splat(length));
        let painter = ui.painter();
        painter.image(
            self.texture.id(),
            cells,
            Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)),
            Color32::WHITE,
        );
        painter.rect_stroke(cells, 0, (1.0, self.palette.line), StrokeKind::Outside);
        self.paint_axes(ui, room, cells, traffic);
        let scale = cells.with_min_x(cells.right() + 10.0).with_max_x(cells.right() + 19.0);
        paint_color_scale(painter, scale, ["0", &self.measure.text(self.most)], self.palette);
        let used = room.with_max_x(cells.right() + SCALE_WIDTH);

        let response = ui.interact(cells, ui.scope_id().with("matrix"), Sense::click());
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Matrix"));
        let Some(pointer) = response.hover_pos() else { return (used, None) };
        let side = traffic.blocks.len();
        let in_cells = (pointer - cells.min) / length * side as f32;
        let [sender, receiver] = [in_cells.y, in_cells.x].map(|place| (place as usize).min(side - 1));
        let pair = pairs
            .binary_search_by_key(&(sender, receiver), |pair| (pair.sender, pair.receiver))
            .ok()
            .map(|at| &pairs[at]);
        let response = response.on_hover_text_at_pointer(describe(traffic, [sender, receiver], pair));
        (used, response.clicked().then_some([sender, receiver]))
    }

    fn paint_axes(&self, ui: &Ui, room: Rect, cells: Rect, traffic: &Traffic) {
        let label = |position, anchor, text: &str| {
            paint_axis_label(ui.painter(), position, anchor, text, self.palette)
        };
        let (of_rows, of_columns) =
            if self.measure == Measure::WaitingTime { ("for", "waits") } else { ("from", "to") };
        label(pos2(room.left(), cells.center().y), Align2::LEFT_CENTER, of_rows);
        label(pos2(cells.left() - 8.0, cells.top() - 2.0), Align2::RIGHT_BOTTOM, of_columns);
        let side = traffic.blocks.len();
        let cell_size = cells.width() / side as f32;
        let firsts =
            || traffic.blocks.iter().map(|block| block.first().copied().unwrap_or(0).to_string()).enumerate();
        let offset_of = |block: usize| (block as f32 + 0.5) * cell_size;
        for (block, rank) in firsts().step_by(label_step(side, cells.height(), 13.0)) {
            label(
                pos2(cells.left() - 4.0, cells.top() + offset_of(block).max(5.0)),
                Align2::RIGHT_CENTER,
                &rank,
            );
        }
        let digits = firsts().next_back().map_or(1, |(_, rank)| rank.len());
        for (block, rank) in firsts().step_by(label_step(side, cells.width(), 6.0 + 7.0 * digits as f32)) {
            label(pos2(cells.left() + offset_of(block), cells.top() - 2.0), Align2::CENTER_BOTTOM, &rank);
        }
    }
}

fn describe(traffic: &Traffic, blocks: [usize; 2], pair: Option<&RankPair>) -> String {
    let [sender, receiver] = blocks.map(|block| name_of_block(&traffic.blocks[block]));
    let messages = counted(pair.map_or(0, |pair| pair.messages), "message", "messages");
    let mut text =
        format!("From {sender} to {receiver}: {messages}, {}", size(pair.map_or(0, |pair| pair.bytes)));
    if let Some(wait_ns) = pair.and_then(|pair| pair.wait_ns) {
        text += &format!("\nWaits of {receiver} for {sender}: {}", duration(wait_ns));
    }
    text
}
