//! The time in each function, as bars. Exact times and estimates have a chart each, and are never added.

use egui::{Ui, UiBuilder};
use trace_analysis::Scope;
use trace_source::request::{self, Profiles};

use crate::panels::panel::{Action, Panel, PanelContext};
use crate::theme::Palette;
use crate::time_bars::{TimeBar, exact_bars, sampled_bars};
use crate::timeline::Timeline;
use crate::widgets::filling_scroll_area;

/// A chart has at most so many bars. The profile lists the rest.
const MAX_BARS: usize = 100;

#[derive(Default)]
pub struct FunctionsPanel {
    /// The charts that have any bars, each with its title.
    charts: Vec<(&'static str, Vec<TimeBar>)>,
}

impl Panel for FunctionsPanel {
    type Request = request::Profile;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Profile> {
        Some(request::Profile { scope: scope.clone() })
    }

    fn prepare(&mut self, _: &request::Profile, profiles: &Profiles) {
        self.charts = vec![
            ("Own time of functions, estimated from samples", sampled_bars(profiles, MAX_BARS)),
            ("Own time of recorded calls, exact", exact_bars(profiles, MAX_BARS)),
        ];
        self.charts.retain(|(_, bars)| !bars.is_empty());
    }

    /// A click on a bar lights its function in the timeline.
    fn ui(&mut self, ui: &mut Ui, _: &Profiles, context: &PanelContext<request::Profile>) -> Option<Action> {
        const GAP: f32 = 20.0;
        if self.charts.is_empty() {
            ui.weak("No thread has any time here.");
        }
        let palette = Palette::of(ui.ctx().theme());
        let whole = ui.available_rect_before_wrap();
        let width = (whole.width() + GAP) / self.charts.len() as f32;
        let mut action = None;
        for (column, (title, bars)) in self.charts.iter().enumerate() {
            let left = whole.left() + column as f32 * width;
            let rect = whole.with_min_x(left).with_max_x(left + (width - GAP).max(1.0));
            let mut ui = ui.new_child(UiBuilder::new().id_salt(title).max_rect(rect));
            ui.weak(*title);
            filling_scroll_area().show(&mut ui, |ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                for bar in bars {
                    if let Some(name) = bar.beside_name_ui(ui, bars[0].ns, context.selected_region, palette) {
                        action = Some(Action::Light(name));
                    }
                }
            });
        }
        action
    }
}
