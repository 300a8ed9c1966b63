//! Small pieces of interface that several parts of the window share.

use std::sync::Arc;

use egui::epaint::text::{LayoutJob, TextFormat, TextWrapping};
use egui::{
    Color32, Event, FontId, Frame, Galley, Key, Label, Margin, Painter, Pos2, Rangef, Rect, Response,
    RichText, ScrollArea, Sense, Shape, Stroke, Ui, Vec2, pos2, vec2,
};
use trace_core::text::printable;
use trace_report::units::count;
use trace_report::wording::shorter_labels;

use crate::theme::SampledColors;

/// What stands between the parts of a line of facts.
pub const SEPARATOR: &str = "  ·  ";

/// No text is laid out in less room than so many times its font's size.
const MIN_WIDTH_IN_SIZES: f32 = 1.5;

/// A count with its noun, such as "1 call" or "1,200 calls".
pub fn counted(number: u64, singular: &str, plural: &str) -> String {
    let noun = if number == 1 { singular } else { plural };
    format!("{} {noun}", count(number))
}

/// Paints one line of text within `x`, centred on `y`, and cuts it short with an ellipsis where needed.
///
/// The text may come from a trace, with any length and any characters. Returns where the text ends, which is
/// `x.max` if it did not fit.
pub fn paint_fitted_text(painter: &Painter, text: &str, x: Rangef, y: f32, size: f32, color: Color32) -> f32 {
    let Some(galley) = fitted(painter, text, x.span(), TextFormat::simple(FontId::proportional(size), color))
    else {
        return x.max;
    };
    let end = if galley.elided { x.max } else { x.min + galley.size().x };
    painter.galley(pos2(x.min, y - galley.size().y / 2.0), galley, color);
    end
}

/// One line of text that is no wider than `width`, unless too little of it fits.
fn fitted(painter: &Painter, text: &str, width: f32, format: TextFormat) -> Option<Arc<Galley>> {
    const NARROWEST_LETTER: f32 = 2.0;
    if width < MIN_WIDTH_IN_SIZES * format.font_id.size {
        return None;
    }
    // A name may be very long, so only the letters that could fit are laid out.
    let most_letters = (width / NARROWEST_LETTER) as usize;
    let text = match text.char_indices().nth(most_letters) {
        Some((end, _)) => &text[..end],
        None => text,
    };
    let mut layout = LayoutJob::single_section(printable(text).into(), format);
    layout.break_on_newline = false;
    let mut galley = painter.layout_job(layout.clone());
    if galley.size().x > width {
        layout.wrap = TextWrapping::truncate_at_width(width.floor());
        galley = painter.layout_job(layout);
    }
    // An ellipsis alone says nothing.
    if galley.elided && galley.rows.first().is_none_or(|row| row.glyphs.len() < 3) {
        return None;
    }
    Some(galley)
}

/// Lays out the longest of a name's [`shorter_labels`] that fits `width`, or else the start of the shortest.
pub fn span_label(
    painter: &Painter,
    name: &str,
    width: f32,
    size: f32,
    color: Color32,
) -> Option<Arc<Galley>> {
    shortened(painter, "", name, width, TextFormat::simple(FontId::proportional(size), color))
}

/// Like [`span_label`] for a sampled function, after `prefix` and in the italics that mark an estimate.
pub fn sampled_label(
    painter: &Painter,
    prefix: &str,
    name: &str,
    width: f32,
    size: f32,
    color: Color32,
) -> Option<Arc<Galley>> {
    let format = TextFormat { italics: true, ..TextFormat::simple(FontId::proportional(size), color) };
    shortened(painter, prefix, name, width, format)
}

fn shortened(
    painter: &Painter,
    prefix: &str,
    name: &str,
    width: f32,
    format: TextFormat,
) -> Option<Arc<Galley>> {
    /// Hardly any name has letters that are narrower than this part of the font's size, on average.
    const NARROW_LETTER: f32 = 0.36;
    if width < MIN_WIDTH_IN_SIZES * format.font_id.size {
        return None;
    }
    let most_letters = (width / (NARROW_LETTER * format.font_id.size)) as usize;
    let labels = shorter_labels(name);
    let (shortest, longer) = labels.split_last()?;
    let fit = |label: &str| fitted(painter, &format!("{prefix}{label}"), width, format.clone());
    let may_fit = longer.iter().filter(|label| label.chars().count() <= most_letters);
    may_fit.filter_map(|label| fit(label)).find(|galley| !galley.elided).or_else(|| fit(shortest))
}

/// Paints a line that has been laid out, from `left` and centred on `y`. Returns where it is.
pub fn paint_line(painter: &Painter, galley: Arc<Galley>, left: f32, y: f32, color: Color32) -> Rect {
    let rect = Rect::from_min_size(pos2(left, y - galley.size().y / 2.0), galley.size());
    painter.galley(rect.min, galley, color);
    rect
}

/// A small triangle that points along the unit vector `toward`.
pub fn triangle(center: Pos2, toward: Vec2, color: Color32) -> Shape {
    let base = center - 2.0 * toward;
    let side = 4.0 * toward.rot90();
    let tip = center + 3.0 * toward;
    Shape::convex_polygon(vec![base + side, tip, base - side], color, Stroke::NONE)
}

/// Adds a label that is cut short to fit its row, or nothing if that has no room left.
pub fn label_if_room(ui: &mut Ui, text: RichText) {
    // With less room, even the ellipsis would lie on the buttons.
    if ui.available_width() > 30.0 {
        ui.add(Label::new(text).truncate());
    }
}

/// Adds a paragraph of advice, in which the commands between backticks are set as code.
pub fn advice_ui(ui: &mut Ui, text: &str, color: Color32) {
    let mut layout = LayoutJob::default();
    for (index, piece) in text.split('`').enumerate() {
        let is_code = index % 2 == 1;
        let font = if is_code { FontId::monospace(11.5) } else { FontId::proportional(12.5) };
        layout.append(piece, 0.0, TextFormat::simple(font, color));
    }
    ui.add(Label::new(layout).wrap());
}

/// Adds a square of a region's colour.
pub fn swatch(ui: &mut Ui, color: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(rect, 2, color);
}

/// Adds a square that looks like a sampled function's box.
pub fn sampled_swatch(ui: &mut Ui, SampledColors { fill, edge }: SampledColors) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect(rect, 2, fill, (1.0, edge), egui::StrokeKind::Inside);
}

/// The background of a part of the window, with margins of `x` and `y` points.
pub fn padded(ui: &Ui, x: i8, y: i8) -> Frame {
    Frame::new().fill(ui.visuals().panel_fill).inner_margin(Margin::symmetric(x, y))
}

/// A vertical scroll area that takes exactly the room that is left, however little that is.
pub fn filling_scroll_area() -> ScrollArea {
    ScrollArea::vertical().auto_shrink(false).min_scrolled_height(0.0)
}

/// Gives a widget a name that only screen readers and tests see.
pub fn set_accessible_name(response: &Response, name: &str) {
    response.ctx.accesskit_node_builder(response.id, |node| node.set_label(name));
}

/// Whether the user has just pressed Enter in a text field.
pub fn was_submitted(ui: &Ui, field: &Response) -> bool {
    field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter))
}

/// Whether `symbol` was typed in this frame outside any text field, whichever keys gave it.
pub fn was_typed(ui: &Ui, symbol: &str) -> bool {
    let is_symbol = |event: &Event| matches!(event, Event::Text(text) if text == symbol);
    !ui.text_edit_focused() && ui.input(|input| input.events.iter().any(is_symbol))
}
