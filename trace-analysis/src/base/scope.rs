//! The part of a run that an analysis looks at.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_core::read::{Process, Run};
use trace_core::{LocalNs, RunNs, Span, TIME_LIMIT};

use super::ranks::Ranks;

/// Some ranks, over the time `from..to`. The default is the whole run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The ranks whose processes count.
    pub ranks: Ranks,
    /// The first instant that counts.
    pub from: Option<RunNs>,
    /// The first instant that no longer counts.
    pub to: Option<RunNs>,
}

impl Scope {
    /// The time that the scope covers of `run`.
    pub fn time_in(&self, run: &Run) -> Range<RunNs> {
        let from = self.from.unwrap_or(0).clamp(0, run.duration());
        let to = self.to.unwrap_or(RunNs::MAX).clamp(from, run.duration());
        from..to
    }

    /// Whether the scope limits the time at either end.
    pub(crate) fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// The window on the clock of `process`, unless none of that process is in scope.
    pub(crate) fn window(&self, process: &Process) -> Option<Window> {
        let window = self.window_ignoring_ranks(process);
        let is_in_scope = window.from < window.to && self.ranks.contains(process.meta.rank);
        is_in_scope.then_some(window)
    }

    /// The window on the clock of `process`, whatever its rank. The window may be empty.
    pub(crate) fn window_ignoring_ranks(&self, process: &Process) -> Window {
        Window {
            from: self.from.map_or(0, |time| process.local_from_run(time)),
            to: self.to.map_or(TIME_LIMIT, |time| process.local_from_run(time)),
        }
    }

    /// This scope, with its time cut down to one stretch that the flight recorder has kept. That is the first in it if
    /// it has only a start, and otherwise the last.
    pub fn within_one_stretch(&self, run: &Run) -> Self {
        let Some(first) = run.kept_stretches().first() else { return self.clone() };
        let mut begun =
            run.kept_stretches().iter().filter(|stretch| self.to.is_none_or(|to| stretch.start < to));
        let after_start = match (self.from, self.to) {
            (Some(from), None) => begun.clone().find(|stretch| from < stretch.end),
            _ => None,
        };
        let stretch = after_start.or(begun.next_back()).unwrap_or(first);
        let from = self.from.unwrap_or(0).max(stretch.start);
        let mut to = self.to;
        if stretch.end < run.duration() {
            to = Some(to.unwrap_or(RunNs::MAX).min(stretch.end));
        }
        Self { ranks: self.ranks.clone(), from: Some(from), to: to.map(|to| to.max(from)) }
    }

    /// The processes of `run` that are in scope, by rank, [within one stretch](Scope::within_one_stretch).
    pub(crate) fn select<'a>(&self, run: &'a Run) -> Vec<ScopedProcess<'a>> {
        self.within_one_stretch(run).select_as_given(run)
    }

    /// Like [`Scope::select`], for figures that include the sums of what has been let go if the scope has no window.
    pub(crate) fn select_for_totals<'a>(&self, run: &'a Run) -> Vec<ScopedProcess<'a>> {
        if self.has_window() { self.select(run) } else { self.select_as_given(run) }
    }

    fn select_as_given<'a>(&self, run: &'a Run) -> Vec<ScopedProcess<'a>> {
        let mut selected = Vec::new();
        for process in run.processes() {
            if let Some(window) = self.window(process) {
                selected.push(ScopedProcess { process, window });
            }
        }
        selected
    }
}

/// A process, and the part of its time that is in scope.
#[derive(Clone, Copy)]
pub(crate) struct ScopedProcess<'a> {
    pub process: &'a Process,
    pub window: Window,
}

/// The time `from..to` on one process's clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Window {
    pub from: LocalNs,
    pub to: LocalNs,
}

impl Window {
    pub const ALL: Self = Self { from: 0, to: TIME_LIMIT };

    /// The time in the window, or at its end, that is nearest to `time`.
    #[inline]
    pub fn clip(self, time: LocalNs) -> LocalNs {
        time.max(self.from).min(self.to)
    }

    /// Whether `time` is in the window.
    pub fn contains(self, time: LocalNs) -> bool {
        (self.from..self.to).contains(&time)
    }

    /// Whether `span` lies at least partly in the window.
    #[inline]
    pub fn touches(self, span: &Span) -> bool {
        span.touches(self.from, self.to)
    }

    /// How much of `span` lies in the window.
    #[inline]
    pub fn overlap_ns(self, span: &Span) -> u64 {
        self.clip(span.end) - self.clip(span.start)
    }
}
