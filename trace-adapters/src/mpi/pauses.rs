//! Counting the messages of a pause.
//!
//! Messages are matched by their order, so one that is left out at one end only would pair all later
//! ones wrongly.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::Detail;
use trace_writer::adapter::{self, lock};

/// By communicator, peer and tag, the sends and the receives.
type Counts = BTreeMap<(u32, u32, i64), (u64, u64)>;

static COUNTS: Mutex<Counts> = Mutex::new(BTreeMap::new());
static ANY: AtomicBool = AtomicBool::new(false);

/// Whether a message or an operation that starts now is recorded. If not, its end is not either.
#[inline(always)]
pub fn admit() -> bool {
    let is_paused = adapter::is_paused();
    if !is_paused && ANY.load(Relaxed) {
        record_counts();
    }
    !is_paused
}

/// Counts a send or a receive that is left out.
#[cold]
pub fn count(detail: Detail) {
    let (key, sends, receives) = match detail {
        Detail::Send { communicator, peer, tag, .. } => ((communicator, peer, tag), 1, 0),
        Detail::Receive { communicator, peer, tag, .. } => ((communicator, peer, tag), 0, 1),
        _ => return,
    };
    let mut counts = lock(&COUNTS);
    let counts = counts.entry(key).or_default();
    *counts = (counts.0 + sends, counts.1 + receives);
    ANY.store(true, Relaxed);
}

#[cold]
pub fn record_counts() {
    let mut counts = lock(&COUNTS);
    for ((communicator, peer, tag), (sends, receives)) in std::mem::take(&mut *counts) {
        adapter::detail(Detail::Unrecorded { communicator, peer, tag, sends, receives });
    }
    ANY.store(false, Relaxed);
}
