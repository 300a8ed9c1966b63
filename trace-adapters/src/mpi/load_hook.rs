//! Hearing of each object that the loader loads.
//!
//! Every object's `_init` calls `__gmon_start__` if that exists, and `librtrace-mpi` defines it. So the hook runs
//! after the loader has relocated new objects, before their constructors, and under the loader's lock.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::options::Adapter;
use trace_writer::adapter::{self, Switch};

use super::imports::{self, Moment};
use super::{lookups, stubs};
use crate::runtime::interpose;
use crate::runtime::wrappers::dlsym;

/// Whether there has been a reason to redirect MPI's imports. A process with no MPI has none.
static IS_REDIRECTING: AtomicBool = AtomicBool::new(false);

/// What `__gmon_start__` and the constructor of `librtrace-mpi` jump to.
///
/// # Safety
/// The caller is a `librtrace-mpi` of the same build, which gives the address of its first stub.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_mpi_loaded_(first_stub: u64) {
    // SAFETY: the caller promises the address.
    unsafe { stubs::set_first(first_stub) };
    dlsym::on_objects_loaded();
    interpose::on_objects_loaded();
    if !IS_REDIRECTING.load(Relaxed) && imports::search_new_objects() && is_mpi_wanted() {
        lookups::intercept_from_now_on();
        IS_REDIRECTING.store(true, Relaxed);
    }
    if IS_REDIRECTING.load(Relaxed) {
        imports::redirect_new_objects(Moment::WhileLoading);
    }
}

/// Whether the options leave MPI on. The library is preloaded for other adapters too.
fn is_mpi_wanted() -> bool {
    const MPI: &Adapter = Adapter::by_key("mpi");
    adapter::within_guest(|guest| MPI.switch(&adapter::present_options(guest)) != Switch::Off)
        .unwrap_or(false)
}
