//! Tasks. The runtime is given a stub in place of each task's function, so a task's data stays as the compiler laid it out.

use trace_writer::adapter;

use crate::openmp::constructs::Construct;
use crate::openmp::thread::{Activity, with_thread};
use crate::runtime::stubs::{Frame, Handler, Stub, make_stub};
use crate::symbols::{AddressTable, with_modules};

/// From the address of a task's function to its stub, or to itself if no stub was left.
static STUBS: AddressTable = AddressTable::new(0);

/// # Safety
/// The frame is that of a call whose first argument is a task's function.
pub unsafe extern "C" fn make_task(frame: *mut Frame, _: &'static Stub) {
    // SAFETY: the caller promises the frame.
    let function = unsafe { &mut (*frame).registers[0] };
    if let Some(stub) = STUBS.get(*function as u64).or_else(|| stub_for(*function as u64)) {
        *function = stub as usize;
    }
}

#[cold]
fn stub_for(function: u64) -> Option<u64> {
    let region = adapter::id_from_region(Construct::Task.region_of_body(function));
    adapter::as_guest(|guest| {
        with_modules(guest, |modules| {
            // SAFETY: a task's function takes one word, and the handler is given a region's id.
            let make = || unsafe { make_stub(function, Handler::Around(run_task), region as usize) };
            let stub = STUBS.get(function).or_else(make).unwrap_or(function);
            STUBS.set(modules, function, stub);
            stub
        })
    })?
}

/// # Safety
/// The frame is that of a call of the stub, whose data is the id of the task's region.
unsafe extern "C-unwind" fn run_task(frame: *mut Frame, stub: &'static Stub) -> usize {
    let task = frame.addr();
    with_thread(|thread| thread.enter(Activity::Task(task), adapter::region_from_id(stub.data() as u64)));
    // SAFETY: the caller promises the arguments.
    let result = unsafe { stub.call((*frame).registers) };
    with_thread(|thread| thread.leave(|activity| matches!(activity, Activity::Task(open) if *open == task)));
    result
}
