//! Time per region.
//!
//! A thread's chunks tile its time, so each adds the inclusive and exclusive time that lies within
//! it. A call is counted once: by the chunk that leaves it, or by the last chunk of the window.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::chunk::Visitor;
use trace_core::meta::Totals;
use trace_core::polls::Polls;
use trace_core::read::{Process, Run, Track};
use trace_core::{Category, Detail, LocalNs, NameId, Open, Span, TrackKind};

use crate::regions::{RegionTable, Regions};
use crate::scope::{Scope, Window};
use crate::units;

/// Where a region ran. One name has a separate row for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RegionKind {
    /// On a thread.
    Host,
    /// On a device stream or queue.
    Device,
    /// On the host, owned by no single thread.
    Async,
}

impl RegionKind {
    const ALL: [Self; 3] = [Self::Host, Self::Device, Self::Async];

    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        ["host", "device", "async"][self as usize]
    }

    pub(crate) fn of(track: &Track) -> Self {
        match track.meta.kind {
            TrackKind::Thread => Self::Host,
            TrackKind::Device => Self::Device,
            TrackKind::Async => Self::Async,
        }
    }
}

/// One region's figures, summed over tracks and processes. Sums saturate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionProfile {
    /// What users call it.
    pub name: String,
    /// Where it ran.
    pub kind: RegionKind,
    /// The kind of work that it does. If its definitions differ, the one with the highest code.
    pub category: Category,
    /// Its finished calls, at every level of a recursion.
    pub calls: u64,
    /// Those of them that were only counted, and are in none of the times.
    pub throttled: u64,
    /// The lengths of the others.
    pub total_ns: u64,
    /// The time during which it was open, counting a recursion once. For intervals, `total_ns`.
    pub inclusive_ns: u64,
    /// The time during which it was innermost. For intervals, `total_ns`.
    pub exclusive_ns: u64,
    /// The shortest finished span, or 0 if there is none.
    pub min_ns: u64,
    /// The longest finished span, or 0 if there is none.
    pub max_ns: u64,
    /// Its spans that never end. They count as open up to their process's last event.
    pub unfinished: u64,
}

impl RegionProfile {
    /// The mean length of the calls that were timed, if any was.
    pub fn mean_ns(&self) -> Option<u64> {
        self.total_ns.checked_div(self.calls - self.throttled)
    }

    /// What a table says after its name.
    pub fn remarks(&self) -> String {
        let mut remarks =
            if self.kind == RegionKind::Host { String::new() } else { format!(" [{}]", self.kind.label()) };
        for (count, what) in [(self.unfinished, "unfinished"), (self.throttled, "throttled")] {
            if count > 0 {
                remarks += &format!(" ({} {what})", units::count(count));
            }
        }
        remarks
    }
}

/// Every region in `scope`, by exclusive time from the most, then by name.
///
/// A span counts if it touches the scope's window, with its times clipped to that window. Damaged
/// chunks are left out, and appear in [`Run::problems`] afterwards. Calls that have no events have no
/// place in time, so they count only if the scope has no window.
pub fn profile(run: &Run, scope: &Scope) -> Vec<RegionProfile> {
    Tallies::of(&scope.select(run), scope.from.or(scope.to).is_none()).rows()
}

/// The tallies of some processes, by name and kind.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tallies(BTreeMap<(String, RegionKind), Tally>);

impl Tallies {
    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, more)| self.0.entry(key).or_insert(Tally::EMPTY).merge(&more));
    }

    pub fn rows(&self) -> Vec<RegionProfile> {
        let mut rows: Vec<_> =
            self.0.iter().filter_map(|((name, kind), tally)| tally.row(name, *kind)).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.exclusive_ns));
        rows
    }

    pub fn of(processes: &[(&Process, Window)], with_totals: bool) -> Self {
        let mut regions = Regions::default();
        let processes: Vec<_> = processes
            .iter()
            .map(|&(process, window)| (process, window, regions.add(process.names())))
            .collect();
        let mut jobs = Vec::new();
        for &(process, window, ref table) in &processes {
            for track in &process.tracks {
                let mut chunks = track.chunks_in(window.from, window.to).peekable();
                while let Some(chunk) = chunks.next() {
                    jobs.push(Job { track, table, window, chunk, last_in_window: chunks.peek().is_none() });
                }
            }
        }
        let mut tables = jobs
            .par_iter()
            .fold(Tables::default, |mut tables, job| {
                let tallies = &mut tables[RegionKind::of(job.track) as usize];
                tallies.resize(regions.texts.len(), Tally::EMPTY);
                job.run(tallies);
                tables
            })
            .reduce(Tables::default, merge);
        for (process, _, table) in processes.iter().filter(|_| with_totals) {
            for track in &process.tracks {
                let tallies = &mut tables[RegionKind::of(track) as usize];
                tallies.resize(regions.texts.len(), Tally::EMPTY);
                for totals in &track.totals {
                    let region = table.get(totals.name);
                    tallies[region.number as usize].merge(&Tally::of(totals, region.category));
                }
            }
        }

        let mut all = BTreeMap::new();
        for (kind, tallies) in RegionKind::ALL.into_iter().zip(tables) {
            let used = tallies.into_iter().zip(&regions.texts).filter(|(tally, _)| *tally != Tally::EMPTY);
            all.extend(used.map(|(tally, &name)| ((name.to_owned(), kind), tally)));
        }
        Self(all)
    }
}

