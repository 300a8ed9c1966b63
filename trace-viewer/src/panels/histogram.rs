//! How long the calls of a region take. Both axes are logarithmic, so that a lone slow call shows.

use egui::{Align2, CursorIcon, FontId, Label, Painter, Rect, Role, Sense, Ui, Vec2, WidgetInfo, pos2, vec2};
use trace_analysis::{Bucket, Matches, Pattern, Scope};
use trace_core::text::brief;
use trace_report::units::{count, duration};
use trace_source::request;

use super::panel::{Action, Panel, PanelContext};
use crate::theme::Palette;
use crate::timeline::Timeline;
use crate::widgets::counted;

/// The number of bars for each doubling of the length. The answer has more buckets than that.
const BARS_PER_DOUBLING: f64 = 14.0;
const MAX_BARS: f64 = 64.0;
/// The room at the left of the bars, for the counts, and above them.
const MARGIN_BEFORE: Vec2 = vec2(44.0, 6.0);
/// The room under the bars, for the lengths.
const MARGIN_AFTER: Vec2 = vec2(0.0, 16.0);
const AXIS_FONT: FontId = FontId::proportional(11.0);

#[derive(Default)]
pub struct HistogramPanel {
    /// `None` if no call has finished.
    histogram: Option<Histogram>,
}

impl Panel for HistogramPanel {
    type Request = request::Matches;

    const HINT: Option<&'static str> = Some("Select a span or a region, or search for some.");

    fn request(&self, scope: &Scope, timeline: &Timeline) -> Option<request::Matches> {
        let pattern = match &timeline.selection.region {
            Some(region) => Pattern::Exact(region.clone()),
            None => timeline.search()?,
        };
        Some(request::Matches { pattern, scope: scope.clone() })
    }

    fn prepare(&mut self, _: &request::Matches, matches: &Matches) {
        self.histogram = Histogram::of(&matches.buckets);
    }

    fn ui(
        &mut self,
        ui: &mut Ui,
        matches: &Matches,
        context: &PanelContext<request::Matches>,
    ) -> Option<Action> {
        let subject = match &context.request.pattern {
            Pattern::Exact(region) => brief(region, 60),
            Pattern::Typed(search) => format!("Matches of {}", brief(search, 60)),
        };
        let unfinished = match matches.unfinished {
            0 => String::new(),
            number => format!(", and {} unfinished", count(number)),
        };
        let Some(histogram) = &self.histogram else {
            ui.weak(format!("{subject}: no finished calls here{unfinished}"));
            return None;
        };
        let all = &histogram.all;
        let mean = duration(all.total_ns / all.calls.max(1));
        let total = duration(all.total_ns);
        let headline = format!("{subject}: {}, mean {mean}, {total} in all{unfinished}", describe(all));
        ui.add(Label::new(headline).truncate());

        let whole = ui.available_rect_before_wrap();
        let chart = Chart {
            histogram,
            plot: Rect::from_min_max(whole.min + MARGIN_BEFORE, whole.max - MARGIN_AFTER),
            painter: ui.painter_at(whole),
            palette: Palette::of(ui.ctx().theme()),
        };
        chart.paint_count_axis();
        chart.paint_length_axis();
        chart.bars_ui(ui)
    }
}

/// The scale of both axes. It is 0 for 0.
fn log_scale(value: u64) -> f64 {
    (value as f64 + 1.0).log2()
}

fn max_ns(bucket: &Bucket) -> u64 {
    bucket.longest.span.duration()
}

fn describe(bucket: &Bucket) -> String {
    let shortest = duration(bucket.min_ns);
    let longest = duration(max_ns(bucket));
    let lengths = if shortest == longest { longest } else { format!("{shortest} to {longest}") };
    format!("{} of {lengths}", counted(bucket.calls, "call", "calls"))
}

/// An answer's buckets, merged into bars.
struct Histogram {
    /// All calls together.
    all: Bucket,
    /// From the shortest calls to the longest. A bar with no calls is `None`.
    bars: Vec<Option<Bucket>>,
    /// The [`log_scale`] of the shortest call.
    log_start: f64,
    /// The width of the axis on that scale.
    doublings: f64,
    /// The number of calls in the tallest bar.
    max_calls: u64,
}

