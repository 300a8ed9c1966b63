//! Joining the sends and receives of all processes, in memory that the caller bounds.
//!
//! A hash of a message's id decides whether it is listed. Its send and its receive have the same hash, so the two
//! sides keep the same subset without knowing of each other.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Cancelled, Process, Run};

use super::message::{Message, NumberedEnd};
use super::process::number_messages;
use crate::base::addresses::Envelope;
use crate::base::readers::{OwnProcess, Pass, Readers};
use crate::base::subset::{Hashed, Subset};
use crate::base::sums::add;

/// Which messages to list. All are counted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    fn offer(&self, process: &Process, subset: &mut Subset<NumberedEnd>, end: NumberedEnd) {
        let is_within = |within: &Range<RunNs>| within.contains(&process.run_from_local(end.end.time));
        if self.most > 0 && self.within.as_ref().is_none_or(is_within) {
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
    read_messages(&Readers::alone(run), listing)
}

/// Like [`messages`], with any readers.
pub(crate) fn read_messages(readers: &Readers, listing: &Listing) -> Result<Messages, Cancelled> {
    let ends = readers.pass(listing)?;
    let unmatched: u128 = ends.balance.values().map(|surplus| surplus.unsigned_abs()).sum();
    Ok(Messages {
        part: ends.sends.kept_part().min(ends.receives.kept_part()),
        listed: pair_up(ends.sends, ends.receives),
        sent: ends.sent,
        bytes: ends.bytes,
        unmatched: unmatched.try_into().unwrap_or(u64::MAX),
    })
}

impl Pass for Listing {
    const NAME: &str = "messages";
    type Sums = Ends;

    fn read(&self, processes: &[OwnProcess]) -> Ends {
        let empty = || Ends::new(self.most);
        let add_process = |mut ends: Ends, own| {
            ends.add_process(own, self);
            ends
        };
        processes.par_iter().fold(empty, add_process).reduce(empty, Ends::merge)
    }

    fn merge(ends: &mut Ends, later: Ends) {
        *ends = std::mem::replace(ends, Ends::new(0)).merge(later);
    }
}

/// The sends and receives of some processes.
#[derive(Serialize, Deserialize)]
pub struct Ends {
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

    fn add_process(&mut self, own: &OwnProcess, listing: &Listing) {
        let on_send = |send: NumberedEnd| {
            self.sent += 1;
            add(&mut self.bytes, send.bytes);
            listing.offer(own.process, &mut self.sends, send);
        };
        let on_receive = |receive| listing.offer(own.process, &mut self.receives, receive);
        let counts = number_messages(own.process, own.index, &own.addresses, on_send, on_receive);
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
