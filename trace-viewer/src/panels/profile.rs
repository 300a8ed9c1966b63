//! Where all thread time went, with the tables of time per sampled function and per region.

use egui::{Color32, Label, RichText, TextEdit, Ui};
use trace_analysis::{RegionKind, RegionProfile, Scope};
use trace_core::Category;
use trace_report::{tables, wording};
use trace_source::request::{self, Profiles};

use super::listing::Listing;
use super::panel::{Action, Panel, PanelContext};
use super::table::{RowStyle, ShareBar, ShownColumn};
use super::time_bar::time_bar_ui;
use crate::theme::{Palette, SampledColors, region_color};
use crate::timeline::Timeline;
use crate::widgets::{sampled_swatch, set_accessible_name, swatch};

const REGION_COLUMNS: [ShownColumn; 8] = [
    ShownColumn::names("name", "Region"),
    ShownColumn::figures("exclusive_ns", 124.0),
    ShownColumn::figures("inclusive_ns", 78.0),
    ShownColumn::figures("calls", 96.0),
    ShownColumn::figures("mean_ns", 70.0),
    ShownColumn::figures("min_ns", 70.0),
    ShownColumn::figures("max_ns", 70.0),
    ShownColumn::figures("moved_bytes", 104.0),
];

const FUNCTION_COLUMNS: [ShownColumn; 5] = [
    ShownColumn::names("name", "Sampled function").at_least(280.0),
    ShownColumn::figures("self_ns", 124.0),
    ShownColumn::figures("error", 54.0),
    ShownColumn::figures("total_ns", 66.0),
    ShownColumn::figures("binary_name", 150.0),
];

/// The part of the width that the functions take, if there are regions too.
const FUNCTIONS_SHARE: f32 = 0.58;

pub struct ProfilePanel {
    filter: String,
    /// The regions, and then the time outside them as one more if there is any.
    rows: Vec<RegionProfile>,
    regions: Listing,
    functions: Listing,
}

impl Default for ProfilePanel {
    fn default() -> Self {
        Self {
            filter: String::new(),
            rows: Vec::new(),
            regions: Listing::by("exclusive_ns"),
            functions: Listing::by("self_ns"),
        }
    }
}

impl Panel for ProfilePanel {
    type Request = request::Profile;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Profile> {
        Some(request::Profile { scope: scope.clone() })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        let field =
            ui.add(TextEdit::singleline(&mut self.filter).hint_text("Filter by name").desired_width(160.0));
        set_accessible_name(&field, "Filter by name");
        if field.changed() {
            self.forget_rows();
        }
    }

    fn prepare(&mut self, _: &request::Profile, profiles: &Profiles) {
        self.rows = profiles.regions_and_outside();
        self.forget_rows();
    }

    fn ui(
        &mut self,
        ui: &mut Ui,
        profiles: &Profiles,
        context: &PanelContext<request::Profile>,
    ) -> Option<Action> {
        time_bar_ui(ui, &profiles.time);
        let selected = context.selected_region;
        if !profiles.sampled.is_sampled() {
            return self.regions_ui(ui, profiles, selected);
        }
        if profiles.regions.is_empty() {
            return self.functions_ui(ui, profiles, selected);
        }
        let (left, right) = ui.available_rect_before_wrap().split_left_right_at_fraction(FUNCTIONS_SHARE);
        let part = |name, rect| egui::UiBuilder::new().id_salt(name).max_rect(rect);
        let on_left = self.functions_ui(&mut ui.new_child(part("functions", left)), profiles, selected);
        let right = right.with_min_x(right.left() + 16.0);
        let on_right = self.regions_ui(&mut ui.new_child(part("regions", right)), profiles, selected);
        on_left.or(on_right)
    }
}

impl ProfilePanel {
    fn forget_rows(&mut self) {
        self.regions.forget_rows();
        self.functions.forget_rows();
    }

    fn regions_ui(&mut self, ui: &mut Ui, profiles: &Profiles, selected: Option<&str>) -> Option<Action> {
        let table = tables::regions(&self.rows);
        let mut style = RegionRows { profiles, rows: &self.rows, palette: Palette::of(ui.ctx().theme()) };
        self.regions.show(ui, (&table, &REGION_COLUMNS), &self.filter, selected, &mut style)
    }

    fn functions_ui(&mut self, ui: &mut Ui, profiles: &Profiles, selected: Option<&str>) -> Option<Action> {
        let table = tables::functions(&profiles.sampled, profiles.time.awake_ns());
        let mut style = FunctionRows { profiles, palette: Palette::of(ui.ctx().theme()) };
        self.functions.show(ui, (&table, &FUNCTION_COLUMNS), &self.filter, selected, &mut style)
    }
}

struct RegionRows<'a> {
    profiles: &'a Profiles,
    rows: &'a [RegionProfile],
    palette: &'a Palette,
}

impl RegionRows<'_> {
    fn is_outside(&self, row: usize) -> bool {
        row >= self.profiles.regions.len()
    }

    fn color(&self, row: usize) -> Color32 {
        let region = &self.rows[row];
        if self.is_outside(row) { self.palette.outside } else { region_color(&region.name, region.category) }
    }
}

impl RowStyle for RegionRows<'_> {
    fn region(&self, row: usize) -> Option<&str> {
        Some(&self.profiles.regions.get(row)?.name)
    }

    fn filtered_text(&self, row: usize) -> Option<String> {
        let region = &self.rows[row];
        Some(region.name.clone() + &wording::region_remarks(region))
    }

    fn is_blank(&self, row: usize, key: &str) -> bool {
        key == "calls" && self.is_outside(row)
    }

    fn name_ui(&mut self, ui: &mut Ui, row: usize, _: &dyn Fn() -> String) {
        let region = &self.rows[row];
        swatch(ui, self.color(row));
        let label = wording::short_function_name(&region.name) + &wording::region_remarks(region);
        ui.add(Label::new(label).truncate());
    }

    /// Work that is on no thread has no share of the threads' time.
    fn share_bar(&self, row: usize) -> Option<ShareBar> {
        let region = &self.rows[row];
        let bar = ShareBar {
            share: self.profiles.time.share(region.exclusive_ns),
            color: self.color(row),
            is_estimate: false,
        };
        (region.kind == RegionKind::Host).then_some(bar)
    }
}

struct FunctionRows<'a> {
    profiles: &'a Profiles,
    palette: &'a Palette,
}

impl FunctionRows<'_> {
    fn colors(&self, row: usize) -> SampledColors {
        SampledColors::of(&self.profiles.sampled.functions[row].function.name, Category::User, self.palette)
    }
}

impl RowStyle for FunctionRows<'_> {
    fn region(&self, row: usize) -> Option<&str> {
        Some(&self.profiles.sampled.functions[row].function.name)
    }

    fn name_ui(&mut self, ui: &mut Ui, row: usize, _: &dyn Fn() -> String) {
        sampled_swatch(ui, self.colors(row));
        let name = wording::short_function_name(&self.profiles.sampled.functions[row].function.name);
        ui.add(Label::new(RichText::new(name).italics()).truncate());
    }

    fn share_bar(&self, row: usize) -> Option<ShareBar> {
        let share = self.profiles.time.share(self.profiles.sampled.functions[row].self_ns);
        Some(ShareBar { share, color: self.colors(row).edge, is_estimate: true })
    }
}
