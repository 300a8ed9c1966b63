//! Saying so when a program's OpenMP threads were invisible.
//!
//! Standing in for one of libgomp's functions would tell sooner, but a process may hold several copies.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter;

use crate::loaded::{Scope, for_each_object};
use crate::naming::file_name;
use crate::openmp;

const ADVICE: &str = "OpenMP is not recorded: this program uses GCC's libgomp, which has no tool interface. Add --libomp to run it on LLVM's runtime instead";

/// Gives that advice if libgomp is loaded, may use several threads, and the process has had some.
fn check() {
    if openmp::IS_TOOL.load(Relaxed) {
        return;
    }
    adapter::as_guest(|_| {
        let mut runtime = None;
        if !openmp::is_wanted() || adapter::thread_count() <= 1 + usize::from(adapter::has_recorded()) {
            return;
        }
        for_each_object(|object| {
            let name = file_name(object.path().to_bytes());
            let code = object.segments(libc::PT_LOAD).next().map(|segment| segment.0.start);
            runtime = runtime.or(code.filter(|_| name.starts_with(b"libgomp")));
        });
        // SAFETY: that is its type, and it only reads a setting.
        let most =
            |scope: Scope| unsafe { scope.function::<extern "C" fn() -> c_int>(c"omp_get_max_threads") };
        if runtime.and_then(|near| Scope::search(near, most)).is_some_and(|(_, most)| most() > 1) {
            adapter::advise(adapter::Topic::OpenMp, ADVICE);
        }
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        if adapter::variable("OMP_TOOL_LIBRARIES").is_some() {
            check();
        }
    }
    at_exit
};
