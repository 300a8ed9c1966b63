//! Counting the messages of a pause.
//!
//! Messages are matched by their order, so one that is left out at one end only would pair all later
//! ones wrongly.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use trace_core::Detail;
use trace_writer::adapter::{self, lock};

/// The messages that are matched in order with one another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Channel {
    communicator: u32,
    peer: u32,
    tag: i64,
}

#[derive(Default)]
struct MessageCounts {
    sends: u64,
    receives: u64,
}

/// The messages that have been left out, and that the trace has not been told of yet.
static LEFT_OUT: Mutex<BTreeMap<Channel, MessageCounts>> = Mutex::new(BTreeMap::new());
/// Set while there are counts to record, and for good once memory has run out. It is all that
/// [`admit`] has to test for either.
static NEEDS_SLOW_PATH: AtomicBool = AtomicBool::new(false);

/// Whether a message or an operation that starts now is recorded. If not, its end is not either.
#[inline(always)]
pub fn admit() -> bool {
    !adapter::is_paused() && (!NEEDS_SLOW_PATH.load(Acquire) || admit_after_counts())
}

#[cold]
fn admit_after_counts() -> bool {
    record_counts();
    !adapter::is_out_of_memory()
}

/// Has [`admit`] refuse all from now on, since memory has run out.
#[cold]
pub fn refuse_all() {
    let _left_out = lock(&LEFT_OUT);
    NEEDS_SLOW_PATH.store(true, Relaxed);
}

/// Counts a send or a receive that is left out. Any other detail needs no count.
#[cold]
pub fn count(detail: Detail) {
    let (Detail::Send { communicator, peer, tag, .. } | Detail::Receive { communicator, peer, tag, .. }) =
        detail
    else {
        return;
    };
    let mut left_out = lock(&LEFT_OUT);
    let counts = left_out.entry(Channel { communicator, peer, tag }).or_default();
    if matches!(detail, Detail::Send { .. }) {
        counts.sends += 1;
    } else {
        counts.receives += 1;
    }
    NEEDS_SLOW_PATH.store(true, Relaxed);
}

/// Returns once every count is in the trace, where it must come before any thread's next message.
///
/// So each is recorded under the lock. Room for it is made first, lest a full ring stall the other threads.
#[cold]
pub fn record_counts() {
    adapter::end_loop();
    loop {
        adapter::expect_past();
        let mut left_out = lock(&LEFT_OUT);
        if adapter::is_out_of_memory() {
            return;
        }
        let Some((channel, counts)) = left_out.pop_first() else {
            // Pairs with the load in `admit`.
            NEEDS_SLOW_PATH.store(false, Release);
            return;
        };
        let Channel { communicator, peer, tag } = channel;
        let MessageCounts { sends, receives } = counts;
        adapter::detail(Detail::Unrecorded { communicator, peer, tag, sends, receives });
    }
}
