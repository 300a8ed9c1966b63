//! Getting into an interpreter as it starts, under the `python` option.
//!
//! Every interpreter imports the built-in module `posix` before it runs any file. So rtrace gives the interpreter a copy
//! of its table of built-in modules, in which that module's initialiser is wrapped. That needs no `sitecustomize` and no
//! variable of Python's, and so it works in any virtual environment and under `-I` and `-S`.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::Mode;
use trace_writer::adapter::{self, Library};

use super::c_api::Python;
use super::calls;
use crate::runtime::c_text::CText;
use crate::runtime::constructor::on_load;

const OLDEST_VERSION: (u32, u32) = (3, 9);

type Initialiser = unsafe extern "C" fn() -> *mut c_void;

/// `struct _inittab`. The table's last row has a null name.
#[repr(C)]
#[derive(Clone, Copy)]
struct BuiltinModule {
    name: CText<'static>,
    initialiser: Option<Initialiser>,
}

static POSIX_INITIALISER: OnceLock<Initialiser> = OnceLock::new();

on_load!(watch_for_interpreter);

extern "C" fn watch_for_interpreter() {
    adapter::as_guest(|guest| {
        let config = adapter::present_options(guest);
        if !config.python || config.mode() == Mode::Off {
            return;
        }
        let Some(version) = interpreter_version() else { return };
        if version < OLDEST_VERSION {
            let (major, minor) = version;
            adapter::say(&format!(
                "calls are not recorded in Python {major}.{minor}: that needs 3.9 or later"
            ));
            return;
        }
        wrap_posix_initialiser();
    });
}

/// The major and minor version of the CPython in this process, if there is one.
fn interpreter_version() -> Option<(u32, u32)> {
    // SAFETY: this is the function's type, and it may be called before the interpreter starts.
    let get_version: extern "C" fn() -> CText<'static> =
        unsafe { Library::global_scope().function(c"Py_GetVersion") }?;
    let mut numbers = str::from_utf8(get_version().bytes()).ok()?.split('.');
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    Some((major, minor))
}

fn wrap_posix_initialiser() -> Option<()> {
    // SAFETY: the symbol is a variable that points to the table.
    let table: *mut *const BuiltinModule = unsafe { Library::global_scope().function(c"PyImport_Inittab") }?;
    let mut copy = Vec::new();
    loop {
        // SAFETY: the last row has not been passed.
        let module = unsafe { *(*table).add(copy.len()) };
        copy.push(module);
        if module.name.is_null() {
            break;
        }
    }
    let posix = copy.iter_mut().find(|module| module.name.bytes() == b"posix")?;
    POSIX_INITIALISER.set(posix.initialiser?).ok()?;
    posix.initialiser = Some(initialise_posix);
    // SAFETY: a program may set this variable, and the copy is never freed.
    unsafe { *table = copy.leak().as_ptr() };
    Some(())
}

/// # Safety
/// The interpreter calls this, with the GIL held.
unsafe extern "C" fn initialise_posix() -> *mut c_void {
    // Only the process's first interpreter is followed.
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if !HAS_RUN.swap(true, Relaxed) {
        // SAFETY: the GIL is held, and the version has been checked.
        let python = unsafe { Python::bind() };
        if python.and_then(calls::start).is_none() {
            adapter::as_guest(|_| {
                adapter::say("Python's calls are not recorded: this interpreter has no way to follow them")
            });
        }
    }
    match POSIX_INITIALISER.get() {
        // SAFETY: the interpreter meant to call this function here.
        Some(initialiser) => unsafe { initialiser() },
        None => std::ptr::null_mut(),
    }
}
