//! What the viewer asks of a run, and the answers. Both are plain data, so a [`Source`] can answer here or
//! have `rtrace serve` do it on another machine.
//!
//! A [`Query`] costs about what its pixels do. A [`Study`] may read every event, and can be cancelled.

mod band;
mod local;
mod place;
mod query;
mod remote;
mod setup;
mod source;
mod study;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use band::{Band, BandImage};
pub use place::{Place, Ssh};
pub use query::{Activity, Answer, Probe, Query, SourceLines};
#[cfg(feature = "fuzzing")]
pub use remote::fuzzing;
pub use remote::serve;
pub use setup::{Arrangement, Key, Layout, Order, Setup};
pub use source::{Failure, Source};
pub use study::{Arrows, Comparison, Findings, Flight, Outcome, PathChange, Study};
pub use trace_convert::{Progress, is_named_like_a_trace};

/// Locks, even after a panic: one failed question must not end all others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
