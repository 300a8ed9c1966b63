//! Deciding, event by event, what a thread records: filters, the depth limit, throttling and pauses.
//!
//! A thread goes through admission only while one of these needs it, or once the process has a coroutine. Admission
//! keeps a *frame* for each open region with what it decided, so a leave is recorded if and only if its enter was.
//! The frames also say which open regions are those of the coroutine that the thread runs.

mod coroutines;
mod decide;
mod frame;
mod suspended;
mod whereabouts;

pub use coroutines::EndedCall;
pub use decide::{Admission, Verdict};
pub use suspended::SuspendedCalls;
pub use whereabouts::Whereabouts;
