//! The text of the rows: hosts, the headings of processes, and the names of tracks.

use egui::{Color32, FontId, Painter, Rangef, Rect, Vec2, pos2};
use trace_analysis::Ranks;
use trace_core::read::{Track, TrackIndex};
use trace_core::text::brief;
use trace_report::units::{count, duration};
use trace_source::StackView;

use crate::timeline::rows::{Rows, TRACK_PADDING, device_label};
use crate::timeline::scene::Scene;
use crate::widgets::{SEPARATOR, counted, paint_fitted_text, triangle};

/// The height of the line that has a track's name.
const NAME_HEIGHT: f32 = 26.0;

/// Paints a host's name, its ranks, and how well its clock is aligned.
pub fn paint_host(painter: &Painter, scene: &Scene, first_process: usize, y: Rangef) {
    let Scene { run, palette, .. } = *scene;
    let geometry = scene.geometry();
    let process = &run.processes()[first_process];
    painter.rect_filled(Rect::from_x_y_ranges(geometry.whole.x_range(), y), 0, palette.panel);
    let name_x = Rangef::new(geometry.whole.left() + 8.0, geometry.plot.left() - 4.0);
    paint_fitted_text(painter, &process.meta.host, name_x, y.center(), 12.5, palette.accent);

    let on_host = scene.rows.on_host_of(run, first_process);
    let ranks = Ranks::from_iter(on_host.map(|index| run.processes()[index].meta.rank)).to_string();
    let noun = if ranks.contains(['-', ',']) { "ranks" } else { "rank" };
    let mut text = format!("{noun} {ranks}");
    let mut color = palette.weak;
    // Clock 0 is the one that the others are aligned to.
    if process.clock != 0 {
        text += SEPARATOR;
        if let Some(error_ns) = run.clocks()[process.clock].error_ns {
            text += &format!("clock within {}", duration(error_ns));
        } else {
            text += "clock unaligned";
            color = palette.warning;
        }
    }
    paint_fitted_text(painter, &text, geometry.plot.x_range().shrink(8.0), y.center(), 12.0, color);
}

/// Paints the background of a process's heading, its triangle and its title.
pub fn paint_heading(painter: &Painter, scene: &Scene, index: usize, y: Rangef, is_collapsed: bool) {
    let fill = scene.palette.heading_fill(scene.selection.processes.contains(&index));
    painter.rect_filled(Rect::from_x_y_ranges(scene.geometry().whole.x_range(), y), 0, fill);
    paint_title(painter, scene, index, y.center(), is_collapsed);
}

fn paint_title(painter: &Painter, scene: &Scene, index: usize, middle: f32, is_collapsed: bool) {
    let geometry = scene.geometry();
    let palette = scene.palette;
    let center = pos2(geometry.whole.left() + 13.0, middle);
    let toward = if is_collapsed { Vec2::RIGHT } else { Vec2::DOWN };
    painter.add(triangle(center, toward, palette.weak));

    let title_x = Rangef::new(center.x + 11.0, geometry.plot.left() - 4.0);
    let is_usual = Rows::unusual_state_of(scene.run, index).is_none();
    let color = if is_usual { palette.text } else { palette.warning };
    paint_fitted_text(painter, &scene.rows.title_of(scene.run, index), title_x, middle, 13.0, color);
}

/// How many of a process's threads are left out since they did next to nothing but sleep.
pub fn hidden_dormant_threads(scene: &Scene, index: usize) -> u64 {
    let process = &scene.run.processes()[index];
    let is_hidden = |track: &&Track| !scene.options.rows.dormant && process.is_dormant(track);
    process.tracks.iter().filter(is_hidden).count() as u64
}

/// Paints what the heading of an expanded process says in the plot: its program, pid, host, group and state.
pub fn paint_process_facts(painter: &Painter, scene: &Scene, index: usize, y: Rangef) {
    let mut facts = scene.rows.facts_of(scene.run, index);
    let dormant = hidden_dormant_threads(scene, index);
    if dormant > 0 {
        facts += SEPARATOR;
        facts += &counted(dormant, "dormant thread hidden", "dormant threads hidden");
    }
    let x = scene.geometry().plot.x_range().shrink(8.0);
    let end = paint_fitted_text(painter, &facts, x, y.center(), 12.0, scene.palette.weak);
    if let Some(state) = Rows::unusual_state_of(scene.run, index) {
        paint_fitted_text(
            painter,
            state,
            Rangef::new(end + 14.0, x.max),
            y.center(),
            12.0,
            scene.palette.warning,
        );
    }
}

