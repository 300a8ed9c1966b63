//! The text fields among the controls.

use egui::{Id, Response, TextEdit, Ui};

use crate::widgets::set_accessible_name;

/// A field whose `name` is its hint, its id, and what screen readers call it. Invalid text is in the warning colour.
pub fn field_ui(ui: &mut Ui, name: &'static str, text: &mut String, width: f32, is_valid: bool) -> Response {
    let color = if is_valid { None } else { Some(ui.visuals().warn_fg_color) };
    let field = TextEdit::singleline(text)
        .desired_width(width)
        .id(Id::unique(name))
        .hint_text(name)
        .text_color_opt(color)
        .margin([6, 4]);
    let response = ui.add(field);
    set_accessible_name(&response, name);
    response
}
