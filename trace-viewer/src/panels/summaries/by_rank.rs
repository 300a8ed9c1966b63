//! A stacked bar for each rank, with its time in each group of roles.

use egui::{Align2, CursorIcon, Mesh, Rangef, Rect, Role, Sense, Ui, WidgetInfo, pos2};
use trace_analysis::profiles::NsByRole;
use trace_analysis::{RoleGroup, RoleTimes, Scope};
use trace_report::units::duration;
use trace_source::request;

use crate::panels::charts::{
    SideChoice, add_stack, describe_roles, label_step, name_of_block, paint_axis_label, role_key_ui,
    sum_by_role, total_ns,
};
use crate::panels::panel::{Action, Panel, PanelContext};
use crate::theme::{Palette, role_color};
use crate::timeline::Timeline;

/// Bars lie on their sides if each can be this thick. Otherwise they stand upright, side by side.
const MIN_LYING_THICKNESS: f32 = 14.0;
const MAX_THICKNESS: f32 = 40.0;
/// With more ranks than this, a bar is the mean of a block of them.
const MAX_BARS: usize = 256;
const AXIS_WIDTH: f32 = 56.0;
const AXIS_HEIGHT: f32 = 15.0;

/// One rank's time, or the mean of a block's.
struct Bar {
    ranks: Vec<u32>,
    ns: NsByRole,
}

#[derive(Default)]
pub struct ByRankPanel {
    side: SideChoice,
    /// The bars of the threads, and those of the devices.
    bars: [Vec<Bar>; 2],
}

impl Panel for ByRankPanel {
    type Request = request::Roles;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Roles> {
        Some(request::Roles { scope: scope.clone() })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        self.side.ui(ui);
    }

    fn prepare(&mut self, _: &request::Roles, times: &RoleTimes) {
        self.side.note_answer(times);
        self.bars = [&times.threads, &times.devices].map(|sums| {
            let ranks = Vec::from_iter(&sums.by_rank);
            let blocks = ranks.chunks(ranks.len().div_ceil(MAX_BARS).max(1));
            blocks
                .map(|block| Bar {
                    ranks: block.iter().map(|&(&rank, _)| rank).collect(),
                    ns: sum_by_role(block.iter().map(|&(_, ns)| ns)).map(|ns| ns / block.len() as u64),
                })
                .collect()
        });
    }

    /// A click on a bar shows only its ranks.
    fn ui(&mut self, ui: &mut Ui, times: &RoleTimes, _: &PanelContext<request::Roles>) -> Option<Action> {
        let bars = &self.bars[usize::from(self.side.shows_devices())];
        if bars.is_empty() {
            ui.weak("No thread has any time here.");
            return None;
        }
        role_key_ui(ui, &sum_by_role(self.side.sums_of(times).by_bin.iter()));
        let whole = ui.available_rect_before_wrap();
        let plot = whole.with_min_x(whole.left() + AXIS_WIDTH).with_max_y(whole.bottom() - AXIS_HEIGHT);
        let chart = Chart {
            bars,
            plot,
            is_lying: bars.len() as f32 * MIN_LYING_THICKNESS <= plot.height(),
            full_ns: bars.iter().map(|bar| total_ns(&bar.ns)).max().unwrap_or(0).max(1),
            palette: Palette::of(ui.ctx().theme()),
        };
        chart.paint_axes(ui);
        chart.bars_ui(ui)
    }
}

struct Chart<'a> {
    bars: &'a [Bar],
    plot: Rect,
    is_lying: bool,
    /// The time of the longest bar.
    full_ns: u64,
    palette: &'static Palette,
}

impl Chart<'_> {
    /// The room of the bar at `position`, with the gap that follows it.
    fn slot_of(&self, position: usize) -> Rect {
        let across = if self.is_lying { self.plot.y_range() } else { self.plot.x_range() };
        let thickness = (across.span() / self.bars.len() as f32).min(MAX_THICKNESS);
        let edge = |position: usize| (across.min + position as f32 * thickness).round();
        let own = Rangef::new(edge(position), edge(position + 1));
        if self.is_lying {
            Rect::from_x_y_ranges(self.plot.x_range(), own)
        } else {
            Rect::from_x_y_ranges(own, self.plot.y_range())
        }
    }

    fn paint_axes(&self, ui: &Ui) {
        let label = |position, anchor, text: &str| {
            paint_axis_label(ui.painter(), position, anchor, text, self.palette)
        };
        let plot = self.plot;
        let last = self.slot_of(self.bars.len() - 1);
        if self.is_lying {
            for (position, bar) in self.bars.iter().enumerate() {
                let end = pos2(plot.left() - 6.0, self.slot_of(position).center().y - 1.0);
                label(end, Align2::RIGHT_CENTER, &format!("rank {}", bar.ranks[0]));
            }
            label(last.left_bottom(), Align2::LEFT_TOP, "0");
            label(last.right_bottom(), Align2::RIGHT_TOP, &duration(self.full_ns));
            return;
        }
        label(pos2(plot.left() - 6.0, plot.top()), Align2::RIGHT_TOP, &duration(self.full_ns));
        label(pos2(plot.left() - 6.0, plot.bottom()), Align2::RIGHT_BOTTOM, "0");
        label(pos2(plot.left() - 6.0, plot.bottom() + 1.0), Align2::RIGHT_TOP, "rank");
        let digits = self.bars[self.bars.len() - 1].ranks[0].to_string().len();
        let step = label_step(self.bars.len(), last.right() - plot.left(), 8.0 + 7.0 * digits as f32);
        for (position, bar) in self.bars.iter().enumerate().step_by(step) {
            label(
                pos2(self.slot_of(position).center().x, plot.bottom() + 1.0),
                Align2::CENTER_TOP,
                &bar.ranks[0].to_string(),
            );
        }
    }

    fn bars_ui(&self, ui: &Ui) -> Option<Action> {
        let colors = RoleGroup::ALL.map(|group| role_color(group, self.palette));
        let mut mesh = Mesh::default();
        let mut action = None;
        for (position, bar) in self.bars.iter().enumerate() {
            let slot = self.slot_of(position);
            let gap = (slot.size().min_elem() / 6.0).floor().min(4.0);
            add_stack(&mut mesh, &bar.ns, self.full_ns as f64, &colors, |parts| match self.is_lying {
                true => {
                    Rect::from_min_max(slot.lerp_inside([parts.min, 0.0]), slot.lerp_inside([parts.max, 1.0]))
                        .with_max_y(slot.bottom() - gap)
                }
                false => Rect::from_min_max(
                    slot.lerp_inside([0.0, 1.0 - parts.max]),
                    slot.lerp_inside([1.0, 1.0 - parts.min]),
                )
                .with_max_x(slot.right() - gap),
            });
            let describe = |separator: &str| {
                let mean = if bar.ranks.len() > 1 { "the mean of " } else { "" };
                format!(
                    "Time of {mean}{}:{separator}{}",
                    name_of_block(&bar.ranks),
                    describe_roles(&bar.ns, separator)
                )
            };
            let response = ui.interact(slot, ui.scope_id().with(position), Sense::click());
            response.widget_info(|| WidgetInfo::labeled(Role::Button, true, describe(" ")));
            let response = response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
                ui.label(describe("\n"));
            });
            if response.clicked() {
                action = Some(Action::ShowRanks(bar.ranks.iter().copied().collect()));
            }
        }
        ui.painter().add(mesh);
        action
    }
}
