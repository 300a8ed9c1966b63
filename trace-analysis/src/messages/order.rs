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

/// Which message something is: its envelope, and how many of that envelope come before it.
pub type Place = (Envelope, u64);

/// Takes the sends, or the receives, as they are numbered.
#[allow(unused_variables)]
pub trait Output {
    /// One that is known to have taken place.
    fn seen(&mut self, one: Numbered) {}
    /// The place of the send or receive that began with the detail at `mark`.
    fn placed(&mut self, mark: u64, place: Place) {}
}

impl<F: FnMut(Numbered)> Output for F {
    fn seen(&mut self, one: Numbered) {
        self(one);
    }
}

impl Output for Vec<(u64, Place)> {
    fn placed(&mut self, mark: u64, place: Place) {
        self.push((mark, place));
    }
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
    mark: u64,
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

impl<F: Output> Side<F> {
    fn new(out: F) -> Self {
        let (queue, open, placed, counts) = Default::default();
        Self { queue, passed: 0, open, placed, counts, out }
    }

    fn push(&mut self, item: Item) {
        if let Some(key) = item.open {
            self.open.insert(key, self.passed + self.queue.len());
        }
        self.queue.push_back(item);
        self.pass(|_, queued| queued > LONGEST_QUEUE);
    }

    /// Numbers the items that wait for none, and those that are overdue in a queue of that length.
    fn pass(&mut self, is_overdue: impl Fn(&Item, usize) -> bool) {
        while let Some(&item) =
            self.queue.front().filter(|item| item.open.is_none() || is_overdue(item, self.queue.len()))
        {
            self.queue.pop_front();
            self.passed += 1;
            item.open.iter().for_each(|key| _ = self.open.remove(key));
            let Some(envelope) = item.envelope else { continue };
            let count = self.counts.entry(envelope).or_default();
            let number = count.places;
            count.places = number.saturating_add(item.places);
            count.done = count.done.saturating_add(if item.is_done { item.places } else { 0 });
            self.out.placed(item.mark, (envelope, number));
            match (item.seen, item.open) {
                (Some((end, bytes)), _) => self.out.seen(Numbered { envelope, number, end, bytes }),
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

    fn complete(&mut self, key: Key, done: Item) {
        let (Some(envelope), Some((end, bytes))) = (done.envelope, done.seen) else { return };
        if let Some(item) = self.close(key) {
            *item = Item { mark: item.mark, ..done };
        } else if let Some((_, number)) = self.placed.remove(&key).filter(|placed| placed.0 == envelope) {
            self.counts.entry(envelope).or_default().done += 1;
            self.out.seen(Numbered { envelope, number, end, bytes });
        } else {
            self.push(done);
        }
    }
}

/// A track's details about messages, from a chunk at a time.
fn details_of(track: &Track) -> impl Iterator<Item = (LocalNs, u32, Detail)> {
    track.chunks_with_details().flat_map(|chunk| {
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

/// Numbers one process's sends and receives, from its details in time order.
pub struct Numbering<S, R> {
    sends: Side<S>,
    receives: Side<R>,
}

impl<S: Output, R: Output> Numbering<S, R> {
    pub fn new(sent: S, received: R) -> Self {
        Self { sends: Side::new(sent), receives: Side::new(received) }
    }

    /// Takes the next detail. `mark` is the caller's number for it, and rises.
    pub fn add(&mut self, addresses: &Addresses, end: End, detail: Detail, mark: u64) {
        let Self { sends, receives } = self;
        let key = |request| (request, if request == 0 { end.track.track } else { 0 });
        let done = |envelope, places, seen| Item {
            envelope: Some(envelope),
            places,
            seen,
            is_done: true,
            open: None,
            mark,
        };
        match detail {
            Detail::Send { communicator, peer, tag, bytes, request } => {
                sends.release(key(request));
                if request != 0 {
                    receives.release(key(request));
                }
                let sent = done(addresses.sent(communicator, peer, tag), 1, Some((end, bytes)));
                sends.push(Item { open: Some(key(request)), ..sent });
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
                    mark,
                });
            }
            Detail::Receive { communicator, peer, tag, bytes, request } => {
                let envelope = addresses.received(communicator, peer, tag);
                receives.complete(key(request), done(envelope, 1, Some((end, bytes))));
            }
            Detail::RequestCompleted { request } => _ = sends.close(key(request)),
            Detail::RequestCancelled { request } => {
                sends.cancel(key(request));
                if request != 0 {
                    receives.cancel(key(request));
                }
            }
            Detail::Unrecorded { communicator, peer, tag, sends: to, receives: from } => {
                sends.push(done(addresses.sent(communicator, peer, tag), to, None));
                receives.push(done(addresses.received(communicator, peer, tag), from, None));
            }
            _ => {}
        }
    }

    /// Settles the blocking operations of a call on `track`, and numbers all that can be.
    pub fn end_call(&mut self, track: usize) {
        self.sends.close((0, track));
        self.receives.close((0, track));
        self.sends.pass(|_, _| false);
        self.receives.pass(|_, _| false);
    }

    /// The mark of the first detail that has no number yet.
    pub fn oldest_open(&self) -> u64 {
        let fronts = [self.sends.queue.front(), self.receives.queue.front()];
        fronts.into_iter().flatten().map(|item| item.mark).min().unwrap_or(u64::MAX)
    }

    /// Numbers all details up to `mark`, settled or not.
    pub fn give_up_until(&mut self, mark: u64) {
        self.sends.pass(|item, _| item.mark <= mark);
        self.receives.pass(|item, _| item.mark <= mark);
    }

    pub fn outputs(&mut self) -> (&mut S, &mut R) {
        (&mut self.sends.out, &mut self.receives.out)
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
    let mut numbering = Numbering::new(sent, received);
    for_each_detail(process, index, |end, detail| numbering.add(addresses, end, detail, 0));
    numbering.give_up_until(0);
    [numbering.sends.counts, numbering.receives.counts]
}