/// Paints the name of a device's row. It has its rank too, since the row stays in sight when the heading does not.
pub fn paint_device_name(painter: &Painter, scene: &Scene, position: usize, y: Rangef) {
    let geometry = scene.geometry();
    let ribbon = scene.rows.ribbons[position];
    let x = Rangef::new(geometry.whole.left() + 24.0, geometry.plot.left() - 4.0);
    let end = paint_fitted_text(
        painter,
        &Rows::name_of_ribbon(scene.run, ribbon),
        x,
        y.center(),
        12.5,
        scene.palette.text,
    );
    let rank = format!("rank {}", scene.run.processes()[ribbon.track().process].meta.rank);
    paint_fitted_text(painter, &rank, Rangef::new(end + 6.0, x.max), y.center(), 11.0, scene.palette.weak);
}

/// A track's name, which loses its first word rather than the number at its end.
fn fitting_name<'a>(painter: &Painter, name: &'a str, width: f32) -> &'a str {
    let Some((_, rest)) = name.split_once(' ') else { return name };
    let is_numbered = rest.contains(' ') && rest.ends_with(|last: char| last.is_ascii_digit());
    let galley =
        || painter.layout_no_wrap(brief(name, 100), FontId::proportional(12.5), Color32::PLACEHOLDER);
    if is_numbered && galley().size().x > width { rest } else { name }
}

/// Paints a track's name, its device, and a warning if its row has no room for all its levels. The only thread of a
/// process has the process's title instead.
pub fn paint_track_name(painter: &Painter, scene: &Scene, index: TrackIndex, y: Rangef, is_pinned: bool) {
    let geometry = scene.geometry();
    let palette = scene.palette;
    let (process, track) = scene.run.track(index);
    let indent = if is_pinned { 8.0 } else { 24.0 };
    let x = Rangef::new(geometry.whole.left() + indent, geometry.plot.left() - 6.0);
    // The name of a tall track stays in sight.
    let name_height = NAME_HEIGHT.min(y.span());
    let top = y.min.max(painter.clip_rect().top()).min(y.max - name_height);
    let middle = top + name_height / 2.0;

    if scene.rows.is_one_row(index.process) {
        if scene.selection.processes.contains(&index.process) {
            let names = Rect::from_x_y_ranges(geometry.whole.left()..=geometry.plot.left(), y);
            painter.rect_filled(names, 0, palette.heading_fill(true));
        }
        paint_title(painter, scene, index.process, middle, false);
    } else if is_pinned {
        let name = format!("Rank {}: {}", process.meta.rank, track.meta.name);
        paint_fitted_text(painter, &name, x, middle, 12.5, palette.text);
    } else {
        let name = fitting_name(painter, &track.meta.name, x.span());
        let end = paint_fitted_text(painter, name, x, middle, 12.5, palette.text);
        if let Some(device) = device_label(track).filter(|_| x.max - end > 56.0) {
            paint_fitted_text(painter, &device, Rangef::new(end + 6.0, x.max), middle, 11.0, palette.weak);
        }
    }

    let shown_levels = ((y.span() - 2.0 * TRACK_PADDING) / scene.rows.heights.level).round() as u64;
    let all_levels = u64::from(track.depth());
    if all_levels > shown_levels {
        let warning = format!("{} of {} levels", count(shown_levels), count(all_levels));
        paint_fitted_text(painter, &warning, x, middle + 18.0, 11.0, palette.warning);
    }
}

/// Paints what is left of a thread's samples: its name unless its calls have that, and the switch for its stacks.
pub fn paint_samples_name(painter: &Painter, scene: &Scene, index: TrackIndex, y: Rangef, is_pinned: bool) {
    let (_, track) = scene.run.track(index);
    if track.depth() == 0 {
        paint_track_name(painter, scene, index, y, is_pinned);
    }
    let Some(switch) = scene.sampled_row(index, y).y_of_switch(track.depth() == 0) else { return };
    let geometry = scene.geometry();
    let (label, toward) = match scene.stack_view(index) {
        StackView::Innermost => ("innermost", Vec2::RIGHT),
        StackView::Compact => ("inner frames", Vec2::RIGHT),
        StackView::Whole => ("whole stacks", Vec2::DOWN),
    };
    let center = pos2(geometry.whole.left() + if is_pinned { 12.0 } else { 28.0 }, switch.center());
    painter.add(triangle(center, toward, scene.palette.weak));
    let x = Rangef::new(center.x + 9.0, geometry.plot.left() - 6.0);
    paint_fitted_text(painter, label, x, switch.center(), 11.0, scene.palette.weak);
}