/// For each kind, a tally for each region, or nothing until a track of that kind is met.
type Tables = [Vec<Tally>; RegionKind::ALL.len()];

fn merge(mut tables: Tables, others: Tables) -> Tables {
    for (tallies, others) in tables.iter_mut().zip(others) {
        if tallies.is_empty() {
            *tallies = others;
        } else {
            tallies.iter_mut().zip(&others).for_each(|(tally, other)| tally.merge(other));
        }
    }
    tables
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[repr(align(64))]
struct Tally {
    calls: u64,
    throttled: u64,
    total: u64,
    inclusive: u64,
    exclusive: u64,
    min: u64,
    max: u64,
    unfinished: u64,
    /// The time of its polling loops, which is in the sums once for the span and once for its calls.
    folded: u64,
    /// How often the region is on the stack now. Zero between chunks.
    open: u32,
    category: Category,
}

#[inline]
pub(crate) fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

impl Tally {
    const EMPTY: Self = Self {
        calls: 0,
        throttled: 0,
        total: 0,
        inclusive: 0,
        exclusive: 0,
        min: u64::MAX,
        max: 0,
        unfinished: 0,
        folded: 0,
        open: 0,
        category: Category::User,
    };

    fn of(totals: &Totals, category: Category) -> Self {
        Self {
            calls: totals.calls,
            throttled: totals.throttled.min(totals.calls),
            total: totals.total_ns,
            inclusive: totals.inclusive_ns,
            exclusive: totals.exclusive_ns,
            min: if totals.timed_calls() > 0 { totals.min_ns } else { u64::MAX },
            max: totals.max_ns,
            unfinished: totals.unfinished,
            folded: 0,
            open: 0,
            category,
        }
    }

    #[inline]
    fn call(&mut self, ns: u64) {
        self.calls += 1;
        add(&mut self.total, ns);
        self.min = self.min.min(ns);
        self.max = self.max.max(ns);
    }

    /// Takes one level off the stack, which has been there for `ns` of this chunk.
    #[inline]
    fn close(&mut self, ns: u64) {
        self.open -= 1;
        add(&mut self.inclusive, if self.open == 0 { ns } else { 0 });
    }

    fn merge(&mut self, other: &Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.throttled, other.throttled);
        add(&mut self.unfinished, other.unfinished);
        add(&mut self.folded, other.folded);
        add(&mut self.total, other.total);
        add(&mut self.inclusive, other.inclusive);
        add(&mut self.exclusive, other.exclusive);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.category = self.category.max(other.category);
    }

    fn row(&self, name: &str, kind: RegionKind) -> Option<RegionProfile> {
        // A span that ends in a lost chunk has time and no call.
        (self.calls > 0 || self.unfinished > 0 || self.inclusive > 0).then(|| RegionProfile {
            name: name.into(),
            kind,
            category: self.category,
            calls: self.calls,
            throttled: self.throttled,
            total_ns: self.total,
            inclusive_ns: self.inclusive.saturating_sub(self.folded),
            exclusive_ns: self.exclusive.saturating_sub(self.folded),
            min_ns: self.min.min(self.max),
            max_ns: self.max,
            unfinished: self.unfinished,
        })
    }
}

/// One chunk to be tallied.
struct Job<'a> {
    track: &'a Track,
    table: &'a RegionTable,
    window: Window,
    chunk: usize,
    last_in_window: bool,
}

