//! The versions of NCCL's profiler interface: 4 from NCCL 2.27, 5 from 2.28 and 6 from 2.29.
//!
//! Version 4 tells of a collective only with its plan. Version 5 also tells of each call as the program makes it, and
//! version 6 adds only events that are not asked for here. NCCL takes the newest that it knows.

use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::Mode;
use trace_writer::adapter::options::Adapter;
use trace_writer::adapter::{self, Switch};

use super::collectives::{Call, Member, Numbering};
use super::kernels::{self, Launch};
use crate::runtime::c_text::CText;

const NCCL: &Adapter = Adapter::by_key("nccl");

/// `ncclResult_t`.
type Status = c_int;
const SUCCESS: Status = 0;

// The types of event. Each is also a bit in the mask by which a plugin asks for events.
/// `ncclProfileGroup`, which despite its name begins a plan.
const PLAN: u64 = 1 << 0;
/// `ncclProfileColl`.
const COLLECTIVE_IN_PLAN: u64 = 1 << 1;
/// `ncclProfileGroupApi`.
const GROUP: u64 = 1 << 8;
/// `ncclProfileCollApi`.
const CALL: u64 = 1 << 9;
/// `ncclProfileKernelLaunch`.
const KERNEL_LAUNCH: u64 = 1 << 11;

/// What NCCL keeps for the plugin with each communicator. It is never freed, since CUDA's thread may tell of a plan late.
type Context = Option<&'static Member>;

/// `ncclProfilerEventDescr_v4_t` and its successors. `Type` is the integer of the first field.
#[repr(C)]
struct Event<'a, Type> {
    event_type: Type,
    /// The handle that the plugin gave for the event's parent.
    parent: u64,
    rank: c_int,
    arguments: Arguments<'a>,
}

#[repr(C)]
union Arguments<'a> {
    call: CallArguments<'a>,
    in_plan: PlanArguments<'a>,
}

/// The member `collApi`.
#[repr(C)]
#[derive(Clone, Copy)]
struct CallArguments<'a> {
    function: CText<'a>,
    count: u64,
    datatype: CText<'a>,
    root: c_int,
    stream: u64,
    is_captured: bool,
}

/// The start of the member `coll`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PlanArguments<'a> {
    /// How many calls of this function the communicator has had.
    earlier_calls: u64,
    function: CText<'a>,
    buffers: [usize; 2],
    count: u64,
    root: c_int,
    datatype: CText<'a>,
}

/// `ncclProfiler_v4_t` and its successors.
#[repr(C)]
struct Plugin<Init, Type: 'static> {
    name: Option<&'static u8>,
    init: Init,
    start_event: unsafe extern "C" fn(Context, handle: &mut u64, &Event<Type>) -> Status,
    stop_event: extern "C" fn(handle: u64) -> Status,
    record_state: extern "C" fn(handle: u64, state: c_int, arguments: usize) -> Status,
    finalize: extern "C" fn(Context) -> Status,
}

type InitV4 =
    unsafe extern "C" fn(*mut Context, *mut c_int, CText, u64, c_int, c_int, c_int, usize) -> Status;
type InitV5 =
    unsafe extern "C" fn(*mut Context, u64, *mut c_int, CText, c_int, c_int, c_int, usize) -> Status;

impl<Init, Type> Plugin<Init, Type> {
    const fn new(
        init: Init,
        start_event: unsafe extern "C" fn(Context, &mut u64, &Event<Type>) -> Status,
    ) -> Self {
        const NAME: &CStr = c"rtrace";
        Self { name: NAME.to_bytes_with_nul().first(), init, start_event, stop_event, record_state, finalize }
    }
}

#[unsafe(export_name = "ncclProfiler_v4")]
static VERSION_4: Plugin<InitV4, u8> = Plugin::new(init_v4, start_event_v4);
#[unsafe(export_name = "ncclProfiler_v5")]
static VERSION_5: Plugin<InitV5, u64> = Plugin::new(init_v5, start_event_v5);
#[unsafe(export_name = "ncclProfiler_v6")]
static VERSION_6: Plugin<InitV5, u64> = Plugin::new(init_v5, start_event_v5);

/// # Safety
/// The caller is NCCL.
unsafe extern "C" fn init_v4(
    context: *mut Context,
    mask: *mut c_int,
    name: CText,
    key: u64,
    _hosts: c_int,
    size: c_int,
    rank: c_int,
    _log: usize,
) -> Status {
    // SAFETY: the caller promises the pointers.
    unsafe { give(context, mask, new_member(key, name, rank, size), PLAN | COLLECTIVE_IN_PLAN) }
}

