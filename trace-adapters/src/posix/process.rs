//! Whether the calling process records, and whether it is worth a trace of its own.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use trace_writer::adapter::{self, ProcessLocal, Standing};

use super::clock;
use crate::runtime::thread_words::with_thread_words;

/// A process that is not the job's own program gets a trace for its files once it has worked for this long.
const WORTH_A_TRACE_NS: u64 = 100_000_000;
/// Such a process also gets one for a wait that has lasted this long.
pub const LASTING_WAIT_NS: u64 = 10_000_000;
/// A track costs its thread a fraction of a millisecond. A process earns one in this time, and can save up so many.
const NS_PER_TRACK: u64 = 10_000_000;
const SAVED_TRACKS: u64 = 256;
/// A wait that has lasted this long may be a hang, and gets a track in any case.
pub const POSSIBLE_HANG_NS: u64 = 1_000_000_000;
/// After a `vfork`, so many of the parent thread's calls check which process they are in.
const CHECKS_AFTER_VFORK: u32 = 64;
/// The count of checks in a thread that may share its words with a child for good.
const ALWAYS: u32 = u32::MAX;

/// What each process finds out for itself. A forked child begins anew.
#[derive(Default)]
struct Process {
    standing: OnceLock<Standing>,
    /// The time in calls on files so far, before there was a trace.
    waited_ns: AtomicU64,
    /// When the process was first asked about a wait, in ticks.
    first_wait: AtomicU64,
    /// The time up to which the process has used its allowance of tracks, in ticks.
    tracks_used_until: AtomicU64,
}

static PROCESS: ProcessLocal<Process> = ProcessLocal::new();
/// Whether the program has restricted its system calls, so that the wrappers must make none of their own.
static IS_SANDBOXED: AtomicBool = AtomicBool::new(false);
/// The process that has last started a child which shares its memory.
static SHARING_PARENT: AtomicU32 = AtomicU32::new(0);

/// Says that the calling thread is about to start a child that shares its memory: until `exec`, or else for good.
pub fn expect_sharing_child(is_for_good: bool) {
    if is_sharing_child() {
        return;
    }
    SHARING_PARENT.store(std::process::id(), Relaxed);
    let checks = if is_for_good { ALWAYS } else { CHECKS_AFTER_VFORK };
    with_thread_words(|words| words.child_checks.set(words.child_checks.get().max(checks)));
}

/// Says that the calling process is a forked child, which shares nothing.
pub extern "C" fn after_fork() {
    with_thread_words(|words| words.child_checks.set(0));
}

/// Whether the caller is a child that runs in its parent's memory, and so must change nothing there.
#[inline(always)]
pub fn is_sharing_child() -> bool {
    with_thread_words(|words| words.child_checks.get() != 0) && check_process_id()
}

#[cold]
fn check_process_id() -> bool {
    if std::process::id() != SHARING_PARENT.load(Relaxed) {
        return true;
    }
    with_thread_words(|words| {
        let checks = words.child_checks.get();
        words.child_checks.set(if checks == ALWAYS { ALWAYS } else { checks.saturating_sub(1) });
    });
    false
}

/// Whether the caller is the program, in a process of its own that may record.
#[inline(always)]
pub fn is_program_calling() -> bool {
    !IS_SANDBOXED.load(Relaxed) && !adapter::is_guest() && !is_sharing_child()
}

/// Has the wrappers pass every later call straight on.
pub fn enter_sandbox() {
    IS_SANDBOXED.store(true, Relaxed);
}

/// Whether the process is a shell or a launcher.
pub fn is_launcher() -> bool {
    standing() == Some(Standing::Launcher)
}

/// Whether the calling thread has a track, or may have one now. Threads that come and go in their thousands get none.
pub fn takes_track() -> bool {
    let Some(process) = PROCESS.get().filter(|_| !adapter::has_recorded()) else { return true };
    let now = clock::now();
    let take = |used_until| clock::take_allowance(used_until, now, NS_PER_TRACK, SAVED_TRACKS);
    process.tracks_used_until.fetch_update(Relaxed, Relaxed, take).is_ok()
}

/// What the process is to its job. It is `None` if the program has dropped rtrace's variables, or memory has run out.
fn standing() -> Option<Standing> {
    if let Some(&standing) = PROCESS.get().and_then(|process| process.standing.get()) {
        return Some(standing);
    }
    adapter::as_guest(|guest| {
        let process = PROCESS.get_or_init(Process::default)?;
        // Reading the options also pauses a process that is to start so.
        adapter::is_under_recorder(guest).then(adapter::config)?;
        Some(*process.standing.get_or_init(|| adapter::standing(guest)))
    })?
}

/// Whether a wait that has lasted `waited_ns` is to be recorded. A tool that is soon done gets no trace for its waits.
pub fn records_wait(waited_ns: u64) -> bool {
    let has_lived_long = |process: &Process| {
        let now = clock::now();
        let first = process.first_wait.compare_exchange(0, now, Relaxed, Relaxed).err().unwrap_or(now);
        now.saturating_sub(first) > clock::rough_ticks(WORTH_A_TRACE_NS)
    };
    let is_traced = match standing() {
        _ if adapter::has_trace() => true,
        Some(Standing::Program) => true,
        Some(Standing::Descendant) => {
            waited_ns >= LASTING_WAIT_NS || PROCESS.get().is_some_and(has_lived_long)
        }
        Some(Standing::Launcher) | None => false,
    };
    is_traced && (waited_ns >= POSSIBLE_HANG_NS || takes_track())
}

/// Whether calls on files are to go into a trace from now on, rather than into the journal.
pub fn records_files() -> bool {
    match standing() {
        _ if adapter::has_trace() => true,
        Some(Standing::Program) => true,
        Some(Standing::Descendant) => {
            let waited_ns = PROCESS.get().map_or(0, |process| process.waited_ns.load(Relaxed));
            adapter::process_cpu_ns() + waited_ns >= WORTH_A_TRACE_NS
        }
        Some(Standing::Launcher) | None => false,
    }
}

/// Counts a slow call on a file towards a trace for the process.
pub fn note_slow_call(ns: u64) {
    if let Some(process) = PROCESS.get() {
        process.waited_ns.fetch_add(ns, Relaxed);
    }
}
