//! Which process of a job died first. A launcher kills the others, so that is the one to look at.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Fate, Process, Run};

use crate::base::is_only_watched;

/// On a busy machine, a sign of life may be this much later than it was due.
const HEARTBEAT_SLACK_NS: u64 = 300_000_000;

const NO_SIGNAL: u32 = 0;
const SIGHUP: u32 = 1;
const SIGINT: u32 = 2;
const SIGKILL: u32 = 9;
const SIGPIPE: u32 = 13;
const SIGTERM: u32 = 15;

/// The first abnormal end in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Death {
    /// The process's index in [`Run::processes`].
    pub process: usize,
    /// When the process ended. If its exit is not recorded, when it was last seen.
    pub time: RunNs,
    /// Whether any process was killed. Otherwise they all finished, and only their statuses tell of a failure.
    pub broke_the_job: bool,
}

/// The process that was killed, crashed or failed before any other, if there are several and the times tell.
pub fn first_to_die(run: &Run) -> Option<Death> {
    let processes = run.processes();
    // A process that is not here may have died earlier.
    if lacks_processes(processes) {
        return None;
    }
    // Beside processes with traces, one that was only sampled is a script or a tool, whose end is seldom known.
    let all_count = is_only_watched(run);
    let counts = |process: &Process| all_count || !process.is_only_watched();
    if processes.iter().filter(|process| counts(process)).count() < 2 {
        return None;
    }
    let dead = dead_processes(processes, counts);
    // Seen from another host, a job that is running looks like one whose rings are lost.
    if dead
        .iter()
        .all(|&index| processes[index].fate == Some(Fate::Unknown) && processes[index].exit.is_none())
    {
        return None;
    }
    let mut rivals: Vec<TimeOfDeath> =
        dead.iter().map(|&index| TimeOfDeath::of(index, &processes[index])).collect();
    let first_certain_death = rivals.iter().map(|rival| rival.latest).min()?;
    rivals.retain(|rival| rival.earliest <= first_certain_death);
    // A launcher ends a rank together with the `rtrace record` around it, which leaves nobody to see that end.
    if rivals.iter().any(|rival| rival.is_seen) {
        rivals.retain(|rival| rival.is_seen);
    }
    // Of deaths that were seen at one time, those by a launcher's own signals are the consequences.
    if rivals.len() > 1 {
        rivals.retain(|rival| !may_be_the_launchers_doing(&processes[rival.process]));
    }
    let [first] = &rivals[..] else { return None };
    let broke_the_job = dead.iter().any(|&index| !processes[index].finished);
    Some(Death { process: first.process, time: first.earliest, broke_the_job })
}

/// The first death, if it broke the job and was not that of a job which is being stopped.
pub fn crash(run: &Run) -> Option<Death> {
    let death = first_to_die(run).filter(|death| death.broke_the_job)?;
    let was_terminated = |process: &Process| process.exit.is_some_and(|exit| exit.signal == SIGTERM);
    let is_crash = match run.processes()[death.process].exit?.signal {
        SIGHUP | SIGINT | SIGTERM => false,
        // A launcher kills only after it has asked, so this was another's doing, such as the kernel's when memory ran out.
        SIGKILL => run.processes().iter().any(was_terminated),
        _ => true,
    };
    is_crash.then_some(death)
}

/// Whether these are only a part of their job.
fn lacks_processes(processes: &[Process]) -> bool {
    let ranks: HashSet<u32> = processes.iter().map(|process| process.meta.rank).collect();
    processes.iter().any(|process| process.meta.is_piece() || ranks.len() < process.meta.world_size as usize)
}

/// The indexes of the ranks' own processes that may have died. If there are none, those of their children that crashed.
fn dead_processes(processes: &[Process], counts: impl Fn(&Process) -> bool) -> Vec<usize> {
    let candidates = processes.iter().enumerate().filter(|(_, process)| counts(process));
    let pids: HashSet<_> = candidates
        .clone()
        .map(|(_, process)| (&process.meta.host, process.meta.rank, process.meta.pid))
        .collect();
    let mut dead_ranks = Vec::new();
    let mut crashed_children = Vec::new();
    for (index, process) in candidates.filter(|(_, process)| may_have_died(process)) {
        let is_child = pids.contains(&(&process.meta.host, process.meta.rank, process.meta.parent_pid));
        if !is_child {
            dead_ranks.push(index);
        } else if has_crashed(process) {
            crashed_children.push(index);
        }
    }
    if dead_ranks.is_empty() { crashed_children } else { dead_ranks }
}

/// Whether a process was killed or failed, or may have been for all that its trace says.
fn may_have_died(process: &Process) -> bool {
    if process.table_ns.is_some() || process.meta.is_imported() {
        return false;
    }
    match process.exit {
        Some(exit) => exit.signal != NO_SIGNAL || exit.status != 0,
        None => matches!(process.fate, Some(Fate::Died | Fate::Unknown)),
    }
}

/// Whether a process ended by a signal with which launchers clear a job away, or in an unknown way.
fn may_be_the_launchers_doing(process: &Process) -> bool {
    process.exit.is_none_or(|exit| [SIGKILL, SIGTERM].contains(&exit.signal))
}

/// Whether the end of a rank's child is news. Children call `exec` and are terminated in the ordinary course of things.
fn has_crashed(child: &Process) -> bool {
    child.exit.is_some_and(|exit| ![NO_SIGNAL, SIGPIPE, SIGTERM].contains(&exit.signal))
}

/// When a process died, as far as that is known.
struct TimeOfDeath {
    process: usize,
    earliest: RunNs,
    latest: RunNs,
    /// Whether the end was recorded, so that the two times are one.
    is_seen: bool,
}

impl TimeOfDeath {
    fn of(index: usize, process: &Process) -> Self {
        if let Some(exit) = process.exit {
            let time = process.run_from_local(exit.time);
            return Self { process: index, earliest: time, latest: time, is_seen: true };
        }
        let heartbeat = process.alive.unwrap_or_default();
        let last_seen =
            process.extent().or(process.lifetime()).map_or(process.meta.started, |(_, last)| last);
        let earliest = process.run_from_local(last_seen.max(heartbeat.time));
        let latest = match heartbeat.period_ns {
            0 => RunNs::MAX,
            period_ns => earliest.saturating_add_unsigned(period_ns.saturating_add(HEARTBEAT_SLACK_NS)),
        };
        Self { process: index, earliest, latest, is_seen: false }
    }
}
