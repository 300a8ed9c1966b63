//! Other people's libraries, found at run time. None is ever unloaded.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A shared library in this process.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads the library with this path, or with this name from the loader's search path.
    pub fn load(name: impl AsRef<Path>) -> Option<Self> {
        Self::open(name.as_ref(), 0)
    }

    /// The library, if the program has loaded it already.
    pub fn if_loaded(name: &str) -> Option<Self> {
        Self::open(name.as_ref(), libc::RTLD_NOLOAD)
    }

    fn open(name: &Path, flags: c_int) -> Option<Self> {
        let name = CString::new(name.as_os_str().as_bytes()).ok()?;
        // SAFETY: the name is a C string. Callers ask only for runtimes, which are made to be
        // loaded. `dlerror` clears our own error.
        let handle = unsafe { (libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags), libc::dlerror()).0 };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// The file that defines one of its functions.
    pub fn path_of(self, function: &CStr) -> Option<PathBuf> {
        // SAFETY: the function is never called, zeros are a valid `Dl_info`, and its name is a C string.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let address = self.function::<extern "C" fn()>(function)? as *const c_void;
            (libc::dladdr(address, &mut found) != 0)
                .then(|| OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
        }
    }

    /// # Safety
    /// `F` is a pointer to a function of the type that this one has.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the handle is never closed, and the caller promises the type.
        unsafe {
            let symbol = (libc::dlsym(self.0, name.as_ptr()), libc::dlerror()).0;
            (!symbol.is_null()).then(|| std::mem::transmute_copy(&symbol))
        }
    }
}

/// Declares a struct of a library's functions that return a status, and `bind`, which finds them all.
#[doc(hidden)]
#[macro_export]
macro_rules! bindings {
    (struct $name:ident { $($field:ident = $symbol:literal($($argument:ty),*);)* }) => {
        struct $name {
            $($field: unsafe extern "C" fn($($argument),*) -> u32,)*
        }

        impl $name {
            /// The error is the name of a function that the library lacks.
            fn bind(library: $crate::adapter::Library) -> Result<Self, &'static ::std::ffi::CStr> {
                // SAFETY: the types are those of the library's header.
                Ok(unsafe { Self { $($field: library.function($symbol).ok_or($symbol)?,)* } })
            }
        }
    };
}