impl Histogram {
    fn of(buckets: &[Bucket]) -> Option<Self> {
        let (first, others) = buckets.split_first()?;
        let mut all = *first;
        for bucket in others {
            all.add(bucket);
        }
        let log_start = log_scale(all.min_ns);
        let doublings = (log_scale(max_ns(&all)) - log_start).max(1e-9);
        let bar_count = (doublings * BARS_PER_DOUBLING).clamp(1.0, MAX_BARS).floor();

        let mut bars: Vec<Option<Bucket>> = vec![None; bar_count as usize];
        for bucket in buckets {
            let position = (log_scale(bucket.min_ns) - log_start) / doublings * bar_count;
            match &mut bars[position.min(bar_count - 1.0) as usize] {
                Some(bar) => bar.add(bucket),
                empty => *empty = Some(*bucket),
            }
        }
        let max_calls = bars.iter().flatten().map(|bar| bar.calls).max().unwrap_or(1);
        Some(Self { all, bars, log_start, doublings, max_calls })
    }
}

/// A histogram on the screen.
struct Chart<'a> {
    histogram: &'a Histogram,
    /// Where the bars go.
    plot: Rect,
    painter: Painter,
    palette: &'static Palette,
}

impl Chart<'_> {
    fn y_of(&self, calls: u64) -> f32 {
        let part = log_scale(calls) / log_scale(self.histogram.max_calls);
        self.plot.bottom() - self.plot.height() * part as f32
    }

    /// Paints a labelled line at each power of ten that has room.
    fn paint_count_axis(&self) {
        const SUFFIXES: [&str; 7] = ["", " k", " M", " G", " T", " P", " E"];
        let mut last_y = f32::INFINITY;
        for power in 0..=self.histogram.max_calls.max(1).ilog10() {
            let y = self.y_of(10_u64.pow(power));
            if last_y - y > 13.0 {
                let label = format!("{}{}", 10_u64.pow(power % 3), SUFFIXES[power as usize / 3]);
                self.painter.hline(self.plot.x_range(), y, (1.0, self.palette.line));
                let label_end = pos2(self.plot.left() - 6.0, y);
                self.painter.text(label_end, Align2::RIGHT_CENTER, label, AXIS_FONT, self.palette.weak);
                last_y = y;
            }
        }
    }

    /// Paints evenly spaced lengths under the bars, unless all calls have the same.
    fn paint_length_axis(&self) {
        let Histogram { all, log_start, doublings, .. } = self.histogram;
        if all.min_ns >= max_ns(all) {
            return;
        }
        let last_tick = (self.plot.width() / 110.0).max(1.0) as u32;
        for tick in 0..=last_tick {
            let part = f64::from(tick) / f64::from(last_tick);
            let anchor = match tick {
                0 => Align2::LEFT_TOP,
                _ if tick == last_tick => Align2::RIGHT_TOP,
                _ => Align2::CENTER_TOP,
            };
            let position = pos2(self.plot.left() + self.plot.width() * part as f32, self.plot.bottom() + 3.0);
            let ns = (log_start + part * doublings).exp2() - 1.0;
            self.painter.text(position, anchor, duration(ns.round() as u64), AXIS_FONT, self.palette.weak);
        }
    }

    /// Draws the bars. A click on one goes to its longest call.
    fn bars_ui(&self, ui: &Ui) -> Option<Action> {
        let mut action = None;
        let width = self.plot.width() / self.histogram.bars.len() as f32;
        for (position, bar) in self.histogram.bars.iter().enumerate() {
            let Some(bar) = bar else { continue };
            let left = self.plot.left() + position as f32 * width;
            let column = Rect::from_x_y_ranges(left..=left + width - 1.0, self.plot.y_range());
            let response = ui.interact(column, ui.scope_id().with(position), Sense::click());
            let response = response.on_hover_cursor(CursorIcon::PointingHand);
            response.widget_info(|| WidgetInfo::labeled(Role::Button, true, describe(bar)));

            let fill = if response.hovered() { self.palette.text } else { self.palette.accent };
            let top = self.y_of(bar.calls).min(self.plot.bottom() - 3.0);
            self.painter.rect_filled(column.with_min_y(top), 0, fill);
            if response
                .on_hover_text_at_pointer(format!("{}. Click for the longest.", describe(bar)))
                .clicked()
            {
                action = Some(Action::GoToCall(bar.longest));
            }
        }
        action
    }
}
