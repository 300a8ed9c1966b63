//! Summing up a chunk that is let go, by the flat profile's rules, so that the two together are exact.
//!
//! A chunk adds the time from its start to its end, and the calls that end in it.

use std::collections::BTreeMap;

use super::names::Names;
use crate::Malformed;
use crate::codec::{Replay, Visitor};
use crate::format::chunk::ChunkHead;
use crate::model::files::{Placement, size_class};
use crate::model::let_go::{FileSum, RegionSum, TrackSums};
use crate::model::meta::Totals;
use crate::model::polls::Polls;
use crate::model::stretch::Stretch;
use crate::model::{Detail, LocalNs, NameId, Open};

/// One track's sums so far.
#[derive(Default)]
pub struct RunningSums {
    regions: BTreeMap<NameId, RegionSum>,
    /// By function, file and class of size.
    files: BTreeMap<(NameId, NameId, usize), FileSum>,
    counted_io_ns: u64,
}

impl RunningSums {
    pub fn to_sums(&self) -> TrackSums {
        let named =
            |(&name, sum): (&NameId, &RegionSum)| RegionSum { totals: Totals { name, ..sum.totals }, ..*sum };
        TrackSums {
            counted_io_ns: self.counted_io_ns,
            regions: self.regions.iter().map(named).collect(),
            files: self.files.values().copied().collect(),
        }
    }

    fn region(&mut self, name: NameId) -> &mut RegionSum {
        self.regions.entry(name).or_default()
    }

    fn add_file_calls(&mut self, detail: Detail) {
        let Detail::FileCalls { name, file, calls, bytes, busy_ns, sequential, placement, .. } = detail
        else {
            return;
        };
        let calls = u64::from(calls);
        let key = (name, file, size_class(bytes / calls.max(1)));
        let sum = self.files.entry(key).or_insert(FileSum { name, file, ..FileSum::default() });
        sum.calls += calls;
        sum.bytes = sum.bytes.saturating_add(bytes);
        sum.busy_ns = sum.busy_ns.saturating_add(busy_ns);
        sum.sequential += u64::from(sequential).min(calls);
        if placement == Placement::Running {
            self.counted_io_ns = self.counted_io_ns.saturating_add(busy_ns);
        }
        if placement != Placement::OwnSpan {
            let totals = Totals { calls, throttled: calls, ..Totals::default() };
            self.region(name).add(&RegionSum { totals, bytes, counted_twice_ns: 0 });
        }
    }
}

/// One region's figures in one chunk. They share a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tally {
    calls: u64,
    total_ns: u64,
    inclusive_ns: u64,
    exclusive_ns: u64,
    min_ns: u64,
    max_ns: u64,
    bytes: u64,
    /// How often the region is on the stack now.
    open_levels: u32,
    is_used: bool,
}

impl Tally {
    const EMPTY: Self = Self {
        calls: 0,
        total_ns: 0,
        inclusive_ns: 0,
        exclusive_ns: 0,
        min_ns: u64::MAX,
        max_ns: 0,
        bytes: 0,
        open_levels: 0,
        is_used: false,
    };

    #[inline]
    fn add_call(&mut self, ns: u64) {
        self.calls += 1;
        self.total_ns = self.total_ns.saturating_add(ns);
        self.min_ns = self.min_ns.min(ns);
        self.max_ns = self.max_ns.max(ns);
    }

    /// Takes one level off the stack. Only the outermost level of a recursion adds inclusive time.
    #[inline]
    fn close_level(&mut self, ns: u64) {
        self.open_levels -= 1;
        self.inclusive_ns += if self.open_levels == 0 { ns } else { 0 };
    }

    fn to_sum(self) -> RegionSum {
        let Self { calls, total_ns, inclusive_ns, exclusive_ns, min_ns, max_ns, bytes, .. } = self;
        let totals =
            Totals { calls, total_ns, inclusive_ns, exclusive_ns, min_ns, max_ns, ..Totals::default() };
        RegionSum { totals, bytes, counted_twice_ns: 0 }
    }
}

/// Working space that all tracks share. Between chunks every tally is empty.
#[derive(Default)]
pub struct Tallies {
    /// By region.
    all: Vec<Tally>,
    used: Vec<NameId>,
}

