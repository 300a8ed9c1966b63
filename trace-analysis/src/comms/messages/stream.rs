//! Every message of a run, in memory that grows only with those that are under way at one time.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::FxHashMap;
use trace_core::read::Run;

use super::message::{Message, MessageEnd, MessageId, NumberedEnd};
use super::numbering::Numbering;
use super::process::{POSITION, details_in_time_order};
use crate::base::addresses::Addresses;

/// So many messages are sorted at a time.
const BATCH_MESSAGES: usize = 1 << 18;

/// The ends whose partners have not been read yet, and the messages that are whole.
#[derive(Default)]
struct Matcher {
    sends: FxHashMap<MessageId, NumberedEnd>,
    receives: FxHashMap<MessageId, MessageEnd>,
    matched: Vec<Message>,
}

impl Matcher {
    fn add_send(&mut self, send: NumberedEnd) {
        match self.receives.remove(&send.id) {
            Some(received) => self.matched.push(Message::of(send, received, send.id.lot(0))),
            None => drop(self.sends.insert(send.id, send)),
        }
    }

    fn add_receive(&mut self, receive: NumberedEnd) {
        match self.sends.remove(&receive.id) {
            Some(send) => self.matched.push(Message::of(send, receive.end, send.id.lot(0))),
            None => drop(self.receives.insert(receive.id, receive.end)),
        }
    }

    /// Gives out the whole messages, in the order of sending.
    fn flush<E>(&mut self, run: &Run, visit: impl FnMut(Message) -> Result<(), E>) -> Result<(), E> {
        self.matched.sort_by_cached_key(|message| {
            (message.sent.time_in(run), message.sent.track, message.received.time, message.lot)
        });
        self.matched.drain(..).try_for_each(visit)
    }
}

/// Gives every matched message to `visit`, until that fails. They come in large batches, each in the order of sending.
pub fn for_each_message<E>(run: &Run, mut visit: impl FnMut(Message) -> Result<(), E>) -> Result<(), E> {
    let addresses = Addresses::of(run);
    let matcher = RefCell::new(Matcher::default());
    let on_send = |send| matcher.borrow_mut().add_send(send);
    let on_receive = |receive| matcher.borrow_mut().add_receive(receive);
    let mut readers = Vec::new();
    // A process's turn is no later than its next detail.
    let mut turns = BinaryHeap::new();
    for (index, process) in run.processes().iter().enumerate() {
        readers.push((details_in_time_order(process, index), Numbering::new(on_send, on_receive)));
        turns.push(Reverse((process.extent().map_or(0, |(start, _)| process.run_from_local(start)), index)));
    }
    while let Some(mut first) = turns.peek_mut() {
        let Reverse((_, index)) = *first;
        let (details, numbering) = &mut readers[index];
        if let Some((end, detail)) = details.next() {
            numbering.add(&addresses[index], end, detail, POSITION);
            *first = Reverse((end.time_in(run), index));
        } else {
            numbering.number_until(POSITION);
            PeekMut::pop(first);
        }
        if matcher.borrow().matched.len() >= BATCH_MESSAGES {
            matcher.borrow_mut().flush(run, &mut visit)?;
        }
    }
    matcher.borrow_mut().flush(run, visit)
}