impl Job<'_> {
    fn run(&self, tallies: &mut [Tally]) {
        let Self { track, table, window, chunk, .. } = *self;
        if !track.is_nested() {
            return track.visit_chunk(chunk, &mut Intervals { tallies, table, window });
        }
        let Some(mut replay) = track.replay(chunk) else { return };
        let head = &track.chunks()[chunk].head;
        let start = window.clip(head.start.get());
        let end =
            window.clip(if chunk + 1 == track.chunks().len() { track.horizon() } else { head.end.get() });

        track.advance(chunk, &mut replay, window.from, &mut ());
        let mut calls =
            Calls { tallies, table, from: window.from, start, now: start, polls: Polls::default() };
        replay.stack().iter().for_each(|open| calls.tally(open.name).open += 1);
        track.advance(chunk, &mut replay, window.to, &mut calls);
        calls.hold(replay.stack(), end);
        // A process that dies in a polling loop leaves its counts, and no leave.
        if let Some(open) = replay.stack().last().filter(|_| !calls.polls.is_empty()) {
            calls.share_out(open.name, 0);
        }
        for open in replay.stack().iter().rev() {
            let ns = end - open.start.max(start);
            let tally = calls.tally(open.name);
            tally.close(ns);
            if ns > 0 {
                tally.category = tally.category.max(table.get(open.name).category);
            }
        }
        if self.last_in_window {
            let spans = track.open_spans(chunk, &replay);
            for span in spans.iter().filter(|span| span.touches(window.from, window.to)) {
                let tally = calls.tally(span.name);
                tally.category = tally.category.max(table.get(span.name).category);
                if span.finished {
                    tally.call(window.clip(span.end) - window.clip(span.start));
                } else {
                    tally.unfinished += 1;
                }
            }
        }
    }
}

/// Tallies those of a thread's events that lie in the window.
struct Calls<'a> {
    tallies: &'a mut [Tally],
    table: &'a RegionTable,
    /// Where the window starts.
    from: LocalNs,
    /// Where the chunk's part of the window starts.
    start: LocalNs,
    now: LocalNs,
    polls: Polls,
}

impl Calls<'_> {
    #[inline]
    fn tally(&mut self, name: NameId) -> &mut Tally {
        &mut self.tallies[self.table.get(name).number as usize]
    }

    /// Counts the calls of the polling loop that lasted `ns` as a span called `name`.
    #[cold]
    fn share_out(&mut self, name: NameId, ns: u64) {
        add(&mut self.tally(name).folded, ns);
        for share in self.polls.take(name, ns) {
            let category = self.table.get(share.name).category;
            let mut more = Tally::of(&share, category);
            more.min = if ns == 0 { u64::MAX } else { more.min };
            self.tally(share.name).merge(&more);
        }
    }

    /// Notes that `stack` was open from now until `until`.
    #[inline]
    fn hold(&mut self, stack: &[Open], until: LocalNs) {
        let ns = until - std::mem::replace(&mut self.now, until);
        if let Some(top) = stack.last() {
            add(&mut self.tally(top.name).exclusive, ns);
        }
    }
}

impl Visitor for Calls<'_> {
    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId, stack: &[Open]) {
        self.hold(stack, time);
        self.tally(name).open += 1;
        self.polls.clear();
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        let region = self.table.get(open.name);
        let tally = &mut self.tallies[region.number as usize];
        add(&mut tally.exclusive, time - std::mem::replace(&mut self.now, time));
        tally.close(time - open.start.max(self.start));
        // A span that only ends where the window starts does not touch it.
        if time == self.from && open.start != time {
            self.polls.clear();
        } else if self.polls.is_empty() {
            tally.call(time - open.start.max(self.from));
            tally.category = tally.category.max(region.category);
        } else {
            self.share_out(open.name, time - open.start.max(self.from));
        }
    }

    #[inline]
    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Repeat { calls, busy_ns, name, .. } = detail {
            self.polls.add(name, calls, busy_ns);
        }
    }
}

/// Tallies whole intervals.
struct Intervals<'a> {
    tallies: &'a mut [Tally],
    table: &'a RegionTable,
    window: Window,
}

impl Visitor for Intervals<'_> {
    #[inline]
    fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
        let Detail::Interval { name, duration_ns, lane, .. } = detail else { return };
        let span = Span { depth: lane, start, end: start + duration_ns, name, finished: true };
        if span.touches(self.window.from, self.window.to) {
            let ns = self.window.clip(span.end) - self.window.clip(span.start);
            let region = self.table.get(name);
            let tally = &mut self.tallies[region.number as usize];
            tally.call(ns);
            add(&mut tally.inclusive, ns);
            add(&mut tally.exclusive, ns);
            tally.category = tally.category.max(region.category);
        }
    }
}
