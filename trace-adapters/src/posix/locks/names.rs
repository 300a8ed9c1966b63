//! What users call a lock: its variable's name, or else the place where a thread first waited for it.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use trace_core::NameId;
use trace_core::samples::SourceFrame;
use trace_core::text::GIL;
use trace_writer::adapter::{self, Guest, IdTable};

use crate::runtime::bytes::file_name;
use crate::runtime::interpose::code_of_data_at;
use crate::symbols::demangle::without_parameters;
use crate::symbols::{AddressTable, Modules, showing_stall, with_modules};

/// So many locks are remembered by their addresses. Each wait for any other is named by its own place.
const MOST_LOCKS: usize = 1 << 16;
/// The search for the program's own code gives up after so many frames.
const MOST_FRAMES: usize = 32;
/// How the functions start that only pass a wait on.
const LIBRARY_FUNCTIONS: [&str; 7] =
    ["std::", "void std::", "bool std::", "__gthread", "boost::", "PyThread_", "g_mutex_"];
/// The kinds of object fit in so many bits.
const KIND_BITS: u32 = 3;
/// The value in [`PLACES`] of a call that is in one of the [`LIBRARY_FUNCTIONS`].
const IN_LIBRARY: u64 = u64::MAX;
/// How the names start of the variables in CPython's state. Its only condition variables are the GIL's.
const PYTHON_STATE: &str = "_PyRuntime+";

/// The id of [`GIL`] as an object's name, once a thread has waited for it.
static GIL_ID: AtomicU32 = AtomicU32::new(NameId::NONE.0);
/// From an object's address and kind to its name. Whoever adds to it holds the modules.
static OBJECTS: IdTable = IdTable::new();
static OBJECT_COUNT: AtomicUsize = AtomicUsize::new(0);
/// From a return address and a kind of object to the name of the objects that are first waited for there.
static PLACES: AddressTable = AddressTable::new(KIND_BITS);

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// A kind of object that threads wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Mutex,
    ReadWriteLock,
    Barrier,
    Condition,
    Semaphore,
    Thread,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Mutex => "mutex",
            Self::ReadWriteLock => "read-write lock",
            Self::Barrier => "barrier",
            Self::Condition => "condition",
            Self::Semaphore => "semaphore",
            Self::Thread => "thread",
        }
    }
}

/// The name of the object at `address`, for which a call that returns to `caller` is about to wait.
#[inline]
pub fn name_of(kind: Kind, address: usize, caller: u64) -> NameId {
    // A thread's handle is soon used again, so a join is always named by its place.
    let address = if kind == Kind::Thread { None } else { Some(address as u64) };
    let known = match address {
        Some(address) => OBJECTS.get(address << KIND_BITS | kind as u64),
        None => PLACES.get(caller << KIND_BITS | kind as u64).filter(|&id| id != IN_LIBRARY),
    };
    NameId(known.or_else(|| find_name(kind, address, caller)).unwrap_or(0) as u32)
}

/// Whether the object with this name is the GIL.
pub fn is_gil(object: NameId) -> bool {
    object != NameId::NONE && object.0 == GIL_ID.load(Relaxed)
}

#[cold]
fn find_name(kind: Kind, address: Option<u64>, caller: u64) -> Option<u64> {
    showing_stall(|guest| {
        let variable = address.and_then(|address| {
            let code = code_of_data_at(address)?;
            with_modules(guest, |modules| modules.variable_name(code, address))?
        });
        let name = match variable {
            Some(variable) if kind == Kind::Condition && variable.starts_with(PYTHON_STATE) => {
                let id = adapter::posix_text(guest, GIL.as_bytes()).0;
                GIL_ID.store(id, Relaxed);
                id.into()
            }
            Some(variable) => adapter::posix_text(guest, variable.as_bytes()).0.into(),
            None => name_by_place(guest, kind, caller)?,
        };
        if let Some(address) = address
            && OBJECT_COUNT.fetch_add(1, Relaxed) < MOST_LOCKS
        {
            with_modules(guest, |_| OBJECTS.set(address << KIND_BITS | kind as u64, name));
        }
        Some(name)
    })
}

/// Names an object by the innermost of the calling thread's calls that is in the program's own code.
fn name_by_place(guest: &Guest, kind: Kind, caller: u64) -> Option<u64> {
    let name_at = |return_address: u64| {
        let key = return_address << KIND_BITS | kind as u64;
        let name = PLACES.get(key).or_else(|| {
            let text = with_modules(guest, |modules| describe_place(modules, kind, return_address))?;
            let name = text.map_or(IN_LIBRARY, |text| adapter::posix_text(guest, &text).0.into());
            with_modules(guest, |modules| PLACES.set(modules, key, name));
            Some(name)
        });
        name.filter(|&name| name != IN_LIBRARY)
    };
    let from_callers =
        || return_addresses().into_iter().skip_while(|&address| address != caller).find_map(name_at);
    name_at(caller)
        .or_else(from_callers)
        .or_else(|| Some(adapter::posix_text(guest, kind.noun().as_bytes()).0.into()))
}

/// `mutex in Queue::pop (queue.cpp:42)`, unless the call is in a library's function that only passes the wait on.
fn describe_place(modules: &mut Modules, kind: Kind, return_address: u64) -> Option<Vec<u8>> {
    let is_own =
        |frame: &SourceFrame| !LIBRARY_FUNCTIONS.iter().any(|start| frame.function.starts_with(start));
    let frame = modules.frames_at(return_address.saturating_sub(1)).into_iter().rfind(is_own)?;
    let mut text = Vec::from(kind.noun());
    text.extend(b" in ");
    text.extend(without_parameters(frame.function.as_bytes()));
    if frame.line != 0 {
        text.extend(b" (");
        text.extend(file_name(frame.file.as_bytes()));
        text.extend(format!(":{})", frame.line).bytes());
    }
    Some(text)
}

/// The return addresses on the calling thread's stack, from the innermost.
fn return_addresses() -> Vec<u64> {
    extern "C" fn visit(frame: *mut c_void, addresses: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 4;
        // SAFETY: the state is the vector below, and the frame is the unwinder's.
        let (addresses, address) = unsafe { (&mut *addresses.cast::<Vec<u64>>(), _Unwind_GetIP(frame)) };
        addresses.push(address as u64);
        if addresses.len() < MOST_FRAMES { GO_ON } else { STOP }
    }
    let mut addresses = Vec::new();
    // SAFETY: the state outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut addresses).cast()) };
    addresses
}
