//! The text of the rows: hosts, the headings of processes, and the names of tracks.

use egui::{Painter, Rangef, Rect, Vec2, pos2};
use trace_analysis::Ranks;
use trace_core::TrackKind;
use trace_core::read::{Process, TrackIndex};
use trace_core::text::brief;
use trace_report::units::{count, duration};
use trace_report::wording;
use trace_source::StackView;

use crate::timeline::rows::{LEVEL_HEIGHT, TRACK_PADDING};
use crate::timeline::scene::Scene;
use crate::widgets::{SEPARATOR, counted, paint_fitted_text, triangle};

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
    let geometry = scene.geometry();
    let palette = scene.palette;
    let fill = palette.heading_fill(scene.selection.processes.contains(&index));
    painter.rect_filled(Rect::from_x_y_ranges(geometry.whole.x_range(), y), 0, fill);

    let center = pos2(geometry.whole.left() + 13.0, y.center());
    let toward = if is_collapsed { Vec2::RIGHT } else { Vec2::DOWN };
    painter.add(triangle(center, toward, palette.weak));

    let title_x = Rangef::new(center.x + 11.0, geometry.plot.left() - 4.0);
    let color = if scene.run.processes()[index].finished { palette.text } else { palette.warning };
    paint_fitted_text(painter, &scene.rows.title_of(scene.run, index), title_x, y.center(), 13.0, color);
}

/// Paints what the heading of an expanded process says in the plot: its program, pid, host, group and state. Returns
/// where that ends.
pub fn paint_process_facts(painter: &Painter, scene: &Scene, index: usize, y: Rangef) -> f32 {
    let process = &scene.run.processes()[index];
    let meta = &process.meta;
    let pid = if meta.pid == 0 { String::new() } else { format!("pid {}", meta.pid) };
    let group = scene.rows.groups.get(&index).map_or(String::new(), |group| {
        let relation = if group.is_folded { "stands for" } else { "is typical of" };
        format!("{relation} {}", brief(&wording::ranks(&group.ranks), 80))
    });
    let dormant = process.tracks.iter().filter(|track| process.is_dormant(track)).count() as u64;
    let hidden = if dormant == 0 || scene.options.rows.dormant {
        String::new()
    } else {
        counted(dormant, "dormant thread hidden", "dormant threads hidden")
    };
    let mut facts = vec![meta.program(), &pid, &meta.host, &group, &hidden];
    facts.retain(|fact| !fact.is_empty());

    let x = scene.geometry().plot.x_range().shrink(8.0);
    let end = paint_fitted_text(painter, &facts.join(SEPARATOR), x, y.center(), 12.0, scene.palette.weak);
    let Some(state) = unusual_state(process) else { return end };
    paint_fitted_text(painter, state, Rangef::new(end + 14.0, x.max), y.center(), 12.0, scene.palette.warning)
}

/// Why a process lacks events that one would expect.
fn unusual_state(process: &Process) -> Option<&'static str> {
    if !process.finished {
        Some(if process.running { "still running" } else { "did not finish" })
    } else if process.table_ns.is_some() {
        Some("a time table, with no events")
    } else {
        None
    }
}

/// Paints a track's name, its device, and a warning if its row has no room for all its levels.
pub fn paint_track_name(painter: &Painter, scene: &Scene, index: TrackIndex, y: Rangef, is_pinned: bool) {
    let geometry = scene.geometry();
    let palette = scene.palette;
    let (process, track) = scene.run.track(index);
    let indent = if is_pinned { 8.0 } else { 24.0 };
    let x = Rangef::new(geometry.whole.left() + indent, geometry.plot.left() - 6.0);
    // The name of a tall track stays in sight.
    let top = y.min.max(painter.clip_rect().top()).min(y.max - LEVEL_HEIGHT - 2.0 * TRACK_PADDING);
    let middle = top + TRACK_PADDING + LEVEL_HEIGHT / 2.0;

    let name = if is_pinned {
        &format!("Rank {}: {}", process.meta.rank, track.meta.name)
    } else {
        &track.meta.name
    };
    let end = paint_fitted_text(painter, name, x, middle, 12.5, palette.text);
    if track.meta.kind == TrackKind::Device && x.max - end > 56.0 {
        let device = format!("device {}", track.meta.device);
        paint_fitted_text(painter, &device, Rangef::new(end + 6.0, x.max), middle, 11.0, palette.weak);
    }

    let shown_levels = ((y.span() - 2.0 * TRACK_PADDING) / LEVEL_HEIGHT).round() as u64;
    let all_levels = u64::from(track.depth());
    if all_levels > shown_levels {
        let warning = format!("{} of {} levels", count(shown_levels), count(all_levels));
        paint_fitted_text(painter, &warning, x, middle + LEVEL_HEIGHT, 11.0, palette.warning);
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
        StackView::Compact => ("inner frames", Vec2::RIGHT),
        StackView::Whole => ("whole stacks", Vec2::DOWN),
    };
    let center = pos2(geometry.whole.left() + if is_pinned { 12.0 } else { 28.0 }, switch.center());
    painter.add(triangle(center, toward, scene.palette.weak));
    let x = Rangef::new(center.x + 9.0, geometry.plot.left() - 6.0);
    paint_fitted_text(painter, label, x, switch.center(), 11.0, scene.palette.weak);
}
