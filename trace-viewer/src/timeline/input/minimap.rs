//! Clicking and dragging in the strip above the ruler.

use egui::{CursorIcon, Role, Sense, Ui, WidgetInfo};
use trace_core::RunNs;

use crate::timeline::viewport::Viewport;

/// A click or a drag moves the view there. With the whole run in view, a drag zooms to its range.
pub fn interact(ui: &Ui, viewport: &mut Viewport) {
    let strip = viewport.geometry.minimap_strip();
    let response = ui.interact(strip, ui.scope_id().with("minimap"), Sense::click_and_drag());
    response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Minimap"));
    let response = response.on_hover_cursor(CursorIcon::ResizeHorizontal);
    let Some(pointer) = response.interact_pointer_pos() else { return };

    let view = &mut viewport.time;
    let whole_run = view.whole_run();
    let time_at =
        |x: f32| whole_run.time_at(f64::from((strip.x_range().clamp(x) - strip.left()) / strip.width()));
    // For the length of a drag, egui's memory holds the time at which it began, if it is a drag that zooms.
    if response.drag_started() {
        let shows_whole_run = view.ends() == (None, None);
        let origin = if shows_whole_run { ui.input(|input| input.pointer.press_origin()) } else { None };
        let zoom_start: Option<RunNs> = origin.map(|origin| time_at(origin.x));
        ui.data_mut(|data| data.insert_temp(response.id, zoom_start));
    }
    let zoom_start = ui.data(|data| data.get_temp::<Option<RunNs>>(response.id)).flatten();
    let is_drag = response.dragged() || response.drag_stopped();
    let time = time_at(pointer.x);
    match zoom_start {
        Some(start) if is_drag => view.show(start.min(time), start.max(time)),
        _ => view.pan(view.position_of(time) - 0.5),
    }
}
