//! Numbering one process's sends and receives, envelope by envelope.
//!
//! MPI gives the nth message of an envelope to the nth receive that takes one of it, counted in the order of posting.

use trace_core::Detail;

use super::message::MessageEnd;
use super::queue::{Operation, Output, Queue, RequestKey, Transfer};
use crate::base::addresses::Addresses;

/// Numbers one process's sends and receives, from its details in time order.
pub struct Numbering<S, R> {
    pub sends: Queue<S>,
    pub receives: Queue<R>,
}

impl<S: Output, R: Output> Numbering<S, R> {
    pub fn new(sent: S, received: R) -> Self {
        Self { sends: Queue::new(sent), receives: Queue::new(received) }
    }

    /// Takes the next detail, which is at `end`. `position` is the caller's number for the detail, and rises.
    #[inline]
    pub fn add(&mut self, addresses: &Addresses, end: MessageEnd, detail: Detail, position: u64) {
        let key = |request| RequestKey::new(request, end.track.track);
        let finished = |envelope, messages, transfer| Operation {
            envelope: Some(envelope),
            messages,
            transfer,
            has_taken_place: true,
            open: None,
            position,
        };
        match detail {
            Detail::Send { communicator, peer, tag, bytes, request } => {
                self.sends.release(key(request));
                // One blocking call may both send and receive, but a request is only one of the two.
                if request != 0 {
                    self.receives.release(key(request));
                }
                let send =
                    finished(addresses.sent(communicator, peer, tag), 1, Some(Transfer { end, bytes }));
                // The send stays open, since it may yet be cancelled.
                self.sends.push(Operation { open: Some(key(request)), ..send });
            }
            Detail::ReceivePosted { communicator, peer, tag, request } => {
                self.receives.release(key(request));
                if request != 0 {
                    self.sends.release(key(request));
                }
                // A request that is never completed still takes a message. A blocking receive may be only a probe.
                let envelope = match u32::try_from(peer) {
                    Ok(peer) if tag >= 0 && request != 0 => Some(addresses.received(communicator, peer, tag)),
                    _ => None,
                };
                self.receives.push(Operation {
                    envelope,
                    messages: 1,
                    transfer: None,
                    has_taken_place: false,
                    open: Some(key(request)),
                    position,
                });
            }
            Detail::Receive { communicator, peer, tag, bytes, request } => {
                let envelope = addresses.received(communicator, peer, tag);
                self.receives.complete(key(request), finished(envelope, 1, Some(Transfer { end, bytes })));
            }
            Detail::ReceiveLetGo { communicator, peer, tag, request } => {
                self.receives
                    .complete(key(request), finished(addresses.received(communicator, peer, tag), 1, None));
            }
            Detail::RequestCompleted { request } => {
                self.sends.settle(key(request));
            }
            Detail::RequestCancelled { request } => {
                self.sends.cancel(key(request));
                if request != 0 {
                    self.receives.cancel(key(request));
                }
            }
            Detail::Unrecorded { communicator, peer, tag, sends, receives } => {
                self.sends.push(finished(addresses.sent(communicator, peer, tag), sends, None));
                self.receives.push(finished(addresses.received(communicator, peer, tag), receives, None));
            }
            _ => {}
        }
    }

    /// Settles the blocking operations of a call that ends on `track`, and numbers all that can be.
    pub fn end_call(&mut self, track: usize) {
        let blocking = RequestKey::new(0, track);
        self.sends.settle(blocking);
        self.receives.settle(blocking);
        self.sends.number_settled();
        self.receives.number_settled();
    }

    /// The position of the first detail that is still without its number, or the highest there is.
    #[inline]
    pub fn first_unnumbered(&self) -> u64 {
        let [of_sends, of_receives] = [self.sends.first_position(), self.receives.first_position()];
        of_sends.unwrap_or(u64::MAX).min(of_receives.unwrap_or(u64::MAX))
    }

    /// Numbers all details up to `position`, settled or not.
    pub fn number_until(&mut self, position: u64) {
        self.sends.number_until(position);
        self.receives.number_until(position);
    }
}
