//! Arrows, and those from calls to the work that they launched.

use std::sync::Arc;

use egui::{Color32, Painter, Pos2, Shape, Stroke};
use trace_analysis::{Call, Launch};
use trace_core::RunNs;
use trace_core::read::TrackIndex;
use trace_query::{Outcome, Study};

use super::{Content, Timeline};
use crate::look::{Palette, arrow};

/// With more work than this in view, only the selected and the hovered call have arrows.
const FEW: usize = 12;
/// A call that launches a graph has at most this many.
const MOST: usize = 48;

fn listed(outcome: &Option<Arc<Outcome>>) -> &[Launch] {
    if let Some(Outcome::Launches(launches)) = outcome.as_deref() { launches } else { &[] }
}

impl Timeline {
    /// The launches of a process, once they are known.
    fn launches(&mut self, process: usize) -> Option<Arc<Outcome>> {
        let own = &self.run.processes()[process];
        let may_have = own.meta.is_imported() || own.tracks.iter().any(|track| !track.is_nested());
        may_have.then(|| self.studies.get(&Study::Launches(process))).flatten()
    }

    /// The known launches of which a call is either end.
    pub fn launches_of(&mut self, call @ Call { track, span }: Call) -> Vec<Launch> {
        let all = self.launches(track.process);
        if let Some((_, known)) = self.launched.iter().find(|known| known.0 == call) {
            return known.clone();
        }
        let is_end = |launch: &&Launch| {
            (launch.queue, launch.work) == (track.track, span)
                || (launch.thread, launch.depth, launch.call.start) == (track.track, span.depth, span.start)
        };
        let found = Vec::from_iter(listed(&all).iter().filter(is_end).take(MOST).copied());
        self.launched.truncate(3);
        self.launched.splice(..0, all.map(|_| (call, found.clone())));
        found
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
            let known = self.launches(index);
            let all = listed(&known);
            let in_view = &all[all.partition_point(|launch| launch.work.start < from)
                ..all.partition_point(|launch| launch.work.start < to)];
            for launch in in_view.iter().filter(|_| in_view.len() <= FEW) {
                self.paint_launch(painter, index, launch, palette.weak.gamma_multiply(0.6));
            }
        }
        for call in self.singled_out() {
            for launch in self.launches_of(call) {
                self.paint_launch(painter, call.track.process, &launch, palette.text);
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
