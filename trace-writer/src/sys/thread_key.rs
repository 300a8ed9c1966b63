//! A pthread key, which gives each thread a value and a call when the thread ends.

use std::ffi::c_void;

use super::fork::Inherited;

/// A pthread key, made on first use.
pub struct ThreadKey {
    /// Holds `None` if the C library had no key left.
    key: Inherited<Option<libc::pthread_key_t>>,
    destructor: unsafe extern "C" fn(*mut c_void),
}

impl ThreadKey {
    /// A key whose `destructor` is given each thread's value as that thread ends.
    pub const fn new(destructor: unsafe extern "C" fn(*mut c_void)) -> Self {
        Self { key: Inherited::new(), destructor }
    }

    /// The calling thread's value, or null.
    #[inline]
    pub fn get(&self) -> *mut c_void {
        match self.key.get() {
            // SAFETY: the key is valid.
            Some(&Some(key)) => unsafe { libc::pthread_getspecific(key) },
            _ => std::ptr::null_mut(),
        }
    }

    /// Sets the calling thread's value, and says whether it could.
    ///
    /// # Safety
    /// The destructor may be given this value.
    pub unsafe fn set(&self, value: *mut c_void) -> bool {
        let Some(key) = *self.key.get_or_init(|| self.create()) else { return false };
        // SAFETY: the key is valid, and the caller promises the value.
        unsafe { libc::pthread_setspecific(key, value) == 0 }
    }

    fn create(&self) -> Option<libc::pthread_key_t> {
        let mut key = 0;
        // SAFETY: the pointer is to a local, and the destructor stays loaded.
        let status = unsafe { libc::pthread_key_create(&mut key, Some(self.destructor)) };
        if status == 0 { Some(key) } else { None }
    }
}
