//! Arrows from calls to the work that they launched.

use egui::{Color32, Painter, Pos2, Shape, Stroke, pos2};
use trace_analysis::Launch;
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
        let has_queues = self.run.processes()[process].tracks.iter().any(|track| !track.is_nested());
        if has_queues { self.store.launches(Query::Launches(process)) } else { &[] }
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
                launches.iter().for_each(|launch| self.paint_arrow(painter, index, launch, color));
            }
        }
    }

    fn paint_arrow(&self, painter: &Painter, process: usize, launch: &Launch, color: Color32) {
        let lanes = self.frame.lanes;
        let point = |track, depth: u32, time| -> Option<Pos2> {
            let row = self.rows.y_of(Content::Track(TrackIndex { process, track }))?;
            let y = self
                .lane(self.frame.y_of(row), depth as usize)
                .center()
                .clamp(lanes.top() - 2000.0, lanes.bottom() + 2000.0);
            Some(pos2(self.x_of(self.run.processes()[process].run_from_local(time)), y))
        };
        let ends = point(launch.thread, launch.depth, launch.call.start).zip(point(
            launch.queue,
            launch.work.depth,
            launch.work.start,
        ));
        if let Some((from, to)) = ends {
            let toward = (to - from).normalized();
            painter.add(Shape::line_segment([from, to - 4.0 * toward], Stroke::new(1.0, color)));
            painter.add(arrow(to - 3.0 * toward, toward, color));
        }
    }
}
