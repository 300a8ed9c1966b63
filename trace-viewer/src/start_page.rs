//! What the window shows while no run is open: a place to drop one, the recent ones, and the demo.

use egui::{
    Align, Button, CursorIcon, Frame, Label, Layout, RichText, Role, Sense, Shape, Stroke, Ui, UiBuilder,
    WidgetInfo, vec2,
};
use trace_core::text::brief;
use trace_source::RunLocation;

use crate::preferences::{RecentRun, unix_seconds};
use crate::theme::Palette;
use crate::widgets::{counted, filling_scroll_area};

const WIDTH: f32 = 620.0;

/// What the user has asked for.
pub enum StartChoice {
    /// The dialog that picks a trace.
    Browse,
    Demo,
    Recent(RunLocation),
}

/// Fills `ui`. The demo is offered if `has_demo`.
pub fn ui(ui: &mut Ui, recent_runs: &[RecentRun], has_demo: bool) -> Option<StartChoice> {
    let whole = ui.max_rect();
    let column = whole.shrink2(vec2(((whole.width() - WIDTH) / 2.0).max(0.0), 0.0));
    let mut ui = ui.new_child(UiBuilder::new().max_rect(column));
    let scrolled = filling_scroll_area().show(&mut ui, |ui| {
        ui.add_space(((whole.height() - 360.0 - 46.0 * recent_runs.len() as f32) / 2.5).max(12.0));
        ui.label(RichText::new("rtrace").size(36.0));
        ui.weak("Where every nanosecond of a parallel program went, and what to fix.");
        ui.add_space(16.0);
        let mut choice = drop_target_ui(ui, has_demo);
        ui.add_space(10.0);
        ui.horizontal(|ui| {
            ui.weak("To make a trace:");
            ui.add(
                Label::new(RichText::new("mpirun -n 4 rtrace record -o run ./your-program").monospace())
                    .selectable(true),
            );
        });
        if !recent_runs.is_empty() {
            ui.add_space(18.0);
            ui.label(RichText::new("Recent runs").size(15.0));
        }
        for recent in recent_runs {
            if recent_run_ui(ui, recent) {
                choice = Some(StartChoice::Recent(recent.location.clone()));
            }
        }
        choice
    });
    scrolled.inner
}

/// A box with a dashed border, which lights up while a file is dragged over the window.
fn drop_target_ui(ui: &mut Ui, has_demo: bool) -> Option<StartChoice> {
    const BUTTON_SIZE: [f32; 2] = [150.0, 30.0];
    let palette = Palette::of(ui.ctx().theme());
    let is_hovered = ui.input(|input| !input.raw.hovered_files.is_empty());
    let fill = if is_hovered { palette.heading_fill(true) } else { palette.canvas };
    let mut choice = None;
    let target = Frame::new().fill(fill).inner_margin(vec2(16.0, 30.0)).show(ui, |ui| {
        ui.vertical_centered(|ui| {
            ui.label(RichText::new("Drop a trace or a run's folder here").size(17.0));
            ui.weak("rtrace's own, OTF2, Chrome JSON from PyTorch and others, or Nsight Systems' SQLite");
        });
        ui.add_space(14.0);
        ui.horizontal(|ui| {
            let buttons = if has_demo { 2.0 } else { 1.0 };
            ui.add_space(((ui.available_width() - buttons * (BUTTON_SIZE[0] + 4.0)) / 2.0).max(0.0));
            if ui.add_sized(BUTTON_SIZE, Button::new("Open a trace…").selected(true)).clicked() {
                choice = Some(StartChoice::Browse);
            }
            if has_demo && ui.add_sized(BUTTON_SIZE, Button::new("Run the demo")).clicked() {
                choice = Some(StartChoice::Demo);
            }
        });
    });
    let rect = target.response.rect.shrink(0.5);
    let corners =
        [rect.left_top(), rect.right_top(), rect.right_bottom(), rect.left_bottom(), rect.left_top()];
    let border = Stroke::new(1.0, if is_hovered { palette.accent } else { palette.weak });
    ui.painter().extend(Shape::dashed_line(&corners, border, 6.0, 5.0));
    choice
}

/// Returns whether the run was clicked.
fn recent_run_ui(ui: &mut Ui, recent: &RecentRun) -> bool {
    let palette = Palette::of(ui.ctx().theme());
    let title = brief(&recent.location.title(), 80);
    let place = brief(&recent.location.words().join(" "), 300);
    let background = ui.painter().add(Shape::Noop);
    let contents = Frame::new().inner_margin(vec2(10.0, 4.0)).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        ui.horizontal(|ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.label(RichText::new(age_in_words(recent.opened_unix_s)).small().weak());
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.add(Label::new(RichText::new(&title).color(palette.accent)).truncate());
                    ui.add(Label::new(brief(&recent.description, 200)).truncate());
                });
            });
        });
        ui.add(Label::new(RichText::new(&place).small().weak()).truncate());
    });
    let rect = contents.response.rect;
    let response = ui.interact(rect, ui.scope_id().with(&place), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Open {title} again")));
    if response.hovered() {
        ui.painter().set(background, Shape::rect_filled(rect, 6, palette.raised));
    }
    response.on_hover_cursor(CursorIcon::PointingHand).clicked()
}

fn age_in_words(then_unix_s: u64) -> String {
    let minutes = unix_seconds().saturating_sub(then_unix_s) / 60;
    let age = match minutes {
        0 => return "just now".into(),
        1..60 => counted(minutes, "minute", "minutes"),
        60..1440 => counted(minutes / 60, "hour", "hours"),
        _ => counted(minutes / 1440, "day", "days"),
    };
    format!("{age} ago")
}
