//! Running rtrace's own code on a thread, in the state in which nothing that it calls is recorded.
#![allow(unsafe_code)]

use std::ffi::CStr;

use super::attached::AttachedThread;
use super::local::with_local;
use super::state::{ThreadState, Transition};
use crate::sys::guest::{self, Guest};
use crate::sys::memory;
use crate::sys::threads::ThreadPlan;

/// Runs rtrace's own code on a thread of the program: with signals blocked, on a side stack, and leaving no trace.
///
/// Gives nothing if the thread is in rtrace's own code already, if it is not safe to allocate, or if `work` panics.
pub fn as_guest<R>(work: impl FnOnce(&Guest) -> R) -> Option<R> {
    as_guest_without_heap(|guest| if memory::may_allocate() { Some(work(guest)) } else { None })?
}

/// Like [`as_guest`], for work that allocates nothing and so can always run.
pub fn as_guest_without_heap<R>(work: impl FnOnce(&Guest) -> R) -> Option<R> {
    with_local(|local| {
        let before = local.state.get();
        if before == ThreadState::Guest {
            return None;
        }
        let enter = || local.state.apply(Transition::EnterGuest);
        let leave = || local.state.apply(Transition::LeaveGuest(before));
        guest::run(enter, work, leave)
    })
}

/// Like [`as_guest`], but it also runs `work` if the thread is in rtrace's own code already.
pub fn within_guest<R>(work: impl FnOnce(&Guest) -> R) -> Option<R> {
    if with_local(|local| local.state.get() == ThreadState::Guest) {
        // SAFETY: a thread is in that state only inside `as_guest`, whose work has called this.
        let guest = unsafe { Guest::assume() };
        return Some(work(&guest));
    }
    as_guest(work)
}

/// Runs `act` on the calling thread's slow-path state, if the thread is attached.
///
/// It does nothing in a signal handler that has interrupted an event, which may be using that state.
pub fn with_attached_thread<R>(act: impl FnOnce(&mut AttachedThread) -> R) -> Option<R> {
    with_local(|local| {
        if local.state.get() == ThreadState::InEvent {
            return None;
        }
        // SAFETY: no event is using the state, and a guest cannot be entered twice.
        as_guest(|_| unsafe { local.cursor.get().attached().as_mut() }.map(act))?
    })
}

/// Runs the body of one of rtrace's own threads.
pub(super) fn run_own_thread(body: &mut dyn FnMut()) {
    as_guest(|_| body());
}

/// Starts a thread that nobody joins, which runs `work` as a guest. Says whether the thread started.
pub fn spawn<F: FnOnce() + Send + 'static>(name: &'static CStr, work: F) -> bool {
    ThreadPlan { name, run_as_guest: run_own_thread, work }.start_detached()
}
