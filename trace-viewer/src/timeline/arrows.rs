//! Arrows, and those from calls to the work that they launched.

use egui::{Color32, Painter, Pos2, Shape, Stroke};
use trace_analysis::Launch;
use trace_core::RunNs;
use trace_core::read::TrackIndex;

use super::{Call, Content, Timeline};
use crate::data::Query;
use crate::look::{Palette, arrow};

/// With more work than this in view, only the selected and the hovered call have arrows.
const FEW: usize = 12;
/// A call that launches a graph has at most this many.
const MOST: usize = 48;

impl Call {
    /// Whether it is one of the two ends of `launch`, which is in its process.
    pub fn is_end_of(&self, launch: &Launch) -> bool {
        (launch.queue, launch.work) == (self.track.track, self.span)
            || (launch.thread, launch.depth, launch.call.start)
                == (self.track.track, self.span.depth, self.span.start)
    }
}

impl Timeline {
    /// The launches of a process, once they are known.
    pub fn launches(&mut self, process: usize) -> &[Launch] {
        let own = &self.run.processes()[process];
        let may_have = own.meta.is_imported() || own.tracks.iter().any(|track| !track.is_nested());
        if may_have { self.store.launches(Query::Launches(process)) } else { &[] }
    }

    pub(super) fn paint_arrows(&mut self, painter: &Painter, palette: &Palette) {
        let tracks = self
            .visible_rows()
            .into_iter()
            .filter_map(|row| if let Content::Track(track) = row.content { Some(track) } else { None });
        let mut processes: Vec<usize> = tracks.map(|track| track.process).collect();
        processes.dedup();
        let (run, (from, to)) = (self.run.clone(), self.view.range());
        for index in processes {
            let (from, to) =
                (run.processes()[index].local_from_run(from), run.processes()[index].local_from_run(to));
            let chosen: Vec<Call> = [self.selected, self.hovered]
                .into_iter()
                .flatten()
                .filter(|call| call.track.process == index)
                .collect();
            let all = self.launches(index);
            let in_view = &all[all.partition_point(|launch| launch.work.start < from)
                ..all.partition_point(|launch| launch.work.start < to)];
            let faint = if in_view.len() <= FEW { in_view.to_vec() } else { Vec::new() };
            let of_chosen =
                chosen.iter().flat_map(|call| all.iter().filter(|launch| call.is_end_of(launch)).take(MOST));
            let strong: Vec<Launch> = of_chosen.copied().collect();
            for (launches, color) in [(faint, palette.weak.gamma_multiply(0.6)), (strong, palette.text)] {
                launches.iter().for_each(|launch| self.paint_launch(painter, index, launch, color));
            }
        }
    }

    fn paint_launch(&self, painter: &Painter, process: usize, launch: &Launch, color: Color32) {
        let end = |track, depth: u32, time| {
            let row = self.rows.y_of_track(TrackIndex { process, track })?;
            let y = self.lane(self.frame.y_of(row), depth as usize).center();
            Some((self.run.processes()[process].run_from_local(time), y))
        };
        let call = end(launch.thread, launch.depth, launch.call.start);
        if let Some(ends) = call.zip(end(launch.queue, launch.work.depth, launch.work.start)) {
            self.paint_arrow(painter, ends.into(), color);
        }
    }

    /// Paints from one time and height on the screen to another, however far outside it they are.
    pub(super) fn paint_arrow(&self, painter: &Painter, ends: [(RunNs, f32); 2], color: Color32) {
        let (lanes, around) = (self.frame.lanes, self.frame.lanes.expand(20.0));
        let [from, to] = ends.map(|(time, y)| {
            [f64::from(lanes.left()) + self.view.place_of(time) * f64::from(lanes.width()), f64::from(y)]
        });
        // The part of the way that is near the screen. Floats of 32 bits would bend the rest.
        let (mut first, mut last) = (0.0_f64, 1.0_f64);
        for (axis, range) in [around.x_range(), around.y_range()].into_iter().enumerate() {
            let [one, other] =
                [range.min, range.max].map(|edge| (f64::from(edge) - from[axis]) / (to[axis] - from[axis]));
            (first, last) = (first.max(one.min(other)), last.min(one.max(other)));
        }
        let at =
            |part: f64| Pos2::from([0, 1].map(|axis| (from[axis] + part * (to[axis] - from[axis])) as f32));
        if first < last && at(first) != at(last) {
            let toward = (at(last) - at(first)).normalized();
            painter.add(Shape::line_segment([at(first), at(last) - 4.0 * toward], Stroke::new(1.0, color)));
            painter.add(arrow(at(last) - 3.0 * toward, toward, color));
        }
    }
}
