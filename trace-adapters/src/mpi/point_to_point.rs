//! Sends, receives and probes.
//!
//! A send and a posted receive are recorded before the call. So a message is never sent after it has
//! arrived, and a rank that hangs shows for whom it waits.

use trace_core::Detail;

use super::library::{ANY_TAG, Status, StatusSpace};
use super::table::{Action, Kind, Role};
use super::{Invocation, pauses, record, requests};

/// Takes back the blocking send before it.
const FAILED: Detail = Detail::RequestCancelled { request: 0 };

/// A send or a receive, as its arguments have it. Unlike a detail, it stays in registers.
#[derive(Clone, Copy)]
pub struct Address {
    pub communicator: u32,
    /// In a receive, -1 is any peer or tag.
    pub peer: i64,
    pub tag: i64,
}

impl Address {
    #[inline(always)]
    fn send(self, bytes: u64) -> Detail {
        Detail::Send {
            communicator: self.communicator,
            peer: self.peer as u32,
            tag: self.tag,
            bytes,
            request: 0,
        }
    }

    #[inline(always)]
    fn posted(self) -> Detail {
        Detail::ReceivePosted { communicator: self.communicator, peer: self.peer, tag: self.tag, request: 0 }
    }

    /// The receive that it ends in. What was posted comes first: MPICH leaves some statuses unset.
    #[inline(always)]
    pub fn receive(self, status: Status, request: u64) -> Detail {
        let peer = if self.peer < 0 { status.source as u32 } else { self.peer as u32 };
        let tag = if self.tag < 0 { status.tag.into() } else { self.tag };
        Detail::Receive { communicator: self.communicator, peer, tag, bytes: status.bytes, request }
    }
}

impl Invocation {
    /// Where the call sends to, and how much, unless it has no peer.
    #[inline(always)]
    fn outgoing(&self) -> Option<(Address, u64)> {
        let arguments = self.arguments;
        let (peer, tag) =
            (u32::try_from(arguments.int(Role::Peer)).ok()?.into(), arguments.int(Role::Tag).into());
        let address = Address { communicator: self.communicator()?.id, peer, tag };
        Some((address, self.mpi.bytes(arguments.count(Role::Count), arguments.handle(Role::Type))))
    }

    /// Where it receives from.
    #[inline(always)]
    fn expected(&self) -> Option<Address> {
        let peer = match self.arguments.int(Role::RPeer) {
            any if any == self.mpi.is.any_source => -1,
            peer => u32::try_from(peer).ok()?.into(),
        };
        let tag = self.arguments.int(Role::RTag).max(ANY_TAG).into();
        Some(Address { communicator: self.communicator()?.id, peer, tag })
    }

    #[inline(always)]
    fn status(&self) -> Status {
        self.mpi.status(self.arguments, Role::Status, 0)
    }

    #[inline(always)]
    fn blocks(&self) -> bool {
        !self.arguments.has(Role::Request) && !self.arguments.has(Role::Persistent)
    }

    /// A call that does `planned`, begins it or prepares for it. If it succeeds, `then` runs.
    #[inline(never)]
    pub(super) fn operation(&self, planned: Option<Detail>, then: impl FnOnce()) -> i32 {
        let arguments = self.arguments;
        let begun =
            planned.filter(|_| arguments.has(Role::Request)).map(|detail| requests::table().begin(detail));
        self.enter(if self.blocks() { planned } else { begun.and_then(|begun| begun.recorded()) });
        let error = self.call();
        if error != 0 {
            begun.into_iter().for_each(|begun| requests::table().withdraw(begun));
        } else if arguments.has(Role::Request) {
            requests::table().add(arguments.handle_at(Role::Request, 0), begun, None);
        } else if arguments.has(Role::Persistent) {
            requests::table().add(arguments.handle_at(Role::Persistent, 0), None, Some(planned));
        }
        if error == 0 {
            then();
        }
        self.leave();
        error
    }

    /// Makes the call if it is a blocking send or receive that is to be recorded. Latency matters most there.
    #[inline(always)]
    pub(super) fn pass_message(&self) -> Option<i32> {
        let action = Some(self.route.call.action).filter(|_| self.blocks())?;
        if action == Action::Other(Kind::Send) {
            let (address, bytes) = self.outgoing().filter(|_| pauses::admit())?;
            self.enter_with(
                #[inline(always)]
                move || Some(address.send(bytes)),
            );
            let error = self.call();
            if error != 0 {
                record(FAILED);
            }
            self.leave();
            return Some(error);
        }
        if action != Action::Other(Kind::Receive) {
            return None;
        }
        let (address, mut space) = (self.expected().filter(|_| pauses::admit())?, StatusSpace::default());
        self.want_status(&mut space);
        self.enter_with(
            #[inline(always)]
            move || Some(address.posted()),
        );
        let error = self.call();
        self.leave_after(address, true, error);
        Some(error)
    }