impl Tallies {
    /// Adds the chunk at whose start `replay` stands to `sums`, and gives each of its details to `take_detail`.
    pub fn add_chunk(
        &mut self,
        head: &ChunkHead,
        replay: &mut Replay,
        names: &Names,
        sums: &mut RunningSums,
        take_detail: impl FnMut(LocalNs, Detail),
    ) -> Result<(), Malformed> {
        self.all.resize(names.id_limit(), Tally::EMPTY);
        let start = head.start.get();
        let mut summer = Summer {
            tallies: self,
            names,
            sums,
            take_detail,
            start,
            now: start,
            polls: Polls::default(),
            stretch: Stretch::Whole,
            latest_interval: None,
        };
        for open in replay.stack() {
            summer.begin(open.name).open_levels += 1;
        }
        let decoded = replay.finish(&mut summer);
        let end = head.end.get();
        summer.spend(replay.stack(), end);
        for open in replay.stack().iter().rev() {
            summer.tally(open.name).close_level(end - open.start.max(start));
        }
        for region in self.used.drain(..) {
            let tally = std::mem::replace(&mut self.all[region.0 as usize], Tally::EMPTY);
            sums.region(region).add(&tally.to_sum());
        }
        decoded
    }
}

struct Summer<'a, F> {
    tallies: &'a mut Tallies,
    names: &'a Names,
    sums: &'a mut RunningSums,
    take_detail: F,
    /// The chunk's start.
    start: LocalNs,
    /// How far exclusive time has been counted.
    now: LocalNs,
    polls: Polls,
    /// Which part of its call the innermost span is, if it is about to be left.
    stretch: Stretch,
    latest_interval: Option<NameId>,
}

impl<F> Summer<'_, F> {
    /// The tally of a region that has begun in this chunk.
    #[inline]
    fn tally(&mut self, name: NameId) -> &mut Tally {
        &mut self.tallies.all[self.names.get(name).region.0 as usize]
    }

    /// The tally of any region.
    #[inline]
    fn begin(&mut self, name: NameId) -> &mut Tally {
        let region = self.names.get(name).region;
        let tally = &mut self.tallies.all[region.0 as usize];
        if !tally.is_used {
            tally.is_used = true;
            self.tallies.used.push(region);
        }
        tally
    }

    /// Gives the time up to `until` to the innermost region of `stack`.
    #[inline]
    fn spend(&mut self, stack: &[Open], until: LocalNs) {
        let ns = until - std::mem::replace(&mut self.now, until);
        if let Some(innermost) = stack.last() {
            self.tally(innermost.name).exclusive_ns += ns;
        }
    }

    /// Counts the calls of the polling loop that lasted `ns` as a span called `name`.
    #[cold]
    fn count_polls(&mut self, name: NameId, ns: u64) {
        self.sums.region(name).counted_twice_ns += ns;
        for share in self.polls.take(name, ns) {
            self.sums.region(share.name).totals.add(&share);
        }
    }

    fn bytes_moved(&self, detail: Detail, region: NameId) -> u64 {
        match detail {
            Detail::AttributeInt { key, value } if self.names.get(key).is_bytes_key => {
                // An attribute of the program's own regions may mean anything.
                if self.names.get(region).is_users { 0 } else { value.max(0) as u64 }
            }
            _ => detail.message_bytes(),
        }
    }
}

impl<F: FnMut(LocalNs, Detail)> Visitor for Summer<'_, F> {
    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId, stack: &[Open]) {
        self.spend(stack, time);
        self.begin(name).open_levels += 1;
        self.polls.clear();
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        let innermost_ns = time - std::mem::replace(&mut self.now, time);
        let in_chunk_ns = time - open.start.max(self.start);
        let call_ns = std::mem::take(&mut self.stretch).call_ns(time - open.start);
        let is_polling_loop = !self.polls.is_empty();
        let tally = self.tally(open.name);
        tally.exclusive_ns += innermost_ns;
        tally.close_level(in_chunk_ns);
        if is_polling_loop {
            self.count_polls(open.name, time - open.start);
        } else if let Some(ns) = call_ns {
            tally.add_call(ns);
        }
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        self.stretch = Stretch::of(&detail);
        match detail {
            Detail::Repeat { calls, busy_ns, name, .. } => self.polls.add(name, calls, busy_ns),
            Detail::FileCalls { .. } => self.sums.add_file_calls(detail),
            Detail::Interval { name, duration_ns, .. } => {
                self.latest_interval = Some(name);
                let tally = self.begin(name);
                tally.add_call(duration_ns);
                tally.inclusive_ns = tally.total_ns;
                tally.exclusive_ns = tally.total_ns;
            }
            _ => {
                if let Some(region) = stack.last().map(|open| open.name).or(self.latest_interval) {
                    let bytes = self.bytes_moved(detail, region);
                    let tally = self.tally(region);
                    tally.bytes = tally.bytes.saturating_add(bytes);
                }
                (self.take_detail)(time, detail);
            }
        }
    }
}
