//! One location's events on their way to its track.
//!
//! OTF2 describes a receive or a collective when it ends, and rtrace when it starts. So its start reserves a slot
//! in a queue, which holds up the events after it until that slot is filled.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use trace_core::codec::builder::TrackBuilder;
use trace_core::{Detail, Event, LocalNs, NameId};

use super::process::ProcessWriter;

/// A slot that is still empty when the queue is longer than this is given up.
const MAX_QUEUED_EVENTS: usize = 1 << 16;

/// What a slot is reserved for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Awaited {
    BlockingReceive,
    /// `request` is 0 for a blocking collective.
    Collective {
        request: u64,
    },
}

enum SlotState {
    Filled(Event),
    Reserved(Awaited),
    GivenUp,
}

struct Slot {
    time: LocalNs,
    state: SlotState,
}

/// A region that has been entered on a track of intervals, or a copy that has begun.
pub struct OpenInterval {
    pub name: NameId,
    pub start: LocalNs,
    pub link: u64,
    pub attributes: Vec<Detail>,
}

pub struct TrackWriter {
    builder: TrackBuilder,
    /// Whether the track has enters and leaves. Otherwise they are paired into intervals.
    is_nested: bool,
    open_intervals: Vec<OpenInterval>,
    queue: VecDeque<Slot>,
    /// How many slots have left the queue.
    released: usize,
    /// Where each reserved slot is, counted from the first that was ever queued.
    reservations: FxHashMap<Awaited, usize>,
    /// On a track of intervals, the leaves that had no enter.
    unpaired_leaves: u64,
}

impl TrackWriter {
    pub fn new(builder: TrackBuilder, is_nested: bool) -> Self {
        Self {
            builder,
            is_nested,
            open_intervals: Vec::new(),
            queue: VecDeque::new(),
            released: 0,
            reservations: FxHashMap::default(),
            unpaired_leaves: 0,
        }
    }

    /// The track's builder, if enters and leaves may go straight to it now.
    #[inline]
    pub fn direct(&mut self) -> Option<&mut TrackBuilder> {
        if self.queue.is_empty() && self.is_nested { Some(&mut self.builder) } else { None }
    }

    /// Adds an event. A collective has the archive's id of its communicator, and no sequence number yet.
    #[inline]
    pub fn add(&mut self, process: &mut ProcessWriter, time: LocalNs, event: Event) {
        if let Some(builder) = self.direct()
            && !matches!(event, Event::Detail(Detail::Collective { .. }))
        {
            process.out.event(builder, time, event);
        } else {
            self.queue.push_back(Slot { time, state: SlotState::Filled(event) });
            self.release(process, MAX_QUEUED_EVENTS);
        }
    }

    /// Reserves a slot at `time`. An earlier slot for the same thing is given up.
    pub fn reserve(&mut self, time: LocalNs, awaited: Awaited) {
        self.give_up(awaited);
        self.reservations.insert(awaited, self.released + self.queue.len());
        self.queue.push_back(Slot { time, state: SlotState::Reserved(awaited) });
    }

    /// Fills the slot that is reserved for `awaited`, and returns whether there was one.
    #[inline]
    pub fn fill(&mut self, awaited: Awaited, detail: Detail) -> bool {
        let Some(slot) = self.take_reservation(awaited) else { return false };
        slot.state = SlotState::Filled(Event::Detail(detail));
        true
    }

    /// Gives up the slot that is reserved for `awaited`, if there is one.
    #[inline]
    pub fn give_up(&mut self, awaited: Awaited) {
        if let Some(slot) = self.take_reservation(awaited) {
            slot.state = SlotState::GivenUp;
        }
    }

    /// Writes what is left. Returns how many enters and leaves were left out for want of a partner.
    pub fn finish(mut self, process: &mut ProcessWriter) -> u64 {
        self.release(process, 0);
        process.out.end_chunk(&mut self.builder);
        self.unpaired_leaves + self.open_intervals.len() as u64
    }

    #[inline]
    fn take_reservation(&mut self, awaited: Awaited) -> Option<&mut Slot> {
        if self.queue.is_empty() {
            return None;
        }
        let position = self.reservations.remove(&awaited)?;
        Some(&mut self.queue[position - self.released])
    }

    /// Writes the front of the queue, up to a reserved slot. That is given up while more than `max_queued` wait.
    fn release(&mut self, process: &mut ProcessWriter, max_queued: usize) {
        loop {
            let is_too_long = self.queue.len() > max_queued;
            let is_ready = |slot: &mut Slot| is_too_long || !matches!(slot.state, SlotState::Reserved(_));
            let Some(slot) = self.queue.pop_front_if(is_ready) else { return };
            self.released += 1;
            match slot.state {
                SlotState::Filled(event) => self.write(process, slot.time, event),
                SlotState::Reserved(awaited) => {
                    self.reservations.remove(&awaited);
                }
                SlotState::GivenUp => {}
            }
        }
    }

    fn write(&mut self, process: &mut ProcessWriter, time: LocalNs, mut event: Event) {
        // Only now is it known how many collectives began before this one.
        if let Event::Detail(Detail::Collective { communicator, sequence, .. }) = &mut event {
            let known = process.communicator(*communicator);
            known.collectives += 1;
            *communicator = known.id;
            *sequence = known.collectives;
        }
        match event {
            _ if self.is_nested => process.out.event(&mut self.builder, time, event),
            Event::Enter(name) => {
                self.open_intervals.push(OpenInterval { name, start: time, link: 0, attributes: Vec::new() })
            }
            Event::Leave(name) => self.close_interval(process, time, name),
            Event::Detail(Detail::LinkTarget { link }) => {
                if let Some(interval) = self.open_intervals.last_mut() {
                    interval.link = link;
                }
            }
            Event::Detail(detail) if detail.annotates() => {
                if let Some(interval) = self.open_intervals.last_mut() {
                    interval.attributes.push(detail);
                }
            }
            _ => process.out.event(&mut self.builder, time, event),
        }
    }

    fn close_interval(&mut self, process: &mut ProcessWriter, end: LocalNs, name: NameId) {
        let Some(index) = self.open_intervals.iter().rposition(|interval| interval.name == name) else {
            self.unpaired_leaves += 1;
            return;
        };
        let interval = self.open_intervals.remove(index);
        self.write_interval(process, interval, end);
    }

    /// Writes an interval at once. The events of a track of intervals may come in any order.
    pub fn write_interval(&mut self, process: &mut ProcessWriter, interval: OpenInterval, end: LocalNs) {
        let OpenInterval { name, start, link, attributes } = interval;
        let interval = Detail::Interval { name, duration_ns: end.saturating_sub(start), lane: 0, link };
        process.out.detail(&mut self.builder, start, interval);
        for attribute in attributes {
            process.out.detail(&mut self.builder, start, attribute);
        }
    }
}
