//! The program's calls into CUDA's runtime and driver.

use std::cell::Cell;
use std::ffi::c_void;

use trace_core::Detail;
use trace_writer::Region;
use trace_writer::adapter;

use super::api::{API_DOMAINS, CallbackData, GRAPH_NODE_CREATED, RESOURCE_DOMAIN};
use super::collector::Collector;
use super::functions::ApiFunction;
use super::{correlation, launches};

/// The calls into CUDA that one thread is in.
#[derive(Clone, Copy)]
struct OpenCalls {
    depth: u32,
    /// The region of the outermost call.
    outermost: Region,
    /// The link of the thread's last launch. The runtime's call and the driver's within it have the same one.
    last_link: u64,
}

thread_local! {
    static OPEN_CALLS: Cell<OpenCalls> = const { Cell::new(OpenCalls { depth: 0, outermost: Region::NONE, last_link: 0 }) };
}

/// Records the outermost call on a thread. The driver calls that the runtime makes are part of it.
///
/// # Safety
/// The caller is CUPTI.
pub unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, callback_id: u32, data: *const c_void) {
    if domain == RESOURCE_DOMAIN && callback_id == GRAPH_NODE_CREATED {
        launches::note_capture();
    }
    if !API_DOMAINS.contains(&domain) {
        return;
    }
    // SAFETY: in these domains, CUPTI's data has this type.
    let data = unsafe { &*data.cast::<CallbackData>() };
    if data.function.is_null() {
        return;
    }
    let function = ApiFunction::of(domain, callback_id, data.function);
    if data.is_exit == 0 {
        enter_call(function, data.correlation);
    }
    let depth = OPEN_CALLS.get().depth;
    if let Some(launcher) = function.launcher()
        && depth > 0
    {
        // SAFETY: the data is CUPTI's, for a call of that launcher.
        unsafe { launcher.follow(data, depth, function.has(ApiFunction::HAS_PER_THREAD_STREAM)) };
    }
    if data.is_exit != 0 {
        leave_call();
    }
}

fn enter_call(function: ApiFunction, correlation: u32) {
    let mut open = OPEN_CALLS.get();
    if open.depth == 0 {
        if function.has(ApiFunction::DESTROYS_CONTEXT)
            && let Some(collector) = Collector::get()
        {
            collector.flush_before_context_ends();
        }
        open.outermost = function.region();
        open.outermost.start();
    }
    let link = correlation::link_of(correlation);
    if function.has(ApiFunction::LAUNCHES) && link != open.last_link {
        open.last_link = link;
        correlation::note_launch(correlation);
        adapter::detail(Detail::LinkSource { link });
    }
    open.depth += 1;
    OPEN_CALLS.set(open);
}

fn leave_call() {
    let mut open = OPEN_CALLS.get();
    if open.depth == 1 {
        open.outermost.end();
    }
    // At depth 0, this is the end of the call that started CUDA, and with it CUPTI.
    open.depth = open.depth.saturating_sub(1);
    OPEN_CALLS.set(open);
}
