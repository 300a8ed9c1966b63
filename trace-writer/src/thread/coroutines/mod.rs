//! Following a thread from one stack to another, as it runs coroutines.
//!
//! A coroutine's calls nest under those of the thread's own stack. When the thread switches away, the
//! coroutine's open spans are left as *stretches* of calls that go on, and they are entered again on whichever
//! thread resumes it. An adapter that sees a switch reports it with [`switch_stacks`] or [`switch_to_copied`]. Any other
//! switch is found from the stack pointer of the next event.
//!
//! None of this runs until a process has a coroutine. From then on, every event goes through admission.

mod entry_points;
mod follower;
mod locate;
mod reports;

pub(super) use entry_points::{finish_deferred, follow_here};
pub use entry_points::{follow_call, look_for_coroutine, stretch, switch_stacks, switch_to_copied};
pub(super) use follower::Deferral;
pub use reports::{Call, CopiedCoroutine, Departure, StackSwitch};
