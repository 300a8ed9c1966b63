//! An asynchronous end closes the latest begin of its key: on its own thread if there is one, else in its own
//! process, else anywhere. Processes and threads often count their ids alone.

use std::collections::BTreeMap;

use super::{Begins, Half, Joined, REACH, precedes};
use crate::spans::Item;

/// The three words that say where a begin is, and how many came before it.
type Key = [u64; 4];

#[derive(Default)]
pub struct Asynchronous {
    open: BTreeMap<Key, Half>,
    count: u64,
}

impl Asynchronous {
    fn close(
        &mut self,
        end: &Item,
        words: &[u64],
        joined: &mut Joined,
        fits: impl Fn(&Item) -> bool,
    ) -> bool {
        let (place, words) = words.split_at(3);
        let find = |shared: usize| {
            let [low, high] = [0, u64::MAX]
                .map(|rest| -> Key { std::array::from_fn(|at| if at < shared { place[at] } else { rest }) });
            let near = self.open.range(low..=high).rev().take(REACH);
            let mut keys = near.filter(|(_, begin)| fits(&begin.0)).map(|(&key, _)| key);
            // Only one thread's are in the order of their times.
            if shared == place.len() { keys.next() } else { keys.max_by_key(|key| key[3]) }
        };
        let begin = [3, 2, 1].into_iter().find_map(find).and_then(|key| self.open.remove(&key));
        begin.map(|begin| joined.add(begin, end, words)).is_some()
    }
}

impl Begins for Asynchronous {
    fn push(&mut self, begin: &Item, words: &[u64]) {
        let &[key, location, thread, ref words @ ..] = words else { return };
        self.count += 1;
        let begin = Item { location: location as u32, ..*begin };
        self.open.insert([key, location, thread, self.count], (begin, words.into()));
    }

    fn close_named(&mut self, end: &Item, words: &[u64], joined: &mut Joined) -> bool {
        // An end that comes with nothing open belongs to a span that began before the trace.
        let mut open = self.open.range([words[0], 0, 0, 0]..=[words[0], u64::MAX, u64::MAX, u64::MAX]);
        open.any(|(_, (begin, _))| precedes(begin, end))
            && self.close(end, words, joined, |begin| begin.name == end.name)
    }

    fn close_any(&mut self, end: &Item, words: &[u64], joined: &mut Joined) {
        if !self.close(end, words, joined, |begin| precedes(begin, end)) {
            joined.unpaired.ends += 1;
        }
    }

    fn finish(self, joined: &mut Joined) {
        // An interval cannot be unfinished, and any length would be a guess.
        joined.unpaired.async_begins += self.open.len() as u64;
        self.open.into_values().for_each(|begin| joined.add_endless(begin));
    }
}
