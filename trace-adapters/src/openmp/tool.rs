//! Becoming the runtime's tool.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::AtomicU64;

use trace_writer::adapter;

use super::ompt::{ToolData, event};
use super::{callbacks, constructs};
use crate::runtime::scope::Scope;

/// The variable in which `rtrace record` names this library, unless rtrace is to keep out of OpenMP.
const TOOL_VARIABLE: &str = "OMP_TOOL_LIBRARIES";

/// Whether this library is the tool that the environment asks for.
fn is_wanted() -> bool {
    adapter::variable(TOOL_VARIABLE).is_some_and(|tools| tools.ends_with(b"librtrace.so"))
}

/// `ompt_set_callback_t`.
type SetCallback = unsafe extern "C" fn(event: c_int, callback: *const c_void) -> c_int;
/// `ompt_function_lookup_t`, as it is when it is asked for `ompt_set_callback`.
type FunctionLookup = unsafe extern "C" fn(name: *const c_char) -> Option<SetCallback>;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(FunctionLookup, c_int, ToolData) -> c_int,
    finalize: extern "C" fn(ToolData),
    data: AtomicU64,
}

static TOOL: Tool = Tool { initialize, finalize, data: AtomicU64::new(0) };

/// Registers the callbacks. The result is 1 if the runtime is to keep the tool, and otherwise 0.
///
/// # Safety
/// `lookup` is the runtime's.
unsafe extern "C" fn initialize(lookup: FunctionLookup, _device: c_int, _data: ToolData) -> c_int {
    // SAFETY: the caller promises the function, and the name is a C string.
    let Some(set_callback) = (unsafe { lookup(c"ompt_set_callback".as_ptr()) }) else { return 0 };
    // SAFETY: each callback has the type that omp-tools.h gives its event.
    unsafe {
        set_callback(event::PARALLEL_BEGIN, callbacks::parallel_begin as _);
        set_callback(event::PARALLEL_END, callbacks::parallel_end as _);
        set_callback(event::TASK_CREATE, callbacks::task_create as _);
        set_callback(event::TASK_SCHEDULE, callbacks::task_schedule as _);
        set_callback(event::IMPLICIT_TASK, callbacks::implicit_task as _);
        set_callback(event::SYNC_REGION_WAIT, callbacks::sync_region_wait as _);
        set_callback(event::WORK, callbacks::work as _);
        set_callback(event::MUTEX_ACQUIRE, callbacks::mutex_acquire as _);
        set_callback(event::MUTEX_ACQUIRED, callbacks::mutex_acquired as _);
        set_callback(event::NEST_LOCK, callbacks::nest_lock as _);
    }
    constructs::note_runtime_at(lookup as *const () as u64);
    1
}

extern "C" fn finalize(_data: ToolData) {}

/// Gives the runtime its tool. The runtime calls only the first function of this name, so any other gets its turn here.
///
/// # Safety
/// The arguments are the runtime's.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime_name: *const c_char) -> Option<&'static Tool> {
    type StartTool = unsafe extern "C" fn(c_uint, *const c_char) -> Option<&'static Tool>;
    // SAFETY: the next function of this name has this type, and gets what the runtime gave.
    let other_tool = unsafe {
        Scope::NEXT.function::<StartTool>(c"ompt_start_tool").and_then(|start| start(version, runtime_name))
    };
    if other_tool.is_some() || !is_wanted() {
        return other_tool;
    }
    // The runtime takes one tool. Given none it loads Archer, without which the sanitizer reports false races.
    if adapter::has_thread_sanitizer() {
        let reason = "OpenMP constructs are not recorded, since ThreadSanitizer needs the runtime's one tool";
        adapter::advise(adapter::Topic::OpenMp, reason);
        return None;
    }
    Some(&TOOL)
}
