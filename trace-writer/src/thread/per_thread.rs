//! A value for each thread, freed when the thread ends.
//!
//! `thread_local!` has the C library register its destructor, which allocates, and aborts the program if that fails.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;

use super::guest::within_guest;
use crate::sys::thread_key::ThreadKey;

/// Each thread's own `T`, which starts as the default.
pub struct PerThread<T> {
    /// Each thread's value is null or a boxed `RefCell<T>`.
    key: ThreadKey,
    value: PhantomData<fn() -> T>,
}

impl<T: Default> PerThread<T> {
    /// No thread has a value yet.
    #[expect(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self { key: ThreadKey::new(Self::free), value: PhantomData }
    }

    /// Runs `act` on the calling thread's value. Gives nothing in a signal handler that interrupted another use.
    #[inline]
    pub fn with<R>(&self, act: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut pointer = self.key.get();
        if pointer.is_null() {
            pointer = self.create()?;
        }
        // SAFETY: the pointer is this thread's box, which lasts until the thread ends.
        let cell = unsafe { &*pointer.cast::<RefCell<T>>() };
        let mut value = cell.try_borrow_mut().ok()?;
        Some(act(&mut value))
    }

    #[cold]
    fn create(&self) -> Option<*mut c_void> {
        within_guest(|_| {
            let boxed = Box::into_raw(Box::<RefCell<T>>::default());
            // SAFETY: the key's destructor takes such a box.
            if unsafe { self.key.set(boxed.cast()) } {
                return Some(boxed.cast());
            }
            // SAFETY: the key has not taken the box, so nothing else has it.
            drop(unsafe { Box::from_raw(boxed) });
            None
        })?
    }

    /// # Safety
    /// `boxed` is the box from `create`, and the C library has taken it from its key.
    unsafe extern "C" fn free(boxed: *mut c_void) {
        // SAFETY: the caller promises the box.
        within_guest(|_| drop(unsafe { Box::from_raw(boxed.cast::<RefCell<T>>()) }));
    }
}
