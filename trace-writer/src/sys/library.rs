//! Other people's libraries, found at run time. None is ever unloaded.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A shared library in this process.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: the loader's handles may be used from any thread.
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
        // SAFETY: the name is a C string. Callers ask only for runtimes, which are made to be loaded.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) };
        clear_loader_error();
        if handle.is_null() { None } else { Some(Self(handle)) }
    }

    /// Every library whose symbols the whole program can see, in the order in which the loader searches them.
    pub fn global_scope() -> Self {
        Self(libc::RTLD_DEFAULT)
    }

    /// The file that defines one of the library's functions.
    pub fn path_of(self, function: &CStr) -> Option<PathBuf> {
        let address = self.address_of(function)?;
        // SAFETY: zeros are a valid `Dl_info`.
        let mut found: libc::Dl_info = unsafe { std::mem::zeroed() };
        // SAFETY: the call only fills in the local.
        if unsafe { libc::dladdr(address, &mut found) } == 0 {
            return None;
        }
        // SAFETY: `dladdr` has given the file's name as a C string.
        let path = unsafe { CStr::from_ptr(found.dli_fname) };
        Some(OsStr::from_bytes(path.to_bytes()).into())
    }

    /// The library's function of this name.
    ///
    /// # Safety
    /// `F` is a pointer to a function of the type that this one has.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        let address = self.address_of(name)?;
        // SAFETY: the caller promises the type.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }

    fn address_of(self, symbol: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is never closed, and the name is a C string.
        let address = unsafe { libc::dlsym(self.0, symbol.as_ptr()) };
        clear_loader_error();
        if address.is_null() { None } else { Some(address) }
    }
}

/// Keeps an error of ours from reaching the program's next `dlerror`.
fn clear_loader_error() {
    // SAFETY: the call has no preconditions.
    unsafe { libc::dlerror() };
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

pub(crate) use bindings;
