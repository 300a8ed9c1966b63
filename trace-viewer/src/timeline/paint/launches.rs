//! Arrows from calls to the work that they launched on a device.

use egui::{Painter, Rect};
use trace_analysis::Launch;
use trace_core::LocalNs;
use trace_core::read::TrackIndex;

use super::arrow::{Arrow, ArrowEnd};
use crate::timeline::caches::Caches;
use crate::timeline::caches::launches::launches_of_process;
use crate::timeline::rows::RowContent;
use crate::timeline::scene::Scene;

/// With more work of a process in view than this, only the selected and the hovered call have arrows.
const MAX_ARROWS_PER_PROCESS: usize = 12;

pub fn paint_launches(painter: &Painter, scene: &Scene, caches: &mut Caches, labels: &[Rect]) {
    let faint = scene.palette.weak.gamma_multiply(0.6);
    let mut last_process = None;
    for row in scene.visible_rows() {
        let RowContent::Track(TrackIndex { process, .. }) = row.content else { continue };
        if last_process == Some(process) {
            continue;
        }
        last_process = Some(process);
        let Some(launches) = launches_of_process(&mut caches.analyses, scene.run, process) else { continue };
        let in_view = starting_in_view(scene, process, &launches);
        if in_view.len() <= MAX_ARROWS_PER_PROCESS {
            for arrow in in_view.iter().filter_map(|launch| arrow_of(scene, process, launch)) {
                arrow.paint(painter, scene.viewport, labels, faint);
            }
        }
    }
    for call in scene.highlighted_calls() {
        let launches = caches.launches.of_call(&mut caches.analyses, scene.run, call);
        for arrow in launches.iter().filter_map(|launch| arrow_of(scene, call.track.process, launch)) {
            arrow.paint(painter, scene.viewport, labels, scene.palette.text);
        }
    }
}

/// The launches whose work starts in view. `launches` is sorted by that start.
fn starting_in_view<'a>(scene: &Scene, process: usize, launches: &'a [Launch]) -> &'a [Launch] {
    let process = &scene.run.processes()[process];
    let (from, to) = scene.viewport.time.range();
    let from = process.local_from_run(from);
    let to = process.local_from_run(to);
    let first = launches.partition_point(|launch| launch.work.start < from);
    let end = launches.partition_point(|launch| launch.work.start < to);
    &launches[first..end]
}

/// A launch's arrow, if both its tracks have rows.
fn arrow_of(scene: &Scene, process: usize, launch: &Launch) -> Option<Arrow> {
    let end_at = |track: usize, depth: u32, time: LocalNs| {
        let track_y = scene.y_of_track(TrackIndex { process, track })?;
        Some(ArrowEnd {
            time: scene.run.processes()[process].run_from_local(time),
            y: scene.y_of_level(track_y, depth as usize).center(),
        })
    };
    Some(Arrow {
        tail: end_at(launch.thread, launch.depth, launch.call.start)?,
        head: end_at(launch.queue, launch.work.depth, launch.work.start)?,
    })
}
