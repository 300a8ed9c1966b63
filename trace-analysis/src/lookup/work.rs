//! The part of a run that lies between MPI's start-up and its end, found without reading the run.

use std::ops::Range;

use trace_core::read::{Process, Run};
use trace_core::{Paradigm, Role, RunNs, Span};

use super::chunk_spans::{WhichSpans, visit_spans};

/// So many processes are looked at, spread evenly over the run.
const PROCESSES_READ: usize = 32;
/// So many of a process's first threads are looked at.
const THREADS_READ: usize = 4;
/// So many chunks are read at either end of a thread.
const CHUNKS_READ: usize = 2;

/// From the first return of `MPI_Init` to the last call of `MPI_Finalize`, or else to the run's end.
///
/// The period is for choosing a view. In a large run it rests on a few processes, so it is no figure to print.
pub fn work_period(run: &Run) -> Option<Range<RunNs>> {
    if let Some(last) = run.kept_stretches().last() {
        return Some(last.clone()).filter(|stretch| !stretch.is_empty());
    }
    let step = run.processes().len().div_ceil(PROCESSES_READ).max(1);
    let mut starts = Vec::new();
    let mut ends = Vec::new();
    for process in run.processes().iter().step_by(step) {
        let Some(init) = find_call(process, Role::Init).filter(|span| span.finished) else { continue };
        starts.push(process.run_from_local(init.end));
        let finalize = find_call(process, Role::Finalize);
        ends.push(finalize.map_or(run.duration(), |span| process.run_from_local(span.start)));
    }
    let period = starts.into_iter().min()?..ends.into_iter().max()?;
    (!period.is_empty()).then_some(period)
}

/// The MPI call with this role, if it is at the start of one of the first threads, or for `MPI_Finalize` at the end.
fn find_call(process: &Process, role: Role) -> Option<Span> {
    let names = process.names();
    let has_role = |meaning: trace_core::Meaning| meaning.paradigm == Paradigm::Mpi && meaning.role == role;
    if !names.all().iter().any(|name| has_role(name.meaning)) {
        return None;
    }
    for thread in process.tracks.iter().filter(|track| track.is_nested()).take(THREADS_READ) {
        let count = thread.chunks().len();
        for distance in 0..CHUNKS_READ.min(count) {
            let chunk = if role == Role::Finalize { count - 1 - distance } else { distance };
            let mut found = None;
            let is_wanted = |name| has_role(names.get(name).meaning);
            visit_spans(thread, chunk, WhichSpans::EndingOrOpen, is_wanted, |span, _| {
                found.get_or_insert(span);
            });
            if found.is_some() {
                return found;
            }
        }
    }
    None
}
