//! A sampled function's source file, with the time on each line.

use std::sync::Arc;

use egui::{Align2, FontId, Label, Rangef, Rect, RichText, Role, Sense, Ui, WidgetInfo, pos2, vec2};
use trace_analysis::profiles::FEW_SAMPLES;
use trace_analysis::{SampledFunction, Scope};
use trace_core::text::{brief, printable};
use trace_report::units::duration;
use trace_report::wording::{file_name, short_function_name};
use trace_source::request::{self, AnnotatedSource, LineTime};

use super::panel::{Action, Panel, PanelContext};
use crate::theme::Palette;
use crate::timeline::Timeline;
use crate::widgets::{SEPARATOR, filling_scroll_area};

const ROW_HEIGHT: f32 = 16.0;
const FIGURE_WIDTH: f32 = 68.0;
const NUMBER_WIDTH: f32 = 52.0;
const FIGURE_FONT: FontId = FontId::proportional(11.5);
const CODE_FONT: FontId = FontId::monospace(11.5);

#[derive(Default)]
pub struct SourcePanel {
    /// Each row's line, and where its text is in the answer.
    rows: Vec<(u32, Option<usize>)>,
    /// The largest total time of any line.
    most_ns: u64,
    /// The function and the file that were last shown.
    shown: Option<(Arc<str>, Arc<str>)>,
    /// The row to bring into the middle in the next frame.
    scroll_target: Option<usize>,
}

impl Panel for SourcePanel {
    type Request = request::SourceProfile;

    fn request(&self, scope: &Scope, timeline: &Timeline) -> Option<request::SourceProfile> {
        Some(request::SourceProfile { scope: scope.clone(), function: timeline.selection.region.clone() })
    }

    fn prepare(&mut self, _: &request::SourceProfile, source: &AnnotatedSource) {
        self.rows = if source.text.is_empty() {
            source.times.keys().map(|&line| (line, None)).collect()
        } else {
            source.text.iter().enumerate().map(|(index, &(line, _))| (line, Some(index))).collect()
        };
        self.most_ns = source.times.values().map(|time| time.total_ns).max().unwrap_or(0);
        let (Some(function), Some((file, hottest))) = (&source.function, &source.hottest_line) else {
            self.shown = None;
            return;
        };
        // The text stays where it is while only the range changes.
        let shown = Some((function.function.name.clone(), file.clone()));
        if self.shown != shown {
            self.shown = shown;
            self.scroll_target = self.rows.iter().position(|(line, _)| line == hottest);
        }
    }

    fn ui(
        &mut self,
        ui: &mut Ui,
        source: &AnnotatedSource,
        _: &PanelContext<request::SourceProfile>,
    ) -> Option<Action> {
        let Some(function) = &source.function else {
            ui.weak(match source.period_ns {
                0 => "Time by line needs samples. `rtrace record` takes them, and `rtrace doctor` says whether it can.",
                _ => "No sample is in this range. Zoom out, or measure a longer one.",
            });
            return None;
        };
        ui.add(Label::new(headline(source, function)).truncate());
        let Some((file, _)) = &source.hottest_line else {
            let binary = brief(file_name(&function.function.binary), 80);
            ui.weak(format!(
                "{binary} has no source lines for this function. Build it with -g and record again, or install its debug \
                 symbols and run `rtrace symbolize` on this run."
            ));
            return None;
        };
        if source.text.is_empty() {
            let advice = format!(
                "{} is gone or has changed. To see its text, put it back there on the machine that holds the run.",
                brief(file, 300)
            );
            ui.label(RichText::new(advice).color(ui.visuals().warn_fg_color));
        }
        self.lines_ui(ui, source);
        None
    }
}

impl SourcePanel {
    fn lines_ui(&mut self, ui: &mut Ui, source: &AnnotatedSource) {
        let palette = Palette::of(ui.ctx().theme());
        ui.spacing_mut().item_spacing.y = 0.0;
        let (_, headings) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT + 2.0));
        paint_figures(ui, headings, ["Self", "With calls", "Line"], palette.weak);

        let mut area = filling_scroll_area().id_salt("source");
        if let Some(row) = self.scroll_target.take() {
            let offset = (row as f32 + 0.5) * ROW_HEIGHT - ui.available_height() / 2.0;
            area = area.vertical_scroll_offset(offset.max(0.0));
        }
        area.show_rows(ui, ROW_HEIGHT, self.rows.len(), |ui, visible| {
            for &(line, index) in &self.rows[visible] {
                let code = index.map_or("", |index| &source.text[index].1);
                self.line_ui(ui, source, line, code);
            }
        });
    }

    fn line_ui(&self, ui: &mut Ui, source: &AnnotatedSource, line: u32, code: &str) {
        let palette = Palette::of(ui.ctx().theme());
        let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
        let LineTime { self_ns, total_ns } = source.times.get(&line).copied().unwrap_or_default();
        let heat = total_ns as f32 / self.most_ns.max(1) as f32;
        if total_ns > 0 {
            ui.painter().rect_filled(rect, 0, palette.warning.gamma_multiply(0.04 + 0.2 * heat));
            let bar_x = Rangef::new(rect.left(), rect.left() + heat * 2.0 * FIGURE_WIDTH);
            ui.painter().rect_filled(
                Rect::from_x_y_ranges(bar_x, rect.bottom() - 2.0..=rect.bottom()),
                0,
                palette.warning,
            );
        }
        let [own, total] = [self_ns, total_ns].map(|ns| estimate(ns, source.period_ns));
        let color = if total_ns > 0 { palette.text } else { palette.weak };
        paint_figures(ui, rect, [&own, &total, &line.to_string()], color);
        let code_start = pos2(rect.left() + 2.0 * FIGURE_WIDTH + NUMBER_WIDTH + 14.0, rect.center().y);
        ui.painter().text(code_start, Align2::LEFT_CENTER, printable(code), CODE_FONT, color);

        let description = || match total_ns {
            0 => format!("Line {line}: {}", code.trim()),
            _ => format!("Line {line}, {total}: {}", code.trim()),
        };
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, description()));
    }
}

/// Paints a row's two times and its number, each from the right of its column.
fn paint_figures(ui: &Ui, row: Rect, texts: [&str; 3], color: egui::Color32) {
    let mut right = row.left();
    for (text, width) in texts.into_iter().zip([FIGURE_WIDTH, FIGURE_WIDTH, NUMBER_WIDTH]) {
        right += width;
        ui.painter().text(pos2(right, row.center().y - 0.5), Align2::RIGHT_CENTER, text, FIGURE_FONT, color);
    }
}

fn estimate(ns: u64, period_ns: u64) -> String {
    if ns == 0 {
        String::new()
    } else if ns < period_ns.saturating_mul(FEW_SAMPLES) {
        "too few".into()
    } else {
        format!("~{}", duration(ns))
    }
}

fn headline(source: &AnnotatedSource, function: &SampledFunction) -> String {
    let mut parts = vec![short_function_name(&function.function.name)];
    if let Some((file, line)) = &source.hottest_line {
        parts.push(format!("hottest at {}:{line}", brief(file_name(file), 80)));
    }
    parts.push(match estimate(function.total_ns, source.period_ns) {
        time if time.starts_with('~') => format!("{time} with its calls"),
        _ => "too few samples to tell its time".into(),
    });
    parts.join(SEPARATOR)
}
