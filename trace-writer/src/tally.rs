//! A thread's running totals for each region, made from the same slots as its chunks.

use std::collections::BTreeMap;

use trace_core::chunk::TrackState;
use trace_core::meta::Totals;
use trace_core::polls::Polls;
use trace_core::ring::{self, Slots};
use trace_core::ticks::TickMap;
use trace_core::{Detail, Event, LocalNs, LossCause, MAX_DEPTH, NameId, Open};

#[derive(Clone, Default)]
struct Row {
    totals: Totals,
    /// How often the region is on the stack now.
    open: u32,
    last_ns: u64,
}

/// It repairs events as the chunk encoder does, so the two agree.
#[derive(Default)]
pub struct Tally {
    /// The ring position up to which it has counted.
    pub position: u64,
    /// The times of the first and the last event.
    pub extent: Option<(LocalNs, LocalNs)>,
    /// Leaves that were stray or missing.
    pub repairs: u64,
    pub dropped: u64,
    stack: Vec<Open>,
    too_deep: u64,
    /// The polls in the innermost region, if that is a loop that is about to be left.
    polls: Polls,
    /// By name's id.
    rows: Vec<Row>,
}

/// A tally's figures at one moment, without its table of every name.
#[derive(Default)]
pub struct Snapshot {
    pub extent: Option<(LocalNs, LocalNs)>,
    pub repairs: u64,
    pub dropped: u64,
    pub totals: BTreeMap<NameId, Totals>,
    stack: Vec<Open>,
}

impl Tally {
    /// Takes over from an encoder that has reached `position`. It knows only the last lengths.
    pub fn after(track: &TrackState, position: u64) -> Self {
        let rows = track.last_lengths().iter().map(|&last_ns| Row { last_ns, ..Row::default() }).collect();
        let mut tally = Self { position, rows, ..Self::default() };
        track.stack().iter().for_each(|open| tally.count(open.start, Event::Enter(open.name)));
        tally
    }

    /// Counts the slots from its position to `end`.
    pub fn follow(&mut self, slots: Slots, end: u64, clock: &mut TickMap) {
        let mut at = self.position;
        while at < end {
            ring::take_timed(slots, &mut at, clock, |time, event| self.count(time, event));
        }
        self.position = at;
    }

    #[inline]
    fn count(&mut self, time: LocalNs, event: Event) {
        if let Event::Detail(Detail::Interval { name, duration_ns: ns, .. }) = event {
            let (first, last) = self.extent.unwrap_or((time, time));
            self.extent = Some((first.min(time), last.max(time + ns)));
            let totals = Totals {
                name,
                calls: 1,
                total_ns: ns,
                inclusive_ns: ns,
                exclusive_ns: ns,
                min_ns: ns,
                max_ns: ns,
                ..Totals::default()
            };
            return self.add(&totals);
        }
        let (_, last) = self.extent.get_or_insert((time, time));
        let (elapsed, now) = (time.saturating_sub(*last), time.max(*last));
        *last = now;
        if let Some(top) = self.stack.last() {
            self.rows[top.name.0 as usize].totals.exclusive_ns += elapsed;
        }
        match event {
            Event::Enter(_) if self.stack.len() == MAX_DEPTH => {
                (self.too_deep, self.dropped) = (self.too_deep + 1, self.dropped + 1)
            }
            Event::Leave(_) if self.too_deep > 0 => {
                (self.too_deep, self.dropped) = (self.too_deep - 1, self.dropped + 1)
            }
            Event::Enter(name) => {
                self.row(name).open += 1;
                self.stack.push(Open { name, start: now });
            }
            Event::Leave(name) => {
                let level = self.stack.iter().rposition(|open| open.name == name);
                self.repairs += level.map_or(1, |level| self.stack.len() - level - 1) as u64;
                while level.is_some_and(|level| self.stack.len() > level)
                    && let Some(open) = self.stack.pop()
                {
                    self.close(open.name, now - open.start);
                }
            }
            Event::Detail(Detail::Repeat { calls, busy_ns, name, .. }) => {
                self.polls.add(name, calls, busy_ns)
            }
            Event::Detail(Detail::Loss { cause: LossCause::Dropped, count, .. }) => self.dropped += count,
            Event::Detail(Detail::Loss { count, .. }) => self.repairs += count,
            Event::Detail(_) => {}
        }
    }

    #[inline]
    fn close(&mut self, name: NameId, ns: u64) {
        if self.polls.is_empty() {
            return self.rows[name.0 as usize].close(ns);
        }
        // Each function gets its own share of the time that the span has been given.
        self.polls.take(name, ns).iter().for_each(|totals| self.add(totals));
        let row = &mut self.rows[name.0 as usize];
        (row.open, row.last_ns) = (row.open - 1, ns);
        row.totals.exclusive_ns = row.totals.exclusive_ns.saturating_sub(ns);
    }

    #[inline]
    fn row(&mut self, name: NameId) -> &mut Row {
        if self.rows.len() <= name.0 as usize {
            self.rows.resize(name.0 as usize + 1, Row::default());
        }
        &mut self.rows[name.0 as usize]
    }

    pub fn add(&mut self, totals: &Totals) {
        self.row(totals.name).totals.add(totals);
    }

    /// The length of the region's last finished call, or 0.
    pub fn last_ns(&self, name: NameId) -> u64 {
        self.rows.get(name.0 as usize).map_or(0, |row| row.last_ns)
    }

    pub fn snapshot(&self) -> Snapshot {
        let used = (0..)
            .map(NameId)
            .zip(&self.rows)
            .filter(|(_, row)| row.open > 0 || row.totals.calls + row.totals.unfinished > 0);
        let totals = used.map(|(name, row)| (name, row.totals)).collect();
        Snapshot {
            extent: self.extent,
            repairs: self.repairs,
            dropped: self.dropped,
            totals,
            stack: self.stack.clone(),
        }
    }
}

impl Row {
    #[inline]
    fn close(&mut self, ns: u64) {
        let totals = &mut self.totals;
        self.open -= 1;
        self.last_ns = ns;
        totals.min_ns = if totals.calls == 0 { ns } else { totals.min_ns.min(ns) };
        totals.max_ns = totals.max_ns.max(ns);
        totals.calls += 1;
        totals.total_ns = totals.total_ns.saturating_add(ns);
        totals.inclusive_ns += if self.open == 0 { ns } else { 0 };
    }
}

impl Snapshot {
    /// Its totals, with the regions that are still open counted up to `horizon`.
    pub fn totals_until(&self, horizon: LocalNs) -> BTreeMap<NameId, Totals> {
        let mut all = self.totals.clone();
        for open in &self.stack {
            let totals = all.entry(open.name).or_default();
            totals.inclusive_ns +=
                if totals.unfinished == 0 { horizon.saturating_sub(open.start) } else { 0 };
            totals.unfinished += 1;
        }
        if let (Some(top), Some((_, last))) = (self.stack.last(), self.extent) {
            all.entry(top.name).or_default().exclusive_ns += horizon.saturating_sub(last);
        }
        all
    }

    /// Adds the figures of a thread that has ended.
    pub fn absorb(&mut self, ended: &Self) {
        for (name, totals) in ended.totals_until(ended.extent.map_or(0, |(_, last)| last)) {
            self.totals.entry(name).or_default().add(&totals);
        }
        self.extent = self.extent.into_iter().chain(ended.extent).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.repairs += ended.repairs;
        self.dropped += ended.dropped;
    }
}
