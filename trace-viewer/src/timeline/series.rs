//! The rows of counters and of marks.

use egui::{Mesh, Painter, Pos2, Rangef, Rect, Shape, Stroke, pos2, remap_clamp};
use trace_analysis::units::{count, exact};
use trace_analysis::{Point, Series};
use trace_core::text::brief;
use trace_core::{Detail, LocalNs};
use trace_query::{Answer, Query};

use super::Timeline;
use super::cover::{Piece, cover};
use super::paint::fitted;
use crate::look::Palette;

/// A value in a few digits.
fn short(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e-3..1e7 => format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').into(),
        _ => format!("{value:.3e}"),
    }
}

impl Timeline {
    /// For each stretch in view that is known: its times, the point before it, and those in it.
    fn points(&mut self, series: Series) -> Vec<([LocalNs; 2], Option<Point>, Vec<Point>)> {
        let keys = self.tile_keys(self.run.track(series.id.track).0);
        let pieces = cover(&mut self.store, &keys, |key| Query::Points(series.id, key));
        let of_piece = |Piece { source, part }| {
            let Answer::Points(all) = self.store.get(&Query::Points(series.id, source))? else { return None };
            let [first, last] =
                [part.start(), part.end()].map(|edge| all.partition_point(|point| point.time < edge));
            Some((
                [part.start(), part.end()],
                all[..first].last().copied(),
                all[first..last.max(first)].to_vec(),
            ))
        };
        pieces.into_iter().filter_map(of_piece).collect()
    }

    pub(super) fn paint_series(&mut self, painter: &Painter, series: Series, y: Rangef, palette: &Palette) {
        let (run, lanes) = (self.run.clone(), painter.with_clip_rect(self.frame.lanes));
        let (process, track) = run.track(series.id.track);
        let names = Rangef::new(self.frame.whole.left() + 24.0, self.frame.lanes.left() - 6.0);
        let stretches = self.points(series);
        let x_of = |time: LocalNs| self.frame.snap(self.x_of(process.run_from_local(time)));
        let Some(counter) = series.id.counter else {
            fitted(painter, &format!("marks of {}", track.meta.name), names, y.center(), 11.5, palette.weak);
            let marks = Vec::from_iter(stretches.into_iter().flat_map(|stretch| stretch.2));
            for (index, mark) in marks.iter().enumerate() {
                let (Detail::Mark { name }, at) = (mark.last, pos2(x_of(mark.time), y.center())) else {
                    continue;
                };
                let corners = [(-3.5, 5.0), (0.0, -5.0), (3.5, 5.0)].map(|(x, y)| at + egui::vec2(x, y));
                lanes.add(Shape::convex_polygon(
                    corners.into(),
                    self.colors.of(track.names().get(name)),
                    Stroke::new(0.5, palette.weak),
                ));
                let next = marks.get(index + 1).map_or(self.frame.lanes.right(), |next| x_of(next.first));
                let text = &track.names().get(name).text;
                let text =
                    if mark.count > 1 { format!("{} marks", count(mark.count)) } else { brief(text, 200) };
                fitted(&lanes, &text, Rangef::new(at.x + 7.0, next - 6.0), at.y, 11.5, palette.text);
            }
            return;
        };
        fitted(painter, &track.names().get(counter).text, names, y.min + 13.0, 12.5, palette.text);
        let [least, most] = series.range;
        fitted(
            painter,
            &format!("{} to {}", short(least), short(most)),
            names,
            y.min + 29.0,
            11.0,
            palette.weak,
        );

        let (floor, pixel) = (least.min(0.0), self.frame.pixel());
        let y_of = |value: f64| {
            let part = ((value - floor) / (most.max(0.0) - floor).max(f64::MIN_POSITIVE)) as f32;
            self.frame.snap(remap_clamp(
                if part.is_nan() { 0.0 } else { part },
                0.0..=1.0,
                y.max - 4.0..=y.min + 4.0,
            ))
        };
        let (mut mesh, fill) = (Mesh::default(), palette.accent.gamma_multiply(0.3));
        let mut add = |x: [f32; 2], [low, high]: [f64; 2]| {
            let (x, zero) = (Rangef::new(x[0], x[1]), y_of(0.0));
            if x.span() > 0.0 && !low.is_nan() {
                mesh.add_colored_rect(
                    Rect::from_x_y_ranges(x, y_of(high).min(zero)..=y_of(low).max(zero)),
                    fill,
                );
                mesh.add_colored_rect(
                    Rect::from_x_y_ranges(x, y_of(high)..=y_of(low) + pixel),
                    palette.accent,
                );
            }
        };
        for ([from, to], before, points) in stretches {
            let (mut x, mut held) = (x_of(from), before.map(|point| point.value()));
            for point in points {
                let first = x_of(point.first).max(x);
                held.into_iter().for_each(|value| add([x, first], [value; 2]));
                let [low, high] = point.range;
                x = x_of(point.time).max(first + pixel);
                add([first, x], held.map_or(point.range, |value| [low.min(value), high.max(value)]));
                held = Some(point.value());
            }
            held.into_iter().for_each(|value| add([x, x_of(to.min(track.horizon()))], [value; 2]));
        }
        lanes.add(mesh);
    }

    /// What a tooltip says at `pointer`, in the row of a series.
    pub(super) fn describe_series(&mut self, series: Series, pointer: Pos2) -> Option<[String; 2]> {
        let run = self.run.clone();
        let (process, track) = run.track(series.id.track);
        let points =
            self.points(series).into_iter().flat_map(|(_, before, points)| before.into_iter().chain(points));
        let distance = |point: &Point| pointer.x - self.x_of(process.run_from_local(point.time));
        let point = match series.id.counter {
            Some(_) => points.rev().find(|point| distance(point) >= -1.0)?,
            None => points
                .filter(|point| distance(point).abs() < 6.0)
                .min_by(|a, b| distance(a).abs().total_cmp(&distance(b).abs()))?,
        };
        let name = |name| brief(&track.names().get(name).text, 240);
        let title = match point.last {
            Detail::Mark { name: id } => name(id),
            Detail::CounterInt { name: id, value } => format!("{} = {value}", name(id)),
            Detail::Counter { name: id, value } => format!("{} = {value}", name(id)),
            _ => return None,
        };
        let when = exact(process.run_from_local(point.time).max(0) as u64);
        Some([
            title,
            match series.id.counter {
                Some(_) => format!("since {when}, on {}", brief(&track.meta.name, 60)),
                None if point.count > 1 => {
                    format!("at {when}, the last of {} marks here", count(point.count))
                }
                None => format!("at {when}"),
            },
        ])
    }
}
