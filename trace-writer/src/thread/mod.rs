//! A program's thread as it records: its state, the hot path, and all the slow paths behind that.
//!
//! Start with [`state`], which has the table of a thread's states, and [`record`], which has the hot path. An enter
//! takes the first of these ways that is open to it:
//!
//! 1. `record::try_record` writes it straight into the ring.
//! 2. `record::try_admit` first asks [`admission`], during a pause or under a filter, say.
//! 3. `record::record_slowly` clears the obstacle and tries again. [`room`] attaches the thread to the session or
//!    makes room in its ring, and [`coroutines`] follows it to another stack.
//!
//! No thread-local variable here has a destructor, since registering one calls `calloc` and aborts if that fails.

mod admission;
mod attached;
mod coroutine_stacks;
pub mod coroutines;
mod cursor;
pub mod entrance;
pub mod forwarding;
pub mod grouped_events;
pub mod guest;
pub mod held_leave;
pub mod local;
pub mod naming;
pub mod per_thread;
pub mod polling_loop;
pub mod polls;
mod preemption;
pub mod process;
pub mod process_exit;
pub mod record;
pub mod room;
pub mod skipped_scope;
mod stack_id;
mod state;
pub mod system_calls;
mod thread_exit;
