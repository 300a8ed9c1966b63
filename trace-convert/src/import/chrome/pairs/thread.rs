//! A thread's end closes its latest open begin. Where times are equal, names say which that is.
//!
//! An end that names an outer begin closes that one. The begins within it have lost their ends, unless those come later.

use std::collections::VecDeque;
use std::io;

use super::halves::{Half, OpenBegins, Output, SEARCH_LIMIT};
use crate::import::spans::{Item, Sorted};

/// A begin that was still open when the span around it ended.
struct Stranded {
    begin: Half,
    parent_end: i64,
}

impl Stranded {
    fn end_with_parent(self, output: &mut Output) {
        output.unpaired.lost_ends += 1;
        let end = Item { start: self.parent_end, ..self.begin.item };
        output.add(self.begin, &end, &[]);
    }
}

pub struct ThreadBegins {
    stack: Vec<Half>,
    /// Oldest first.
    stranded: VecDeque<Stranded>,
    /// Whether the file has the thread's halves in the order of their times.
    is_ordered: bool,
}

impl ThreadBegins {
    pub fn new(halves: &Sorted, location: u32) -> io::Result<Self> {
        let mut is_ordered = true;
        let mut previous_order = 0;
        halves.visit(location, |half, _| {
            is_ordered &= previous_order <= half.order;
            previous_order = half.order;
        })?;
        Ok(Self { stack: Vec::new(), stranded: VecDeque::new(), is_ordered })
    }

    /// The index of a begin that has the end's name, among those that may be the latest.
    ///
    /// Any begin at the end's own time may be the latest. So may any of those that began together before them.
    fn find_named(&self, end: &Item) -> Option<usize> {
        let mut latest_earlier_start = None;
        for (index, begin) in self.stack.iter().enumerate().rev().take(SEARCH_LIMIT) {
            let start = begin.item.start;
            if start != end.start && start != *latest_earlier_start.get_or_insert(start) {
                break;
            }
            if begin.item.name == end.name {
                return Some(index);
            }
        }
        None
    }

    /// Closes the latest begin with the end's name, however deep it lies, and returns whether there was one.
    fn close_outer(&mut self, end: &Item, words: &[u64], output: &mut Output) -> bool {
        let is_partner = |begin: &Half| begin.item.name == end.name && begin.precedes(end);
        let mut latest_first = self.stack.iter().enumerate().rev().take(SEARCH_LIMIT);
        if let Some((index, _)) = latest_first.find(|(_, begin)| is_partner(begin)) {
            let within = self.stack.extract_if(index + 1.., |begin| begin.item.start < end.start);
            self.stranded.extend(within.map(|begin| Stranded { begin, parent_end: end.start }));
            output.add(self.stack.remove(index), end, words);
            for oldest in self.stranded.drain(..self.stranded.len().saturating_sub(SEARCH_LIMIT)) {
                oldest.end_with_parent(output);
            }
            return true;
        }
        let index = self.stranded.iter().rposition(|stranded| is_partner(&stranded.begin));
        let Some(stranded) = index.and_then(|index| self.stranded.remove(index)) else { return false };
        output.add(stranded.begin, end, words);
        true
    }
}

impl OpenBegins for ThreadBegins {
    fn push(&mut self, begin: &Item, words: &[u64]) {
        self.stack.push(Half::new(*begin, words));
    }

    fn close_named(&mut self, end: &Item, words: &[u64], output: &mut Output) -> bool {
        // In an ordered file, an end that comes with nothing open belongs to a span that began before the trace.
        if self.is_ordered && !self.stack.first().is_some_and(|outermost| outermost.precedes(end)) {
            return false;
        }
        let Some(index) = self.find_named(end) else { return false };
        output.add(self.stack.remove(index), end, words);
        true
    }

    fn close_any(&mut self, end: &Item, words: &[u64], output: &mut Output) {
        if output.has_name(end) && self.close_outer(end, words, output) {
            return;
        }
        match self.stack.iter().rposition(|begin| begin.precedes(end)) {
            Some(index) => output.add(self.stack.remove(index), end, words),
            None => output.unpaired.ends += 1,
        }
    }

    fn finish(self, output: &mut Output) {
        for stranded in self.stranded {
            stranded.end_with_parent(output);
        }
        for begin in self.stack {
            output.add_endless(begin);
        }
    }
}
