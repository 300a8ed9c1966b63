//! The functions that stand behind NVTX's own. Each is generic over the way in which its message is given.

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::Mutex;

use trace_writer::Region;
use trace_writer::adapter::{self, PerThread, ProcessLocal, SideTrack, lock};

use super::messages::{Attributes, Message};
use super::names;
use super::payloads::{self, Payload};

/// The handle of a domain or a registered string. It holds the id of that name, and so needs no table.
type Handle = u64;

const DEFAULT_DOMAIN: Handle = 0;
/// What NVTX's push and pop give for an error, in place of a level of nesting.
const FAILED: c_int = -1;

/// One domain's pushed ranges on one thread.
struct RangeStack {
    domain: Handle,
    /// The track that the ranges go to, unless that is the thread's own.
    own_track: Option<SideTrack>,
    /// The open ranges, outermost first. One that a pause or the filter has left out has no region.
    open: Vec<Option<Region>>,
}

static STACKS: PerThread<Vec<RangeStack>> = PerThread::new();

/// The names that threads have been given, by the kernel's ids. Their domains' tracks are named after them.
static THREAD_NAMES: ProcessLocal<Mutex<HashMap<u64, String>>> = ProcessLocal::new();

/// A track for the calling thread's ranges in a domain, unless that domain has no name.
fn new_domain_track(domain: Handle) -> Option<SideTrack> {
    let domain_name = adapter::text_of(adapter::region_from_id(domain))?;
    let given_name = THREAD_NAMES.get().and_then(|names| lock(names).get(&adapter::thread_id()).cloned());
    let thread_name = given_name.unwrap_or_else(adapter::default_thread_name);
    Some(SideTrack::new(format!("{thread_name}: {domain_name}").as_bytes()))
}

/// Runs `act` on the calling thread's stack of a domain. It fails in a signal handler that interrupts another use.
fn with_stack(domain: Handle, act: impl FnOnce(&mut RangeStack) -> c_int) -> c_int {
    let level = STACKS.with(|stacks| {
        let index = match stacks.iter().position(|stack| stack.domain == domain) {
            Some(index) => index,
            None => {
                stacks.push(RangeStack { domain, own_track: new_domain_track(domain), open: Vec::new() });
                stacks.len() - 1
            }
        };
        act(&mut stacks[index])
    });
    level.unwrap_or(FAILED)
}

/// Begins a nested range, and gives its level from 0.
pub extern "C" fn domain_push<M: Message>(domain: Handle, message: M) -> c_int {
    let label = message.label(domain);
    with_stack(domain, |stack| {
        let level = stack.open.len() as c_int;
        let needs_leave = match &mut stack.own_track {
            Some(track) => trace_writer::is_recording() && track.enter(label.region, label.attributes()),
            // The writer itself leaves a pause out of a thread's own track.
            None => {
                label.region.start();
                for &attribute in label.attributes() {
                    adapter::detail(attribute);
                }
                true
            }
        };
        stack.open.push(needs_leave.then_some(label.region));
        level
    })
}

/// Ends the innermost nested range, and gives its level.
pub extern "C" fn domain_pop(domain: Handle) -> c_int {
    with_stack(domain, |stack| {
        let Some(popped) = stack.open.pop() else { return FAILED };
        if let Some(region) = popped {
            match &mut stack.own_track {
                Some(track) => track.leave(region),
                None => region.end(),
            }
        }
        stack.open.len() as c_int
    })
}

pub extern "C" fn push<M: Message>(message: M) -> c_int {
    domain_push(DEFAULT_DOMAIN, message)
}

pub extern "C" fn pop() -> c_int {
    domain_pop(DEFAULT_DOMAIN)
}

pub extern "C" fn mark<M: Message>(message: M) {
    message.mark_name(DEFAULT_DOMAIN).mark();
}

pub extern "C" fn domain_mark(domain: Handle, message: Attributes) {
    message.mark_name(domain).mark();
}

pub extern "C" fn start<M: Message>(message: M) -> u64 {
    domain_start(DEFAULT_DOMAIN, message)
}

/// Begins a range that need not nest, and gives the id that ends it.
pub extern "C" fn domain_start<M: Message>(domain: Handle, message: M) -> u64 {
    let label = message.label(domain);
    adapter::begin_async_with(label.region, label.attributes())
}

pub extern "C" fn end(range: u64) {
    adapter::end_async(range);
}

pub extern "C" fn domain_end(_domain: Handle, range: u64) {
    end(range);
}

pub extern "C" fn create_domain<M: Message>(name: M) -> Handle {
    adapter::id_from_region(name.with_bytes(adapter::region))
}

pub extern "C" fn register_string<M: Message>(_domain: Handle, string: M) -> Handle {
    string.with_bytes(names::register)
}

pub extern "C" fn name_thread<M: Message>(given_id: u32, name: M) {
    // NVTX asks for the kernel's id, and many programs pass `pthread_self`.
    // SAFETY: the call takes no argument and cannot fail.
    let is_pthread_self = given_id == unsafe { libc::pthread_self() } as u32;
    let system_id = if is_pthread_self { adapter::thread_id() } else { given_id.into() };
    name.with_bytes(|name| {
        adapter::name_thread(system_id, name);
        if let Some(names) = THREAD_NAMES.get_or_init(Mutex::default) {
            lock(names).insert(system_id, String::from_utf8_lossy(name).into());
        }
    });
}

/// # Safety
/// The arguments are those of `nvtxMarkPayload`.
pub unsafe extern "C" fn payload_mark(domain: Handle, first: *const Payload, count: usize) {
    // SAFETY: the caller promises the payloads.
    unsafe { payloads::name_in(domain, first, count) }.mark_name(domain).mark();
}

/// # Safety
/// The arguments are those of `nvtxRangePushPayload`.
pub unsafe extern "C" fn payload_push(domain: Handle, first: *const Payload, count: usize) -> c_int {
    // SAFETY: the caller promises the payloads.
    domain_push(domain, unsafe { payloads::name_in(domain, first, count) })
}

pub extern "C" fn payload_pop(domain: Handle, _first: *const Payload, _count: usize) -> c_int {
    domain_pop(domain)
}

/// # Safety
/// The arguments are those of `nvtxRangeStartPayload`.
pub unsafe extern "C" fn payload_start(domain: Handle, first: *const Payload, count: usize) -> u64 {
    // SAFETY: the caller promises the payloads.
    domain_start(domain, unsafe { payloads::name_in(domain, first, count) })
}

pub extern "C" fn payload_end(_domain: Handle, range: u64, _first: *const Payload, _count: usize) {
    end(range);
}

pub extern "C" fn is_domain_enabled(_domain: Handle) -> u8 {
    1
}