    /// Any other send.
    pub(super) fn send(&self) -> i32 {
        let send = self.outgoing().map(|(address, bytes)| address.send(bytes));
        if self.blocks() {
            self.span(|| send.into_iter().for_each(pauses::count))
        } else {
            self.operation(send, || {})
        }
    }

    /// Any other receive.
    pub(super) fn receive(&self) -> i32 {
        let (expected, mut space) = (self.expected(), StatusSpace::default());
        let Some(address) = expected.filter(|_| self.blocks()) else {
            return self.operation(expected.map(Address::posted), || {});
        };
        self.want_status(&mut space);
        self.enter(None);
        let error = self.call();
        self.leave_after(address, false, error);
        error
    }

    /// Leaves a call that has blocked for a message.
    #[inline(always)]
    fn leave_after(&self, address: Address, is_recorded: bool, error: i32) {
        if self.mpi.has_received(error) {
            let status = self.status();
            if is_recorded {
                return self.leave_with(
                    #[inline(always)]
                    move || address.receive(status, 0),
                );
            }
            pauses::count(address.receive(status, 0));
        }
        self.leave();
    }

    #[inline(never)]
    pub(super) fn exchange(&self) -> i32 {
        let (expected, mut space, is_recorded) = (self.expected(), StatusSpace::default(), pauses::admit());
        let send = self.outgoing().map(|(address, bytes)| address.send(bytes));
        send.filter(|_| !is_recorded).into_iter().for_each(pauses::count);
        let (send, posted) = (send.filter(|_| is_recorded), expected.map(Address::posted));
        let begun = posted.filter(|_| !self.blocks()).map(|detail| requests::table().begin(detail));
        self.want_status(&mut space);
        self.enter(send);
        begun.map_or(posted.filter(|_| is_recorded), |begun| begun.recorded()).into_iter().for_each(record);
        let error = self.call();
        if !self.mpi.has_received(error) {
            send.into_iter().for_each(|_| record(FAILED));
            begun.into_iter().for_each(|begun| requests::table().withdraw(begun));
        } else if !self.blocks() {
            requests::table().add(self.arguments.handle_at(Role::Request, 0), begun, None);
        }
        match expected.filter(|_| self.blocks()) {
            Some(address) => self.leave_after(address, is_recorded, error),
            None => self.leave(),
        }
        error
    }

    /// A probe that matches a message fixes its place in the order, as posting a receive does.
    #[inline(never)]
    pub(super) fn probe(&self) -> i32 {
        let (arguments, mut space) = (self.arguments, StatusSpace::default());
        let matches = arguments.has(Role::Message);
        let take = || {
            let Some(address) = self.expected() else { return };
            let (Status { source, tag, .. }, mut requests) = (self.status(), requests::table());
            let begun = requests.begin(Address { peer: source.into(), tag: tag.into(), ..address }.posted());
            begun.recorded().into_iter().for_each(record);
            requests.matched.insert(arguments.handle_at(Role::Message, 0), begun);
        };
        if matches {
            self.want_status(&mut space);
        }
        if arguments.has(Role::Flag) {
            return self.poll(|| {
                let found = arguments.int_at(Role::Flag, 0) != 0;
                (found && matches).then(take);
                found
            });
        }
        self.enter(self.expected().filter(|_| pauses::admit()).map(Address::posted));
        let error = self.call();
        (error == 0 && matches).then(take);
        self.leave();
        error
    }

    #[inline(never)]
    pub(super) fn receive_matched(&self) -> i32 {
        let mut space = StatusSpace::default();
        let begun = requests::table().matched.remove(&self.arguments.handle_at(Role::Message, 0));
        self.want_status(&mut space);
        self.enter(None);
        let error = self.call();
        if !self.blocks() && error == 0 {
            requests::table().add(self.arguments.handle_at(Role::Request, 0), begun, None);
        } else if let Some(begun) = begun.filter(|_| self.blocks() && self.mpi.has_received(error)) {
            requests::table().finish(begun, self.status());
        }
        self.leave();
        error
    }
}
