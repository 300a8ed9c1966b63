//! The program's calls into CUDA's runtime and driver.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::{Category, Detail};
use trace_writer::Region;
use trace_writer::adapter::{self, IdTable, ProcessLocal, lock};

/// `CUPTI_CB_DOMAIN_DRIVER_API` and `CUPTI_CB_DOMAIN_RUNTIME_API`.
pub const DOMAINS: [u32; 2] = [1, 2];

/// `CUpti_CallbackData`.
#[repr(C)]
pub struct CallbackData {
    is_exit: u32,
    function: *const c_char,
    unused: [usize; 6],
    correlation: u32,
}
const _: () = assert!(std::mem::offset_of!(CallbackData, correlation) == 64);

/// Frameworks make these calls around every launch. They do no work, and would bury those that do.
const TRIVIAL: [&str; 9] = [
    "cudaGetDevice",
    "cudaGetLastError",
    "cudaPeekAtLastError",
    "cuCtxGetCurrent",
    "cuCtxGetDevice",
    "cuGetProcAddress",
    "cuDeviceGetAttribute",
    "__cudaPushCallConfiguration",
    "__cudaPopCallConfiguration",
];

/// From a domain and a callback's id to its region, with these flags.
static KNOWN: IdTable = IdTable::new();
const SHOWN: u64 = 1 << 32;
const LAUNCHES: u64 = 1 << 33;
const DESTROYS: u64 = 1 << 34;
const MET: u64 = 1 << 35;

/// The correlation ids of the first launch after each pause and each resume.
static PAUSES: ProcessLocal<Mutex<Vec<u32>>> = ProcessLocal::new();
static WAS_PAUSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How deep the thread is in CUDA's calls; the outermost, if it is shown; and its latest link.
    static OPEN: Cell<(u32, Option<Region>, u64)> = const { Cell::new((0, None, 0)) };
}

pub fn is_in_call() -> bool {
    OPEN.get().0 > 0
}

/// The link between the call and the work that have this correlation id.
pub fn link_of(correlation: u32) -> u64 {
    u64::from(correlation) << 1
}

/// Whether the call with this id was made during a pause.
pub fn was_paused(correlation: u32) -> bool {
    PAUSES.get().is_some_and(|pauses| lock(pauses).partition_point(|&first| first <= correlation) % 2 == 1)
}

fn note_pause(correlation: u32) {
    let paused = adapter::is_paused();
    if paused != WAS_PAUSED.load(Relaxed)
        && let Some(mut pauses) = PAUSES.get_or_init(Mutex::default).map(lock)
        && paused != WAS_PAUSED.swap(paused, Relaxed)
    {
        let first = pauses.last().map_or(correlation, |&last| last.max(correlation));
        pauses.push(first);
    }
}

#[cold]
fn learn(key: u64, function: &[u8]) -> u64 {
    static LEARNING: ProcessLocal<Mutex<()>> = ProcessLocal::new();
    let name = String::from_utf8_lossy(function);
    // `cuMemcpyHtoD_v2_ptds` is `cuMemcpyHtoD` in the program's source.
    let name = ["_v", "_pt"]
        .iter()
        .filter_map(|suffix| name.find(suffix))
        .min()
        .map_or(&name[..], |end| &name[..end]);
    let shown = if TRIVIAL.contains(&name) {
        0
    } else {
        SHOWN | adapter::id_from_region(adapter::region_of(name.as_bytes(), Category::DeviceApi))
    };
    let launches = ["Launch", "Memcpy", "Memset"].iter().any(|part| name.contains(part));
    let destroys = ["cudaDeviceReset", "cuCtxDestroy", "cuDevicePrimaryCtxReset"].contains(&name);
    let known = MET | shown | if launches { LAUNCHES } else { 0 } | if destroys { DESTROYS } else { 0 };
    if let Some(_held) = LEARNING.get_or_init(Mutex::default).map(lock) {
        KNOWN.set(key, known);
    }
    known
}

/// Records the outermost call on a thread. The driver calls that the runtime makes are part of it.
///
/// # Safety
/// It is called by CUPTI.
pub unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, id: u32, data: &CallbackData) {
    if !DOMAINS.contains(&domain) || data.function.is_null() {
        return;
    }
    let (depth, mut outermost, mut link) = OPEN.get();
    if data.is_exit != 0 {
        // At depth 0, this is the call that started CUDA, and with it CUPTI.
        outermost.filter(|_| depth == 1).into_iter().for_each(Region::end);
        return OPEN.set((depth.saturating_sub(1), outermost, link));
    }
    let key = u64::from(domain) << 32 | u64::from(id);
    // SAFETY: CUPTI gives the function's name as a C string.
    let known =
        KNOWN.get(key).unwrap_or_else(|| learn(key, unsafe { CStr::from_ptr(data.function) }.to_bytes()));
    if depth == 0 {
        if known & DESTROYS != 0 {
            super::flush();
        }
        outermost = (known & SHOWN != 0).then(|| adapter::region_from_id(known));
        outermost.into_iter().for_each(Region::start);
    }
    if known & LAUNCHES != 0 && link != link_of(data.correlation) {
        link = link_of(data.correlation);
        note_pause(data.correlation);
        adapter::detail(Detail::LinkSource { link });
    }
    OPEN.set((depth + 1, outermost, link));
}
