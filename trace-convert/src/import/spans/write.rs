//! Writing all locations' items as tracks, on all cores.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use rayon::prelude::*;
use trace_core::text::NameBudget;
use trace_report::units::count;

use super::item::Item;
use super::layout::Layout;
use super::names::NameKey;
use super::nest::Nester;
use super::sorted::Sorted;
use super::texts::Texts;
use crate::import::notes::{note_count, note_lost_count};
use crate::progress::Progress;
use crate::sink::{ProcessIds, Sink};

/// Progress is counted in steps of this many items.
const ITEMS_PER_STEP: u64 = 1 << 12;

/// Writes the processes of `layout`, with the items that `keep` accepts.
pub fn write_tracks(
    layout: &Layout,
    items: &Sorted,
    keep: impl Fn(&Item) -> bool + Sync,
    texts: &Texts,
    sink: &Sink,
    progress: &Progress,
) -> io::Result<()> {
    let processes = begin_processes(layout, sink);
    progress.begin(items.count() / ITEMS_PER_STEP);
    let next_extra_track = AtomicUsize::new(layout.locations.len());
    let out_of_range = AtomicU64::new(0);

    let write_location = |location: u32| -> io::Result<u64> {
        let process = layout.locations[location as usize].process;
        let mut out = sink.resume_process(&processes[process]);
        let mut nester = Nester::new(layout, location as usize, &next_extra_track, texts);
        let mut items_done = 0_u64;
        items.visit(location, |item, words| {
            items_done += 1;
            if items_done.is_multiple_of(ITEMS_PER_STEP) {
                progress.add(1);
            }
            if keep(item) {
                if !layout.has_room_for(item) {
                    out_of_range.fetch_add(1, Ordering::Relaxed);
                }
                nester.add(&mut out, item, words);
            }
        })?;
        let overlaps = nester.finish(&mut out);
        out.pause();
        Ok(overlaps)
    };
    let overlaps = items.locations().into_iter().par_bridge().map(write_location).sum::<io::Result<u64>>()?;

    for (ids, process) in processes.iter().zip(&layout.processes) {
        sink.resume_process(ids).finish(process.has_ended_cleanly);
    }
    let out_of_range = out_of_range.into_inner();
    note_lost_count(sink, out_of_range, "events whose times are out of range, and are moved to its edge");
    note_count(
        sink,
        overlaps,
        "spans overlap others of their thread without nesting, and are on tracks of their own",
    );
    if texts.has_too_many_names() {
        let whole = count(NameBudget::WHOLE_NAMES as u64);
        sink.note(format!(
            "after {whole} different names, new ones have # for their digits, and after as many again they are {}",
            NameBudget::OTHER_NAMES
        ));
    }
    Ok(())
}

fn begin_processes(layout: &Layout, sink: &Sink) -> Vec<Arc<ProcessIds<NameKey>>> {
    let mut processes = Vec::new();
    for (slot, process) in (0..).zip(&layout.processes) {
        let mut out = sink.begin_process(slot, &process.about);
        for communicator in &process.communicators {
            out.define(communicator);
        }
        processes.push(out.pause());
    }
    processes
}
