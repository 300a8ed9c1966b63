//! Launches: the links from calls to the work that they started on a device.

use std::sync::Arc;

use trace_analysis::{Call, Launch};
use trace_core::read::Run;
use trace_source::request;

use crate::data::Analyses;

/// At most this many launches of one call are found. A call that launches a graph may have more.
const MAX_PER_CALL: usize = 48;
/// How many calls have their launches remembered.
const REMEMBERED_CALLS: usize = 4;

/// All launches of a process by the start of their work, once they are known.
pub fn launches_of_process(analyses: &mut Analyses, run: &Run, index: usize) -> Option<Arc<Vec<Launch>>> {
    let process = &run.processes()[index];
    // An import may link one thread to another. A recording only links to a device's track.
    let may_have_launches =
        process.meta.is_imported() || process.tracks.iter().any(|track| !track.is_nested());
    if !may_have_launches {
        return None;
    }
    analyses.get(&request::Launches { process: index })
}

/// Whether `call` is the work of `launch`.
pub fn is_launched_work(launch: &Launch, call: Call) -> bool {
    launch.queue == call.track.track && launch.work == call.span
}

fn is_launching_call(launch: &Launch, call: Call) -> bool {
    launch.thread == call.track.track
        && launch.depth == call.span.depth
        && launch.call.start == call.span.start
}

struct CallLaunches {
    call: Call,
    launches: Vec<Launch>,
}

/// The launches of the last few calls, since finding those of a call takes a pass over all of its process's.
#[derive(Default)]
pub struct LaunchCache {
    /// The newest first.
    recent: Vec<CallLaunches>,
}

impl LaunchCache {
    /// The known launches of which `call` is either end.
    pub fn of_call(&mut self, analyses: &mut Analyses, run: &Run, call: Call) -> &[Launch] {
        // Asking comes first, since it keeps the answer in its cache.
        let all = launches_of_process(analyses, run, call.track.process);
        if let Some(index) = self.recent.iter().position(|recent| recent.call == call) {
            return &self.recent[index].launches;
        }
        let Some(all) = all else { return &[] };
        let of_call =
            all.iter().filter(|launch| is_launched_work(launch, call) || is_launching_call(launch, call));
        let launches = of_call.take(MAX_PER_CALL).copied().collect();
        self.recent.insert(0, CallLaunches { call, launches });
        self.recent.truncate(REMEMBERED_CALLS);
        &self.recent[0].launches
    }
}
