//! Numbering one process's sends and receives, envelope by envelope.
//!
//! MPI gives the nth message of an envelope to the nth receive that takes one of it, counted in the
//! order of posting. What a receive takes, and whether a send is cancelled, is known only later. So
//! each waits in a queue until all before it are settled.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;
use trace_core::read::{Process, Track, TrackIndex};
use trace_core::{Detail, LocalNs, Open};

use super::End;
use super::addresses::{Addresses, Envelope};
use crate::links::Details;

/// An operation that is still open after so many later ones no longer holds them up.
const LONGEST_QUEUE: usize = 1 << 16;

/// A send or a receive, with its place among those of its envelope.
#[derive(Clone, Copy)]
pub struct Numbered {
    pub envelope: Envelope,
    pub number: u64,
    pub end: End,
    pub bytes: u64,
}

/// How many messages of an envelope have places, and how many of those are known to have taken place.
#[derive(Clone, Copy, Default)]
pub struct Count {
    places: u64,
    pub done: u64,
}

/// A request's id, or for a blocking operation 0 and its track.
type Key = (u64, usize);

#[derive(Clone, Copy)]
struct Item {
    /// Nothing if it takes no place, or may take one of any envelope.
    envelope: Option<Envelope>,
    /// How many places it takes.
    places: u64,
    /// Nothing for a receive that is only posted, and for what a pause hid.
    seen: Option<(End, u64)>,
    is_done: bool,
    open: Option<Key>,
}

/// The sends, or the receives.
struct Side<F> {
    queue: VecDeque<Item>,
    /// How many items have left the queue.
    passed: usize,
    open: FxHashMap<Key, usize>,
    /// Receives that left the queue while only posted, with the places that they took.
    placed: FxHashMap<Key, (Envelope, u64)>,
    counts: FxHashMap<Envelope, Count>,
    out: F,
}

impl<F: FnMut(Numbered)> Side<F> {
    fn new(out: F) -> Self {
        let (queue, open, placed, counts) = Default::default();
        Self { queue, passed: 0, open, placed, counts, out }
    }

    fn push(&mut self, item: Item) {
        if let Some(key) = item.open {
            self.open.insert(key, self.passed + self.queue.len());
        }
        self.queue.push_back(item);
        self.pass(LONGEST_QUEUE);
    }

    /// Numbers the items that wait for none, and more until only `most` are left.
    fn pass(&mut self, most: usize) {
        while let Some(&item) =
            self.queue.front().filter(|item| item.open.is_none() || self.queue.len() > most)
        {
            self.queue.pop_front();
            self.passed += 1;
            item.open.iter().for_each(|key| _ = self.open.remove(key));
            let Some(envelope) = item.envelope else { continue };
            let count = self.counts.entry(envelope).or_default();
            let number = count.places;
            count.places = number.saturating_add(item.places);
            count.done = count.done.saturating_add(if item.is_done { item.places } else { 0 });
            match (item.seen, item.open) {
                (Some((end, bytes)), _) => (self.out)(Numbered { envelope, number, end, bytes }),
                (None, Some(key)) => _ = self.placed.insert(key, (envelope, number)),
                (None, None) => {}
            }
        }
    }

    /// The open item with this key, which is then settled.
    fn close(&mut self, key: Key) -> Option<&mut Item> {
        let item = &mut self.queue[self.open.remove(&key)? - self.passed];
        item.open = None;
        Some(item)
    }

    /// Settles whatever had a key that is used again.
    fn release(&mut self, key: Key) {
        self.close(key);
        if !self.placed.is_empty() {
            self.placed.remove(&key);
        }
    }

    fn cancel(&mut self, key: Key) {
        self.close(key).into_iter().for_each(|item| item.envelope = None);
        if let Some((envelope, number)) = self.placed.remove(&key) {
            let count = self.counts.entry(envelope).or_default();
            count.places -= u64::from(count.places.checked_sub(1) == Some(number));
        }
    }

    fn complete(&mut self, key: Key, envelope: Envelope, end: End, bytes: u64) {
        let done =
            Item { envelope: Some(envelope), places: 1, seen: Some((end, bytes)), is_done: true, open: None };
        if let Some(item) = self.close(key) {
            *item = done;
        } else if let Some((_, number)) = self.placed.remove(&key).filter(|placed| placed.0 == envelope) {
            self.counts.entry(envelope).or_default().done += 1;
            (self.out)(Numbered { envelope, number, end, bytes });
        } else {
            self.push(done);
        }
    }
}

