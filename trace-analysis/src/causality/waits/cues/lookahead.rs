//! Synchronisation events in which each send and each posted receive already says which message it is.
//!
//! That is known only once the receive, and all posted before it, have completed. So the events are read ahead.

use std::collections::VecDeque;

use trace_core::Detail;
use trace_core::read::TrackIndex;

use crate::base::addresses::{Addresses, ReceiveFilter};
use crate::base::sync_events::{PathRoles, SyncEvent, SyncEvents, SyncKind, SyncRole};
use crate::comms::messages::{MessageEnd, MessageId, Numbering, Output};

/// A probe's receive comes within this many events.
const PROBE_REACH: usize = 512;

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
    events: SyncEvents<'a>,
    /// The process's index in the run.
    process: usize,
    addresses: &'a Addresses<'a>,
    numbering: Numbering<FoundIds, FoundIds>,
    /// The events that have been read and not taken.
    ahead: VecDeque<SyncEvent>,
    /// For each of those, the message that it begins, if any.
    messages: VecDeque<Option<MessageId>>,
    /// The position of the first event that is not known to have its message.
    numbered_until: u64,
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
        Self {
            events,
            process,
            addresses,
            numbering,
            ahead: VecDeque::new(),
            messages: VecDeque::new(),
            numbered_until: 0,
            taken: 0,
            max_ahead,
        }
    }

    /// Passes over the next event, which has been peeked at.
    #[inline]
    pub fn skip(&mut self) {
        self.taken += 1;
        self.ahead.pop_front();
        self.messages.pop_front();
    }

    /// The event that comes after `skipped` others, and the message that it begins.
    #[inline(always)]
    pub fn peek(
        &mut self,
        roles: &mut PathRoles,
        skipped: usize,
    ) -> Option<(&SyncEvent, &Option<MessageId>)> {
        if self.taken + skipped as u64 >= self.numbered_until {
            self.read_until(roles, skipped);
        }
        self.ahead.get(skipped).zip(self.messages.get(skipped))
    }

    /// Reads on until the event after `skipped` others has its message, or there are no more events.
    fn read_until(&mut self, roles: &mut PathRoles, skipped: usize) {
        let position = self.taken + skipped as u64;
        while self.ahead.len() <= skipped || self.numbering.first_unnumbered() <= position {
            let has_room = self.ahead.len() <= self.max_ahead.max(skipped);
            if has_room && self.events.append_some(roles, &mut self.ahead) {
                self.number_new_events();
            } else if self.numbering.first_unnumbered() <= position {
                self.numbering.number_until(position);
            } else {
                break;
            }
            self.fill_in_ids();
        }
        self.numbered_until = self.numbering.first_unnumbered().min(self.taken + self.ahead.len() as u64);
    }

    #[inline]
    fn number_new_events(&mut self) {
        for index in self.messages.len()..self.ahead.len() {
            let event = &self.ahead[index];
            match &event.kind {
                SyncKind::Detail(detail) => {
                    let track = TrackIndex { process: self.process, track: event.track };
                    let end = MessageEnd { track, time: event.time, depth: 0 };
                    self.numbering.add(self.addresses, end, *detail, self.taken + index as u64);
                }
                SyncKind::Leave { .. } => self.numbering.end_call(event.track),
                _ => {}
            }
            self.messages.push_back(None);
        }
    }

    #[inline]
    fn fill_in_ids(&mut self) {
        for FoundIds(found) in [&mut self.numbering.sends.output, &mut self.numbering.receives.output] {
            for &(position, id) in found.iter() {
                self.messages[(position - self.taken) as usize] = Some(id);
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
            let (event, message) = self.peek(roles, skipped)?;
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
