//! The table of adapters: one row for each runtime that `librtrace` can follow.
//!
//! A row gives its adapter all of these:
//!
//! - the option `KEY=auto|off` in `RTRACE`, and the flag `--KEY` of `rtrace record`;
//! - the environment variable through which the runtime loads `librtrace`, on this host and on others;
//! - a line in `rtrace doctor`;
//! - a mention in the message for a run that recorded nothing;
//! - the right to export its entry points, which a test compares with the built library.

use super::general::{CUDA_GRAPHS, LIBOMP, SYNC_CLOCKS};
use super::settings::{Config, Switch};
use super::spec::OptionSpec;

/// Every adapter, in the order of `rtrace record --help` and `rtrace doctor`.
pub static ADAPTERS: &[Adapter] = &[
    Adapter {
        key: "mpi",
        name: "MPI",
        loading: Loading::Imports,
        entry_symbols: &[],
        probe: Probe::MpiLauncher,
        explicit_help: None,
        extra_options: &[SYNC_CLOCKS],
    },
    Adapter {
        key: "openmp",
        name: "OpenMP",
        loading: Loading::ToolVariable { variable: "OMP_TOOL_LIBRARIES", legacy: None },
        entry_symbols: &["ompt_start_tool"],
        probe: Probe::Libomp,
        explicit_help: None,
        extra_options: &[LIBOMP],
    },
    Adapter {
        key: "kokkos",
        name: "Kokkos",
        loading: Loading::ToolVariable {
            variable: "KOKKOS_TOOLS_LIBS",
            legacy: Some(LegacyVariable { variable: "KOKKOS_PROFILE_LIBRARY", replaced_in: "3.7" }),
        },
        entry_symbols: &[
            "kokkosp_begin_deep_copy",
            "kokkosp_begin_fence",
            "kokkosp_begin_parallel_for",
            "kokkosp_begin_parallel_reduce",
            "kokkosp_begin_parallel_scan",
            "kokkosp_create_profile_section",
            "kokkosp_destroy_profile_section",
            "kokkosp_end_deep_copy",
            "kokkosp_end_fence",
            "kokkosp_end_parallel_for",
            "kokkosp_end_parallel_reduce",
            "kokkosp_end_parallel_scan",
            "kokkosp_pop_profile_region",
            "kokkosp_profile_event",
            "kokkosp_push_profile_region",
            "kokkosp_request_tool_settings",
            "kokkosp_start_profile_section",
            "kokkosp_stop_profile_section",
        ],
        probe: Probe::Ready("kernels, regions, fences and deep copies"),
        explicit_help: Some("Also reach a Kokkos before 3.7 that is linked statically"),
        extra_options: &[],
    },
    Adapter {
        key: "cuda",
        name: "CUDA",
        loading: Loading::ToolVariable { variable: "CUDA_INJECTION64_PATH", legacy: None },
        entry_symbols: &["InitializeInjection"],
        probe: Probe::CudaDriverAndCupti,
        explicit_help: Some("Say so if CUDA cannot be recorded"),
        extra_options: &[CUDA_GRAPHS],
    },
    Adapter {
        key: "nccl",
        name: "NCCL",
        loading: Loading::ToolVariable { variable: "NCCL_PROFILER_PLUGIN", legacy: None },
        entry_symbols: &["ncclProfiler_v4", "ncclProfiler_v5", "ncclProfiler_v6"],
        probe: Probe::Ready("the collectives of NCCL 2.27 or later, with their kernels if CUDA is recorded"),
        explicit_help: None,
        extra_options: &[],
    },
    Adapter {
        key: "nvtx",
        name: "NVTX",
        loading: Loading::ToolVariable { variable: "NVTX_INJECTION64_PATH", legacy: None },
        entry_symbols: &["InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"],
        probe: Probe::Ready("ranges, marks and thread names. It needs no GPU"),
        explicit_help: None,
        extra_options: &[],
    },
    Adapter {
        key: "opencl",
        name: "OpenCL",
        loading: Loading::ToolList { variable: "OPENCL_LAYERS", separator: b':' },
        entry_symbols: &["clDeinitLayer", "clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties"],
        probe: Probe::OpenClLoader,
        explicit_help: None,
        extra_options: &[],
    },
    Adapter {
        key: "io",
        name: "files",
        loading: Loading::Imports,
        entry_symbols: &[],
        probe: Probe::Ready("POSIX calls, stdio, C++ streams and Fortran units"),
        explicit_help: None,
        extra_options: &[],
    },
    Adapter {
        key: "locks",
        name: "locks",
        loading: Loading::Imports,
        entry_symbols: &[],
        probe: Probe::Ready(
            "waits for mutexes, read-write locks, condition variables, barriers, semaphores and joins",
        ),
        explicit_help: None,
        extra_options: &[],
    },
];

