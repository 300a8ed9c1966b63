//! The program's calls into CUDA's runtime and driver.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Mutex;

use trace_core::model::meaning::device_call;
use trace_core::{Detail, Paradigm};
use trace_writer::Region;
use trace_writer::adapter::{self, IdTable, ProcessLocal, lock};

use super::api::{API_DOMAINS, CallbackData};
use super::{collector, correlation};
use crate::runtime::c_text::CText;

/// Frameworks make these calls around every launch. They do no work, and would bury those that do.
const TRIVIAL_CALLS: [&str; 9] = [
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
/// A call that gives the device work has one of these in its name.
const PARTS_OF_LAUNCHING_CALLS: [&str; 3] = ["Launch", "Memcpy", "Memset"];
const CONTEXT_DESTROYING_CALLS: [&str; 3] = ["cudaDeviceReset", "cuCtxDestroy", "cuDevicePrimaryCtxReset"];

/// From a domain and a callback's id, in 32 bits each, to their [`ApiFunction`].
static FUNCTIONS: IdTable = IdTable::new();
/// Held while writing to [`FUNCTIONS`].
static ADDING_FUNCTION: ProcessLocal<Mutex<()>> = ProcessLocal::new();

/// What is known of one of CUDA's functions: its region in the low 32 bits, and flags above those.
#[derive(Clone, Copy)]
struct ApiFunction(u64);

impl ApiFunction {
    const IS_SHOWN: u64 = 1 << 32;
    const LAUNCHES: u64 = 1 << 33;
    const DESTROYS_CONTEXT: u64 = 1 << 34;
    /// Set for every function, since the table cannot hold 0.
    const IS_KNOWN: u64 = 1 << 35;

    fn of(domain: u32, callback_id: u32, symbol: CText) -> Self {
        let key = u64::from(domain) << 32 | u64::from(callback_id);
        match FUNCTIONS.get(key) {
            Some(bits) => Self(bits),
            None => Self::add(key, symbol.bytes()),
        }
    }

    #[cold]
    fn add(key: u64, symbol: &[u8]) -> Self {
        let symbol = String::from_utf8_lossy(symbol);
        let name = name_in_source(&symbol);
        let mut bits = Self::IS_KNOWN;
        if !TRIVIAL_CALLS.contains(&name) {
            let region = adapter::region_of(name.as_bytes(), device_call(Paradigm::Cuda, name));
            bits |= Self::IS_SHOWN | adapter::id_from_region(region);
        }
        if PARTS_OF_LAUNCHING_CALLS.iter().any(|part| name.contains(part)) {
            bits |= Self::LAUNCHES;
        }
        if CONTEXT_DESTROYING_CALLS.contains(&name) {
            bits |= Self::DESTROYS_CONTEXT;
        }
        if let Some(_adding) = ADDING_FUNCTION.get_or_init(Mutex::default).map(lock) {
            FUNCTIONS.set(key, bits);
        }
        Self(bits)
    }

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    /// The function's region, if its calls are shown.
    fn region(self) -> Option<Region> {
        self.has(Self::IS_SHOWN).then(|| adapter::region_from_id(self.0))
    }
}

/// What the program's source calls a function: `cuMemcpyHtoD` for `cuMemcpyHtoD_v2_ptds`.
fn name_in_source(symbol: &str) -> &str {
    let suffix_starts = ["_v", "_pt"].into_iter().filter_map(|suffix| symbol.find(suffix));
    &symbol[..suffix_starts.min().unwrap_or(symbol.len())]
}

/// The calls into CUDA that one thread is in.
#[derive(Clone, Copy)]
struct OpenCalls {
    depth: u32,
    /// The region of the outermost call, if that is shown.
    outermost: Option<Region>,
    /// The link of the thread's last launch. The runtime's call and the driver's within it have the same one.
    last_link: u64,
}

thread_local! {
    static OPEN_CALLS: Cell<OpenCalls> = const { Cell::new(OpenCalls { depth: 0, outermost: None, last_link: 0 }) };
}

/// Whether the calling thread is inside one of CUDA's functions.
pub fn is_in_call() -> bool {
    OPEN_CALLS.get().depth > 0
}

/// Records the outermost call on a thread. The driver calls that the runtime makes are part of it.
///
/// # Safety
/// The caller is CUPTI.
pub unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, callback_id: u32, data: *const c_void) {
    if !API_DOMAINS.contains(&domain) {
        return;
    }
    // SAFETY: in these domains, CUPTI's data has this type.
    let data = unsafe { &*data.cast::<CallbackData>() };
    if data.function.is_null() {
        return;
    }
    if data.is_exit != 0 {
        leave_call();
    } else {
        enter_call(ApiFunction::of(domain, callback_id, data.function), data.correlation);
    }
}

fn enter_call(function: ApiFunction, correlation: u32) {
    let mut open = OPEN_CALLS.get();
    if open.depth == 0 {
        if function.has(ApiFunction::DESTROYS_CONTEXT) {
            collector::flush_complete();
        }
        open.outermost = function.region();
        if let Some(region) = open.outermost {
            region.start();
        }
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
    if open.depth == 1
        && let Some(region) = open.outermost
    {
        region.end();
    }
    // At depth 0, this is the end of the call that started CUDA, and with it CUPTI.
    open.depth = open.depth.saturating_sub(1);
    OPEN_CALLS.set(open);
}

#[cfg(test)]
mod tests {
    use super::name_in_source;

    #[test]
    fn a_function_loses_its_version_and_its_per_thread_suffix() {
        assert_eq!(name_in_source("cuMemcpyHtoD_v2_ptds"), "cuMemcpyHtoD");
        assert_eq!(name_in_source("cuLaunchKernel_ptsz"), "cuLaunchKernel");
        assert_eq!(name_in_source("__cudaPopCallConfiguration"), "__cudaPopCallConfiguration");
    }
}
