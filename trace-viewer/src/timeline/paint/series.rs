//! The rows of counters and of marks.

use egui::{Mesh, Painter, Rangef, Rect, Shape, Stroke, Vec2, pos2, remap_clamp, vec2};
use trace_analysis::Series;
use trace_core::read::Process;
use trace_core::text::brief;
use trace_core::zoom::TileKey;
use trace_core::{Detail, LocalNs};
use trace_report::units::count;

use crate::timeline::caches::Caches;
use crate::timeline::caches::colors::Colors;
use crate::timeline::caches::points::{KnownStretch, known_stretches};
use crate::timeline::scene::Scene;
use crate::widgets::paint_fitted_text;

/// The corners of a mark's triangle, from its middle.
const MARK_CORNERS: [Vec2; 3] = [vec2(-3.5, 5.0), vec2(0.0, -5.0), vec2(3.5, 5.0)];

/// Paints the row of a counter or of a track's marks, which is at `y` on the screen.
pub fn paint_series(painter: &Painter, scene: &Scene, caches: &mut Caches, series: Series, y: Rangef) {
    let geometry = scene.geometry();
    let palette = scene.palette;
    let (process, track) = scene.run.track(series.id.track);
    let stretches = known_stretches(&mut caches.queries, series.id, &series_tile_keys(scene, process));
    let plot = painter.with_clip_rect(geometry.plot);
    let name_x = Rangef::new(geometry.whole.left() + 24.0, geometry.plot.left() - 6.0);
    if let Some(counter) = series.id.counter {
        let [least, most] = series.range;
        let range = format!("{} to {}", short_number(least), short_number(most));
        paint_fitted_text(painter, &counter.name(process), name_x, y.min + 13.0, 12.5, palette.text);
        paint_fitted_text(painter, &range, name_x, y.min + 29.0, 11.0, palette.weak);
        plot.add(counter_mesh(scene, series, &stretches, y));
    } else {
        let name = format!("marks of {}", track.meta.name);
        paint_fitted_text(painter, &name, name_x, y.center(), 11.5, palette.weak);
        paint_marks(&plot, scene, &caches.colors, process, &stretches, y.center());
    }
}

/// The tiles of a process's series that are in view. Sampled counters last all of its life, also outside its events.
pub fn series_tile_keys(scene: &Scene, process: &Process) -> Vec<TileKey> {
    let Some((start, end)) = process.lifetime() else { return Vec::new() };
    let (from, to) = scene.viewport.time.range();
    let level = TileKey::level_for(to.abs_diff(from), scene.geometry().columns());
    let local_from = process.local_from_run(from).max(start);
    let local_to = process.local_from_run(to).min(end + 1);
    TileKey::covering(level, local_from, local_to).collect()
}

/// A value in a few digits.
pub fn short_number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e3..1e7 => format!("{value:.0}"),
        1e-3..1e3 => format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').into(),
        _ => format!("{value:.3e}"),
    }
}

/// The edge of a pixel that is nearest to a time of `process`.
fn snapped_x_of(scene: &Scene, process: &Process, time: LocalNs) -> f32 {
    scene.geometry().snap(scene.x_of(process.run_from_local(time)))
}

/// Paints a triangle for each mark, and its name in the room before the next.
fn paint_marks(
    painter: &Painter,
    scene: &Scene,
    colors: &Colors,
    process: &Process,
    stretches: &[KnownStretch],
    y: f32,
) {
    let mut marks = stretches.iter().flat_map(|stretch| stretch.points).peekable();
    while let Some(mark) = marks.next() {
        let Detail::Mark { name } = mark.last else { continue };
        let name = process.names().get(name);
        let center = pos2(snapped_x_of(scene, process, mark.time), y);
        let corners = MARK_CORNERS.map(|corner| center + corner);
        painter.add(Shape::convex_polygon(
            corners.into(),
            colors.of_name(name),
            Stroke::new(0.5, scene.palette.weak),
        ));

        let next_x = match marks.peek() {
            Some(next) => snapped_x_of(scene, process, next.first),
            None => scene.geometry().plot.right(),
        };
        let text =
            if mark.count > 1 { format!("{} marks", count(mark.count)) } else { brief(&name.text, 200) };
        paint_fitted_text(
            painter,
            &text,
            Rangef::new(center.x + 7.0, next_x - 6.0),
            y,
            11.5,
            scene.palette.text,
        );
    }
}

/// A counter as a step chart. A point stands for all the changes in one bin, and covers their least and most.
fn counter_mesh(scene: &Scene, series: Series, stretches: &[KnownStretch], y: Rangef) -> Mesh {
    let (process, track) = scene.run.track(series.id.track);
    let x_of = |time: LocalNs| snapped_x_of(scene, process, time);
    let last_seen = track.lifetime().map_or(0, |(_, end)| end).max(track.horizon());
    let [least, most] = series.range;
    let mut chart = CounterChart {
        scene,
        y,
        bottom_value: least.min(0.0),
        top_value: most.max(0.0),
        mesh: Mesh::default(),
    };
    for stretch in stretches {
        let mut painted_to = x_of(stretch.from);
        let mut held_value = stretch.before.map(|point| point.value());
        for point in stretch.points {
            let left = x_of(point.first).max(painted_to);
            let right = x_of(point.time).max(left + scene.geometry().pixel());
            let [mut low, mut high] = point.range;
            if let Some(value) = held_value {
                chart.add_step(Rangef::new(painted_to, left), value, value);
                low = low.min(value);
                high = high.max(value);
            }
            chart.add_step(Rangef::new(left, right), low, high);
            painted_to = right;
            held_value = Some(point.value());
        }
        if let Some(value) = held_value {
            let end = x_of(stretch.to.min(last_seen));
            chart.add_step(Rangef::new(painted_to, end), value, value);
        }
    }
    chart.mesh
}

/// A counter's chart while it is being built.
struct CounterChart<'a> {
    scene: &'a Scene<'a>,
    /// Where the row is on the screen.
    y: Rangef,
    bottom_value: f64,
    top_value: f64,
    mesh: Mesh,
}

impl CounterChart<'_> {
    fn y_of(&self, value: f64) -> f32 {
        let extent = (self.top_value - self.bottom_value).max(f64::MIN_POSITIVE);
        let part = ((value - self.bottom_value) / extent) as f32;
        let part = if part.is_nan() { 0.0 } else { part };
        self.scene.geometry().snap(remap_clamp(part, 0.0..=1.0, self.y.max - 4.0..=self.y.min + 4.0))
    }

    /// Adds a line that covers the values from `low` to `high`, and a fill between that and zero.
    fn add_step(&mut self, x: Rangef, low: f64, high: f64) {
        if x.span() <= 0.0 || low.is_nan() {
            return;
        }
        let top = self.y_of(high);
        let bottom = self.y_of(low);
        let zero = self.y_of(0.0);
        let fill = Rect::from_x_y_ranges(x, top.min(zero)..=bottom.max(zero));
        let line = Rect::from_x_y_ranges(x, top..=bottom + self.scene.geometry().pixel());
        let accent = self.scene.palette.accent;
        self.mesh.add_colored_rect(fill, accent.gamma_multiply(0.3));
        self.mesh.add_colored_rect(line, accent);
    }
}
