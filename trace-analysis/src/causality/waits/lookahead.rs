//! Synchronisation events in which each send and each posted receive already says which message it is.
//!
//! That is known only once the receive, and all posted before it, have completed. So the events are read ahead.

use std::collections::VecDeque;

use trace_core::Detail;
use trace_core::read::TrackIndex;

use crate::base::sync_events::{PathRoles, SyncEvent, SyncEvents, SyncKind, SyncRole};
use crate::comms::messages::{Addresses, MessageEnd, MessageId, Numbering, Output, ReceiveFilter};

/// A probe's receive comes within this many events.
const PROBE_REACH: usize = 512;

/// A synchronisation event, and the message that it begins, if any.
pub struct NumberedEvent {
    pub event: SyncEvent,
    pub message: Option<MessageId>,
}

/// The ids that have been found and not yet put into their events, each with the position of its event.
#[derive(Default)]
struct FoundIds(Vec<(u64, MessageId)>);

impl Output for FoundIds {
    fn identified(&mut self, position: u64, id: MessageId) {
        self.0.push((position, id));
    }
}

/// One process's numbered events.
pub struct Lookahead<'a> {
    pub events: SyncEvents<'a>,
    /// The process's index in the run.
    process: usize,
    addresses: &'a Addresses<'a>,
    numbering: Numbering<FoundIds, FoundIds>,
    /// The events that have been read and not taken.
    ahead: VecDeque<NumberedEvent>,
    /// How many events have been taken, which is the position of the first in `ahead`.
    taken: u64,
    /// An operation that is open for this many events is taken as it was posted.
    max_ahead: usize,
}

impl<'a> Lookahead<'a> {
    pub fn new(
        events: SyncEvents<'a>,
        process: usize,
        addresses: &'a Addresses<'a>,
        max_ahead: usize,
    ) -> Self {
        let numbering = Numbering::new(FoundIds::default(), FoundIds::default());
        Self { events, process, addresses, numbering, ahead: VecDeque::new(), taken: 0, max_ahead }
    }

    pub fn next(&mut self, roles: &mut PathRoles) -> Option<NumberedEvent> {
        self.peek(roles, 0)?;
        self.taken += 1;
        self.ahead.pop_front()
    }

    /// The event that comes after `skipped` others.
    pub fn peek(&mut self, roles: &mut PathRoles, skipped: usize) -> Option<&NumberedEvent> {
        let position = self.taken + skipped as u64;
        while self.ahead.len() <= skipped || self.numbering.has_unnumbered_until(position) {
            let has_room = self.ahead.len() <= self.max_ahead.max(skipped);
            if has_room && let Some(event) = self.events.next(roles) {
                self.push(event);
            } else if self.numbering.has_unnumbered_until(position) {
                self.numbering.number_until(position);
            } else {
                return None;
            }
            self.fill_in_ids();
        }
        self.ahead.get(skipped)
    }

    #[inline]
    fn push(&mut self, event: SyncEvent) {
        match event.kind {
            SyncKind::Detail(detail) => {
                let track = TrackIndex { process: self.process, track: event.track };
                let position = self.taken + self.ahead.len() as u64;
                self.numbering.add(
                    self.addresses,
                    MessageEnd { track, time: event.time, depth: 0 },
                    detail,
                    position,
                );
            }
            SyncKind::Leave { .. } => self.numbering.end_call(event.track),
            _ => {}
        }
        self.ahead.push_back(NumberedEvent { event, message: None });
    }

    #[inline]
    fn fill_in_ids(&mut self) {
        for FoundIds(found) in [&mut self.numbering.sends.output, &mut self.numbering.receives.output] {
            for &(position, id) in found.iter() {
                self.ahead[(position - self.taken) as usize].message = Some(id);
            }
            found.clear();
        }
    }

    /// The message that a probe on `track` has just seen: the next that the thread receives, of those that fit what
    /// the probe `posted`. A polling probe posts nothing, and has seen nothing if another probe follows.
    pub fn probed_message(
        &mut self,
        roles: &mut PathRoles,
        track: usize,
        posted: Option<Detail>,
    ) -> Option<MessageId> {
        let addresses = self.addresses;
        let fits = |id: MessageId| match posted {
            Some(Detail::ReceivePosted { communicator, peer, tag, .. }) => {
                addresses.accepts(ReceiveFilter { communicator, peer, tag }, id.envelope)
            }
            _ => true,
        };
        for skipped in 0..PROBE_REACH {
            let NumberedEvent { event, message } = self.peek(roles, skipped)?;
            if event.track != track {
                continue;
            }
            match (event.kind, *message) {
                (SyncKind::Enter { call }, _)
                    if posted.is_none() && roles.facts(call).role == SyncRole::MpiProbe =>
                {
                    return None;
                }
                (SyncKind::Detail(Detail::Send { .. }), _) => {}
                (SyncKind::Detail(_), Some(id)) if fits(id) => return Some(id),
                _ => {}
            }
        }
        None
    }
}
