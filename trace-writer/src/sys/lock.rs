//! Taking rtrace's own locks.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::sanitizer::Unwatched;

/// One of our locks, held. ThreadSanitizer cannot see the lock, so it is not shown what the lock guards.
pub struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    _unwatched: Unwatched,
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// Locks `mutex`, even after a panic: carrying on does the host less harm than a second panic.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let guard = mutex.lock().unwrap_or_else(PoisonError::into_inner);
    Locked { guard, _unwatched: Unwatched::begin() }
}