/// # Safety
/// The caller is NCCL.
unsafe extern "C" fn init_v5(
    context: *mut Context,
    key: u64,
    mask: *mut c_int,
    name: CText,
    _hosts: c_int,
    size: c_int,
    rank: c_int,
    _log: usize,
) -> Status {
    let events = PLAN | COLLECTIVE_IN_PLAN | GROUP | CALL | KERNEL_LAUNCH;
    // SAFETY: the caller promises the pointers.
    unsafe { give(context, mask, new_member(key, name, rank, size), events) }
}

/// The member for a new communicator, unless the options leave NCCL alone.
fn new_member(key: u64, name: CText, rank: c_int, size: c_int) -> Context {
    let config = adapter::config()?;
    if config.mode() == Mode::Off || NCCL.switch(config) == Switch::Off {
        return None;
    }
    adapter::within_guest(|_| {
        let member = Member::define(key, name.bytes_or(c""), rank.try_into().ok()?, size.try_into().ok()?)?;
        Some(&*Box::leak(Box::new(member)))
    })?
}

/// Gives NCCL a communicator's context, and asks for these events if there is one.
///
/// # Safety
/// The pointers are those that NCCL has given to `init`.
unsafe fn give(context: *mut Context, mask: *mut c_int, member: Context, events: u64) -> Status {
    // SAFETY: the caller promises the pointer.
    unsafe { context.write(member) };
    if member.is_some() {
        // SAFETY: the mask is a variable that all communicators share, and that NCCL reads atomically.
        unsafe { AtomicI32::from_ptr(mask) }.store(events as c_int, Relaxed);
    }
    SUCCESS
}

/// # Safety
/// The caller is NCCL.
unsafe extern "C" fn start_event_v4(context: Context, handle: &mut u64, event: &Event<u8>) -> Status {
    *handle = 0;
    let Some(member) = context else { return SUCCESS };
    match event.event_type.into() {
        PLAN => kernels::begin_plan(),
        // SAFETY: the type says which field of the union is in use.
        COLLECTIVE_IN_PLAN => enqueue_from_plan(member, unsafe { event.arguments.in_plan }),
        _ => {}
    }
    SUCCESS
}

fn enqueue_from_plan(member: &Member, arguments: PlanArguments) {
    let launch = kernels::launch_of_plan();
    if launch == Launch::TakenBack {
        member.has_graphs.store(true, Relaxed);
    }
    // NCCL does not count a graph's collectives, and tells of them as it captures or as the graph runs.
    if member.has_graphs.load(Relaxed) && !matches!(launch, Launch::Made(_)) {
        return;
    }
    let PlanArguments { function, count, datatype, root, earlier_calls, .. } = arguments;
    let call = Call { function: function.bytes(), count, datatype: datatype.bytes(), root };
    let detail = member.enqueue(&call, Numbering::ByFunction(earlier_calls));
    if let (Some(detail), Launch::Made(link)) = (detail, launch) {
        kernels::add_to_kernel(link, detail);
    }
}

/// # Safety
/// The caller is NCCL.
unsafe extern "C" fn start_event_v5(context: Context, handle: &mut u64, event: &Event<u64>) -> Status {
    *handle = 0;
    let Some(member) = context else { return SUCCESS };
    match event.event_type {
        GROUP => kernels::begin_group(member.id),
        // SAFETY: the type says which field of the union is in use.
        CALL => *handle = enqueue_call(member, unsafe { event.arguments.call }),
        KERNEL_LAUNCH => kernels::expect_launch(member.id),
        PLAN => kernels::begin_plan(),
        COLLECTIVE_IN_PLAN => {
            if let Launch::Made(link) = kernels::launch_of_plan() {
                kernels::move_to_kernel(link, event.parent);
            }
        }
        _ => {}
    }
    SUCCESS
}

/// Returns the call's handle, or 0.
fn enqueue_call(member: &Member, arguments: CallArguments) -> u64 {
    let CallArguments { function, count, datatype, root, stream, is_captured } = arguments;
    // A captured call runs only when its graph does, and as often. Every member captures the same calls.
    if is_captured {
        kernels::forget_earlier_groups(member.id);
        return 0;
    }
    let call = Call { function: function.bytes(), count, datatype: datatype.bytes(), root };
    match member.enqueue(&call, Numbering::InOrder) {
        Some(detail) => kernels::add_call(member.id, stream, detail),
        None => 0,
    }
}

extern "C" fn stop_event(_handle: u64) -> Status {
    SUCCESS
}

extern "C" fn record_state(_handle: u64, _state: c_int, _arguments: usize) -> Status {
    SUCCESS
}

extern "C" fn finalize(_: Context) -> Status {
    SUCCESS
}
