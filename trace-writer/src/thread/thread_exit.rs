//! The end of a recording thread.
#![allow(unsafe_code)]

use super::cursor::{Cursor, IDLE};
use super::guest::{as_guest, with_attached_thread};
use super::held_leave::end_loop;
use super::local::{Local, with_local};
use super::state::{ThreadState, Transition};
use crate::sys::exit;
use crate::sys::hooks::ThreadHooks;

/// Has the calling thread's track closed when the thread exits.
pub fn watch_calling_thread() {
    static HOOKS: ThreadHooks = ThreadHooks { before_destructors, after_destructors };
    exit::watch_thread(&HOOKS);
}

fn before_destructors() {
    end_loop();
    with_local(|local| {
        // The thread is in no event now, whatever it last noted: a signal handler may have ended it in one.
        if local.state.get() == ThreadState::InEvent {
            local.abandon_event();
        }
    });
    with_attached_thread(|thread| thread.session().note_thread_exiting());
}

fn after_destructors() {
    end_loop();
    as_guest(|_| with_local(detach));
}

/// Ends recording on the calling thread, for good.
fn detach(local: &Local) {
    let cursor = local.cursor.replace(&IDLE.0);
    local.state.apply(Transition::Stop);
    // SAFETY: the thread no longer points to the cursor, and none of its events will go on.
    if let Some((thread, page)) = unsafe { Cursor::into_parts(cursor) } {
        thread.retire(page);
    }
}
