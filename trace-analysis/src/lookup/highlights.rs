//! Where the matches of a search are, however short they are.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Run, TrackIndex};
use trace_core::{NameId, RunNs};

use super::chunk_spans::{WhichSpans, visit_spans};
use super::pattern::{Matcher, MatchingNames};
use crate::base::Scope;
use crate::base::chunks::ChunkTask;

/// Neighbouring columns of one level of a track, each of which holds some part of a match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Highlight {
    /// The level.
    pub depth: u32,
    /// From the start of the first column to the end of the last.
    pub time: Range<RunNs>,
    /// The name of one of the matches.
    pub name: NameId,
}

/// The highlights of each track that has any, by level and then by time. A column is two to the power `level`
/// nanoseconds wide. Matches of `shortest_left_out_ns` or longer have none, since they show without.
pub fn highlights(
    run: &Run,
    scope: &Scope,
    matcher: &Matcher,
    level: u32,
    shortest_left_out_ns: u64,
) -> Result<BTreeMap<TrackIndex, Vec<Highlight>>, Cancelled> {
    let names_by_process = matcher.names_by_process(run);
    let of_track = |index: TrackIndex| {
        let names = &names_by_process[index.process];
        let (process, track) = run.track(index);
        let window = scope.window(process).filter(|_| !names.is_empty())?;
        let finder = CellFinder { run, index, names, level, shortest_left_out_ns };
        let tasks = ChunkTask::list(track, window);
        let cells: BTreeMap<Cell, NameId> =
            tasks.par_iter().flat_map_iter(|task| finder.cells_of(task)).collect();
        (!cells.is_empty()).then(|| (index, join_cells(cells, level)))
    };
    let tracks = Vec::from_iter(run.track_indexes());
    Cancel::whole_or_cancelled(|| tracks.into_par_iter().filter_map(of_track).collect())
}

/// A depth, and then a column.
type Cell = (u32, i64);

/// Finds the cells of one track that hold a part of a short match.
struct CellFinder<'a> {
    run: &'a Run,
    index: TrackIndex,
    names: &'a MatchingNames<'a>,
    level: u32,
    shortest_left_out_ns: u64,
}

impl CellFinder<'_> {
    fn cells_of(&self, task: &ChunkTask) -> FxHashMap<Cell, NameId> {
        let (process, _) = self.run.track(self.index);
        let which = if task.is_last_in_window { WhichSpans::EndingOrOpen } else { WhichSpans::Ending };
        let column_of = |time| process.run_from_local(time) >> self.level;
        let mut cells = FxHashMap::default();
        visit_spans(
            task.track,
            task.chunk,
            which,
            |name| self.names.contains(name),
            |span, _| {
                if task.window.touches(&span) && span.duration() < self.shortest_left_out_ns {
                    let first_ns = task.window.clip(span.start);
                    let last_ns = task.window.clip(span.end).saturating_sub(1).max(first_ns);
                    for column in column_of(first_ns)..=column_of(last_ns) {
                        cells.insert((span.depth, column), span.name);
                    }
                }
            },
        );
        cells
    }
}

fn join_cells(cells: BTreeMap<Cell, NameId>, level: u32) -> Vec<Highlight> {
    let mut joined: Vec<Highlight> = Vec::new();
    for ((depth, column), name) in cells {
        let start = column << level;
        let end = start.saturating_add(1 << level);
        match joined.last_mut() {
            Some(last) if last.depth == depth && last.time.end == start && last.name == name => {
                last.time.end = end
            }
            _ => joined.push(Highlight { depth, time: start..end, name }),
        }
    }
    joined
}
