//! The time in which a thread is known to have lived.

use trace_core::LocalNs;
use trace_core::read::{Process, Track};

use super::meanings::uses_mpi;

/// Whether `thread` is the one that its process began with.
pub fn is_main_thread(process: &Process, thread: &Track) -> bool {
    thread.meta.system_id == u64::from(process.meta.pid)
}

/// The start and the end of a thread's life, as far as they are known.
///
/// Without samples, a thread is known only from its first event to its last. The main thread lives on until the exit,
/// or a program with one brief region would seem to have done nothing else.
pub fn thread_life(process: &Process, thread: &Track) -> Option<(LocalNs, LocalNs)> {
    let (start, end) = thread.lifetime()?;
    let is_main = is_main_thread(process, thread);
    match process.exit {
        Some(exit) if is_main && process.finished && process.samples.is_none() => {
            Some((start, end.max(exit.time)))
        }
        _ => Some((start, end)),
    }
}

/// The life of `thread`, if it is the sampled main thread of a process without MPI. What such a thread does before its first
/// event and after its last is serial work, and no start-up.
pub fn serial_life(process: &Process, thread: &Track) -> Option<(LocalNs, LocalNs)> {
    let is_serial = thread.sampled.is_some() && is_main_thread(process, thread) && !uses_mpi(process);
    thread.lifetime().filter(|_| is_serial)
}
