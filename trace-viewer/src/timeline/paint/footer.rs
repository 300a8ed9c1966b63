//! The strip under the rows: the key to their colours at the left, and the frame's notes at the right.

use egui::{Color32, FontId, Painter, Rangef, Rect, pos2, vec2};
use trace_analysis::RoleGroup;
use trace_source::Layout;

use super::notes::Notes;
use crate::theme::{STATE_NAMES, role_color};
use crate::timeline::scene::Scene;
use crate::widgets::{SEPARATOR, paint_fitted_text, paint_line};

const FONT_SIZE: f32 = 11.0;
const SWATCH_SIZE: f32 = 9.0;
const GAP: f32 = 10.0;

/// One entry of the key. One with no colour is a remark.
type Key = (Option<Color32>, &'static str);

/// Paints the notes, and as much of the key as they leave room for.
pub fn paint_footer(painter: &Painter, scene: &Scene, notes: &Notes) {
    let palette = scene.palette;
    let footer = scene.geometry().footer();
    let painter = painter.with_clip_rect(footer);
    painter.rect_filled(footer.with_max_y(footer.top() + scene.geometry().pixel()), 0, palette.line);
    let layout = |text: String| painter.layout_no_wrap(text, FontId::proportional(FONT_SIZE), palette.weak);
    let middle = footer.center().y;
    let mut room = footer.x_range().shrink(GAP);
    if !notes.texts.is_empty() {
        let text = notes.texts.join(SEPARATOR);
        let left = (room.max - layout(text.clone()).size().x - 1.0).floor().max(room.min);
        paint_fitted_text(&painter, &text, Rangef::new(left, room.max), middle, FONT_SIZE, palette.weak);
        room.max = left - GAP;
    }
    for (color, name) in keys_of(scene, notes) {
        let galley = layout(name.into());
        let text_left = if color.is_some() { room.min + SWATCH_SIZE + 4.0 } else { room.min };
        if text_left + galley.size().x > room.max {
            break;
        }
        if let Some(color) = color {
            let corner = pos2(room.min, (middle - SWATCH_SIZE / 2.0).round());
            painter.rect_filled(Rect::from_min_size(corner, vec2(SWATCH_SIZE, SWATCH_SIZE)), 2, color);
        }
        room.min = (paint_line(&painter, galley, text_left, middle, palette.weak).right() + GAP).round();
    }
}

/// The key, from its most telling entry.
fn keys_of(scene: &Scene, notes: &Notes) -> Vec<Key> {
    let palette = scene.palette;
    if scene.rows.layout == Layout::Stragglers {
        return vec![(Some(palette.heat(0.0)), "in MPI or OpenMP"), (Some(palette.hot), "at work")];
    }
    let mut keys = Vec::new();
    for &group in scene.roles {
        // A collapsed process has only categories, and all of MPI is one.
        let is_mpi = matches!(group, RoleGroup::PointToPoint | RoleGroup::Collective | RoleGroup::StartUp);
        let key = match group {
            _ if is_mpi && scene.rows.layout == Layout::Collapsed => (RoleGroup::PointToPoint, "MPI"),
            RoleGroup::Wait if scene.rows.layout == Layout::Collapsed => continue,
            RoleGroup::OtherMpi | RoleGroup::Tracer => continue,
            _ => (group, group.label()),
        };
        let key = (Some(role_color(key.0, palette)), key.1);
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    if notes.has_estimates {
        keys.push((None, "~ estimated from samples"));
    }
    if notes.has_states {
        keys.extend(palette.states.into_iter().map(Some).zip(STATE_NAMES));
    }
    keys
}
