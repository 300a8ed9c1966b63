//! A thread's end closes its latest open begin. Where times are equal, names say which that is.

use std::io;

use super::{Begins, Half, Joined, REACH, precedes};
use crate::spans::{Item, Sorted};

pub struct Thread {
    stack: Vec<Half>,
    /// Whether the file has its begins and ends in the order of their times.
    is_ordered: bool,
}

impl Thread {
    pub fn new(halves: &Sorted, location: u32) -> io::Result<Self> {
        let (mut last, mut is_ordered) = (0, true);
        halves
            .each(location, |item, _| is_ordered &= std::mem::replace(&mut last, item.order) <= item.order)?;
        Ok(Self { stack: Vec::new(), is_ordered })
    }
}

impl Begins for Thread {
    fn push(&mut self, begin: &Item, words: &[u64]) {
        self.stack.push((*begin, words.into()));
    }

    fn close_named(&mut self, end: &Item, words: &[u64], joined: &mut Joined) -> bool {
        // In an ordered file, an end that comes with nothing open belongs to a span that began before the trace.
        if self.is_ordered && !self.stack.first().is_some_and(|(outer, _)| precedes(outer, end)) {
            return false;
        }
        // Any that began just now may be the latest, and so may any of those that began together before them.
        let mut earlier = None;
        let mut may_be_latest = |start| start == end.start || *earlier.get_or_insert(start) == start;
        let mut near =
            self.stack.iter().rev().take(REACH).take_while(|(begin, _)| may_be_latest(begin.start));
        let Some(depth) = near.position(|(begin, _)| begin.name == end.name) else { return false };
        joined.add(self.stack.remove(self.stack.len() - 1 - depth), end, words);
        true
    }

    fn close_any(&mut self, end: &Item, words: &[u64], joined: &mut Joined) {
        match self.stack.iter().rposition(|(begin, _)| precedes(begin, end)) {
            Some(at) => joined.add(self.stack.remove(at), end, words),
            None => joined.unpaired.ends += 1,
        }
    }

    fn finish(self, joined: &mut Joined) {
        self.stack.into_iter().for_each(|begin| joined.add_endless(begin));
    }
}
