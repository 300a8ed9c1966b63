//! Time by lane and call path: a lane's recent past, and the chain of work that leads to its present.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::rc::{Rc, Weak};

use trace_core::RunNs;

use crate::paths::Node;

/// A thread or a stream, by its number in the run, and a path on it.
pub type Key = (u32, Node);
pub type Items = Vec<(Key, u64)>;

/// A history has this many stretches, and no more than the fewest once it has its share of these items.
const STRETCHES: RangeInclusive<usize> = 16..=512;
const ITEMS: usize = 1 << 22;

pub fn between(from: RunNs, to: RunNs) -> u64 {
    to.saturating_sub(from).max(0) as u64
}

/// `ns` times `part` over `whole`.
pub fn scaled(ns: u64, part: u64, whole: u64) -> u64 {
    (u128::from(ns) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// Leaves one item for each key, in the order of the keys.
pub fn combine(items: &mut Items) {
    items.sort_unstable_by_key(|item| item.0);
    items.dedup_by(|later, first| {
        first.1 = first.1.saturating_add(if first.0 == later.0 { later.1 } else { 0 });
        first.0 == later.0
    });
}

struct Stretch {
    from: RunNs,
    to: RunNs,
    items: Items,
}

/// Where a lane's time went. Its waits are there under the keys that caused them.
///
/// The older a stretch, the more of its neighbours it has been joined with.
pub struct History {
    stretches: VecDeque<Stretch>,
    items: usize,
    most_items: usize,
}

impl History {
    /// One of so many.
    pub fn new(lanes: usize) -> Self {
        Self {
            stretches: VecDeque::new(),
            items: 0,
            most_items: (ITEMS / lanes.max(1)).max(*STRETCHES.end()),
        }
    }

    pub fn add(&mut self, from: RunNs, to: RunNs, items: Items) {
        let count = self.stretches.len();
        if count >= *STRETCHES.end() || (count >= *STRETCHES.start() && self.items > self.most_items) {
            for _ in 0..count / 4 {
                let Some((first, second)) = self.stretches.pop_front().zip(self.stretches.pop_front()) else {
                    break;
                };
                let mut items = [first.items, second.items].concat();
                self.items -= items.len();
                combine(&mut items);
                items.shrink_to_fit();
                self.items += items.len();
                self.stretches.push_back(Stretch { from: first.from, to: second.to, items });
            }
            self.stretches.rotate_right(count / 4);
        }
        self.items += items.len();
        self.stretches.push_back(Stretch { from, to, items });
    }

    /// A stretch that lies only partly in this time counts in proportion.
    pub fn during(&self, from: RunNs, to: RunNs) -> Items {
        let mut items = Items::new();
        for stretch in self.stretches.iter().rev().take_while(|stretch| stretch.to > from) {
            let (part, whole) =
                (between(stretch.from.max(from), stretch.to.min(to)), between(stretch.from, stretch.to));
            if part == whole {
                items.extend(&stretch.items);
            } else if part > 0 {
                items.extend(stretch.items.iter().map(|&(key, ns)| (key, scaled(ns, part, whole))));
            }
        }
        combine(&mut items);
        items
    }
}

#[derive(Default)]
struct Link {
    earlier: Trail,
    items: Items,
    /// How many items there were when they were last combined.
    combined: usize,
}

/// The critical path up to some moment of some lane. Trails share what they have in common.
#[derive(Clone, Default)]
pub struct Trail(Option<Rc<RefCell<Link>>>);

impl Trail {
    /// The link, if nothing else holds it.
    fn take_if_alone(&mut self) -> Option<Link> {
        Some(Rc::into_inner(self.0.take_if(|link| Rc::strong_count(link) == 1)?)?.into_inner())
    }

    pub fn items(&self) -> Items {
        let mut items = Items::new();
        for link in std::iter::successors(self.0.clone(), |link| link.borrow().earlier.0.clone()) {
            items.extend(&link.borrow().items);
        }
        combine(&mut items);
        items
    }
}

/// A long chain must not be dropped by recursion.
impl Drop for Trail {
    fn drop(&mut self) {
        while let Some(mut link) = self.take_if_alone() {
            self.0 = link.earlier.0.take();
        }
    }
}

/// All trails. Links that no trail forks from are joined, so there are about as many as there are trails.
#[derive(Default)]
pub struct Trails {
    /// Oldest first.
    links: Vec<Weak<RefCell<Link>>>,
    /// How many were left by the last joining.
    kept: usize,
}

impl Trails {
    pub fn extend(&mut self, trail: &mut Trail, items: Items) {
        if items.is_empty() {
            return;
        }
        if self.links.len() > 2 * self.kept + 1024 {
            self.join();
        }
        let link = Rc::new(RefCell::new(Link { earlier: std::mem::take(trail), items, combined: 0 }));
        self.links.push(Rc::downgrade(&link));
        *trail = Trail(Some(link));
    }

    fn join(&mut self) {
        for link in self.links.iter().filter_map(Weak::upgrade) {
            let mut link = link.borrow_mut();
            while let Some(mut earlier) = link.earlier.take_if_alone() {
                earlier.items.append(&mut link.items);
                if earlier.items.len() > 2 * earlier.combined + 64 {
                    combine(&mut earlier.items);
                    earlier.combined = earlier.items.len();
                }
                *link = earlier;
            }
        }
        self.links.retain(|link| link.strong_count() > 0);
        self.kept = self.links.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_stays_small_and_keeps_its_sum() {
        let mut history = History::new(1);
        (0..100_000)
            .for_each(|step| history.add(10 * step, 10 * step + 10, vec![((0, step as Node % 2), 10)]));
        assert!(history.stretches.len() <= *STRETCHES.end());
        assert_eq!(history.during(0, RunNs::MAX), [((0, 0), 500_000), ((0, 1), 500_000)]);
        assert_eq!(history.during(999_975, 999_990), [((0, 0), 10), ((0, 1), 5)]);
    }

    #[test]
    fn long_trails_stay_small_and_keep_their_forks() {
        let (mut trails, mut trail, mut fork) = (Trails::default(), Trail::default(), Trail::default());
        for step in 0..1_000_000 {
            if step == 300 {
                fork = trail.clone();
            }
            trails.extend(&mut trail, vec![((step % 2, 1), 3)]);
        }
        assert!(trails.links.len() < 2000);
        assert_eq!(trail.items(), [((0, 1), 1_500_000), ((1, 1), 1_500_000)]);
        assert_eq!(fork.items(), [((0, 1), 450), ((1, 1), 450)]);
    }
}
