//! Joining the sends and receives of all processes, in memory that the caller bounds.
//!
//! A hash of a message's id decides whether it is listed. Its send and its receive have the same hash, so the two
//! sides keep the same subset without knowing of each other.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::RunNs;
use trace_core::read::{Cancel, Cancelled, Run};

use super::addresses::{Addresses, Envelope};
use super::message::{Message, NumberedEnd};
use super::process::number_messages;
use crate::base::subset::{Hashed, Subset};
use crate::base::sums::add;

/// Which messages to list. All are counted.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// About how many messages to list at most. If there are more, a fair subset is listed.
    pub most: usize,
    /// If given, only the messages that are both sent and received in this time are listed.
    pub within: Option<Range<RunNs>>,
    /// Each seed gives another subset.
    pub seed: u64,
}

impl Listing {
    /// Offers one end of a message to `subset`, if such a message may be listed.
    fn offer(&self, run: &Run, subset: &mut Subset<NumberedEnd>, end: NumberedEnd) {
        if self.most > 0 && self.within.as_ref().is_none_or(|within| within.contains(&end.end.time_in(run))) {
            subset.offer(end.id.lot(self.seed), end);
        }
    }
}

/// A run's messages.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    /// The messages that were asked for, in no order.
    pub listed: Vec<Message>,
    /// About what part of the messages asked for is listed: 1 unless it is a subset.
    pub part: f64,
    /// How many messages were sent, and not cancelled.
    pub sent: u64,
    /// The bytes of the messages that were sent.
    pub bytes: u64,
    /// The sends and receives without a partner.
    pub unmatched: u64,
}

/// Matches the run's messages by MPI's rules of order, in one pass and in memory that `listing` bounds.
pub fn messages(run: &Run, listing: &Listing) -> Result<Messages, Cancelled> {
    let addresses = Addresses::of(run);
    let empty = || Ends::new(listing.most);
    let add_process = |mut ends: Ends, (index, addresses)| {
        ends.add_process(run, index, addresses, listing);
        ends
    };
    let ends = Cancel::whole_or_cancelled(|| {
        addresses.par_iter().enumerate().fold(empty, add_process).reduce(empty, Ends::merge)
    })?;

    let unmatched: u128 = ends.balance.values().map(|surplus| surplus.unsigned_abs()).sum();
    Ok(Messages {
        part: ends.sends.kept_part().min(ends.receives.kept_part()),
        listed: pair_up(ends.sends, ends.receives),
        sent: ends.sent,
        bytes: ends.bytes,
        unmatched: unmatched.try_into().unwrap_or(u64::MAX),
    })
}

/// The sends and receives of some processes.
struct Ends {
    sends: Subset<NumberedEnd>,
    receives: Subset<NumberedEnd>,
    /// The sends less the receives, for each envelope where they differ.
    balance: FxHashMap<Envelope, i128>,
    sent: u64,
    bytes: u64,
}

impl Ends {
    fn new(max_listed: usize) -> Self {
        Self {
            sends: Subset::new(max_listed),
            receives: Subset::new(max_listed),
            balance: FxHashMap::default(),
            sent: 0,
            bytes: 0,
        }
    }

    fn add_process(&mut self, run: &Run, index: usize, addresses: &Addresses, listing: &Listing) {
        let on_send = |send: NumberedEnd| {
            self.sent += 1;
            add(&mut self.bytes, send.bytes);
            listing.offer(run, &mut self.sends, send);
        };
        let on_receive = |receive| listing.offer(run, &mut self.receives, receive);
        let counts = number_messages(&run.processes()[index], index, addresses, on_send, on_receive);
        for (envelope, count) in counts.sends {
            self.add_to_balance(envelope, i128::from(count.taken_place));
        }
        for (envelope, count) in counts.receives {
            self.add_to_balance(envelope, -i128::from(count.taken_place));
        }
    }

    fn add_to_balance(&mut self, envelope: Envelope, surplus: i128) {
        let sum = self.balance.entry(envelope).or_default();
        *sum += surplus;
        if *sum == 0 {
            self.balance.remove(&envelope);
        }
    }

    fn merge(mut self, other: Self) -> Self {
        self.sends.merge(other.sends);
        self.receives.merge(other.receives);
        for (envelope, surplus) in other.balance {
            self.add_to_balance(envelope, surplus);
        }
        self.sent += other.sent;
        add(&mut self.bytes, other.bytes);
        self
    }
}

/// Joins each send with the receive that has its id, by sorting both.
fn pair_up(sends: Subset<NumberedEnd>, receives: Subset<NumberedEnd>) -> Vec<Message> {
    let key = |end: &Hashed<NumberedEnd>| (end.hash, end.item.id);
    let mut sends = sends.into_items();
    let mut receives = receives.into_items();
    sends.par_sort_unstable_by_key(key);
    receives.par_sort_unstable_by_key(key);

    let mut receives = receives.iter().peekable();
    let mut messages = Vec::new();
    for send in &sends {
        while receives.next_if(|receive| key(receive) < key(send)).is_some() {}
        if let Some(receive) = receives.next_if(|receive| key(receive) == key(send)) {
            messages.push(Message::of(send.item, receive.item.end, send.hash));
        }
    }
    messages
}
