//! The contenders that are this program again: the floor, and `scope!`.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{Ordering, compiler_fence};

use crate::timed::{ticks, time_pairs};

/// As in the writer's default ring: 2 MiB of 16-byte slots.
const RING_SLOTS: usize = (2 << 20) / 16;

/// For the arguments `floor THREADS ...` or `scope THREADS ...`: runs that timed loop on so many threads.
pub fn run_as_child(arguments: &[String]) -> bool {
    let [name, threads, rest @ ..] = arguments else { return false };
    let work = match name.as_str() {
        "floor" => floor,
        "scope" => scopes,
        _ => return false,
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.parse().unwrap() {
            scope.spawn(|| work(rest));
        }
        work(rest);
    });
    true
}

/// The least that any tracer must do: read the counter, and store one record.
fn floor(arguments: &[String]) {
    let ring = vec![Cell::new([1; 2]); RING_SLOTS];
    let slots: &[_; RING_SLOTS] = ring.as_slice().try_into().unwrap();
    let mut position = 0;
    time_pairs(arguments, move || {
        for word in 0..2 {
            slots[position % RING_SLOTS].set([ticks(), word]);
            position += 1;
        }
    });
    black_box(ring);
}

/// An empty `scope!`.
fn scopes(arguments: &[String]) {
    time_pairs(
        arguments,
        #[inline(always)]
        || {
            trace_writer::scope!("region");
            compiler_fence(Ordering::SeqCst);
        },
    );
}
