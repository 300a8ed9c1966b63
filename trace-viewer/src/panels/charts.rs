//! The pieces that the charts share: keys, axes and scales of colour.

use egui::{
    Align2, Color32, FontId, Mesh, Painter, Pos2, Rangef, Rect, Response, RichText, Role, Sense, Ui,
    WidgetInfo, pos2,
};
use trace_analysis::profiles::NsByRole;
use trace_analysis::{Ranks, RoleGroup, RoleSums, RoleTimes};
use trace_core::text::brief;
use trace_report::units::{duration, percent};
use trace_report::wording;

use super::panel::Action;
use crate::theme::{Palette, role_color};
use crate::timeline::Viewport;
use crate::widgets::swatch;

const AXIS_FONT: FontId = FontId::proportional(11.0);
/// A smaller share would be printed as 0.0%.
const VISIBLE_SHARE: f64 = 0.0005;

/// Paints a label of an axis, and returns where it is.
pub fn paint_axis_label(
    painter: &Painter,
    position: Pos2,
    anchor: Align2,
    text: &str,
    palette: &Palette,
) -> Rect {
    painter.text(position, anchor, text, AXIS_FONT, palette.weak)
}

/// Every so many of `count` things get a label, if they share `length` points and labels need `spacing`.
pub fn label_step(count: usize, length: f32, spacing: f32) -> usize {
    ((spacing * count as f32 / length.max(1.0)).ceil() as usize).next_power_of_two()
}

/// A block of ranks in words.
pub fn name_of_block(block: &[u32]) -> String {
    brief(&wording::ranks(&Ranks::from_iter(block.iter().copied())), 30)
}

/// The sum of all groups' times.
pub fn total_ns(times: &NsByRole) -> u64 {
    times.iter().copied().fold(0, u64::saturating_add)
}

/// The sum of several times for each group.
pub fn sum_by_role<'a>(all: impl Iterator<Item = &'a NsByRole>) -> NsByRole {
    let mut sums = NsByRole::default();
    for times in all {
        for (sum, &ns) in sums.iter_mut().zip(times) {
            *sum = sum.saturating_add(ns);
        }
    }
    sums
}

/// The groups that have a visible part of `times`, each with its time and its share, from the largest.
fn visible_groups(times: &NsByRole) -> Vec<(RoleGroup, u64, f64)> {
    let all_ns = total_ns(times).max(1) as f64;
    let mut groups = Vec::from_iter(
        RoleGroup::ALL.into_iter().zip(times).map(|(group, &ns)| (group, ns, ns as f64 / all_ns)),
    );
    groups.retain(|&(.., share)| share >= VISIBLE_SHARE);
    groups.sort_by_key(|&(_, ns, _)| std::cmp::Reverse(ns));
    groups
}

/// Adds a row with each group's colour and share.
pub fn role_key_ui(ui: &mut Ui, times: &NsByRole) {
    let palette = Palette::of(ui.ctx().theme());
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        for (group, _, share) in visible_groups(times) {
            swatch(ui, role_color(group, palette));
            ui.label(RichText::new(format!("{} {}", group.label(), percent(share))).small());
            ui.add_space(8.0);
        }
    });
}

/// Each group's time and share, for a tooltip: `waits 3.00 ms (30.0%), …`.
pub fn describe_roles(times: &NsByRole, separator: &str) -> String {
    let describe = |(group, ns, share): (RoleGroup, u64, f64)| {
        format!("{} {} ({})", group.label(), duration(ns), percent(share))
    };
    Vec::from_iter(visible_groups(times).into_iter().map(describe)).join(separator)
}

/// Adds a stacked bar to `mesh`. `part_at` gives the rectangle between two parts of `full_ns`.
pub fn add_stack(
    mesh: &mut Mesh,
    times: &NsByRole,
    full_ns: f64,
    colors: &[Color32],
    part_at: impl Fn(Rangef) -> Rect,
) {
    let mut below_ns = 0.0;
    for (&ns, &color) in times.iter().zip(colors).filter(|&(&ns, _)| ns > 0) {
        let parts = Rangef::new((below_ns / full_ns) as f32, ((below_ns + ns as f64) / full_ns) as f32);
        mesh.add_colored_rect(part_at(parts), color);
        below_ns += ns as f64;
    }
}

