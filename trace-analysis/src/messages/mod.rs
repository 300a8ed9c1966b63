//! Matching each send with its receive.

mod addresses;
mod order;
mod traffic;

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::mix;
use trace_core::{LocalNs, RunNs};

use crate::sample::Sample;
pub(crate) use addresses::{Addresses, Envelope};
use order::Numbered;
pub(crate) use order::{Numbering, Place};
pub use traffic::{Traffic, traffic};

/// Where and when a message was sent, or arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    /// The track.
    pub track: TrackIndex,
    /// The time on its process's clock.
    pub time: LocalNs,
    /// The level of the call that it is in.
    pub depth: u32,
}

impl End {
    /// Its time on the run's axis.
    pub fn time_in(&self, run: &Run) -> RunNs {
        run.track(self.track).0.run_from_local(self.time)
    }
}

/// A send, and the receive that took it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The start of the call that sent it.
    pub sent: End,
    /// The end of the call that completed its receive.
    pub received: End,
    /// Its size.
    pub bytes: u64,
    /// Its tag.
    pub tag: i64,
    /// A hash of which message it is. Those with the lowest are a fair sample.
    pub lot: u64,
}

/// Which messages to list. All are counted.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// About how many at most. If there are more, a fair sample is listed.
    pub most: usize,
    /// If given, only those that are both sent and received in this time.
    pub within: Option<Range<RunNs>>,
    /// Each gives another sample.
    pub seed: u64,
}

/// A run's messages.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    /// Those that were asked for, in no order.
    pub listed: Vec<Message>,
    /// About what part of those that is: 1 unless it is a sample.
    pub part: f64,
    /// How many were sent, and not cancelled.
    pub sent: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Sends and receives without a partner.
    pub unmatched: u64,
}

/// What some processes add.
struct Found {
    sends: Sample<Numbered>,
    receives: Sample<Numbered>,
    /// Sends less receives, for each envelope where they differ.
    balance: FxHashMap<Envelope, i128>,
    sent: u64,
    bytes: u64,
}

impl Found {
    fn add_balance(&mut self, envelope: Envelope, sends: i128) {
        let sum = self.balance.entry(envelope).or_default();
        *sum += sends;
        if *sum == 0 {
            self.balance.remove(&envelope);
        }
    }

    fn merge(mut self, other: Self) -> Self {
        self.sends.merge(other.sends);
        self.receives.merge(other.receives);
        other.balance.into_iter().for_each(|(envelope, sends)| self.add_balance(envelope, sends));
        Self { sent: self.sent + other.sent, bytes: self.bytes.saturating_add(other.bytes), ..self }
    }
}

/// Matches the run's messages by MPI's rules of order, in one pass and in memory that `listing` bounds.
pub fn messages(run: &Run, listing: &Listing) -> Messages {
    let addresses = Addresses::of(run);
    let empty = || {
        let (sends, receives) = (Sample::new(listing.most), Sample::new(listing.most));
        Found { sends, receives, balance: FxHashMap::default(), sent: 0, bytes: 0 }
    };
    let keep = |sample: &mut Sample<Numbered>, one: Numbered| {
        let Envelope { communicator, source, destination, tag } = one.envelope;
        if listing.most > 0
            && listing.within.as_ref().is_none_or(|within| within.contains(&one.end.time_in(run)))
        {
            let parts = [
                u64::from(source) << 32 | u64::from(destination),
                communicator.into(),
                tag as u64,
                one.number,
            ];
            sample.offer(parts.into_iter().fold(listing.seed, |lot, part| mix(lot ^ part)), one);
        }
    };
    let add_process = |mut found: Found, (index, process)| {
        let send = |one: Numbered| {
            (found.sent, found.bytes) = (found.sent + 1, found.bytes.saturating_add(one.bytes));
            keep(&mut found.sends, one);
        };
        let counts =
            order::number(process, index, &addresses[index], send, |one| keep(&mut found.receives, one));
        for (counts, sign) in counts.into_iter().zip([1, -1]) {
            counts
                .into_iter()
                .for_each(|(envelope, count)| found.add_balance(envelope, sign * i128::from(count.done)));
        }
        found
    };
    let found = run.processes().par_iter().enumerate().fold(empty, add_process).reduce(empty, Found::merge);

    let part = found.sends.part().min(found.receives.part());
    let identity = |(lot, one): &(u64, Numbered)| (*lot, one.envelope, one.number);
    let [sends, receives] = [found.sends, found.receives].map(|sample| {
        let mut items = sample.into_items();
        items.par_sort_unstable_by_key(identity);
        items
    });
    let mut receives = receives.iter().peekable();
    let pair = |send @ &(lot, Numbered { envelope, end, bytes, .. }): &(u64, Numbered)| {
        while receives.next_if(|receive| identity(receive) < identity(send)).is_some() {}
        let (_, receive) = receives.next_if(|receive| identity(receive) == identity(send))?;
        Some(Message { sent: end, received: receive.end, bytes, tag: envelope.tag, lot })
    };
    let listed = sends.iter().filter_map(pair).collect();
    let unmatched = found.balance.values().map(|sends| sends.unsigned_abs()).sum::<u128>();
    Messages {
        listed,
        part,
        sent: found.sent,
        bytes: found.bytes,
        unmatched: unmatched.try_into().unwrap_or(u64::MAX),
    }
}
