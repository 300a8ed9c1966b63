//! The functions that `rtrace.h` declares, and the entry for other copies of the writer.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use trace_writer::adapter::{self, Table};

/// Defines functions whose first argument is a name, which their bodies get as bytes.
macro_rules! with_name {
    ($(fn $function:ident($name:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        /// # Safety
        /// The name is null or a C string.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function($name: *const c_char $(, $argument: $type)*) {
            // SAFETY: the caller promises it.
            let $name = if $name.is_null() { c"(null)" } else { unsafe { CStr::from_ptr($name) } }.to_bytes();
            $body
        }
    )*};
}

with_name! {
    fn rtrace_enter(name) { adapter::region(name).start() }
    fn rtrace_leave(name) { adapter::region(name).end() }
    fn rtrace_mark(name) { adapter::region(name).mark() }
    fn rtrace_counter(name, value: f64) { adapter::region(name).counter(value) }
    fn rtrace_thread_name(name) { adapter::thread_name(name) }
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_flush() {
    trace_writer::flush();
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_writer_v1() -> &'static Table {
    &adapter::TABLE
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        adapter::claim_process();
    }
    on_load
};
