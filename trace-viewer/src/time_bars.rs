//! A function's own time as a bar with its name and its figures. The overview and the summary both have lists of them.

use std::collections::BTreeMap;

use egui::{
    Align2, Color32, CursorIcon, FontId, Rangef, Rect, Response, Role, Sense, Ui, WidgetInfo, pos2, vec2,
};
use trace_analysis::{RegionKind, TimeKind, Tree};
use trace_core::Category;
use trace_core::text::brief;
use trace_report::units::{duration, percent};
use trace_source::request::Profiles;

use crate::theme::{Palette, SampledColors, region_color};
use crate::widgets::{paint_line, sampled_label, span_label};

const FONT_SIZE: f32 = 12.5;

/// What a bar is of.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Region(Category),
    /// The time outside recorded calls.
    Outside,
    SampledFunction,
}

pub struct TimeBar {
    name: String,
    subject: Subject,
    pub ns: u64,
    /// The bar's part of all thread time. Work on a device has none.
    pub share: Option<f64>,
}

/// The bars of the regions that have most time of their own, from the longest. The time outside them is one.
pub fn exact_bars(profiles: &Profiles, most: usize) -> Vec<TimeBar> {
    let mut bars = Vec::new();
    for (index, region) in profiles.regions_and_outside().into_iter().enumerate() {
        bars.push(TimeBar {
            subject: if index < profiles.regions.len() {
                Subject::Region(region.category)
            } else {
                Subject::Outside
            },
            ns: region.exclusive_ns,
            share: (region.kind == RegionKind::Host).then(|| profiles.time.share(region.exclusive_ns)),
            name: region.name,
        });
    }
    longest(bars, most)
}

/// The bars of the kernels and copies that take longest in all.
pub fn device_bars(profiles: &Profiles, most: usize) -> Vec<TimeBar> {
    let on_devices = profiles.regions.iter().filter(|region| region.kind == RegionKind::Device);
    let bars = on_devices.map(|region| TimeBar {
        name: region.name.clone(),
        subject: Subject::Region(region.category),
        ns: region.exclusive_ns,
        share: None,
    });
    longest(bars.collect(), most)
}

/// The bars of the sampled functions that have most time of their own, as far as they have enough samples to tell.
pub fn sampled_bars(profiles: &Profiles, most: usize) -> Vec<TimeBar> {
    let own_times = profiles.sampled.functions.iter().map(|row| (&*row.function.name, row.self_ns));
    estimated_bars(profiles, own_times, most)
}

/// Like [`sampled_bars`], without the insides of the runtimes' recorded calls, where a wait that spins would pass for hot
/// code. `flat` is the first level of the tree from the bottom up.
pub fn own_code_bars(profiles: &Profiles, flat: &Tree, most: usize) -> Vec<TimeBar> {
    let mut own_times = BTreeMap::new();
    for node in flat.nodes.iter().filter(|node| node.is_sampled || node.category == Category::User) {
        if let Some(estimate) = &node.estimate {
            own_times.insert(&*node.frame.name, estimate.exclusive_ns.sum);
        }
    }
    // The tree has no node for the kernel's time, of which no more is outside calls than the samples leave.
    let unsampled_ns = own_times
        .values()
        .fold(profiles.time.ns(TimeKind::Compute), |rest_ns, &ns| rest_ns.saturating_sub(ns));
    for row in profiles.sampled.functions.iter().filter(|row| row.function.binary.is_empty()) {
        own_times.entry(&row.function.name).or_insert(row.self_ns.min(unsampled_ns));
    }
    estimated_bars(profiles, own_times.into_iter(), most)
}

fn estimated_bars<'a>(
    profiles: &Profiles,
    own_times: impl Iterator<Item = (&'a str, u64)>,
    most: usize,
) -> Vec<TimeBar> {
    let known = own_times.filter(|&(_, ns)| !profiles.sampled.has_too_few_samples(ns));
    let bars = known.map(|(name, ns)| TimeBar {
        name: name.into(),
        subject: Subject::SampledFunction,
        ns,
        share: Some(profiles.time.share(ns)),
    });
    longest(bars.collect(), most)
}

fn longest(mut bars: Vec<TimeBar>, most: usize) -> Vec<TimeBar> {
    bars.retain(|bar| bar.ns > 0);
    bars.sort_by_key(|bar| std::cmp::Reverse(bar.ns));
    bars.truncate(most);
    bars
}

