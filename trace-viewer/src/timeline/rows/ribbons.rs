//! The ribbons of a dense layout, and those of the devices' rows.

use std::cmp::Reverse;

use trace_core::TrackKind;
use trace_source::{Layout, Ribbon};

use super::plan::Plan;
use super::row::RowContent;

/// Each thread has a ribbon of its own only if all ribbons can be this tall.
const LOWEST_THREAD_RIBBON: f32 = 16.0;
/// Below this height, the devices' ribbons come after all others. In turns with those, they would only be stripes.
const LOWEST_ALTERNATING_RIBBON: f32 = 5.0;

/// The ribbons of a dense layout of `processes` that has so much room, from the top.
pub fn dense_ribbons(plan: &Plan, processes: &[usize], layout: Layout, room: f32) -> Vec<Ribbon> {
    let contents = Vec::from_iter(processes.iter().map(|&process| plan.contents_of(process)));
    let leading = Vec::from_iter(contents.iter().map(|contents| leading_ribbon(plan, contents)));
    if layout == Layout::Stragglers && processes.len() > 1 {
        return leading.into_iter().flatten().collect();
    }
    let devices = Vec::from_iter(contents.iter().map(|contents| device_ribbons(plan, contents)));
    let threads = Vec::from_iter(contents.iter().map(|contents| thread_ribbons(plan, contents)));
    let count = |ribbons: &[Vec<Ribbon>]| ribbons.iter().map(Vec::len).sum::<usize>() as f32;

    let shows_every_thread =
        processes.len() == 1 || (count(&threads) + count(&devices)) * LOWEST_THREAD_RIBBON <= room;
    let mut hosts = Vec::new();
    for ((threads, leading), devices) in threads.into_iter().zip(leading).zip(&devices) {
        hosts.push(match threads.is_empty() {
            true if !devices.is_empty() => Vec::new(),
            false if shows_every_thread => threads,
            _ => Vec::from_iter(leading),
        });
    }
    if (count(&hosts) + count(&devices)) * LOWEST_ALTERNATING_RIBBON <= room {
        hosts.into_iter().zip(devices).flat_map(|(hosts, devices)| hosts.into_iter().chain(devices)).collect()
    } else {
        hosts.into_iter().chain(devices).flatten().collect()
    }
}

/// A ribbon for each device that has a stream among one process's `contents`.
pub fn device_ribbons(plan: &Plan, contents: &[RowContent]) -> Vec<Ribbon> {
    let mut streams = Vec::new();
    for index in contents.iter().filter_map(RowContent::track) {
        let (_, track) = plan.run.track(index);
        if track.meta.kind == TrackKind::Device && track.depth() > 0 {
            streams.push((track.meta.device, index));
        }
    }
    streams.sort_unstable();
    // A filter picks streams, so it gets those and no others.
    if plan.has_filter() {
        streams.dedup();
        return streams.into_iter().map(|(_, index)| Ribbon::Track(index)).collect();
    }
    streams.dedup_by_key(|&mut (device, _)| device);
    streams.into_iter().map(|(_, index)| Ribbon::Device(index)).collect()
}

/// A ribbon for each thread among `contents` that has calls or samples. A process with no such thread has its other tracks.
fn thread_ribbons(plan: &Plan, contents: &[RowContent]) -> Vec<Ribbon> {
    let ribbons_of = |kind: TrackKind| {
        let mut ribbons = Vec::new();
        for index in contents.iter().filter_map(RowContent::track) {
            let (_, track) = plan.run.track(index);
            if track.meta.kind == kind && (track.depth() > 0 || track.sampled.is_some()) {
                ribbons.push(Ribbon::Track(index));
            }
        }
        ribbons.dedup();
        ribbons
    };
    let threads = ribbons_of(TrackKind::Thread);
    if threads.is_empty() { ribbons_of(TrackKind::Async) } else { threads }
}

/// The ribbon that stands for a process: that of its first track with spans, or else of its most sampled.
fn leading_ribbon(plan: &Plan, contents: &[RowContent]) -> Option<Ribbon> {
    let with_spans = contents.iter().find_map(|&content| match content {
        RowContent::Track(index) if plan.run.track(index).1.depth() > 0 => Some(index),
        _ => None,
    });
    let sampled = contents.iter().filter_map(|&content| match content {
        RowContent::Samples(index) => {
            Some((index, plan.run.track(index).1.sampled.as_ref()?.summary.samples))
        }
        _ => None,
    });
    let most_sampled = || sampled.min_by_key(|&(_, samples)| Reverse(samples)).map(|(index, _)| index);
    with_spans.or_else(most_sampled).map(Ribbon::Track)
}
