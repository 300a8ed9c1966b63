//! Loops, sections, and the calls in which a thread waits. Most stubs' data is the address of a [`Construct`].

use std::ptr;

use trace_writer::Region;

use crate::openmp::constructs::Construct;
use crate::openmp::thread::{Activity, with_thread};
use crate::runtime::stubs::{Frame, Stub};
use crate::runtime::thread_words::with_thread_words;

/// # Safety
/// The stub's data is the address of a leaked construct.
unsafe fn construct_of(stub: &Stub) -> Construct {
    // SAFETY: the caller promises the address.
    unsafe { *ptr::with_exposed_provenance(stub.data()) }
}

/// Runs `wait` in a span of `region`.
pub fn waiting<R>(region: Region, wait: impl FnOnce() -> R) -> R {
    with_thread(|thread| thread.enter(Activity::Wait, region));
    let result = wait();
    with_thread(|thread| thread.leave(|activity| matches!(activity, Activity::Wait)));
    result
}

/// # Safety
/// The frame is that of a call of the stub, whose data is a construct.
pub unsafe extern "C" fn begin_work(frame: *mut Frame, stub: &'static Stub) {
    // SAFETY: the caller promises both.
    let (construct, address) = unsafe { (construct_of(stub), (*frame).return_address) };
    with_thread(|thread| {
        thread.end_unfinished_work();
        thread.enter(Activity::Work(construct), construct.region_at(address));
    });
}

pub extern "C" fn end_work(_: *mut Frame, _: &'static Stub) {
    with_thread(|thread| thread.end_unfinished_work());
}

/// # Safety
/// The frame is that of a call of the stub.
pub unsafe extern "C-unwind" fn end_work_and_wait(frame: *mut Frame, stub: &'static Stub) -> usize {
    end_work(frame, stub);
    // SAFETY: the caller promises the arguments.
    waiting(Construct::ImplicitBarrier.region(), || unsafe { stub.call((*frame).registers) })
}

/// # Safety
/// The frame is that of a call of the stub, whose data is a construct.
pub unsafe extern "C-unwind" fn wait(frame: *mut Frame, stub: &'static Stub) -> usize {
    // SAFETY: the caller promises both.
    unsafe { waiting(construct_of(stub).region(), || stub.call((*frame).registers)) }
}

/// Like [`wait`], in a region that is named by the call's place.
///
/// # Safety
/// The frame is that of a call of the stub, whose data is a construct.
pub unsafe extern "C-unwind" fn wait_here(frame: *mut Frame, stub: &'static Stub) -> usize {
    // SAFETY: the caller promises both.
    unsafe {
        waiting(construct_of(stub).region_at((*frame).return_address), || stub.call((*frame).registers))
    }
}

/// Takes a lock, and records nothing if it is free.
///
/// # Safety
/// The frame is that of a call of the stub, whose data is the address of the function that tests the same kind of lock.
pub unsafe extern "C-unwind" fn set_lock(frame: *mut Frame, stub: &'static Stub) -> usize {
    // SAFETY: the caller promises both.
    unsafe {
        let test = std::mem::transmute::<usize, unsafe extern "C" fn(usize) -> i32>(stub.data());
        if test((*frame).registers[0]) != 0 {
            return 0;
        }
        waiting(Construct::LockWait.region_at((*frame).return_address), || stub.call((*frame).registers))
    }
}

/// Tells the OMPT callback which follows that the request for a lock is no test.
pub extern "C" fn announce_lock(_: *mut Frame, _: &'static Stub) {
    with_thread_words(|words| words.will_wait_for_lock.set(true));
}
