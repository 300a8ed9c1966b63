//! Waits for mutexes, read-write locks, condition variables, barriers, semaphores and threads.
//!
//! A lock is tried first, so one that is free records nothing. `waits` has the wrappers, `names` names what is waited for,
//! and `wakers` remembers who ends a wait.

mod mutex;
mod names;
mod waits;
mod wakers;

use std::ffi::CStr;

use trace_core::Role;

use self::waits::{Deadline, Kind, Wait};
use super::span::CallName;
use crate::runtime::interpose::Definition;
use crate::runtime::objects::Object;
use crate::runtime::stubs::{Handler, make_stub};

static TIMED_MUTEX: CallName = CallName::new("pthread_mutex_timedlock", Role::Lock);
static READ_LOCK: CallName = CallName::new("pthread_rwlock_rdlock", Role::Lock);
static WRITE_LOCK: CallName = CallName::new("pthread_rwlock_wrlock", Role::Lock);
static BARRIER: CallName = CallName::new("pthread_barrier_wait", Role::Barrier);
static CONDITION: CallName = CallName::new("pthread_cond_wait", Role::Idle);
static SEMAPHORE: CallName = CallName::new("sem_wait", Role::Idle);
static JOIN: CallName = CallName::new("pthread_join", Role::Idle);

/// What a wrapped function does.
#[derive(Clone, Copy)]
enum Action {
    LockMutex,
    /// Waits. The function that is named here, if any, tries the same without waiting.
    Wait(&'static CallName, Kind, Option<&'static CStr>),
    Wake,
}

const TIMED: Action = Action::Wait(&TIMED_MUTEX, Kind::Mutex, Some(c"pthread_mutex_trylock"));
const READ: Action = Action::Wait(&READ_LOCK, Kind::ReadWriteLock, Some(c"pthread_rwlock_tryrdlock"));
const WRITE: Action = Action::Wait(&WRITE_LOCK, Kind::ReadWriteLock, Some(c"pthread_rwlock_trywrlock"));
const ON_CONDITION: Action = Action::Wait(&CONDITION, Kind::Condition, None);
const ON_SEMAPHORE: Action = Action::Wait(&SEMAPHORE, Kind::Semaphore, None);
const FOR_THREAD: Action = Action::Wait(&JOIN, Kind::Thread, None);

static CALLS: [(&str, Action); 22] = [
    ("pthread_mutex_lock", Action::LockMutex),
    ("pthread_mutex_timedlock", TIMED),
    ("pthread_mutex_clocklock", TIMED),
    ("pthread_rwlock_rdlock", READ),
    ("pthread_rwlock_timedrdlock", READ),
    ("pthread_rwlock_clockrdlock", READ),
    ("pthread_rwlock_wrlock", WRITE),
    ("pthread_rwlock_timedwrlock", WRITE),
    ("pthread_rwlock_clockwrlock", WRITE),
    ("pthread_barrier_wait", Action::Wait(&BARRIER, Kind::Barrier, None)),
    ("pthread_cond_wait", ON_CONDITION),
    ("pthread_cond_timedwait", ON_CONDITION),
    ("pthread_cond_clockwait", ON_CONDITION),
    ("sem_wait", ON_SEMAPHORE),
    ("sem_timedwait", ON_SEMAPHORE),
    ("sem_clockwait", ON_SEMAPHORE),
    ("pthread_join", FOR_THREAD),
    ("pthread_timedjoin_np", FOR_THREAD),
    ("pthread_clockjoin_np", FOR_THREAD),
    ("pthread_cond_signal", Action::Wake),
    ("pthread_cond_broadcast", Action::Wake),
    ("sem_post", Action::Wake),
];

/// Gets ready, and returns the names to wrap.
pub fn prepare(objects: &[Object]) -> Vec<&'static str> {
    mutex::find_single_threaded_flag(objects);
    CALLS.iter().map(|&(name, _)| name).collect()
}

/// The wrappers look inside glibc's locks, so another tool's functions are left alone.
pub fn wrap(index: usize, definition: &Definition) -> Option<u64> {
    if !definition.is_in_c_library() {
        return None;
    }
    let (handler, data) = match CALLS[index].1 {
        Action::LockMutex => return mutex::wrapper_of(definition),
        Action::Wake => (Handler::Before(wakers::before_wake), 0),
        Action::Wait(name, kind, attempt) => {
            let attempt = match attempt {
                Some(symbol) => Some(definition.sibling(symbol)?),
                None => None,
            };
            let deadline = match CALLS[index].0 {
                symbol if symbol.contains("_clock") => Deadline::ClockAndTime,
                symbol if symbol.contains("_timed") => Deadline::Time,
                _ => Deadline::Never,
            };
            let wait = Box::into_raw(Box::new(Wait { name, kind, attempt, deadline }));
            (Handler::Around(waits::handle), wait.expose_provenance())
        }
    };
    // SAFETY: each function's first argument is what its handler takes it for.
    unsafe { make_stub(definition.function, handler, data) }
}
