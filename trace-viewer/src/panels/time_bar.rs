//! Where all thread time went, as one bar with a key.

use egui::{Color32, Rect, RichText, Sense, Ui, vec2};
use trace_analysis::{ThreadTime, TimeKind};
use trace_core::Category;
use trace_report::units::{duration, percent};
use trace_report::wording;

use crate::theme::{Palette, category_color};
use crate::widgets::swatch;

const BAR_HEIGHT: f32 = 6.0;
/// A smaller share would be printed as 0.0%.
const VISIBLE_SHARE: f64 = 0.0005;

fn color_of(kind: TimeKind, palette: &Palette) -> Color32 {
    let [running, _, preempted, blocked] = palette.states;
    match kind {
        TimeKind::Compute => running,
        TimeKind::Mpi => category_color(Category::Mpi),
        TimeKind::OpenMp => category_color(Category::OpenMp),
        TimeKind::DeviceApi => category_color(Category::DeviceApi),
        TimeKind::Io => category_color(Category::Io),
        TimeKind::Tracer => category_color(Category::Tracer),
        TimeKind::Lock => category_color(Category::Lock),
        TimeKind::Idle => blocked,
        TimeKind::Preempted => preempted,
        TimeKind::Unseen => palette.outside,
    }
}

/// Adds the bar and its key, from the largest kind to the smallest.
pub fn time_bar_ui(ui: &mut Ui, time: &ThreadTime) {
    let palette = Palette::of(ui.ctx().theme());
    let mut kinds = Vec::from_iter(TimeKind::ALL.map(|kind| (kind, time.awake_ns_of(kind))));
    kinds.retain(|&(_, ns)| time.share(ns) >= VISIBLE_SHARE);
    kinds.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
    if kinds.is_empty() {
        return;
    }
    let (bar, response) = ui.allocate_exact_size(vec2(ui.available_width(), BAR_HEIGHT), Sense::hover());
    response.on_hover_text(wording::all_thread_time(time));
    let mut left = bar.left();
    for &(kind, ns) in &kinds {
        let right = left + bar.width() * time.share(ns) as f32;
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(left..=right, bar.y_range()),
            0,
            color_of(kind, palette),
        );
        left = right;
    }
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        for (kind, ns) in kinds {
            swatch(ui, color_of(kind, palette));
            let key =
                ui.label(RichText::new(format!("{} {}", kind.label(), percent(time.share(ns)))).small());
            let unseen = if kind == TimeKind::Unseen { wording::unseen_time(time) } else { None };
            key.on_hover_text(
                unseen.unwrap_or_else(|| format!("{} of {}", duration(ns), duration(time.awake_ns()))),
            );
            ui.add_space(8.0);
        }
    });
}
