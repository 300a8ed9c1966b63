//! The messages by their size, with a bar for each power of two.

use egui::{Align2, Rect, Role, Sense, Ui, WidgetInfo, pos2};
use trace_analysis::{RoleGroup, Scope};
use trace_report::units::{count, size};
use trace_source::request::{self, Matrices};

use crate::panels::charts::{label_step, paint_axis_label};
use crate::panels::panel::{Action, Panel, PanelContext};
use crate::theme::{Palette, role_color};
use crate::timeline::Timeline;
use crate::widgets::counted;

const LABEL_HEIGHT: f32 = 15.0;
const MAX_BAR_WIDTH: f32 = 110.0;
/// A label of a bar needs about so many points.
const LABEL_WIDTH: f32 = 46.0;

#[derive(Default)]
pub struct MessageSizesPanel {
    shows_bytes: bool,
}

impl Panel for MessageSizesPanel {
    type Request = request::Traffic;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Traffic> {
        Some(request::Traffic { scope: scope.clone(), with_waits: false })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        ui.radio_value(&mut self.shows_bytes, false, "Count");
        ui.radio_value(&mut self.shows_bytes, true, "Bytes");
    }

    fn ui(&mut self, ui: &mut Ui, matrices: &Matrices, _: &PanelContext<request::Traffic>) -> Option<Action> {
        let by_size = &matrices.traffic.by_size;
        let (Some(&smallest), Some(&largest)) = (by_size.keys().next(), by_size.keys().next_back()) else {
            ui.weak("No point-to-point message is sent here.");
            return None;
        };
        let all_classes = [0].into_iter().chain((0..u64::BITS).map(|power| 1 << power));
        let classes = Vec::from_iter(all_classes.filter(|least| (smallest..=largest).contains(least)));
        let amount_of = |&[messages, bytes]: &[u64; 2]| if self.shows_bytes { bytes } else { messages };
        let most = by_size.values().map(amount_of).max().unwrap_or(0).max(1);

        let palette = Palette::of(ui.ctx().theme());
        let whole = ui.available_rect_before_wrap();
        let plot = whole.shrink2([0.0, LABEL_HEIGHT].into());
        let width = (plot.width() / classes.len() as f32).min(MAX_BAR_WIDTH);
        let step = label_step(1, width, LABEL_WIDTH);
        ui.painter().hline(plot.x_range(), plot.bottom(), (1.0, palette.line));
        for (position, &least) in classes.iter().enumerate() {
            let left = plot.left() + position as f32 * width;
            let column = Rect::from_x_y_ranges(left..=left + width - 3.0, plot.y_range());
            if position % step == 0 {
                paint_axis_label(
                    ui.painter(),
                    pos2(left, plot.bottom() + 2.0),
                    Align2::LEFT_TOP,
                    &power_of_two(least),
                    palette,
                );
            }
            let Some(volume @ &[messages, bytes]) = by_size.get(&least) else { continue };
            let amount = amount_of(volume);
            let top = plot.bottom() - (plot.height() * (amount as f64 / most as f64) as f32).max(2.0);
            ui.painter().rect_filled(column.with_min_y(top), 1, role_color(RoleGroup::PointToPoint, palette));
            if step == 1 || amount == most {
                let figure = if self.shows_bytes { size(amount) } else { count(amount) };
                paint_axis_label(
                    ui.painter(),
                    pos2(column.center().x, top - 1.0),
                    Align2::CENTER_BOTTOM,
                    &figure,
                    palette,
                );
            }
            let sizes = match least {
                0 | 1 => power_of_two(least),
                _ => format!("{} to under {}", power_of_two(least), power_of_two(least.saturating_mul(2))),
            };
            let text =
                format!("{} of {sizes}, {} in all", counted(messages, "message", "messages"), size(bytes));
            let response = ui.interact(column, ui.scope_id().with(position), Sense::hover());
            response.widget_info(|| WidgetInfo::labeled(Role::Label, true, &text));
            response.on_hover_text_at_pointer(text);
        }
        None
    }
}

/// A number of bytes that is 0 or a power of two, in binary units: `64 KiB`.
fn power_of_two(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = bytes.max(1).ilog2() / 10;
    format!("{} {}", bytes >> (10 * unit), UNITS[unit as usize])
}