impl TimeBar {
    /// Adds a row with the name, the bar and the figures side by side. A bar of `full_ns` fills its room. Returns the name
    /// if the row was clicked.
    pub fn beside_name_ui(
        &self,
        ui: &mut Ui,
        full_ns: u64,
        selected: Option<&str>,
        palette: &Palette,
    ) -> Option<String> {
        const FIGURES_WIDTH: f32 = 116.0;
        let (rect, response) = self.allocate(ui, 19.0, selected, palette);
        if ui.is_rect_visible(rect) {
            let name_end = rect.left() + (0.36 * rect.width()).min(300.0);
            self.paint_name(ui, Rangef::new(rect.left() + 2.0, name_end - 6.0), rect.center().y, palette);
            let room =
                Rect::from_x_y_ranges(name_end..=rect.right() - FIGURES_WIDTH, rect.y_range().shrink(3.0));
            let end = self.paint_bar(ui, room, full_ns, palette);
            let font = FontId::proportional(11.5);
            ui.painter().text(
                pos2(end + 6.0, rect.center().y),
                Align2::LEFT_CENTER,
                self.figures(),
                font,
                palette.weak,
            );
        }
        self.clicked_name(response)
    }

    /// Like [`TimeBar::beside_name_ui`] for a narrow place: the bar is a line under the name.
    pub fn under_name_ui(
        &self,
        ui: &mut Ui,
        full_ns: u64,
        selected: Option<&str>,
        palette: &Palette,
    ) -> Option<String> {
        let (rect, response) = self.allocate(ui, 23.0, selected, palette);
        let middle = rect.top() + 10.0;
        let figure = match self.share {
            Some(share) => format!("{}{}", self.mark(), percent(share)),
            None => duration(self.ns),
        };
        let font = FontId::proportional(12.0);
        let figure =
            ui.painter().text(pos2(rect.right(), middle), Align2::RIGHT_CENTER, figure, font, palette.weak);
        self.paint_name(ui, Rangef::new(rect.left(), figure.left() - 8.0), middle, palette);
        self.paint_bar(
            ui,
            rect.with_min_y(rect.bottom() - 4.0).with_max_y(rect.bottom() - 1.0),
            full_ns,
            palette,
        );
        self.clicked_name(response)
    }

    fn allocate(
        &self,
        ui: &mut Ui,
        height: f32,
        selected: Option<&str>,
        palette: &Palette,
    ) -> (Rect, Response) {
        let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::click());
        if response.hovered() || selected == Some(&self.name) {
            ui.painter().rect_filled(rect, 3, palette.heading_fill(!response.hovered()));
        }
        (rect, response)
    }

    fn clicked_name(&self, response: Response) -> Option<String> {
        let description = || format!("{} takes {}", brief(&self.name, 400), self.figures());
        response.widget_info(|| WidgetInfo::labeled(Role::Button, true, description()));
        let response = response.on_hover_ui_at_pointer(|ui| {
            ui.label(description());
        });
        if self.subject == Subject::Outside {
            return None;
        }
        response.on_hover_cursor(CursorIcon::PointingHand).clicked().then(|| self.name.clone())
    }

    fn paint_name(&self, ui: &Ui, x: Rangef, middle: f32, palette: &Palette) {
        let galley = match self.subject {
            Subject::SampledFunction => {
                sampled_label(ui.painter(), "", &self.name, x.span(), FONT_SIZE, palette.text)
            }
            _ => span_label(ui.painter(), &self.name, x.span(), FONT_SIZE, palette.text),
        };
        if let Some(galley) = galley {
            paint_line(ui.painter(), galley, x.min, middle, palette.text);
        }
    }

    /// Returns where the bar ends.
    fn paint_bar(&self, ui: &Ui, room: Rect, full_ns: u64, palette: &Palette) -> f32 {
        let part = (self.ns as f64 / full_ns.max(1) as f64).min(1.0) as f32;
        let end = room.left() + (part * room.width()).max(1.0);
        ui.painter().rect_filled(room.with_max_x(end), 1, self.color(palette));
        end
    }

    fn color(&self, palette: &Palette) -> Color32 {
        match self.subject {
            Subject::Region(category) => region_color(&self.name, category),
            Subject::Outside => palette.outside,
            Subject::SampledFunction => SampledColors::of(&self.name, Category::User, palette).edge,
        }
    }

    fn mark(&self) -> &'static str {
        if self.subject == Subject::SampledFunction { "~" } else { "" }
    }

    fn figures(&self) -> String {
        let mark = self.mark();
        match self.share {
            Some(share) => format!("{mark}{} ({mark}{})", duration(self.ns), percent(share)),
            None => format!("{} on no thread", duration(self.ns)),
        }
    }
}
