//! Recording one wait, and the handler of every waiting function but `pthread_mutex_lock`.

use std::ffi::c_int;
use std::ptr;

use trace_core::text::GIL;
use trace_core::{Detail, NameId, Role};
use trace_writer::adapter;

pub use super::names::Kind;
use super::names::{is_gil, name_of};
use super::wakers::{Watch, note_wake};
use crate::posix::span::{CallName, OpenCall, recording};
use crate::posix::{files, process};
use crate::runtime::stubs::{Frame, Stub};
use crate::runtime::thread_words::{RuntimeCall, with_thread_words};

/// Where glibc keeps the id of a mutex's owner and of a read-write lock's writer, as indexes of 32-bit words.
const MUTEX_OWNER: usize = 2;
const LOCK_WRITER: usize = 6;
/// Where it keeps a mutex's kind, and the bits of that which say that the mutex is robust or changes priorities.
const MUTEX_KIND: usize = 4;
const SPECIAL_KINDS: u32 = 0x70;
/// Where it keeps how many threads have entered a barrier, and how many make a round.
const BARRIER_ENTERED: usize = 0;
const BARRIER_COUNT: usize = 2;
/// Where it keeps a semaphore's value.
const SEMAPHORE_VALUE: usize = 0;

/// CPython makes its GIL of condition variables, but a thread that waits for it has work to do.
static GIL_WAIT: CallName = CallName::new(GIL, Role::Lock);

/// One function that waits.
pub struct Wait {
    pub name: &'static CallName,
    pub kind: Kind,
    /// The address of the function that tries to take the lock without waiting.
    pub attempt: Option<u64>,
    pub deadline: Deadline,
}

/// The arguments after the first with which a function is told when to give up.
#[derive(Clone, Copy)]
pub enum Deadline {
    Never,
    Time,
    ClockAndTime,
}

/// A word of a lock, which other threads may be changing.
///
/// # Safety
/// The address is that of an object which has this word.
#[inline(always)]
pub unsafe fn word_of(object: usize, index: usize) -> u32 {
    // SAFETY: the caller promises the word.
    unsafe { ptr::with_exposed_provenance::<u32>(object).add(index).read_volatile() }
}

/// The id of the thread that has a mutex, or 0 if none has or that is not known.
///
/// # Safety
/// The address is that of a mutex.
pub unsafe fn owner_of(mutex: usize) -> u64 {
    // SAFETY: the caller promises the mutex.
    unsafe { word_of(mutex, MUTEX_OWNER) }.into()
}

/// What a thread is about to wait for.
#[derive(Clone, Copy)]
pub struct Awaited {
    pub name: &'static CallName,
    pub kind: Kind,
    pub object: usize,
    /// Where the call returns to.
    pub caller: u64,
}

/// Whether the calling thread's waits can be recorded now. A wait within a runtime's call is that call's time.
pub fn can_record_wait() -> bool {
    let is_in_runtime = with_thread_words(|words| words.runtime_call.get() != RuntimeCall::NONE);
    !is_in_runtime && process::is_program_calling() && OpenCall::is_possible()
}

/// Opens the span of a wait that has lasted `waited_ns` so far, if it is to be recorded. Also returns the object's name.
#[cold]
pub fn begin(awaited: Awaited, holder: u64, waited_ns: u64) -> Option<(OpenCall, NameId)> {
    if !can_record_wait() {
        return None;
    }
    recording(|| {
        files::report_before_pause();
        if !process::records_wait(waited_ns) || adapter::is_paused() {
            return None;
        }
        let object = name_of(awaited.kind, awaited.object, awaited.caller);
        let region = if is_gil(object) { GIL_WAIT.region() } else { awaited.name.region() };
        Some((OpenCall::begin(region, Detail::WaitsFor { object, holder }), object))
    })
}

/// Whether a mutex is robust, or changes priorities. Trying such a mutex can change it, even where that fails.
///
/// # Safety
/// The address is that of a mutex.
#[inline(always)]
pub unsafe fn is_special(mutex: usize) -> bool {
    // SAFETY: the caller promises the mutex.
    unsafe { word_of(mutex, MUTEX_KIND) & SPECIAL_KINDS != 0 }
}

