//! A track's running totals for each region, made from the same slots as its chunks.

use std::collections::BTreeMap;

use trace_core::codec::TrackState;
use trace_core::format::ring::Slots;
use trace_core::meta::Totals;
use trace_core::model::polls::Polls;
use trace_core::model::stretch::Stretch;
use trace_core::model::ticks::TickMap;
use trace_core::{Detail, Event, LocalNs, LossCause, MAX_DEPTH, NameId, Open};

/// The times of a track's first and last event.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: LocalNs,
    pub last: LocalNs,
}

impl Extent {
    /// The smallest extent that holds this one and any `other`.
    #[inline]
    pub fn joined_with(self, other: Option<Self>) -> Self {
        let Some(other) = other else { return self };
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// What is counted for one region.
#[derive(Clone, Default)]
struct RegionTotals {
    totals: Totals,
    /// How often the region is on the stack now.
    open_count: u32,
    /// The length of the region's last finished call.
    last_ns: u64,
}

impl RegionTotals {
    /// Counts a span that has ended. `stretch` says which part of its call the span is.
    #[inline]
    fn close(&mut self, span_ns: u64, stretch: Stretch) {
        let totals = &mut self.totals;
        self.open_count -= 1;
        // In a recursion, only the outermost span counts as inclusive time.
        if self.open_count == 0 {
            totals.inclusive_ns += span_ns;
        }
        let Some(call_ns) = stretch.call_ns(span_ns) else { return };
        self.last_ns = call_ns;
        totals.min_ns = if totals.calls == 0 { call_ns } else { totals.min_ns.min(call_ns) };
        totals.max_ns = totals.max_ns.max(call_ns);
        totals.calls += 1;
        totals.total_ns = totals.total_ns.saturating_add(call_ns);
    }

    fn has_been_called(&self) -> bool {
        self.open_count > 0 || self.totals.calls + self.totals.unfinished + self.totals.inclusive_ns > 0
    }
}

/// The totals of one track so far. Events are repaired as the chunk encoder repairs them, so the two agree.
#[derive(Default)]
pub struct RunningTotals {
    /// The ring position up to which slots have been counted.
    position: u64,
    extent: Option<Extent>,
    /// How many leaves were stray or missing.
    repairs: u64,
    dropped: u64,
    stack: Vec<Open>,
    /// Enters past [`MAX_DEPTH`] whose leaves are still to come.
    too_deep: u64,
    /// The polls in the innermost region, if that is a loop that is about to be left.
    polls: Polls,
    /// Which part of its call the innermost region is, if it is about to be left.
    stretch: Stretch,
    /// Indexed by a name's id.
    regions: Vec<RegionTotals>,
}

impl RunningTotals {
    /// Takes over from an encoder that has reached `position`, and that knows only the length of each last call.
    pub fn after(track: &TrackState, position: u64) -> Self {
        let from_last_length = |&last_ns| RegionTotals { last_ns, ..RegionTotals::default() };
        let regions = track.last_lengths().iter().map(from_last_length).collect();
        let mut totals = Self { position, regions, ..Self::default() };
        for open in track.stack() {
            totals.count(open.start, Event::Enter(open.name));
        }
        totals
    }

    /// The ring position up to which slots have been counted.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Counts the slots from [`RunningTotals::position`] to `end`.
    pub fn follow(&mut self, slots: Slots, end: u64, clock: &mut TickMap) {
        let mut position = self.position;
        while position < end {
            trace_core::codec::take_timed(slots, &mut position, clock, |time, event| self.count(time, event));
        }
        self.position = position;
    }

    /// Counts events that never got into the ring.
    pub fn count_dropped(&mut self, count: u64) {
        self.dropped += count;
    }

    #[inline]
    fn count(&mut self, time: LocalNs, event: Event) {
        if let Event::Detail(Detail::Interval { name, duration_ns, .. }) = event {
            self.count_interval(name, time, duration_ns);
            return;
        }
        let now = self.advance_to(time);
        match event {
            Event::Enter(_) if self.stack.len() == MAX_DEPTH => {
                self.too_deep += 1;
                self.dropped += 1;
            }
            Event::Leave(_) if self.too_deep > 0 => {
                self.too_deep -= 1;
                self.dropped += 1;
            }
            Event::Enter(name) => {
                self.region_mut(name).open_count += 1;
                self.stack.push(Open { name, start: now });
            }
            Event::Leave(name) => self.leave(name, now),
            Event::Detail(Detail::Repeat { calls, busy_ns, name, .. }) => {
                self.polls.add(name, calls, busy_ns)
            }
            Event::Detail(Detail::Loss { cause: LossCause::Dropped, count, .. }) => self.dropped += count,
            Event::Detail(Detail::Loss { count, .. }) => self.repairs += count,
            Event::Detail(detail) => self.stretch = Stretch::of(&detail),
        }
    }

    /// Counts work on a device, or asynchronous work, as a whole call that nests in nothing.
    fn count_interval(&mut self, name: NameId, start: LocalNs, ns: u64) {
        self.extent = Some(Extent { first: start, last: start + ns }.joined_with(self.extent));
        self.add(&Totals {
            name,
            calls: 1,
            total_ns: ns,
            inclusive_ns: ns,
            exclusive_ns: ns,
            min_ns: ns,
            max_ns: ns,
            ..Totals::default()
        });
    }

    /// Gives the time since the last event to the innermost region. Returns the time now, which never goes back.
    #[inline]
    fn advance_to(&mut self, time: LocalNs) -> LocalNs {
        let extent = self.extent.get_or_insert(Extent { first: time, last: time });
        let elapsed = time.saturating_sub(extent.last);
        extent.last = time.max(extent.last);
        if let Some(innermost) = self.stack.last() {
            self.regions[innermost.name.0 as usize].totals.exclusive_ns += elapsed;
        }
        extent.last
    }

    /// Closes the innermost region called `name`, and any inside it. A leave that matches none is stray.
    #[inline]
    fn leave(&mut self, name: NameId, now: LocalNs) {
        let Some(level) = self.stack.iter().rposition(|open| open.name == name) else {
            self.repairs += 1;
            return;
        };
        let missing_leaves = self.stack.len() - level - 1;
        self.repairs += missing_leaves as u64;
        while self.stack.len() > level
            && let Some(open) = self.stack.pop()
        {
            self.close(open.name, now - open.start);
        }
    }

    #[inline]
    fn close(&mut self, name: NameId, span_ns: u64) {
        let stretch = std::mem::take(&mut self.stretch);
        if self.polls.is_empty() {
            self.regions[name.0 as usize].close(span_ns, stretch);
        } else {
            self.close_polling_loop(name, span_ns);
        }
    }

    /// Each function that was polled gets its own share of the time that the span has been given.
    fn close_polling_loop(&mut self, name: NameId, span_ns: u64) {
        for share in self.polls.take(name, span_ns).iter() {
            self.add(share);
        }
        let region = &mut self.regions[name.0 as usize];
        region.open_count -= 1;
        region.last_ns = span_ns;
        region.totals.exclusive_ns = region.totals.exclusive_ns.saturating_sub(span_ns);
    }

    #[inline]
    fn region_mut(&mut self, name: NameId) -> &mut RegionTotals {
        let index = name.0 as usize;
        if self.regions.len() <= index {
            self.regions.resize(index + 1, RegionTotals::default());
        }
        &mut self.regions[index]
    }

    /// Adds calls that have no events.
    pub fn add(&mut self, totals: &Totals) {
        self.region_mut(totals.name).totals.add(totals);
    }

    /// The length of the region's last finished call, or 0.
    pub fn last_ns(&self, name: NameId) -> u64 {
        self.regions.get(name.0 as usize).map_or(0, |region| region.last_ns)
    }

    /// The regions that are open, outermost first.
    pub fn stack(&self) -> &[Open] {
        &self.stack
    }

    /// The totals of each region that has been called.
    pub fn called_regions(&self) -> impl Iterator<Item = (NameId, Totals)> {
        let by_name = (0..).map(NameId).zip(&self.regions);
        by_name.filter(|(_, region)| region.has_been_called()).map(|(name, region)| (name, region.totals))
    }

    pub fn figures(&self) -> Figures {
        Figures {
            extent: self.extent,
            repairs: self.repairs,
            dropped: self.dropped,
            totals: self.called_regions().collect(),
            stack: self.stack.clone(),
        }
    }
}

/// A copy of a track's running totals at one moment, without the regions that it has never called.
#[derive(Default)]
pub struct Figures {
    pub extent: Option<Extent>,
    /// How many leaves were stray or missing.
    pub repairs: u64,
    pub dropped: u64,
    pub totals: BTreeMap<NameId, Totals>,
    stack: Vec<Open>,
}

impl Figures {
    pub fn has_open_regions(&self) -> bool {
        !self.stack.is_empty()
    }

    /// The totals, with the regions that are still open counted up to `horizon`.
    pub fn totals_until(&self, horizon: LocalNs) -> BTreeMap<NameId, Totals> {
        let mut by_name = self.totals.clone();
        for open in &self.stack {
            let totals = by_name.entry(open.name).or_default();
            if totals.unfinished == 0 {
                totals.inclusive_ns += horizon.saturating_sub(open.start);
            }
            totals.unfinished += 1;
        }
        if let Some(innermost) = self.stack.last()
            && let Some(extent) = self.extent
        {
            by_name.entry(innermost.name).or_default().exclusive_ns += horizon.saturating_sub(extent.last);
        }
        by_name
    }

    /// Adds the figures of a thread that has ended.
    pub fn absorb(&mut self, ended: &Self) {
        let end = ended.extent.map_or(0, |extent| extent.last);
        for (name, totals) in ended.totals_until(end) {
            self.totals.entry(name).or_default().add(&totals);
        }
        if let Some(extent) = ended.extent {
            self.extent = Some(extent.joined_with(self.extent));
        }
        self.repairs += ended.repairs;
        self.dropped += ended.dropped;
    }
}
