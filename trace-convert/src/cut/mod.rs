//! Cutting some ranks and some time out of a run, into a `.rtrace` file: a "piece".
//!
//! The piece has the run's corrected times, on one clock. Only the names that it uses are copied, with their meanings.
//! It has its part of the samples and states, with all of their processes' stacks.
//! It has no part of a message or a collective that it does not have whole.

mod collectives;
mod messages;
mod plan;
mod track;
mod window;

use std::fs::File;
use std::path::Path;

use rayon::prelude::*;
use trace_analysis::Scope;
use trace_core::read::{Cancel, Process, Run, TrackIndex};
use trace_core::{NameId, meta};

use crate::error::Error;
use crate::run_facts::{is_complete, origin};
use crate::sink::{ProcessSink, Sink};
use plan::{Plan, ProcessPlan};

/// Writes what `scope` holds of `run` to `file`, which is in `dir`.
pub fn write(run: &Run, scope: &Scope, file: &File, dir: &Path) -> Result<(), Error> {
    let sink = Sink::new(file, dir);
    let is_chosen = |&index: &usize| scope.ranks.contains(run.processes()[index].meta.rank);
    let indexes: Vec<usize> = (0..run.processes().len()).filter(is_chosen).collect();
    let processes: Vec<&Process> = indexes.iter().map(|&index| &run.processes()[index]).collect();
    let plan = Plan {
        origin: origin(run),
        whole_messages: messages::whole_in(run, scope)?,
        broken_collectives: collectives::broken_by(scope, &processes),
    };

    let write_slot = |slot: usize| {
        let process_plan = ProcessPlan::new(&plan, processes[slot], scope);
        write_process(&process_plan, indexes[slot], &sink, slot as u32);
    };
    // The first process's frame must be the file's first.
    if !processes.is_empty() {
        write_slot(0);
    }
    (1..processes.len()).into_par_iter().for_each(write_slot);
    Cancel::check_here()?;

    if !is_complete(run) {
        sink.note_loss("this is cut from a run that was incomplete".into());
    }
    sink.finish()
}

/// Writes the process that has `index` in the run, as the piece's process `slot`.
fn write_process(plan: &ProcessPlan, index: usize, sink: &Sink, slot: u32) {
    let process = plan.process;
    let about = meta::Process {
        clock: meta::Process::PIECE_CLOCK.into(),
        started: plan.time_in_piece(process.meta.started),
        ..process.meta.clone()
    };
    let mut out = sink.begin_process(slot, &about);
    for communicator in &process.communicators {
        out.define(communicator);
    }
    for device in process.devices.values() {
        out.define(device);
    }
    for track in 0..process.tracks.len() {
        track::copy(plan, TrackIndex { process: index, track }, &mut out);
    }
    copy_samples(plan, &mut out);

    let last_seen = process.lifetime().map_or(0, |(_, end)| end);
    if let Some((_, horizon)) = process.extent()
        && plan.window.contains(&horizon)
    {
        // The piece may lack the event that the process's unfinished spans last until.
        out.define(&meta::Alive { time: plan.time_in_piece(horizon), period_ns: 0, has_open_regions: true });
    }
    if let Some(exit) = process.exit
        && last_seen.max(exit.time) < plan.window.end
    {
        out.define(&meta::Exit { time: plan.time_in_piece(exit.time), ..exit });
    }
    let outlasts_piece = plan.window.end <= last_seen;
    out.finish(process.finished || outlasts_piece);
}

fn copy_samples(plan: &ProcessPlan, out: &mut ProcessSink<NameId>) {
    let kept = std::slice::from_ref(&plan.window);
    out.add_frames(|file, slot| {
        plan.process.write_moved_samples(file, slot, kept, &|time| plan.time_in_piece(time))
    });
    // The counts of helpers have no place in time.
    let has_all_time = plan.run.whole_messages.is_none();
    if has_all_time {
        for helpers in &plan.process.helpers {
            out.define(helpers);
        }
        for totals in &plan.process.file_totals {
            out.define(totals);
        }
    }
}
