//! What is known of each of the functions of CUDA's runtime and driver.

use std::sync::Mutex;

use trace_core::Paradigm;
use trace_core::model::meaning::device_call;
use trace_writer::Region;
use trace_writer::adapter::{self, IdTable, ProcessLocal, lock};

use super::launches::Launcher;
use crate::runtime::c_text::CText;

/// Frameworks make these calls around every launch, or in a loop while they wait. They do no work, and would bury
/// the calls that do. Getters that may load code or start a context are not among them.
const QUIET_CALLS: &[&str] = &[
    "__cudaPopCallConfiguration",
    "__cudaPushCallConfiguration",
    "cuCtxGetApiVersion",
    "cuCtxGetCurrent",
    "cuCtxGetDevice",
    "cuCtxGetId",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDevicePrimaryCtxGetState",
    "cuDriverGetVersion",
    "cuEventQuery",
    "cuFuncGetAttribute",
    "cuGetProcAddress",
    "cuKernelGetAttribute",
    "cuKernelGetName",
    "cuPointerGetAttribute",
    "cuPointerGetAttributes",
    "cuStreamGetCaptureInfo",
    "cuStreamGetCtx",
    "cuStreamGetFlags",
    "cuStreamGetId",
    "cuStreamGetPriority",
    "cuStreamIsCapturing",
    "cuStreamQuery",
    "cuThreadExchangeStreamCaptureMode",
    "cudaDeviceGetAttribute",
    "cudaDriverGetVersion",
    "cudaEventQuery",
    "cudaGetDevice",
    "cudaGetDeviceCount",
    "cudaGetDriverEntryPoint",
    "cudaGetDriverEntryPointByVersion",
    "cudaGetLastError",
    "cudaPeekAtLastError",
    "cudaPointerGetAttributes",
    "cudaStreamGetCaptureInfo",
    "cudaStreamGetFlags",
    "cudaStreamGetId",
    "cudaStreamGetPriority",
    "cudaStreamIsCapturing",
    "cudaStreamQuery",
    "cudaThreadExchangeStreamCaptureMode",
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
pub struct ApiFunction(u64);

impl ApiFunction {
    pub const LAUNCHES: u64 = 1 << 32;
    pub const DESTROYS_CONTEXT: u64 = 1 << 33;
    /// A null stream means the calling thread's own default stream.
    pub const HAS_PER_THREAD_STREAM: u64 = 1 << 34;
    /// Set for every function, since the table cannot hold 0.
    const IS_KNOWN: u64 = 1 << 35;
    /// The bits from here on have the function's index in [`Launcher::ALL`] plus one, or 0.
    const LAUNCHER_SHIFT: u32 = 40;

    pub fn of(domain: u32, callback_id: u32, symbol: CText) -> Self {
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
        let region = adapter::region_of(name.as_bytes(), device_call(Paradigm::Cuda, name));
        let mut bits = Self::IS_KNOWN | adapter::id_from_region(region);
        if let Some(index) = Launcher::ALL.iter().position(|launcher| launcher.name == name) {
            bits |= (index as u64 + 1) << Self::LAUNCHER_SHIFT;
        }
        if symbol.contains("_ptsz") {
            bits |= Self::HAS_PER_THREAD_STREAM;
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

    pub fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    pub fn region(self) -> Region {
        adapter::region_from_id(self.0)
    }

    /// How the function launches a kernel or a graph, if it does.
    pub fn launcher(self) -> Option<&'static Launcher> {
        let index = (self.0 >> Self::LAUNCHER_SHIFT).checked_sub(1)?;
        Launcher::ALL.get(index as usize)
    }
}

/// Whether the function with this symbol is to have no callbacks.
pub fn is_quiet(symbol: &str) -> bool {
    QUIET_CALLS.contains(&name_in_source(symbol))
}

/// What the program's source calls a function: `cuMemcpyHtoD` for `cuMemcpyHtoD_v2_ptds`.
fn name_in_source(symbol: &str) -> &str {
    let suffix_starts = ["_v", "_pt"].into_iter().filter_map(|suffix| symbol.find(suffix));
    &symbol[..suffix_starts.min().unwrap_or(symbol.len())]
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