/// A track's details about messages, from a chunk at a time.
fn details_of(track: &Track) -> impl Iterator<Item = (LocalNs, u32, Detail)> {
    (0..track.chunks().len()).filter(|&chunk| track.chunks()[chunk].has_details()).flat_map(|chunk| {
        let mut found = Vec::new();
        let mut keep = Details(|time, detail: Detail, stack: &[Open]| {
            found.extend(detail.is_about_messages().then_some((
                time,
                stack.len().saturating_sub(1) as u32,
                detail,
            )));
        });
        track.visit_chunk(chunk, &mut keep);
        found
    })
}

/// Those of all the process's tracks, in time order: a request may be made on one and waited for on another.
fn for_each_detail(process: &Process, index: usize, mut visit: impl FnMut(End, Detail)) {
    let mut tracks: Vec<_> = process.tracks.iter().map(|track| details_of(track).peekable()).collect();
    // A track is not read before its time comes, so threads that follow one another take no more memory than one.
    let start = |(track, of): (usize, &Track)| Some(Reverse((of.extent()?.0, track)));
    let mut next: BinaryHeap<_> = process.tracks.iter().enumerate().filter_map(start).collect();
    while let Some(Reverse((_, track))) = next.pop() {
        let until = next.peek().map_or((LocalNs::MAX, 0), |next| next.0);
        while let Some((time, depth, detail)) = tracks[track].next_if(|detail| (detail.0, track) <= until) {
            visit(End { track: TrackIndex { process: index, track }, time, depth }, detail);
        }
        next.extend(tracks[track].peek().map(|detail| Reverse((detail.0, track))));
    }
}

/// Gives each of a process's sends to `sent` and each receive to `received`, and counts them.
pub fn number(
    process: &Process,
    index: usize,
    addresses: &Addresses,
    sent: impl FnMut(Numbered),
    received: impl FnMut(Numbered),
) -> [FxHashMap<Envelope, Count>; 2] {
    let (mut sends, mut receives) = (Side::new(sent), Side::new(received));
    for_each_detail(process, index, |end, detail| {
        let key = |request| (request, if request == 0 { end.track.track } else { 0 });
        match detail {
            Detail::Send { communicator, peer, tag, bytes, request } => {
                sends.release(key(request));
                if request != 0 {
                    receives.release(key(request));
                }
                let (envelope, seen) = (Some(addresses.sent(communicator, peer, tag)), Some((end, bytes)));
                sends.push(Item { envelope, places: 1, seen, is_done: true, open: Some(key(request)) });
            }
            Detail::ReceivePosted { communicator, peer, tag, request } => {
                receives.release(key(request));
                if request != 0 {
                    sends.release(key(request));
                }
                // If it is never completed, it still takes a message. A blocking one may be only a probe.
                let peer = u32::try_from(peer).ok().filter(|_| tag >= 0 && request != 0);
                let envelope = peer.map(|peer| addresses.received(communicator, peer, tag));
                receives.push(Item {
                    envelope,
                    places: 1,
                    seen: None,
                    is_done: false,
                    open: Some(key(request)),
                });
            }
            Detail::Receive { communicator, peer, tag, bytes, request } => {
                receives.complete(key(request), addresses.received(communicator, peer, tag), end, bytes);
            }
            Detail::RequestCompleted { request } => _ = sends.close(key(request)),
            Detail::RequestCancelled { request } => {
                sends.cancel(key(request));
                if request != 0 {
                    receives.cancel(key(request));
                }
            }
            Detail::Unrecorded { communicator, peer, tag, sends: to, receives: from } => {
                let hidden = |envelope, places| Item {
                    envelope: Some(envelope),
                    places,
                    seen: None,
                    is_done: true,
                    open: None,
                };
                sends.push(hidden(addresses.sent(communicator, peer, tag), to));
                receives.push(hidden(addresses.received(communicator, peer, tag), from));
            }
            _ => {}
        }
    });
    sends.pass(0);
    receives.pass(0);
    [sends.counts, receives.counts]
}
