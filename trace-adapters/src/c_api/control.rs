//! Steering the recording and asking about it, and the entry for other copies of the writer.

use std::ffi::c_int;

use trace_writer::adapter::{self, WriterTable};

use crate::runtime::c_text::CText;

#[unsafe(no_mangle)]
extern "C" fn rtrace_thread_name(name: CText) {
    adapter::thread_name(name.bytes());
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_flush() {
    trace_writer::flush();
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_pause() -> c_int {
    trace_writer::pause().into()
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_resume() -> c_int {
    trace_writer::resume().into()
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_is_recording() -> c_int {
    trace_writer::is_recording().into()
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_mode() -> c_int {
    trace_writer::mode() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_prefix() -> CText<'static> {
    CText::new(adapter::prefix())
}

/// The functions through which another copy of the writer hands its events to this one.
#[unsafe(no_mangle)]
extern "C" fn rtrace_writer_v1() -> &'static WriterTable {
    adapter::exported_table()
}

/// [`rtrace_writer_v1`] under a name that the static library hides, for `librtrace-mpi` to point at.
#[unsafe(no_mangle)]
extern "C" fn rtrace_shared_writer_() -> &'static WriterTable {
    adapter::exported_table()
}
