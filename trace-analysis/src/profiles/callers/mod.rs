//! From where the program makes its MPI calls.

mod paths;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::NameId;
use trace_core::read::{Cancel, Cancelled, Run, Track};

pub use self::paths::CallSite;
use self::paths::{PathNumber, PathTable};
use crate::base::scope::{Scope, ScopedProcess, Window};
use crate::base::sums::add;
use crate::base::{Ending, SpanEnd, SpanStream, SpanVisitor};

/// The calls of one region from one call site, summed over threads and ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The region that is called.
    pub region: String,
    /// The calling function.
    pub function: String,
    /// The calling function's source file, or else its binary.
    pub file: String,
    /// The line of the call, or 0.
    pub line: u32,
    /// The finished calls.
    pub calls: u64,
    /// The sum of the calls' lengths.
    pub total_ns: u64,
    /// The same calls by their call paths, from the most time.
    pub paths: Vec<CallerPath>,
}

/// Those of a [`Caller`]'s calls that have one call path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallerPath {
    /// The path, outermost first. Its last site is the caller's, and is the only one if the trace has no paths.
    pub sites: Vec<Arc<CallSite>>,
    /// The finished calls.
    pub calls: u64,
    /// The sum of the calls' lengths.
    pub total_ns: u64,
}

impl Caller {
    fn of_paths(region: String, site: CallSite, mut paths: Vec<CallerPath>) -> Self {
        paths.sort_by(|one, other| {
            other.total_ns.cmp(&one.total_ns).then_with(|| one.sites.cmp(&other.sites))
        });
        let mut totals = CallTotals::default();
        for path in &paths {
            totals.add(CallTotals { calls: path.calls, ns: path.total_ns });
        }
        let CallSite { function, file, line } = site;
        Self { region, function, file, line, calls: totals.calls, total_ns: totals.ns, paths }
    }
}

/// Every call site in `scope` from which a call was recorded, from the most time.
pub fn callers(run: &Run, scope: &Scope) -> Result<Vec<Caller>, Cancelled> {
    Cancel::whole_or_cancelled(|| CallerSums::of(&scope.select(run)).into_rows())
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct CallTotals {
    calls: u64,
    ns: u64,
}

impl CallTotals {
    fn add(&mut self, more: Self) {
        add(&mut self.calls, more.calls);
        add(&mut self.ns, more.ns);
    }
}

/// The callers of some processes, in a form that can be merged with those of others.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CallerSums {
    paths: PathTable,
    /// By the name of the region that is called, and the path.
    totals: BTreeMap<(String, PathNumber), CallTotals>,
}

impl CallerSums {
    pub fn of(processes: &[ScopedProcess]) -> Self {
        let mut threads = Vec::new();
        for scoped in processes {
            let tracks = scoped.process.tracks.iter().filter(|track| track.is_nested());
            threads.extend(tracks.map(|track| (track, scoped.window)));
        }
        let add_thread = |mut sums: Self, (track, window)| {
            sums.add_thread(track, window);
            sums
        };
        let merge = |mut sums: Self, more| {
            sums.merge(more);
            sums
        };
        threads.into_par_iter().fold(Self::default, add_thread).reduce(Self::default, merge)
    }

    fn add_thread(&mut self, track: &Track, window: Window) {
        let mut counter = SiteCounter { window, totals: FxHashMap::default() };
        // Chunks before the window are read too: a call that reaches into it has its site where it began.
        let may_have_sites = |index: usize| {
            let chunk = &track.chunks()[index];
            chunk.has_details() && chunk.head.start.get() < window.to
        };
        SpanStream::new(track).read_some(&mut counter, may_have_sites);

        let names = track.names();
        let mut known_paths = FxHashMap::default();
        for ((region, site), totals) in counter.totals {
            let path = self.paths.add(names, site, &mut known_paths);
            self.totals.entry((names.get(region).text.clone(), path)).or_default().add(totals);
        }
    }

    pub fn merge(&mut self, other: Self) {
        let own_numbers = self.paths.merge(other.paths);
        for ((region, path), totals) in other.totals {
            self.totals.entry((region, own_numbers[path as usize])).or_default().add(totals);
        }
    }

    /// The rows, from the most time.
    pub fn into_rows(self) -> Vec<Caller> {
        let paths = self.paths.into_list();
        let mut paths_by_row: BTreeMap<(String, &CallSite), Vec<CallerPath>> = BTreeMap::new();
        for ((region, path), totals) in self.totals {
            let of_row = paths_by_row.entry((region, paths.site(path))).or_default();
            of_row.push(CallerPath { sites: paths.sites(path), calls: totals.calls, total_ns: totals.ns });
        }
        let mut rows = Vec::new();
        for ((region, site), paths) in paths_by_row {
            rows.push(Caller::of_paths(region, site.clone(), paths));
        }
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }
}

/// Counts one thread's calls that have a site.
struct SiteCounter {
    window: Window,
    /// By region and site.
    totals: FxHashMap<(NameId, NameId), CallTotals>,
}

impl SiteCounter {
    fn count(&mut self, span: SpanEnd) {
        let whole = span.whole_span();
        if span.ending != Ending::Left || !self.window.touches(&whole) {
            return;
        }
        let ns = self.window.overlap_ns(&whole);
        // A loop's counts are at its end. If that is past the window, the loop is one call, as in the flat profile.
        if span.is_polling_loop() && span.end < self.window.to {
            for share in span.poll_shares(ns) {
                self.add(share.name, share.site, CallTotals { calls: share.calls, ns: share.ns });
            }
        } else if span.site != NameId::NONE {
            self.add(span.name, span.site, CallTotals { calls: 1, ns });
        }
    }

    fn add(&mut self, region: NameId, site: NameId, more: CallTotals) {
        self.totals.entry((region, site)).or_default().add(more);
    }
}

impl SpanVisitor for SiteCounter {
    #[inline]
    fn end(&mut self, span: SpanEnd) {
        if span.site != NameId::NONE || span.is_polling_loop() {
            self.count(span);
        }
    }
}
