//! What the threads of one parallel region share.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use trace_writer::Region;
use trace_writer::adapter;

/// One run of a parallel region or a `teams` construct.
#[derive(Default)]
pub struct Team {
    /// The id of the team's region, or 0 if the runtime has made the team for its own purposes.
    region_id: AtomicU64,
    /// Tells the team from others that run at the same time. The first thread's outermost team is 0.
    number: AtomicU64,
    is_league: AtomicBool,
    /// When the team ended, in ticks, or 0. The runtime tells a worker of the end only when it next needs that worker.
    end_ticks: AtomicU64,
}

impl Team {
    /// Makes this the team of a run that is about to begin.
    pub fn prepare(&self, region: Region, number: u64, is_league: bool) {
        self.region_id.store(adapter::id_from_region(region), Relaxed);
        self.number.store(number, Relaxed);
        self.is_league.store(is_league, Relaxed);
        self.end_ticks.store(0, Relaxed);
    }

    /// The team's region, unless the team is the runtime's own.
    pub fn region(&self) -> Option<Region> {
        let id = self.region_id.load(Relaxed);
        (id != 0).then(|| adapter::region_from_id(id))
    }

    pub fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    /// Whether the team is the league of a `teams` construct.
    pub fn is_league(&self) -> bool {
        self.is_league.load(Relaxed)
    }

    pub fn end_now(&self) {
        // Pairs with the load in `end_ticks`.
        self.end_ticks.store(adapter::ticks(), Release);
    }

    /// When the team ended, if it has.
    pub fn end_ticks(&self) -> Option<u64> {
        let ticks = self.end_ticks.load(Acquire);
        (ticks != 0).then_some(ticks)
    }

    /// Leaves the team's address in the tool's word of its parallel region, for the workers to find.
    pub fn publish(self: &Arc<Self>, word: &AtomicU64) {
        // Pairs with the load in `from_published`.
        word.store(Arc::as_ptr(self).expose_provenance() as u64, Release);
    }

    /// A new reference to the team whose address is in `word`, if there is one.
    ///
    /// # Safety
    /// The word holds 0, or is from [`Team::publish`] and the publisher still has its reference.
    pub unsafe fn from_published(word: &AtomicU64) -> Option<Arc<Self>> {
        let team = std::ptr::with_exposed_provenance::<Self>(word.load(Acquire) as usize);
        if team.is_null() {
            return None;
        }
        // SAFETY: the caller promises that the address is of a living `Arc`.
        unsafe {
            Arc::increment_strong_count(team);
            Some(Arc::from_raw(team))
        }
    }
}
