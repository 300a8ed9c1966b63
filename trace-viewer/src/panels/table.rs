//! A table of a name and some figures.

use egui::{Align, Button, CursorIcon, Layout, RichText, Sense, Ui, vec2};
use egui_extras::{Column, TableBuilder};

use super::Action;
use crate::look::arrow;

const NAME_WIDTH: f32 = 150.0;

/// A column's title and its width.
pub type Heading = (&'static str, f32);

/// What was clicked.
#[derive(Default)]
pub struct Clicks {
    pub column: Option<usize>,
    pub action: Option<Action>,
}

/// The contents of a table. Column 0 has the names, and takes the width that the others leave.
pub trait Contents {
    fn rows(&self) -> usize;
    /// The region that a row is about.
    fn region(&self, row: usize) -> &str;
    fn cell(&mut self, ui: &mut Ui, row: usize, column: usize);
}

/// `sorted` is the column that the rows are sorted by, and whether its arrow points down, if they can be sorted.
/// The rows of the region `lit` stand out. A click picks a row's region, and a double click goes to it.
pub fn show(
    ui: &mut Ui,
    headings: &[Heading],
    sorted: Option<(usize, bool)>,
    lit: Option<&str>,
    contents: &mut impl Contents,
) -> Clicks {
    // Part of a number would be a wrong number, so a column shows whole or not at all.
    let (gap, mut clicks) = (ui.spacing().item_spacing.x, Clicks::default());
    let mut room = ui.available_width() - NAME_WIDTH - gap;
    let fits = |(_, width): &&Heading| {
        room -= width + gap;
        room >= 0.0
    };
    let headings = &headings[..1 + headings[1..].iter().take_while(fits).count()];
    let layout = |column| {
        if column == 0 { Layout::left_to_right(Align::Center) } else { Layout::right_to_left(Align::Center) }
    };
    let table =
        TableBuilder::new(ui).id_salt((headings[0].0, headings.len())).striped(true).sense(Sense::click());
    let table = table
        .auto_shrink(false)
        .min_scrolled_height(0.0)
        .cell_layout(layout(0))
        .column(Column::remainder().at_least(NAME_WIDTH).clip(true));
    let table = headings[1..].iter().fold(table, |table, &(_, width)| table.column(Column::exact(width)));
    let table = table.header(20.0, |mut row| {
        for (column, &(title, _)) in headings.iter().enumerate() {
            row.col(|ui| {
                if ui
                    .with_layout(layout(column), |ui| {
                        heading(ui, title, sorted.map(|by| (by.0 == column).then_some(by.1)))
                    })
                    .inner
                {
                    clicks.column = Some(column);
                }
            });
        }
    });
    table.body(|body| {
        body.rows(19.0, contents.rows(), |mut row| {
            let index = row.index();
            row.set_selected(lit == Some(contents.region(index)));
            for column in 0..headings.len() {
                row.col(|ui| drop(ui.with_layout(layout(column), |ui| contents.cell(ui, index, column))));
            }
            if row.response().clicked() {
                let action = if row.response().double_clicked() { Action::GoToLongest } else { Action::Pick };
                clicks.action = Some(action(contents.region(index).into()));
            }
        });
    });
    clicks
}

/// Whether it was clicked.
fn heading(ui: &mut Ui, title: &str, sorting: Option<Option<bool>>) -> bool {
    let Some(sorting) = sorting else { return ui.weak(title).clicked() };
    let text = if sorting.is_some() { RichText::new(title) } else { RichText::new(title).weak() };
    let clicked = ui.add(Button::new(text).frame(false)).on_hover_cursor(CursorIcon::PointingHand).clicked();
    if let Some(is_down) = sorting {
        let center = ui.allocate_space(vec2(8.0, 8.0)).1.center();
        ui.painter().add(arrow(
            center,
            vec2(0.0, if is_down { 1.0 } else { -1.0 }),
            ui.visuals().text_color(),
        ));
    }
    clicked
}

/// Draws `share` of the cell's width under it, and writes it at the left.
pub fn share_bar(ui: &mut Ui, share: f64, color: egui::Color32) {
    let cell = ui.max_rect();
    let bar =
        cell.with_max_x(cell.left() + cell.width() * share.min(1.0) as f32).with_min_y(cell.bottom() - 2.0);
    ui.painter().rect_filled(bar, 0, color);
    ui.with_layout(Layout::left_to_right(Align::Center), |ui| ui.weak(trace_analysis::units::percent(share)));
}
