//! What is known of one process's launches, until their work has been seen.

use super::bounded_map::BoundedMap;

/// How many launches are still kept after their first work.
const KEPT_AFTER_USE: usize = 1024;

/// A value for each launch, by its link.
pub struct PendingLaunches<T> {
    /// The launches whose work is still to come.
    waiting: BoundedMap<u64, T>,
    /// The launches that have had work. The launch of a graph has more after its first.
    used: BoundedMap<u64, T, KEPT_AFTER_USE>,
}

impl<T> Default for PendingLaunches<T> {
    fn default() -> Self {
        Self { waiting: BoundedMap::default(), used: BoundedMap::default() }
    }
}

impl<T: Clone> PendingLaunches<T> {
    /// Adds a launch. A link of 0 links nothing.
    pub fn add(&mut self, link: u64, launch: T) {
        if link != 0 {
            self.waiting.insert(link, launch);
        }
    }

    /// Returns the latest launch with this link, and notes that it has had work.
    pub fn claim(&mut self, link: u64) -> Option<T> {
        let launch = self.waiting.remove(&link).or_else(|| self.used.get(&link).cloned())?;
        self.used.insert(link, launch.clone());
        Some(launch)
    }
}
