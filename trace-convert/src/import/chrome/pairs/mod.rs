//! Joining begins and ends into spans. They may come in any order, so they are sorted first.
//!
//! Sorting leaves those of one time in the file's order. So an end whose name fits no begin waits until all of its
//! time have come.

mod asynchronous;
mod thread;

use std::io;

use trace_core::NameId;

use crate::spans::{Item, OPEN, Sorted, Sorter, Texts, Words, kind};
use asynchronous::Asynchronous;
use thread::Thread;

pub const BEGIN: u8 = 10;
pub const END: u8 = 11;
/// It is added to either of those.
pub const IS_ASYNC: u8 = 0x80;
/// All asynchronous events are sorted as one location, since one may end in another process. Their first three
/// words are the key that they share with their partner, their own location, and a hash of their `tid`.
pub const ASYNC: u32 = u32::MAX;
/// An end looks at so many begins for its name, and so many ends may wait.
const REACH: usize = 1024;

#[derive(Default)]
pub struct Unpaired {
    pub ends: u64,
    /// Ends that name another region than the one that they close.
    pub renamed: u64,
    pub async_begins: u64,
}

/// A begin or an end, with its words.
type Half = (Item, Vec<u64>);

fn precedes(begin: &Item, end: &Item) -> bool {
    (begin.start, begin.order) < (end.start, end.order)
}

/// Where the spans go.
struct Joined<'a> {
    spans: &'a mut Sorter,
    texts: &'a Texts,
    unpaired: Unpaired,
}

impl Joined<'_> {
    fn has_name(&self, end: &Item) -> bool {
        !self.texts.get(NameId(end.name)).is_empty()
    }

    fn add(&mut self, (begin, mut words): Half, end: &Item, more: &[u64]) {
        self.unpaired.renamed += u64::from(begin.name != end.name && self.has_name(end));
        words.extend(more.iter().take(Words::MOST - words.len()));
        self.spans.push(Item { end: end.start, kind: kind::SPAN, ..begin }, &words);
    }

    fn add_endless(&mut self, (begin, words): Half) {
        self.spans.push(Item { end: OPEN, kind: kind::SPAN, ..begin }, &words);
    }
}

/// The open begins of one location.
trait Begins {
    fn push(&mut self, begin: &Item, words: &[u64]);

    /// Closes a begin that has the end's name, and says whether there was one.
    fn close_named(&mut self, end: &Item, words: &[u64], joined: &mut Joined) -> bool;

    /// Closes one that is before the end, whatever its name.
    fn close_any(&mut self, end: &Item, words: &[u64], joined: &mut Joined);

    fn finish(self, joined: &mut Joined);
}

/// Closes a begin for each of the ends of one time. One that finds its name may uncover another's.
fn settle(open: &mut impl Begins, waiting: &mut Vec<Half>, joined: &mut Joined) {
    let mut before = usize::MAX;
    while waiting.len() < std::mem::replace(&mut before, waiting.len()) {
        waiting.retain(|(end, words)| !open.close_named(end, words, joined));
    }
    waiting.drain(..).for_each(|(end, words)| open.close_any(&end, &words, joined));
}

fn join_location(
    mut open: impl Begins,
    halves: &Sorted,
    location: u32,
    joined: &mut Joined,
) -> io::Result<()> {
    let mut waiting = Vec::<Half>::new();
    halves.each(location, |item, words| {
        if waiting.first().is_some_and(|(end, _)| end.start < item.start || waiting.len() >= REACH) {
            settle(&mut open, &mut waiting, joined);
        }
        if item.kind == BEGIN {
            open.push(item, words);
        } else if !joined.has_name(item) {
            open.close_any(item, words, joined);
        } else if !open.close_named(item, words, joined) {
            waiting.push((*item, words.into()));
        }
    })?;
    settle(&mut open, &mut waiting, joined);
    open.finish(joined);
    Ok(())
}

pub fn join(halves: Sorter, spans: &mut Sorter, texts: &Texts) -> io::Result<Unpaired> {
    let (halves, mut joined) = (halves.finish()?, Joined { spans, texts, unpaired: Unpaired::default() });
    for location in halves.locations() {
        match location {
            ASYNC => join_location(Asynchronous::default(), &halves, location, &mut joined),
            _ => join_location(Thread::new(&halves, location)?, &halves, location, &mut joined),
        }?;
    }
    Ok(joined.unpaired)
}
