//! One writer per process: a statically linked copy hands its events to `librtrace`, if that is loaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::ring::Slot;
use trace_core::{Category, Detail, NameId};

use crate::names::{self, Wanted};
use crate::producer::Entrance;
use crate::sys::exit;
use crate::sys::guest::Guest;
use crate::work::Place;
use crate::{producer, timers};

/// Borrowed items, in a form that two separate builds agree on.
#[repr(C)]
pub(crate) struct Borrowed<T>(*const T, usize);

impl<T> Borrowed<T> {
    pub fn new(items: &[T]) -> Self {
        Self(items.as_ptr(), items.len())
    }

    pub fn items(&self) -> &[T] {
        // SAFETY: each is made from a slice, as the argument of a call that the slice outlives.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

/// What `rtrace_writer_v1` returns. Programs are built against it, so it never changes: a different
/// table gets a different symbol. Words are those of [`trace_core::ring::Slot`].
#[repr(C)]
pub struct Table {
    define: extern "C" fn(name: Borrowed<u8>, file: Borrowed<u8>, line: u32, category: u32) -> u32,
    record: extern "C" fn(word: u64, words: Borrowed<u64>),
    pub(crate) thread_name: extern "C" fn(name: Borrowed<u8>),
    pub(crate) flush: extern "C" fn(),
    pub(crate) set_paused: extern "C" fn(paused: bool) -> bool,
    pub(crate) is_recording: extern "C" fn() -> bool,
    pub(crate) mode: extern "C" fn() -> u32,
    prefix: extern "C" fn() -> *const c_char,
    pub(crate) last_ns: extern "C" fn(name: Borrowed<u8>) -> u64,
    pub(crate) timer: extern "C" fn(timer: u32, action: u32) -> u64,
    pub(crate) name_thread: extern "C" fn(system_id: u64, name: Borrowed<u8>),
    pub(crate) submit: extern "C" fn(place: &Place, slots: Borrowed<Slot>),
    pub(crate) note: extern "C" fn(text: Borrowed<u8>),
    pub(crate) begin_async: extern "C" fn(name: u32) -> u64,
    pub(crate) end_async: extern "C" fn(handle: u64),
    as_guest: extern "C" fn(work: extern "C" fn(*mut c_void), argument: *mut c_void),
    entrance: extern "C" fn(name: Borrowed<u8>, file: Borrowed<u8>, line: u32) -> Entrance,
    pub(crate) end_hidden: extern "C" fn(before: u64),
}

/// This copy's table.
pub static TABLE: Table = {
    extern "C" fn define(name: Borrowed<u8>, file: Borrowed<u8>, line: u32, category: u32) -> u32 {
        let category = Category::from_code(category);
        names::id_of(&Wanted { name: name.items(), file: file.items(), line, category }).0
    }
    extern "C" fn record(word: u64, words: Borrowed<u64>) {
        match words.items() {
            [] => producer::record(word),
            words if words.len() <= Detail::MAX_WORDS => producer::record_words(word, words),
            _ => {}
        }
    }
    extern "C" fn as_guest(work: extern "C" fn(*mut c_void), argument: *mut c_void) {
        producer::within_guest(|_| work(argument));
    }
    extern "C" fn entrance(name: Borrowed<u8>, file: Borrowed<u8>, line: u32) -> Entrance {
        Entrance::local(
            &Wanted { name: name.items(), file: file.items(), line, category: Category::User },
            false,
        )
    }
    use crate::control::local::{
        flush, is_recording, last_ns, mode, name_thread, prefix, set_paused, thread_name,
    };
    use crate::work::local::{begin_async, end_async, note, submit};
    Table {
        define,
        record,
        thread_name,
        flush,
        set_paused,
        is_recording,
        mode,
        prefix,
        last_ns,
        timer: timers::act,
        name_thread,
        submit,
        note,
        begin_async,
        end_async,
        as_guest,
        entrance,
        end_hidden: producer::end_hidden_here,
    }
};

impl Table {
    pub(crate) fn define(&self, wanted: &Wanted) -> NameId {
        let (name, file) = (Borrowed::new(wanted.name), Borrowed::new(wanted.file));
        NameId((self.define)(name, file, wanted.line, wanted.category as u32))
    }

    pub(crate) fn entrance(&self, name: &[u8], file: &[u8], line: u32) -> Entrance {
        (self.entrance)(Borrowed::new(name), Borrowed::new(file), line)
    }

    pub(crate) fn prefix(&self) -> &'static CStr {
        // SAFETY: it gives a C string that is never freed.
        unsafe { CStr::from_ptr((self.prefix)()) }
    }
}

/// The table of the copy that records for this process, once that is decided.
static CHOSEN: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

fn choose(table: &'static Table) {
    let _ = CHOSEN.compare_exchange(ptr::null_mut(), ptr::from_ref(table).cast_mut(), Relaxed, Relaxed);
}

fn chosen() -> Option<&'static Table> {
    // SAFETY: it is null or a constant table, in a library that is never unloaded.
    unsafe { CHOSEN.load(Relaxed).as_ref() }
}

/// Decides which copy records. `librtrace` calls it on loading, when it is safe to ask the loader.
pub fn choose_recorder() {
    exit::stay_loaded();
    // SAFETY: a symbol of this name is a function of this type. `dlerror` clears our own error.
    choose(unsafe {
        let find = |name: &CStr| (libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()), libc::dlerror()).0;
        // A preloaded copy goes before the executable's: it alone can record MPI and OpenMP in full.
        let preloaded = find(c"rtrace_preloaded_writer_v1");
        let symbol = if preloaded.is_null() { find(c"rtrace_writer_v1") } else { preloaded };
        let get = std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> &'static Table>>(symbol);
        get.map_or(&TABLE, |get| get())
    });
}

/// The copy to hand events to, unless this one records.
pub(crate) fn host(_: &Guest) -> Option<&'static Table> {
    if chosen().is_none() {
        choose_recorder();
    }
    chosen().filter(|&table| !ptr::eq(table, &TABLE))
}

/// The table of the copy that records, which may be this one.
pub(crate) fn recorder() -> &'static Table {
    chosen().or_else(|| producer::within_guest(host)?).unwrap_or(&TABLE)
}

/// Runs `work` as a guest of this copy and of the one that records, so that neither takes the calls
/// that it makes for the program's.
pub(crate) fn unseen<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    extern "C" fn run(argument: *mut c_void) {
        // SAFETY: it is the closure below, which outlives the call.
        let work = unsafe { &mut *argument.cast::<&mut dyn FnMut()>() };
        // A panic must not cross into the other copy.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    }
    let (mut work, mut result) = (Some(work), None);
    let mut once: &mut dyn FnMut() = &mut || result = work.take().and_then(|work| work());
    producer::within_guest(|_| (recorder().as_guest)(run, (&raw mut once).cast()));
    result
}

#[inline]
pub(crate) fn record(word: u64, words: &[u64]) {
    if let Some(host) = chosen() {
        (host.record)(word, Borrowed::new(words));
    }
}