/// The choice between the threads' time and the devices', for a run that has both.
#[derive(Default)]
pub struct SideChoice {
    wants_devices: bool,
    has_devices: bool,
}

impl SideChoice {
    pub fn note_answer(&mut self, times: &RoleTimes) {
        self.has_devices = !times.devices.by_rank.is_empty();
    }

    pub fn shows_devices(&self) -> bool {
        self.wants_devices && self.has_devices
    }

    pub fn sums_of<'a>(&self, times: &'a RoleTimes) -> &'a RoleSums {
        if self.shows_devices() { &times.devices } else { &times.threads }
    }

    pub fn ui(&mut self, ui: &mut Ui) {
        if self.has_devices {
            ui.radio_value(&mut self.wants_devices, false, "Threads");
            ui.radio_value(&mut self.wants_devices, true, "GPUs")
                .on_hover_text("Work that overlaps on several streams all counts");
        }
    }
}

/// The colour of `part`, from 0 to 1, in a heat map. Any value at all stands out from the background.
pub fn heat_color(part: f32, palette: &Palette) -> Color32 {
    palette.heat(0.12 + 0.88 * part)
}

/// Paints an upright scale of [`heat_color`] in `bar`, with the values of its ends at its right.
pub fn paint_color_scale(painter: &Painter, bar: Rect, [least, most]: [&str; 2], palette: &Palette) {
    const STEPS: usize = 32;
    let mut mesh = Mesh::default();
    for step in 0..STEPS {
        let y_at = |step: usize| bar.bottom() - bar.height() * step as f32 / STEPS as f32;
        let color = heat_color(step as f32 / (STEPS - 1) as f32, palette);
        mesh.add_colored_rect(Rect::from_x_y_ranges(bar.x_range(), y_at(step + 1)..=y_at(step)), color);
    }
    painter.add(mesh);
    paint_axis_label(painter, pos2(bar.right() + 5.0, bar.top()), Align2::LEFT_TOP, most, palette);
    paint_axis_label(painter, pos2(bar.right() + 5.0, bar.bottom()), Align2::LEFT_BOTTOM, least, palette);
}

/// A chart that lies under the timeline's plot, with each time at the same place.
pub struct TimeChart {
    /// The room that the panel has left.
    pub whole: Rect,
    /// The part of that which is under the timeline's plot.
    pub plot: Rect,
    pub response: Response,
}

impl TimeChart {
    /// Takes the rest of `ui`. Screen readers call the chart `name`.
    pub fn new(ui: &Ui, viewport: &Viewport, name: &str) -> Self {
        let whole = ui.available_rect_before_wrap();
        let x = viewport.geometry.plot.x_range().intersection(ui.clip_rect().x_range());
        let plot = Rect::from_x_y_ranges(x, whole.y_range());
        let response = ui.interact(plot, ui.scope_id().with(name), Sense::drag());
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, name));
        Self { whole, plot, response }
    }

    /// Tints the range of a drag. At its end, zooms the timeline to it.
    pub fn zoom_to_drag(&self, ui: &Ui, viewport: &Viewport) -> Option<Action> {
        /// A shorter drag is a slip.
        const LEAST_WIDTH: f32 = 4.0;
        let response = &self.response;
        let pointer = response.interact_pointer_pos()?;
        // The press is forgotten by the frame in which the drag ends, so egui's memory keeps it.
        if let Some(origin) = ui.input(|input| input.pointer.press_origin()) {
            ui.data_mut(|data| data.insert_temp(response.id, origin.x));
        }
        let origin_x: f32 = ui.data(|data| data.get_temp(response.id))?;
        let x = Rangef::new(origin_x, pointer.x).as_positive().intersection(self.plot.x_range());
        let accent = Palette::of(ui.ctx().theme()).accent;
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(x, self.plot.y_range()),
            0,
            accent.gamma_multiply(0.25),
        );
        let time = viewport.time_at(x.min)..viewport.time_at(x.max);
        (response.drag_stopped() && x.span() >= LEAST_WIDTH).then_some(Action::ShowTime(time))
    }
}
