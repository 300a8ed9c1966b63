//! What the first thread to need them sets up for the whole process: its options and its session.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::guest::{run_own_thread, within_guest};
use super::local::with_local;
use super::state::Transition;
use super::{coroutine_stacks, process_exit};
use crate::config::launch::Launch;
use crate::session::{self, Session, SessionHooks, slow_path_flags};
use crate::sys::descriptor;
use crate::sys::fork::{self, Inherited};
use crate::sys::guest::Guest;
use crate::sys::hooks::ProcessHooks;

static LAUNCH: Inherited<Launch> = Inherited::new();

/// All the ways in which the layers below call back into this one, but for a thread's exit.
static HOOKS: SessionHooks = SessionHooks {
    process: ProcessHooks {
        has_session: || session::current().is_some(),
        finish: process_exit::finish_trace,
        without_writer_thread: process_exit::without_writer_thread,
    },
    run_as_guest: run_own_thread,
    count_suspended_calls: coroutine_stacks::count_suspended_calls,
};

/// How the process was launched, which is read now if need be.
pub fn launch(_: &Guest) -> &'static Launch {
    static HAS_BEEN_USED: AtomicBool = AtomicBool::new(false);
    let launch = LAUNCH.get_or_init(read_launch);
    if !HAS_BEEN_USED.swap(true, Relaxed) {
        fork::run_in_children(after_fork);
        launch.say_complaints();
    }
    launch
}

/// Like [`launch`], for a caller that may not be a guest. Gives nothing if it cannot become one.
pub fn launch_from_anywhere() -> Option<&'static Launch> {
    LAUNCH.get().or_else(|| within_guest(launch))
}

/// Threads that race for their first event may each run this.
fn read_launch() -> Launch {
    let launch = Launch::read();
    // A thread that has lost the race must not pause a process that the program has resumed since.
    if launch.config.paused && LAUNCH.get().is_none() {
        slow_path_flags::set_paused(true);
    }
    launch
}

/// This process's session, begun now if need be, unless recording is off or its files cannot be created.
pub fn start_session(guest: &Guest) -> Option<&'static Session> {
    session::start(guest, launch(guest), &HOOKS)
}

/// In a forked child, lets go of the parent's trace, and lets the thread try to record again.
extern "C" fn after_fork() {
    descriptor::close_inherited();
    with_local(|local| local.state.apply(Transition::Fork));
}