/// What the options and the `rtrace` command need to know of one adapter.
#[derive(Debug)]
pub struct Adapter {
    /// The name of the adapter's option and flag, in lower case.
    pub key: &'static str,
    /// The runtime's name, as messages show it.
    pub name: &'static str,
    /// How `rtrace record` makes the runtime load `librtrace`.
    pub loading: Loading,
    /// The symbols that `librtrace.so` exports for the runtime to find.
    pub entry_symbols: &'static [&'static str],
    /// How `rtrace doctor` learns whether the runtime can be recorded on this host.
    pub probe: Probe,
    /// What the option does when it is given with no value, which means [`Switch::On`], for `--help`.
    /// With `None`, the option must be `auto` or `off`.
    pub explicit_help: Option<&'static str>,
    /// Further options that concern only this runtime. `--help` lists them after the adapter's own.
    pub extra_options: &'static [OptionSpec],
}

/// How a runtime comes to load `librtrace`.
#[derive(Clone, Copy, Debug)]
pub enum Loading {
    /// The runtime loads the one tool that a variable names. If the user has named another, that one stays, with
    /// a warning.
    ToolVariable {
        /// The environment variable.
        variable: &'static str,
        /// The variable that the runtime's old versions read instead.
        legacy: Option<LegacyVariable>,
    },
    /// The runtime loads every tool in a list. `librtrace` goes after the user's tools.
    ToolList {
        /// The environment variable.
        variable: &'static str,
        /// The character between the list's items.
        separator: u8,
    },
    /// `librtrace-mpi` is preloaded, and has each object's imports redirected as that object is loaded.
    Imports,
}

/// A tool variable that new versions of a runtime complain of, and that is set only for [`Switch::On`].
#[derive(Clone, Copy, Debug)]
pub struct LegacyVariable {
    /// The environment variable.
    pub variable: &'static str,
    /// The first version of the runtime that reads the new variable.
    pub replaced_in: &'static str,
}

/// What to look for on a host. `trace-cli/src/launch/probes.rs` does the looking.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// Nothing: the program brings all that is needed. The text says what gets recorded.
    Ready(&'static str),
    /// `mpiexec`, in the search path.
    MpiLauncher,
    /// LLVM's OpenMP runtime.
    Libomp,
    /// NVIDIA's driver, and a CUPTI that suits it.
    CudaDriverAndCupti,
    /// An OpenCL loader that takes layers, and its drivers.
    OpenClLoader,
}

impl Adapter {
    /// The row with this key. Call it for a constant, so that a wrong key fails to compile.
    ///
    /// # Panics
    /// If no row has the key.
    pub const fn by_key(key: &str) -> &'static Self {
        let mut index = 0;
        while index < ADAPTERS.len() {
            if ADAPTERS[index].key.as_bytes().eq_ignore_ascii_case(key.as_bytes()) {
                return &ADAPTERS[index];
            }
            index += 1;
        }
        panic!("no row of ADAPTERS has this key")
    }

    /// What the user has chosen for this adapter.
    pub fn switch(&self, config: &Config) -> Switch {
        config.switches.get(self.key).copied().unwrap_or_default()
    }
}
