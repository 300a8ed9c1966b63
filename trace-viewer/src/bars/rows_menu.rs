//! The menu that sets the layout and the order of the rows.

use std::collections::BTreeSet;

use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{PopupCloseBehavior, RadioButton, Ui};
use trace_core::text::brief;
use trace_source::{Layout, Order, RowKey};

use crate::timeline::Timeline;

const LAYOUTS: [Layout; 4] = [Layout::Nested, Layout::Collapsed, Layout::Dense, Layout::Stragglers];

fn label_of(layout: Layout) -> &'static str {
    match layout {
        Layout::Nested => "Every call",
        Layout::Collapsed => "One row a rank",
        Layout::Dense => "All ranks",
        Layout::Stragglers => "Stragglers",
    }
}

fn hint_of(layout: Layout) -> &'static str {
    match layout {
        Layout::Nested => "All tracks, with their nesting",
        Layout::Collapsed => "The share of each category (C)",
        Layout::Dense => "The innermost call of each thread or rank, and each GPU's work (R)",
        Layout::Stragglers => "Each pixel shows how busy its busiest rank is (R twice)",
    }
}

/// Adds the menu's button, and the number of hidden rows if there are any.
pub fn ui(ui: &mut Ui, timeline: &mut Timeline) {
    let title = format!("Rows: {}", label_of(timeline.rows.layout));
    let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClick);
    MenuButton::new(title).config(config).ui(ui, |ui| menu_ui(ui, timeline));
    let hidden = timeline.options.rows.hidden.len();
    if hidden > 0 {
        ui.weak(format!("{hidden} hidden"));
    }
}

fn menu_ui(ui: &mut Ui, timeline: &mut Timeline) {
    let automatic = ui.radio(timeline.options.rows.layout.is_none(), "Fit the window");
    if automatic.on_hover_text("Every call if that fits, and else all ranks").clicked() {
        timeline.set_layout(None);
    }
    for layout in LAYOUTS {
        let choice = ui.radio(timeline.options.rows.layout == Some(layout), label_of(layout));
        if choice.on_hover_text(hint_of(layout)).clicked() {
            timeline.set_layout(Some(layout));
        }
    }
    if timeline.has_samples {
        ui.separator();
        let mut are_whole = timeline.options.rows.whole_stacks;
        if ui.checkbox(&mut are_whole, "Whole sampled stacks").on_hover_text("X").changed() {
            timeline.set_whole_stacks(are_whole);
        }
        ui.checkbox(&mut timeline.options.rows.dormant, "Show dormant threads")
            .on_hover_text("Those that did next to nothing but sleep");
    }
    ui.separator();
    let arrangement = &mut timeline.options.rows;
    order_ui(ui, &mut arrangement.order, timeline.selection.region.as_deref());
    ui.separator();
    ui.checkbox(&mut arrangement.fold, "Fold ranks that behave alike").on_hover_text("G");
    clear_button(ui, &mut arrangement.pinned, "Unpin", "pinned");
    clear_button(ui, &mut arrangement.hidden, "Show", "hidden");
}

fn order_ui(ui: &mut Ui, order: &mut Order, selected_region: Option<&str>) {
    ui.radio_value(order, Order::Rank, "Sort by rank");
    ui.radio_value(order, Order::Host, "Sort by host");
    ui.radio_value(order, Order::Name, "Sort tracks by name");

    let mut regions: Vec<String> = Vec::new();
    if let Order::Time(current) = order {
        regions.push(current.clone());
    }
    if let Some(selected) = selected_region {
        regions.push(selected.into());
    }
    regions.dedup();
    if regions.is_empty() {
        ui.add_enabled(false, RadioButton::new(false, "Sort by time in the selected region"));
    }
    for region in regions {
        let label = format!("Sort by time in {}", brief(&region, 40));
        ui.radio_value(order, Order::Time(region), label);
    }
}

/// A button such as "Unpin the 2 pinned", unless `keys` is empty.
fn clear_button(ui: &mut Ui, keys: &mut BTreeSet<RowKey>, verb: &str, adjective: &str) {
    if !keys.is_empty() && ui.button(format!("{verb} the {} {adjective}", keys.len())).clicked() {
        keys.clear();
    }
}
