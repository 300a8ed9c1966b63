//! One process's recording, from its first event to its exit.
//!
//! A [`Session`] is a [`Recording`], which holds the files and the tracks, and the writer thread that serves it.
//!
//! Locks are taken in this order: the writer thread's, the time table's, the queues', a track's, the thread list's,
//! the clock's, the trace's, the ring pool's, the ring file's.

mod lifecycle;
mod queues;
mod recording;
pub mod slow_path_flags;
mod thread_list;
mod track_key;
mod writer_thread;

pub use lifecycle::{NewThread, Session, SessionHooks, allocator_records, current, has_stopped, own, start};
pub use recording::{ASYNC_TRACK_NAME, Recording};
pub use track_key::TrackKey;
pub use writer_thread::{hold_back_writer_thread, note_bare_thread_exit};
