//! The chain of work that leads to a track's present. The trail of the run's last moment is the critical path.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::time_shares::{TimeShare, combine};

/// Segments are joined once their number has doubled, and grown by this many more.
const SPARE_SEGMENTS: usize = 1024;
/// A segment's shares are combined once their number has doubled, and grown by this many more.
const SPARE_SHARES: usize = 64;

/// The last part of a trail.
struct Segment {
    earlier: Trail,
    shares: SmallVec<[TimeShare; 2]>,
    /// How many shares there were when they were last combined.
    combined_count: usize,
}

impl Segment {
    #[inline]
    fn append(&mut self, shares: &[TimeShare]) {
        self.shares.extend_from_slice(shares);
        if self.shares.len() > 2 * self.combined_count + SPARE_SHARES {
            let mut all = std::mem::take(&mut self.shares).into_vec();
            combine(&mut all);
            self.combined_count = all.len();
            self.shares = all.into();
        }
    }
}

/// The critical path up to some moment of some track, as a linked list. Trails share what they have in common.
#[derive(Clone, Default)]
pub struct Trail {
    last: Option<Rc<RefCell<Segment>>>,
}

impl Trail {
    /// The whole trail's time, by track and path.
    pub fn shares(&self) -> Vec<TimeShare> {
        shares_of(self.segments())
    }

    /// The time of this trail and of `other` since they parted, by track and path.
    pub fn shares_apart_from(&self, other: &Self) -> [Vec<TimeShare>; 2] {
        let mut walks = [self.segments(), other.segments()];
        let mut seen = FxHashSet::default();
        let mut fork = None;
        // Both are walked in step, so the cost is that of the parts that differ.
        while fork.is_none() {
            let next: Vec<_> = walks.iter_mut().filter_map(Iterator::next).collect();
            if next.is_empty() {
                break;
            }
            fork = next.iter().map(Rc::as_ptr).find(|&segment| !seen.insert(segment));
        }
        [self, other]
            .map(|trail| shares_of(trail.segments().take_while(|segment| Some(Rc::as_ptr(segment)) != fork)))
    }

    /// From the last.
    fn segments(&self) -> impl Iterator<Item = Rc<RefCell<Segment>>> + use<> {
        std::iter::successors(self.last.clone(), |segment| segment.borrow().earlier.last.clone())
    }

    /// Takes the last segment out, if no other trail holds it.
    fn take_if_unshared(&mut self) -> Option<Segment> {
        let segment = self.last.take_if(|segment| Rc::strong_count(segment) == 1)?;
        Rc::into_inner(segment).map(RefCell::into_inner)
    }
}

fn shares_of(segments: impl Iterator<Item = Rc<RefCell<Segment>>>) -> Vec<TimeShare> {
    let mut shares = Vec::new();
    for segment in segments {
        shares.extend(&segment.borrow().shares);
    }
    combine(&mut shares);
    shares
}

/// A long chain must not be dropped by recursion.
impl Drop for Trail {
    fn drop(&mut self) {
        while let Some(mut segment) = self.take_if_unshared() {
            self.last = segment.earlier.last.take();
        }
    }
}

/// All trails. Segments that no trail forks from are joined, so there are about as many as there are trails.
#[derive(Default)]
pub struct Trails {
    /// Oldest first.
    segments: Vec<Weak<RefCell<Segment>>>,
    /// How many segments were left by the last joining.
    joined_count: usize,
}

impl Trails {
    pub fn extend(&mut self, trail: &mut Trail, shares: &[TimeShare]) {
        if shares.is_empty() {
            return;
        }
        if let Some(unshared) = trail.last.as_ref().filter(|segment| Rc::strong_count(segment) == 1) {
            unshared.borrow_mut().append(shares);
            return;
        }
        if self.segments.len() > 2 * self.joined_count + SPARE_SEGMENTS {
            self.join_segments();
        }
        let shares = SmallVec::from_slice(shares);
        let segment =
            Rc::new(RefCell::new(Segment { earlier: std::mem::take(trail), shares, combined_count: 0 }));
        self.segments.push(Rc::downgrade(&segment));
        trail.last = Some(segment);
    }

    fn join_segments(&mut self) {
        for segment in self.segments.iter().filter_map(Weak::upgrade) {
            let mut segment = segment.borrow_mut();
            while let Some(mut earlier) = segment.earlier.take_if_unshared() {
                earlier.append(&segment.shares);
                *segment = earlier;
            }
        }
        self.segments.retain(|segment| segment.strong_count() > 0);
        self.joined_count = self.segments.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_trails_stay_small_and_keep_their_forks() {
        let share = |track, ns| TimeShare::new(track, 1, ns);
        let mut trails = Trails::default();
        let mut trail = Trail::default();
        let mut fork = Trail::default();
        for step in 0..1_000_000 {
            if step == 300 {
                fork = trail.clone();
            }
            let _held_by_a_call = trail.clone();
            trails.extend(&mut trail, &[share(step % 2, 3)]);
        }
        assert!(trails.segments.len() < 2000);
        assert_eq!(trail.shares(), [share(0, 1_500_000), share(1, 1_500_000)]);
        assert_eq!(fork.shares(), [share(0, 450), share(1, 450)]);
    }
}
