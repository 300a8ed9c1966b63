//! The queue in which one process's sends, or its receives, wait for their numbers.
//!
//! What a receive takes, and whether a send is cancelled, is known only later. So each operation waits until it and
//! all before it are *settled*.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::message::{MessageEnd, MessageId, NumberedEnd};
use crate::base::addresses::Envelope;

/// An operation that is still open after so many later ones no longer holds them up.
const MAX_QUEUED: usize = 1 << 16;

/// Takes the sends, or the receives, as they are numbered.
#[allow(unused_variables)]
pub trait Output {
    /// A send or a receive is known to have taken place.
    fn took_place(&mut self, end: NumberedEnd) {}
    /// The operation that began with the detail at `position` has got its id.
    fn identified(&mut self, position: u64, id: MessageId) {}
}

impl<F: FnMut(NumberedEnd)> Output for F {
    fn took_place(&mut self, end: NumberedEnd) {
        self(end);
    }
}

/// What tells an open operation from the process's others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestKey {
    /// The request's id, or 0 for a blocking operation.
    request: u64,
    /// The track of a blocking operation, else 0: a request may be made on one thread and waited for on another.
    track: usize,
}

impl RequestKey {
    pub fn new(request: u64, track: usize) -> Self {
        Self { request, track: if request == 0 { track } else { 0 } }
    }
}

/// What the trace shows of a send or a receive.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub end: MessageEnd,
    pub bytes: u64,
}

/// A send or a receive that has no number yet.
#[derive(Clone, Copy)]
pub struct Operation {
    /// `None` if the operation takes no number, or may take one of any envelope.
    pub envelope: Option<Envelope>,
    /// How many numbers the operation takes. It is more than one for the messages that a pause hid.
    pub messages: u64,
    /// `None` for a receive that is only posted, and for what a pause hid or the flight recorder let go.
    pub transfer: Option<Transfer>,
    pub has_taken_place: bool,
    /// The operation's key until it is settled.
    pub open: Option<RequestKey>,
    /// The caller's number for the detail that began the operation.
    pub position: u64,
}

/// How many messages of one envelope have left the queue.
#[derive(Clone, Copy, Default)]
pub struct EnvelopeCount {
    numbered: u64,
    /// The part of `numbered` that is known to have taken place.
    pub taken_place: u64,
}

/// One process's sends, or its receives, in the order of posting.
pub struct Queue<O> {
    operations: VecDeque<Operation>,
    /// How many operations have left the queue.
    passed: usize,
    /// The place of each open operation, counted from the first that ever entered the queue.
    open: FxHashMap<RequestKey, usize>,
    /// The receives that left the queue while only posted, with the ids that they took.
    numbered_early: FxHashMap<RequestKey, MessageId>,
    pub counts: FxHashMap<Envelope, EnvelopeCount>,
    pub output: O,
}

impl<O: Output> Queue<O> {
    pub fn new(output: O) -> Self {
        Self {
            operations: VecDeque::new(),
            passed: 0,
            open: FxHashMap::default(),
            numbered_early: FxHashMap::default(),
            counts: FxHashMap::default(),
            output,
        }
    }

    /// The position of the first operation that has no number yet.
    pub fn first_position(&self) -> Option<u64> {
        self.operations.front().map(|operation| operation.position)
    }

    #[inline(always)]
    pub fn push(&mut self, operation: Operation) {
        if let Some(key) = operation.open {
            self.open.insert(key, self.passed + self.operations.len());
        }
        self.operations.push_back(operation);
        self.number_front(|_, queued| queued > MAX_QUEUED);
    }

    /// Numbers the operations that wait for none.
    pub fn number_settled(&mut self) {
        self.number_front(|_, _| false);
    }

    /// Numbers the operations up to `position`, settled or not, and then those that wait for none.
    pub fn number_until(&mut self, position: u64) {
        self.number_front(|operation, _| operation.position <= position);
    }

    /// Numbers operations from the front while they are settled, or overdue in a queue of the present length.
    fn number_front(&mut self, is_overdue: impl Fn(&Operation, usize) -> bool) {
        while let Some(operation) = self.operations.front() {
            if operation.open.is_some() && !is_overdue(operation, self.operations.len()) {
                break;
            }
            let operation = *operation;
            self.operations.pop_front();
            self.passed += 1;
            if let Some(key) = operation.open {
                self.open.remove(&key);
            }
            if let Some(envelope) = operation.envelope {
                self.number(envelope, &operation);
            }
        }
    }

    #[inline]
    fn number(&mut self, envelope: Envelope, operation: &Operation) {
        let count = self.counts.entry(envelope).or_default();
        let id = MessageId { envelope, number: count.numbered };
        count.numbered = count.numbered.saturating_add(operation.messages);
        if operation.has_taken_place {
            count.taken_place = count.taken_place.saturating_add(operation.messages);
        }
        self.output.identified(operation.position, id);
        if let Some(Transfer { end, bytes }) = operation.transfer {
            self.output.took_place(NumberedEnd { id, end, bytes });
        } else if let Some(key) = operation.open {
            self.numbered_early.insert(key, id);
        }
    }

    /// Settles the open operation with this key, if it is in the queue, and returns it.
    pub fn settle(&mut self, key: RequestKey) -> Option<&mut Operation> {
        let operation = &mut self.operations[self.open.remove(&key)? - self.passed];
        operation.open = None;
        Some(operation)
    }

    /// Settles and forgets whatever had a key that is being used again.
    pub fn release(&mut self, key: RequestKey) {
        self.settle(key);
        if !self.numbered_early.is_empty() {
            self.numbered_early.remove(&key);
        }
    }

    pub fn cancel(&mut self, key: RequestKey) {
        if let Some(operation) = self.settle(key) {
            operation.envelope = None;
        }
        if let Some(id) = self.numbered_early.remove(&key) {
            // The number can be given back only if no later one has been given out.
            let count = self.counts.entry(id.envelope).or_default();
            if count.numbered.checked_sub(1) == Some(id.number) {
                count.numbered = id.number;
            }
        }
    }

    /// Completes the receive that was posted with this key. One whose posting was not recorded joins the queue now.
    pub fn complete(&mut self, key: RequestKey, done: Operation) {
        let Some(envelope) = done.envelope else { return };
        if let Some(posted) = self.settle(key) {
            *posted = Operation { position: posted.position, ..done };
        } else if let Some(id) = self.numbered_early.remove(&key)
            && id.envelope == envelope
        {
            self.counts.entry(envelope).or_default().taken_place += 1;
            if let Some(Transfer { end, bytes }) = done.transfer {
                self.output.took_place(NumberedEnd { id, end, bytes });
            }
        } else {
            self.push(done);
        }
    }
}