/// Whether the C library would take a call's deadline. It may refuse a bad one even for a free lock.
///
/// # Safety
/// The arguments are those of a call with this kind of deadline.
unsafe fn has_sound_deadline(deadline: Deadline, arguments: [usize; 6]) -> bool {
    let time = match deadline {
        Deadline::Never => return true,
        Deadline::Time => arguments[1],
        Deadline::ClockAndTime
            if matches!(arguments[1] as c_int, libc::CLOCK_REALTIME | libc::CLOCK_MONOTONIC) =>
        {
            arguments[2]
        }
        Deadline::ClockAndTime => return false,
    };
    // SAFETY: the caller promises that the address is null or a time's.
    let time = unsafe { ptr::with_exposed_provenance::<libc::timespec>(time).as_ref() };
    time.is_some_and(|time| (0..1_000_000_000).contains(&time.tv_nsec))
}

/// The id of a thread that has not ended yet.
fn id_of_thread(thread: usize) -> Option<u64> {
    /// The id of a thread's clock is the complement of the thread's own id, above so many bits.
    const CLOCK_KIND_BITS: u32 = 3;
    let mut clock = 0;
    // SAFETY: the C library is about to read the same handle.
    let is_running =
        thread != 0 && unsafe { libc::pthread_getcpuclockid(thread as libc::pthread_t, &mut clock) } == 0;
    is_running.then_some(!(clock >> CLOCK_KIND_BITS) as u64)
}

/// # Safety
/// The frame is that of a call of the stub, whose data is the address of a leaked [`Wait`].
pub unsafe extern "C-unwind" fn handle(frame: *mut Frame, stub: &'static Stub) -> usize {
    // SAFETY: the caller promises both.
    let (wait, arguments) =
        unsafe { (&*ptr::with_exposed_provenance::<Wait>(stub.data()), (*frame).registers) };
    let object = arguments[0];
    // SAFETY: the arguments are the program's own.
    let call = || unsafe { stub.call(arguments) };
    // SAFETY: the arguments are of this function, whose first is of its kind.
    let is_special_mutex = wait.kind == Kind::Mutex && unsafe { is_special(object) };
    if let Some(attempt) = wait.attempt.filter(|_| !is_special_mutex) {
        // SAFETY: the arguments are of this function.
        if !unsafe { has_sound_deadline(wait.deadline, arguments) } {
            return call();
        }
        // SAFETY: the function takes the same lock, and no other argument.
        let status =
            unsafe { std::mem::transmute::<u64, unsafe extern "C" fn(usize) -> c_int>(attempt)(object) };
        if status == 0 {
            return 0;
        }
    }
    // SAFETY: the object is of the kind that the function takes, so it has these words.
    let holder = unsafe {
        match wait.kind {
            Kind::Mutex if is_special_mutex && owner_of(object) == 0 => None,
            Kind::Mutex => Some(owner_of(object)),
            Kind::ReadWriteLock => Some(word_of(object, LOCK_WRITER).into()),
            Kind::Thread => id_of_thread(object),
            Kind::Semaphore if word_of(object, SEMAPHORE_VALUE) > 0 => None,
            Kind::Semaphore | Kind::Condition | Kind::Barrier => Some(0),
        }
    };
    let Some(holder) = holder else { return call() };
    // SAFETY: the caller promises the frame.
    let caller = unsafe { (*frame).return_address };
    let awaited = Awaited { name: wait.name, kind: wait.kind, object, caller };
    let Some((span, _)) = begin(awaited, holder, 0) else { return call() };
    let watch = Watch::begin(object);
    // SAFETY: the object is a barrier.
    if wait.kind == Kind::Barrier && unsafe { is_last_at_barrier(object) } {
        note_wake(object);
    }
    let result = call();
    if let Some(by) = watch.waker()
        && span.is_still_open()
    {
        recording(|| adapter::detail(Detail::Woken { by }));
    }
    result
}

/// Whether the calling thread will complete the barrier's round. Of two that come at once, neither may know.
///
/// # Safety
/// The address is that of a barrier.
unsafe fn is_last_at_barrier(barrier: usize) -> bool {
    // SAFETY: the caller promises the barrier.
    let (entered, count) = unsafe { (word_of(barrier, BARRIER_ENTERED), word_of(barrier, BARRIER_COUNT)) };
    entered.wrapping_add(1).is_multiple_of(count)
}
