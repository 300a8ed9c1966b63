//! From where the program makes its MPI calls.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::chunk::Visitor;
use trace_core::polls::Polls;
use trace_core::read::{Process, Run, Track};
use trace_core::{Detail, LocalNs, NameId, Open, Span};

use crate::scope::{Scope, Window};

/// The calls of one region from one place, summed over threads and ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The region.
    pub region: String,
    /// The calling function.
    pub function: String,
    /// Its source file, or else its binary.
    pub file: String,
    /// The line of the call, or 0.
    pub line: u32,
    /// The finished calls.
    pub calls: u64,
    /// Their lengths.
    pub total_ns: u64,
}

struct Sites {
    window: Window,
    /// The open spans that have a call site, each with its depth.
    open: Vec<(usize, NameId)>,
    polls: Polls,
    poll_sites: Vec<NameId>,
    /// By region and site, the calls and their time.
    sums: FxHashMap<(NameId, NameId), (u64, u64)>,
}

impl Sites {
    fn add(&mut self, region: NameId, site: NameId, calls: u64, ns: u64) {
        let sum = self.sums.entry((region, site)).or_default();
        *sum = (sum.0.saturating_add(calls), sum.1.saturating_add(ns));
    }
}

impl Visitor for Sites {
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        let site = self.open.pop_if(|open| open.0 >= stack.len());
        if site.is_none() && self.polls.is_empty() {
            return;
        }
        let ns = self.window.clip(end) - self.window.clip(start);
        let (shares, sites) = (self.polls.take(name, ns), std::mem::take(&mut self.poll_sites));
        if !(Span { depth: 0, start, end, name, finished: true }).touches(self.window.from, self.window.to) {
            return;
        }
        if shares.is_empty() || end >= self.window.to {
            return site.into_iter().for_each(|(_, site)| self.add(name, site, 1, ns));
        }
        shares
            .iter()
            .zip(sites)
            .for_each(|(share, site)| self.add(share.name, site, share.calls, share.total_ns));
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        match detail {
            Detail::CallSite { name } if !stack.is_empty() => {
                self.open.pop_if(|open| open.0 >= stack.len());
                self.open.push((stack.len(), name));
            }
            Detail::Repeat { calls, busy_ns, name, site } => {
                self.polls.add(name, calls, busy_ns);
                self.poll_sites.push(site);
            }
            _ => {}
        }
    }
}

fn of_track(track: &Track, window: Window) -> FxHashMap<(NameId, NameId), (u64, u64)> {
    let (open, polls, poll_sites, sums) = Default::default();
    let mut sites = Sites { window, open, polls, poll_sites, sums };
    // A call that reaches into the window may have begun, with its site, in an earlier chunk.
    for (index, chunk) in track.chunks().iter().enumerate() {
        if !sites.open.is_empty() || (chunk.has_details() && chunk.head.start.get() < window.to) {
            track.visit_chunk(index, &mut sites);
        }
    }
    sites.sums
}

/// Every place in `scope` from which a call was recorded, from the most time.
pub fn callers(run: &Run, scope: &Scope) -> Vec<Caller> {
    Sums::of(&scope.select(run)).rows()
}

/// By region, function, file and line: the calls and their time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sums(BTreeMap<(String, String, String, u32), (u64, u64)>);

impl Sums {
    pub fn of(processes: &[(&Process, Window)]) -> Self {
        let tracks = processes
            .iter()
            .flat_map(|&(process, window)| process.tracks.iter().map(move |track| (track, window)));
        let tracks: Vec<_> = tracks.filter(|(track, _)| track.is_nested()).collect();
        let add_track = |mut sums: Self, (track, window): (&Track, Window)| {
            for ((region, site), more) in of_track(track, window) {
                let (region, site) = (track.names().get(region), track.names().get(site));
                sums.add((region.text.clone(), site.text.clone(), site.file.clone(), site.line), more);
            }
            sums
        };
        tracks.into_par_iter().fold(Self::default, add_track).reduce(Self::default, |mut sums, more| {
            sums.merge(more);
            sums
        })
    }

    fn add(&mut self, place: (String, String, String, u32), (calls, ns): (u64, u64)) {
        let sum = self.0.entry(place).or_default();
        *sum = (sum.0.saturating_add(calls), sum.1.saturating_add(ns));
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(place, more)| self.add(place, more));
    }

    pub fn rows(self) -> Vec<Caller> {
        let caller = |((region, function, file, line), (calls, total_ns))| Caller {
            region,
            function,
            file,
            line,
            calls,
            total_ns,
        };
        let mut callers: Vec<Caller> = self.0.into_iter().map(caller).collect();
        callers.sort_by_key(|caller| std::cmp::Reverse(caller.total_ns));
        callers
    }
}
