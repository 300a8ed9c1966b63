//! The share of the threads in each group of roles, over time.

use egui::{Align2, Mesh, Rect, Ui, pos2};
use trace_analysis::{RoleGroup, RoleTimes, Scope};
use trace_report::units::exact;
use trace_source::request;

use crate::panels::charts::{
    SideChoice, TimeChart, add_stack, describe_roles, paint_axis_label, role_key_ui, sum_by_role, total_ns,
};
use crate::panels::panel::{Action, Panel, PanelContext};
use crate::theme::{Palette, role_color};
use crate::timeline::Timeline;
use crate::widgets::counted;

#[derive(Default)]
pub struct OverTimePanel {
    side: SideChoice,
}

impl Panel for OverTimePanel {
    type Request = request::Roles;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Roles> {
        Some(request::Roles { scope: scope.clone() })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        self.side.ui(ui);
    }

    fn prepare(&mut self, _: &request::Roles, times: &RoleTimes) {
        self.side.note_answer(times);
    }

    /// A drag zooms the timeline.
    fn ui(
        &mut self,
        ui: &mut Ui,
        times: &RoleTimes,
        context: &PanelContext<request::Roles>,
    ) -> Option<Action> {
        let by_bin = &self.side.sums_of(times).by_bin;
        let bins = || times.edges.windows(2).map(|edges| edges[0]..edges[1]).zip(by_bin);
        let most_at_once =
            bins().map(|(time, ns)| total_ns(ns) as f64 / time.end.abs_diff(time.start).max(1) as f64);
        // Clocks that drift may make a bin a little more than full.
        let full = (most_at_once.fold(0.0, f64::max) - 0.01).ceil();
        if full < 1.0 {
            ui.weak("Next to no time is recorded here.");
            return None;
        }
        role_key_ui(ui, &sum_by_role(by_bin.iter()));
        let palette = Palette::of(ui.ctx().theme());
        let viewport = context.viewport;
        let chart = TimeChart::new(ui, viewport, "Shares over time");
        let plot = chart.plot;
        let colors = RoleGroup::ALL.map(|group| role_color(group, palette));
        let mut mesh = Mesh::default();
        for (time, ns) in bins() {
            let x = viewport.x_of(time.start).round()..=viewport.x_of(time.end).round();
            let y_of = |part: f32| plot.bottom() - part * plot.height();
            let full_ns = full * time.end.abs_diff(time.start) as f64;
            add_stack(&mut mesh, ns, full_ns, &colors, |parts| {
                Rect::from_x_y_ranges(x.clone(), y_of(parts.max)..=y_of(parts.min))
            });
        }
        let painter = ui.painter_at(plot);
        painter.rect_filled(plot, 0, palette.canvas);
        painter.add(mesh);

        let top_label = match self.side.shows_devices() {
            true => counted(full as u64, "stream", "streams"),
            false => format!("100%: {}", counted(full as u64, "thread", "threads")),
        };
        let right = plot.left() - 6.0;
        paint_axis_label(ui.painter(), pos2(right, plot.top()), Align2::RIGHT_TOP, &top_label, palette);
        paint_axis_label(ui.painter(), pos2(right, plot.bottom()), Align2::RIGHT_BOTTOM, "0", palette);

        if let Some(pointer) = chart.response.hover_pos()
            && let Some((time, ns)) = bins().find(|(time, _)| time.contains(&viewport.time_at(pointer.x)))
        {
            let [from, to] = [time.start, time.end].map(|edge| exact(edge.max(0) as u64));
            chart
                .response
                .clone()
                .on_hover_text_at_pointer(format!("From {from} to {to}:\n{}", describe_roles(ns, "\n")));
        }
        chart.zoom_to_drag(ui, viewport)
    }
}
