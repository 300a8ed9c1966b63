//! One location's events on their way to its track.
//!
//! OTF2 describes a receive or a collective when it ends, and we when it starts. So its start takes a place
//! in a queue, which holds up the events after it until it is filled.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use trace_core::builder::TrackBuilder;
use trace_core::{Detail, Event, LocalNs, NameId};

use super::process::Process;

/// A place that is still empty after so many events is given up.
const PATIENCE: usize = 1 << 16;

/// What a place is kept for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Awaited {
    Receive,
    /// With its request, or 0.
    Collective(u64),
}

enum Slot {
    Full(Event),
    Empty(Awaited),
    Unused,
}

pub struct Timeline {
    track: TrackBuilder,
    /// If it is a track of intervals: its open regions, each with its start and its attributes.
    open: Option<Vec<(NameId, LocalNs, Vec<Detail>)>>,
    queue: VecDeque<(LocalNs, Slot)>,
    /// How many slots have left the queue.
    passed: usize,
    places: FxHashMap<Awaited, usize>,
    /// On a track of intervals, enters and leaves without a partner.
    unpaired: u64,
}

impl Timeline {
    pub fn new(track: TrackBuilder, is_nested: bool) -> Self {
        let (queue, places) = Default::default();
        Self { track, open: (!is_nested).then(Vec::new), queue, passed: 0, places, unpaired: 0 }
    }

    /// Its track, if enters and leaves go straight to that.
    #[inline]
    pub fn direct(&mut self) -> Option<&mut TrackBuilder> {
        (self.queue.is_empty() && self.open.is_none()).then_some(&mut self.track)
    }

    #[inline]
    pub fn add(&mut self, process: &mut Process, time: LocalNs, event: Event) {
        if self.queue.is_empty()
            && self.open.is_none()
            && !matches!(event, Event::Detail(Detail::Collective { .. }))
        {
            process.out.event(&mut self.track, time, event);
        } else {
            self.queue.push_back((time, Slot::Full(event)));
            self.release(process, PATIENCE);
        }
    }

    pub fn keep_place(&mut self, time: LocalNs, awaited: Awaited) {
        self.fill(awaited, None);
        self.places.insert(awaited, self.passed + self.queue.len());
        self.queue.push_back((time, Slot::Empty(awaited)));
    }

    /// Fills the place that is kept for `awaited`, or gives it up. Says whether there was one.
    #[inline]
    pub fn fill(&mut self, awaited: Awaited, detail: Option<Detail>) -> bool {
        let place = if self.queue.is_empty() { None } else { self.places.remove(&awaited) };
        let slot = detail.map_or(Slot::Unused, |detail| Slot::Full(Event::Detail(detail)));
        place.map(|place| self.queue[place - self.passed].1 = slot).is_some()
    }

    fn release(&mut self, process: &mut Process, most: usize) {
        while self
            .queue
            .front()
            .is_some_and(|(_, slot)| self.queue.len() > most || !matches!(slot, Slot::Empty(_)))
        {
            self.passed += 1;
            match self.queue.pop_front() {
                Some((time, Slot::Full(event))) => self.write(process, time, event),
                Some((_, Slot::Empty(awaited))) => _ = self.places.remove(&awaited),
                _ => {}
            }
        }
    }

    fn write(&mut self, process: &mut Process, time: LocalNs, mut event: Event) {
        // Only now is it known how many collectives began before it. Until here, it has the archive's id.
        if let Event::Detail(Detail::Collective { communicator, sequence, .. }) = &mut event {
            let known = process.communicator(*communicator);
            known.collectives += 1;
            (*communicator, *sequence) = (known.id, known.collectives);
        }
        match (&mut self.open, event) {
            (Some(open), Event::Enter(name)) => open.push((name, time, Vec::new())),
            (Some(open), Event::Leave(name)) => match open
                .iter()
                .rposition(|own| own.0 == name)
                .map(|index| open.remove(index))
            {
                Some((name, start, attributes)) => {
                    let interval =
                        Detail::Interval { name, duration_ns: time.saturating_sub(start), lane: 0, link: 0 };
                    [interval]
                        .into_iter()
                        .chain(attributes)
                        .for_each(|detail| process.out.detail(&mut self.track, start, detail));
                }
                None => self.unpaired += 1,
            },
            (Some(open), Event::Detail(detail)) if detail.annotates() => {
                open.last_mut().into_iter().for_each(|own| own.2.push(detail))
            }
            _ => process.out.event(&mut self.track, time, event),
        }
    }

    /// Returns how many enters and leaves were left out.
    pub fn finish(mut self, process: &mut Process) -> u64 {
        self.release(process, 0);
        process.out.end_chunk(&mut self.track);
        self.unpaired + self.open.map_or(0, |open| open.len() as u64)
    }
}
