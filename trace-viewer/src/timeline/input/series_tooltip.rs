//! The tooltip in the row of a counter or of marks.

use egui::Response;
use trace_analysis::{Counter, Point, Series};
use trace_core::text::brief;
use trace_core::{Detail, NameId};
use trace_report::units::{bandwidth, count, exact};

use super::pointer::show_tooltip;
use crate::data::Queries;
use crate::timeline::caches::points::known_stretches;
use crate::timeline::paint::{series_tile_keys, short_number};
use crate::timeline::scene::Scene;

/// The pointer finds a mark this many points away.
const MARK_REACH: f32 = 6.0;

/// Shows the counter's exact value at `x`, or the mark that is there.
pub fn show(plot: &Response, scene: &Scene, queries: &mut Queries, series: Series, x: f32) {
    let Some(point) = point_at(scene, queries, series, x) else { return };
    let (process, track) = scene.run.track(series.id.track);
    let text_of = |name: NameId| brief(&track.names().get(name).text, 240);
    let estimate = series.id.counter.filter(|counter| counter.is_estimate());
    let title = match point.last {
        Detail::Counter { value, .. } if let Some(counter) = estimate => {
            let value = if value.is_nan() { "unknown".into() } else { short_number(value) };
            format!("{} = {value}, estimated from samples", counter.name(process))
        }
        Detail::Counter { value, .. }
            if let Some(counter @ (Counter::BytesRead | Counter::BytesWritten)) = series.id.counter =>
        {
            format!(
                "{} = {}",
                counter.name(process),
                if value.is_nan() { "unknown".into() } else { bandwidth(value) }
            )
        }
        Detail::Mark { name } => text_of(name),
        Detail::CounterInt { name, value } => format!("{} = {value}", text_of(name)),
        Detail::Counter { name, value } => format!("{} = {value}", text_of(name)),
        _ => return,
    };
    let time = exact(process.run_from_local(point.time).max(0) as u64);
    let when = if series.id.counter.is_some() {
        format!("since {time}, on {}", brief(&track.meta.name, 60))
    } else if point.count > 1 {
        format!("at {time}, the last of {} marks here", count(point.count))
    } else {
        format!("at {time}")
    };
    show_tooltip(plot, |ui| {
        ui.label(title);
        ui.weak(when);
    });
}

/// A counter's last change before `x`, or the mark that is nearest to `x`.
fn point_at(scene: &Scene, queries: &mut Queries, series: Series, x: f32) -> Option<Point> {
    let (process, _) = scene.run.track(series.id.track);
    let stretches = known_stretches(queries, series.id, &series_tile_keys(scene, process));
    let mut points = stretches.iter().flat_map(|stretch| stretch.before.into_iter().chain(stretch.points));
    let offset_from = |point: &Point| x - scene.x_of(process.run_from_local(point.time));
    if series.id.counter.is_some() {
        return points.rfind(|point| offset_from(point) >= -1.0).copied();
    }
    let within_reach = points.filter(|point| offset_from(point).abs() < MARK_REACH);
    within_reach.min_by(|a, b| offset_from(a).abs().total_cmp(&offset_from(b).abs())).copied()
}
