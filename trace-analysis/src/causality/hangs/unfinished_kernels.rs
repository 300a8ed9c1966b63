//! What each stream was running as its process's trace ends.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::RunNs;
use trace_core::read::{Process, Run};

use super::end_state::is_just_launched;
use super::result::UnfinishedKernel;
use crate::base::missing_work::MissingWork;

/// The first unfinished launch on each stream, by process and then by time.
pub fn find(run: &Run, now: Option<RunNs>) -> Vec<UnfinishedKernel> {
    run.processes().par_iter().flat_map_iter(|process| kernels_of(process, now)).collect()
}

fn kernels_of(process: &Process, now: Option<RunNs>) -> Vec<UnfinishedKernel> {
    let mut kernels = Vec::<UnfinishedKernel>::new();
    if process.has_ended_well() || process.lacks_device_work {
        return kernels;
    }
    let mut index_by_queue = FxHashMap::<u64, usize>::default();
    for launch in MissingWork::of(process).unfinished() {
        if let Some(&index) = index_by_queue.get(&launch.queue) {
            kernels[index].later_launches += 1;
        } else if !is_just_launched(process, launch.time, now) {
            index_by_queue.insert(launch.queue, kernels.len());
            kernels.push(UnfinishedKernel {
                rank: process.meta.rank,
                pid: process.meta.pid,
                name: process.names().get(launch.name).text.clone(),
                since: process.run_from_local(launch.time),
                later_launches: 0,
            });
        }
    }
    kernels
}
