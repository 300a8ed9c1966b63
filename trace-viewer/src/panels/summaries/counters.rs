//! One counter as a heat map, with a row for each rank.

use std::collections::BTreeMap;
use std::sync::Arc;

use egui::{Align2, Color32, ColorImage, ComboBox, Pos2, Rect, TextureHandle, TextureOptions, Ui, pos2};
use trace_analysis::{Scope, Series, SeriesId};
use trace_core::text::brief;
use trace_source::request::{self, HeatMap};

use crate::panels::charts::{
    TimeChart, heat_color, label_step, name_of_block, paint_axis_label, paint_color_scale,
};
use crate::panels::panel::{Action, Panel, PanelContext};
use crate::theme::Palette;
use crate::timeline::{Timeline, short_number};

#[derive(Default)]
pub struct CountersPanel {
    /// The series that `by_name` was made of.
    known: Option<Arc<Vec<Series>>>,
    by_name: BTreeMap<String, Vec<SeriesId>>,
    /// The name of the counter that is shown.
    chosen: String,
    /// The least and the most of the map's values, unless it has none.
    range: Option<[f64; 2]>,
    /// The map's image, with the background that it was made for.
    texture: Option<(Color32, TextureHandle)>,
}

impl Panel for CountersPanel {
    type Request = request::CounterMap;

    const HINT: Option<&'static str> = Some(
        "This run has no counters. `rtrace record --counters=LIST` samples some, and a program can record its own.",
    );

    fn observe(&mut self, timeline: &Timeline) {
        let Some(all) = timeline.rows.series() else { return };
        if self.known.as_ref().is_some_and(|known| Arc::ptr_eq(known, all)) {
            return;
        }
        self.known = Some(all.clone());
        self.by_name.clear();
        for &Series { id, .. } in all.iter().filter(|series| timeline.run.has(series.id.track)) {
            if let Some(counter) = id.counter {
                let (process, _) = timeline.run.track(id.track);
                self.by_name.entry(counter.name(process).into()).or_default().push(id);
            }
        }
        if !self.by_name.contains_key(&self.chosen) {
            self.chosen = self.by_name.keys().next().cloned().unwrap_or_default();
        }
    }

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::CounterMap> {
        Some(request::CounterMap { scope: scope.clone(), series: self.by_name.get(&self.chosen)?.clone() })
    }

    fn can_stand_in(earlier: &request::CounterMap, wanted: &request::CounterMap) -> bool {
        earlier.series.first() == wanted.series.first()
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        if self.by_name.is_empty() {
            return;
        }
        ComboBox::from_id_salt("counter").selected_text(brief(&self.chosen, 32)).show_ui(ui, |ui| {
            for name in self.by_name.keys() {
                if ui.selectable_label(*name == self.chosen, brief(name, 80)).clicked() {
                    self.chosen.clone_from(name);
                }
            }
        });
    }

    fn prepare(&mut self, _: &request::CounterMap, map: &HeatMap) {
        let values = || map.highest.iter().flatten().copied().filter(|value| value.is_finite());
        self.range = values().reduce(f64::min).zip(values().reduce(f64::max)).map(Into::into);
        self.texture = None;
    }

    /// A drag zooms the timeline.
    fn ui(
        &mut self,
        ui: &mut Ui,
        map: &HeatMap,
        context: &PanelContext<request::CounterMap>,
    ) -> Option<Action> {
        let Some(range) = self.range.filter(|_| map.highest.len() == map.blocks.len()) else {
            ui.weak("The counter has no value here.");
            return None;
        };
        let palette = Palette::of(ui.ctx().theme());
        self.texture.take_if(|(background, _)| *background != palette.canvas);
        let (_, texture) = self.texture.get_or_insert_with(|| {
            (
                palette.canvas,
                ui.ctx().load_texture("counter", image_of(map, range, palette), TextureOptions::NEAREST),
            )
        });
        let viewport = context.viewport;
        let chart = TimeChart::new(ui, viewport, "Heat map");
        let plot = chart.plot;
        // The map may stand in for one of another time, so its ends may be far outside the plot.
        let x_of =
            |time| plot.left() + viewport.time.position_of(time) as f32 * viewport.geometry.plot.width();
        let rect = Rect::from_x_y_ranges(x_of(map.time.start)..=x_of(map.time.end), plot.y_range());
        let painter = ui.painter_at(plot);
        painter.rect_filled(plot, 0, palette.canvas);
        painter.image(texture.id(), rect, Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)), Color32::WHITE);
        paint_axes(ui, &chart, map, range, palette);

        if let Some(pointer) = chart.response.hover_pos().filter(|&pointer| rect.contains(pointer)) {
            let place = (pointer - rect.min) / rect.size();
            let row = ((place.y * map.blocks.len() as f32) as usize).min(map.blocks.len() - 1);
            let values = &map.highest[row];
            let text = match values.get((place.x * values.len() as f32) as usize) {
                Some(value) if !value.is_nan() => {
                    format!("Highest here on {}: {}", name_of_block(&map.blocks[row]), short_number(*value))
                }
                _ => format!("No value here on {}", name_of_block(&map.blocks[row])),
            };
            chart.response.clone().on_hover_text_at_pointer(text);
        }
        chart.zoom_to_drag(ui, viewport)
    }
}

fn image_of(map: &HeatMap, [least, most]: [f64; 2], palette: &Palette) -> ColorImage {
    let columns = map.highest.iter().map(Vec::len).min().unwrap_or(0).max(1);
    let color_of = |value: Option<&f64>| match value {
        Some(value) if !value.is_nan() && most > least => {
            heat_color(((value - least) / (most - least)) as f32, palette)
        }
        Some(value) if !value.is_nan() => heat_color(0.5, palette),
        _ => palette.canvas,
    };
    let pixels = map.highest.iter().flat_map(|row| (0..columns).map(|column| color_of(row.get(column))));
    ColorImage::new([columns, map.highest.len()], pixels.collect())
}

/// Paints the scale of colours, and then the ranks, at the left of the map.
fn paint_axes(ui: &Ui, chart: &TimeChart, map: &HeatMap, range: [f64; 2], palette: &Palette) {
    let [least, most] = range.map(short_number);
    paint_color_scale(
        ui.painter(),
        chart.whole.with_max_x(chart.whole.left() + 9.0),
        [&least, &most],
        palette,
    );
    let plot = chart.plot;
    let row_height = plot.height() / map.blocks.len() as f32;
    for (row, block) in
        map.blocks.iter().enumerate().step_by(label_step(map.blocks.len(), plot.height(), 13.0))
    {
        let middle = plot.top() + row as f32 * row_height + row_height.max(12.0) / 2.0;
        let rank = block
            .first()
            .map_or(String::new(), |rank| if row == 0 { format!("rank {rank}") } else { rank.to_string() });
        paint_axis_label(ui.painter(), pos2(plot.left() - 5.0, middle), Align2::RIGHT_CENTER, &rank, palette);
    }
}
