//! Adding one process's device and asynchronous work to its call tree.

use trace_core::Role;
use trace_core::read::Process;

use super::rank_tree::{PathFigures, RankTree};
use crate::base::RegionKind;
use crate::base::details::Interval;
use crate::base::labeller::Labeller;
use crate::base::meanings::is_device_work;
use crate::base::pending_launches::PendingLaunches;
use crate::base::scope::Window;
use crate::base::sync_events::{PathRoles, SyncEvents, SyncKind};
use crate::base::trie::ROOT;

/// A device's clock may put work this long before its launch.
const MAX_SKEW_NS: u64 = 10_000_000;

/// Adds each interval but a profiler's brackets, under the call that launched it or else at the top.
pub fn add_work(tree: &mut RankTree, process: &Process, window: Window, labeller: Labeller) {
    let has_intervals = process.tracks.iter().any(|track| !track.is_nested() && !track.chunks().is_empty());
    if !has_intervals {
        return;
    }
    let mut roles = PathRoles::default();
    let mut launches = PendingLaunches::default();
    let mut figures_by_node = Vec::<PathFigures>::new();
    let mut events = SyncEvents::new(process, window, MAX_SKEW_NS).labelled_by(labeller);
    while let Some(event) = events.next(&mut roles) {
        match event.kind {
            SyncKind::Launch { link, call } => launches.add(link, call),
            SyncKind::Work(Interval { span, link }) => {
                let launch = launches.claim(link).unwrap_or(ROOT);
                if !window.touches(&span) || process.names().get(span.name).meaning.role == Role::Bracket {
                    continue;
                }
                let node = events.interval_path(&mut roles, launch, event.track, span.name);
                let inclusive_ns = window.overlap_ns(&span);
                // A region that is put around kernels must not count their time again.
                let keeps_device_busy = RegionKind::of(&process.tracks[event.track]) == RegionKind::Device
                    && is_device_work(process.names().get(span.name).meaning);
                let device_ns = if keeps_device_busy { inclusive_ns } else { 0 };
                figures_by_node.resize(roles.paths.len(), PathFigures::default());
                let more = PathFigures { calls: 1, inclusive_ns, device_ns, ..PathFigures::default() };
                figures_by_node[node as usize].add(&more);
            }
            _ => {}
        }
    }
    for (node, figures) in tree.paths.absorb(&roles.paths).into_iter().zip(&figures_by_node) {
        tree.add(node, figures);
    }
}
