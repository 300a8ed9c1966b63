//! Zooming and panning with the wheel, a drag, and the keys that act while they are held.

use egui::{CursorIcon, Key, PointerButton, Response, Ui, vec2};

use super::keys::seconds_held;
use crate::timeline::viewport::{Geometry, Viewport};

/// A held key zooms by `e` this many times a second.
const ZOOM_RATE: f64 = 4.0;
/// A held key pans this many widths a second.
const PAN_RATE: f64 = 1.25;
/// Scrolling by this many points with Alt doubles the height of a dense layout.
const WHEEL_POINTS_PER_DOUBLING: f32 = 100.0;

/// Zooms and pans in time. `plot` is the response of the plot's area.
pub fn move_in_time(ui: &Ui, plot: &Response, viewport: &mut Viewport, has_keys: bool) {
    let geometry = &viewport.geometry;
    let view = &mut viewport.time;
    let before = *view;
    let width = f64::from(geometry.plot.width());
    let anchor = match ui.pointer_hover_pos() {
        Some(pointer) if geometry.whole.contains(pointer) => geometry.position_at(pointer.x).clamp(0.0, 1.0),
        _ => 0.5,
    };
    if ui.rect_contains_pointer(geometry.body) {
        // A pinch comes as a zoom, like Ctrl and the wheel.
        let zoom = ui.input(|input| input.zoom_delta());
        let sideways = ui.input(|input| input.smooth_scroll_delta.x);
        view.zoom(f64::from(zoom).powi(2), anchor);
        view.pan(-f64::from(sideways) / width);
    }
    if plot.dragged_by(PointerButton::Secondary) || plot.dragged_by(PointerButton::Middle) {
        view.pan(-f64::from(plot.drag_delta().x) / width);
        ui.scroll_with_delta(vec2(0.0, plot.drag_delta().y));
        ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
    }
    if has_keys {
        let inwards = seconds_held(ui, Key::W) - seconds_held(ui, Key::S);
        let later = seconds_held(ui, Key::D) - seconds_held(ui, Key::A);
        view.zoom((inwards * ZOOM_RATE).exp(), anchor);
        view.pan(later * PAN_RATE);
    }
    if *view != before {
        viewport.record_move(Some(ui.input(|input| input.time)));
    }
}

/// One frame's zoom in rank, which stretches a dense layout.
pub struct RankZoom {
    /// By how many doublings the layout grows.
    pub doublings: f32,
    /// What stays put: the distance on the screen from the top of the rows that scroll.
    pub anchor_offset: f32,
}

/// The zoom in rank that the keys and the wheel ask for in this frame, if any.
pub fn rank_zoom(ui: &Ui, geometry: &Geometry, has_keys: bool) -> Option<RankZoom> {
    let pointer = ui.pointer_hover_pos().filter(|&pointer| geometry.body.contains(pointer));
    let by_keys =
        if has_keys { (seconds_held(ui, Key::E) - seconds_held(ui, Key::Q)) * ZOOM_RATE } else { 0.0 };
    let has_wheel = pointer.is_some() && ui.input(|input| input.modifiers.alt);
    let wheel_points = if has_wheel { ui.input(|input| input.smooth_scroll_delta.y) } else { 0.0 };
    if by_keys == 0.0 && wheel_points == 0.0 {
        return None;
    }
    let anchor_offset = match pointer {
        Some(pointer) => pointer.y - geometry.body.top() - geometry.pinned_height,
        None => geometry.scrolled().span() / 2.0,
    };
    Some(RankZoom { doublings: by_keys as f32 + wheel_points / WHEEL_POINTS_PER_DOUBLING, anchor_offset })
}
