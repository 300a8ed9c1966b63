//! How long the calls of a region take. Both axes are logarithmic, so that a lone slow call shows.

use egui::{Align2, CursorIcon, FontId, Label, Rect, Role, Sense, Ui, WidgetInfo, pos2};
use trace_analysis::units::{count, duration};
use trace_analysis::{Bucket, Matches, Pattern};
use trace_core::text::brief;

use super::Action;
use crate::bars::counted;
use crate::look::Palette;

/// There are this many bars for each doubling, which is fewer than there are buckets, up to the most.
const PER_DOUBLING: f64 = 14.0;
const MOST_BARS: f64 = 64.0;
/// The room for the labels of the axes.
const MARGIN: [f32; 2] = [44.0, 16.0];

fn max_ns(bucket: &Bucket) -> u64 {
    bucket.longest.span.duration()
}

fn describe(bucket: &Bucket) -> String {
    let (least, most) = (duration(bucket.min_ns), duration(max_ns(bucket)));
    let lengths = if least == most { most } else { format!("{least} to {most}") };
    format!("{} of {lengths}", counted(bucket.calls, "call", "calls"))
}

/// A click on a bar goes to its longest call.
pub fn ui(ui: &mut Ui, pattern: &Pattern, matches: &Matches) -> Option<Action> {
    let (Pattern::Exact(name) | Pattern::Typed(name)) = pattern;
    let name = if let Pattern::Exact(_) = pattern {
        brief(name, 60)
    } else {
        format!("Matches of {}", brief(name, 60))
    };
    let unfinished = if matches.unfinished > 0 {
        format!(", and {} unfinished", count(matches.unfinished))
    } else {
        String::new()
    };
    let Some((&(mut all), rest)) = matches.buckets.split_first() else {
        ui.weak(format!("{name}: no finished calls here{unfinished}"));
        return None;
    };
    rest.iter().for_each(|bucket| all.add(bucket));
    let (mean, total) = (duration(all.total_ns / all.calls.max(1)), duration(all.total_ns));
    ui.add(
        Label::new(format!("{name}: {}, mean {mean}, {total} in all{unfinished}", describe(&all))).truncate(),
    );

    let log = |ns: u64| (ns as f64 + 1.0).log2();
    let (least, doublings) = (log(all.min_ns), (log(max_ns(&all)) - log(all.min_ns)).max(1e-9));
    let number = (doublings * PER_DOUBLING).clamp(1.0, MOST_BARS).floor();
    let mut bars: Vec<Option<Bucket>> = vec![None; number as usize];
    for bucket in &matches.buckets {
        match &mut bars[((log(bucket.min_ns) - least) / doublings * number).min(number - 1.0) as usize] {
            Some(bar) => bar.add(bucket),
            empty => *empty = Some(*bucket),
        }
    }

    let (whole, palette, font) =
        (ui.available_rect_before_wrap(), Palette::of(ui.ctx().theme()), FontId::proportional(11.0));
    let plot =
        Rect::from_min_max(whole.min + egui::vec2(MARGIN[0], 6.0), whole.max - egui::vec2(0.0, MARGIN[1]));
    let (painter, mut action) = (ui.painter_at(whole), None);
    let tallest = bars.iter().flatten().map(|bar| bar.calls).max().unwrap_or(1);
    let y_of = |calls: u64| plot.bottom() - plot.height() * (log(calls) / log(tallest)) as f32;
    let mut last_y = f32::INFINITY;
    for power in 0..=tallest.max(1).ilog10() {
        let y = y_of(10_u64.pow(power));
        if last_y - y > 13.0 {
            let label = format!(
                "{}{}",
                10_u64.pow(power % 3),
                ["", " k", " M", " G", " T", " P", " E"][power as usize / 3]
            );
            painter.hline(plot.x_range(), y, (1.0, palette.line));
            painter.text(pos2(plot.left() - 6.0, y), Align2::RIGHT_CENTER, label, font.clone(), palette.weak);
            last_y = y;
        }
    }
    let ticks = (plot.width() / 110.0).max(1.0) as u32;
    for tick in (0..=ticks).filter(|_| all.min_ns < max_ns(&all)) {
        let part = f64::from(tick) / f64::from(ticks);
        let anchor = if tick == 0 {
            Align2::LEFT_TOP
        } else if tick == ticks {
            Align2::RIGHT_TOP
        } else {
            Align2::CENTER_TOP
        };
        let (at, ns) = (
            pos2(plot.left() + plot.width() * part as f32, plot.bottom() + 3.0),
            (least + part * doublings).exp2() - 1.0,
        );
        painter.text(at, anchor, duration(ns.round() as u64), font.clone(), palette.weak);
    }
    let width = plot.width() / number as f32;
    for (place, bar) in bars.iter().enumerate().filter_map(|(place, bar)| Some((place, (*bar)?))) {
        let left = plot.left() + place as f32 * width;
        let column = Rect::from_x_y_ranges(left..=left + width - 1.0, plot.y_range());
        let response = ui
            .interact(column, ui.scope_id().with(place), Sense::click())
            .on_hover_cursor(CursorIcon::PointingHand);
        response.widget_info(|| WidgetInfo::labeled(Role::Button, true, describe(&bar)));
        let fill = if response.hovered() { palette.text } else { palette.accent };
        painter.rect_filled(column.with_min_y(y_of(bar.calls).min(plot.bottom() - 3.0)), 0, fill);
        if response.on_hover_text_at_pointer(format!("{}. Click for the longest.", describe(&bar))).clicked()
        {
            action = Some(Action::GoTo(bar.longest));
        }
    }
    action
}
