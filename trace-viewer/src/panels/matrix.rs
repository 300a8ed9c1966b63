//! Who sends how much to whom: senders from the top, receivers from the left.

use std::sync::Arc;

use egui::{
    Color32, ColorImage, Rect, Role, ScrollArea, Sense, StrokeKind, TextureHandle, TextureOptions, Ui, Vec2,
    WidgetInfo, pos2,
};
use trace_analysis::units::count;
use trace_analysis::{Ranks, Traffic};
use trace_core::text::brief;
use trace_query::Outcome;

use super::{Action, is_new};
use crate::bars::counted;
use crate::look::Palette;

/// So many of the busiest pairs are listed.
const LISTED: usize = 20;

#[derive(Default)]
pub struct Matrix {
    seen: Option<Arc<Outcome>>,
    /// 0 for messages, 1 for bytes.
    measure: usize,
    /// With the background that it was made for.
    texture: Option<(TextureHandle, Color32)>,
    /// Rows and columns, from the busiest.
    busiest: Vec<[usize; 2]>,
    all: [u64; 2],
}

fn amount([messages, bytes]: [u64; 2]) -> String {
    format!("{}, {} bytes", counted(messages, "message", "messages"), count(bytes))
}

fn describe(traffic: &Traffic, [row, column]: [usize; 2]) -> String {
    let [from, to] = [row, column]
        .map(|block| brief(&Ranks::from_iter(traffic.blocks[block].iter().copied()).in_words(), 30));
    format!("From {from} to {to}: {}", amount(traffic.cells[row][column]))
}

impl Matrix {
    pub fn options(&mut self, ui: &mut Ui) {
        for (measure, label) in ["By messages", "By bytes"].into_iter().enumerate() {
            let is_changed = ui.radio_value(&mut self.measure, measure, label).changed();
            self.seen.take_if(|_| is_changed);
        }
    }

    fn draw(&mut self, ui: &Ui, traffic: &Traffic, palette: &Palette) {
        let (side, of) = (traffic.blocks.len(), |&[row, column]: &[usize; 2]| traffic.cells[row][column]);
        let places = || (0..side).flat_map(|row| (0..side).map(move |column| [row, column]));
        self.busiest = places().filter(|place| of(place)[0] > 0).collect();
        self.all = self
            .busiest
            .iter()
            .map(of)
            .fold([0; 2], |sum, more| [0, 1].map(|index| sum[index].saturating_add(more[index])));
        self.busiest.sort_by_key(|place| std::cmp::Reverse(of(place)[self.measure]));
        self.busiest.truncate(LISTED);
        let most = self.busiest.first().map_or(1, |place| of(place)[self.measure].max(1)) as f32;
        let color = |place| match of(&place) {
            [0, _] => palette.canvas,
            cell => palette.heat(0.15 + 0.85 * cell[self.measure] as f32 / most),
        };
        let image = ColorImage::new(
            [side.max(1); 2],
            places().map(color).chain((side == 0).then_some(palette.canvas)).collect(),
        );
        let options = TextureOptions { minification: egui::TextureFilter::Linear, ..TextureOptions::NEAREST };
        self.texture = Some((ui.ctx().load_texture("matrix", image, options), palette.canvas));
    }

    /// A click on a pair shows only its ranks.
    pub fn ui(&mut self, ui: &mut Ui, outcome: &Arc<Outcome>, traffic: &Traffic) -> Option<Action> {
        let (palette, side) = (Palette::of(ui.ctx().theme()), traffic.blocks.len());
        if traffic.cells.len() != side || traffic.cells.iter().any(|row| row.len() != side) {
            return None;
        }
        if is_new(&mut self.seen, outcome)
            || self.texture.as_ref().is_none_or(|texture| texture.1 != palette.canvas)
        {
            self.draw(ui, traffic, palette);
        }
        let elsewhere = (traffic.elsewhere[0] > 0)
            .then(|| format!("To ranks that are not shown: {}", amount(traffic.elsewhere)));
        if self.all[0] == 0 {
            ui.weak(elsewhere.unwrap_or("No point-to-point message is sent here.".into()));
            return None;
        }
        let (size, mut chosen) = (ui.available_height().min(ui.available_width() / 2.0).max(1.0), None);
        ui.horizontal_top(|ui| {
            let (rect, response) = ui.allocate_exact_size(Vec2::splat(size), Sense::click());
            response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Matrix"));
            let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
            if let Some((texture, _)) = &self.texture {
                ui.painter().image(texture.id(), rect, whole, Color32::WHITE);
            }
            ui.painter().rect_stroke(rect, 0, (1.0, palette.line), StrokeKind::Outside);
            if let Some(pointer) = response.hover_pos() {
                let offset = (pointer - rect.min) / size * side as f32;
                let place = [offset.y, offset.x].map(|at| (at as usize).min(side - 1));
                chosen =
                    response.on_hover_text_at_pointer(describe(traffic, place)).clicked().then_some(place);
            }
            ScrollArea::vertical().id_salt("pairs").auto_shrink(false).min_scrolled_height(0.0).show(
                ui,
                |ui| {
                    ui.vertical(|ui| {
                        ui.label(format!("In all: {}", amount(self.all)));
                        ui.weak("Senders run from the top, and receivers from the left. The busiest pairs:");
                        for &place in &self.busiest {
                            chosen = chosen.or(ui.link(describe(traffic, place)).clicked().then_some(place));
                        }
                        elsewhere.into_iter().for_each(|text| drop(ui.weak(text)));
                    });
                },
            );
        });
        Some(Action::ShowRanks(
            chosen?.iter().flat_map(|&block| traffic.blocks[block].iter().copied()).collect(),
        ))
    }
}
