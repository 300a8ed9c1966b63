//! Recording each launch of a kernel or a graph as it is made, so that a reader can tell whose work never came.
//!
//! A launch is recorded as its call begins, since under `CUDA_LAUNCH_BLOCKING` a hung kernel's call never ends. It is
//! taken back if the call fails, or only adds a node to a graph that is being captured.

use std::cell::Cell;
use std::ffi::CStr;

use trace_core::text::mix;
use trace_core::{Detail, NameId};
use trace_writer::adapter;

use super::api::CallbackData;
use super::correlation;
use super::kernel_names::Kernel;
use crate::device::nccl;

// The handles `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

/// Where a call's arguments have its stream.
#[derive(Clone, Copy)]
enum StreamPlace {
    /// At this offset in the struct of the arguments.
    Argument(usize),
    /// At this offset in the configuration to which the first argument points.
    Configuration(usize),
}

/// A function that launches a kernel or a graph.
pub struct Launcher {
    pub name: &'static str,
    stream: StreamPlace,
    is_of_graph: bool,
}

/// The launch that a thread is in.
#[derive(Clone, Copy)]
struct OpenLaunch {
    /// How deep in calls into CUDA the launch's outermost call is.
    depth: u32,
    /// The kernel and its link, once a callback has named it.
    named: Option<(Kernel, u64)>,
    is_captured: bool,
}

thread_local! {
    static OPEN_LAUNCH: Cell<Option<OpenLaunch>> = const { Cell::new(None) };
}

/// Notes that the calling thread has made a graph's node. Within a launch, that means that the stream is being captured.
pub fn note_capture() {
    if let Some(launch) = OPEN_LAUNCH.get() {
        OPEN_LAUNCH.set(Some(OpenLaunch { is_captured: true, ..launch }));
    }
}

impl Launcher {
    pub const ALL: &[Self] = &[
        Self::of_kernel("cudaLaunchKernel", StreamPlace::Argument(48)),
        Self::of_kernel("cudaLaunchCooperativeKernel", StreamPlace::Argument(48)),
        Self::of_kernel("cudaLaunchKernelExC", StreamPlace::Configuration(32)),
        Self::of_kernel("cuLaunchKernel", StreamPlace::Argument(40)),
        Self::of_kernel("cuLaunchCooperativeKernel", StreamPlace::Argument(40)),
        Self::of_kernel("cuLaunchKernelEx", StreamPlace::Configuration(32)),
        Self { name: "cudaGraphLaunch", stream: StreamPlace::Argument(8), is_of_graph: true },
        Self { name: "cuGraphLaunch", stream: StreamPlace::Argument(8), is_of_graph: true },
    ];

    const fn of_kernel(name: &'static str, stream: StreamPlace) -> Self {
        Self { name, stream, is_of_graph: false }
    }

    /// Takes the callback before or after a call of this function, which is `depth` deep in calls into CUDA.
    ///
    /// # Safety
    /// `data` is CUPTI's, for a call of this function.
    pub unsafe fn follow(&self, data: &CallbackData, depth: u32, has_per_thread_stream: bool) {
        let mut launch = OPEN_LAUNCH.get().unwrap_or(OpenLaunch { depth, named: None, is_captured: false });
        let is_over = data.is_exit != 0 && depth <= launch.depth;
        // The runtime may learn a kernel's symbol only as it loads the kernel, within the call.
        let has_name = self.is_of_graph || !data.symbol.is_null();
        if launch.named.is_none() && (has_name || is_over) {
            // SAFETY: the caller promises the data.
            launch.named = Some(unsafe { self.record(data, has_per_thread_stream) });
        }
        OPEN_LAUNCH.set(if is_over { None } else { Some(launch) });
        if is_over && let Some((kernel, link)) = launch.named {
            // SAFETY: after a call, the pointer is null or to the call's status.
            let has_failed = unsafe { data.result.as_ref() }.is_some_and(|&status| status != 0);
            if has_failed || launch.is_captured {
                take_back(kernel, link);
            }
        }
    }

    /// Records a launch, and returns its kernel and its link.
    ///
    /// # Safety
    /// `data` is CUPTI's, for a call of this function.
    unsafe fn record(&self, data: &CallbackData, has_per_thread_stream: bool) -> (Kernel, u64) {
        let kernel = if self.is_of_graph {
            Kernel::whole_graph()
        } else if data.symbol.is_null() {
            Kernel::of(None)
        } else {
            // SAFETY: in the launch of a kernel, the symbol is a C string.
            Kernel::of(Some(unsafe { CStr::from_ptr(data.symbol) }))
        };
        let link = correlation::link_of(data.correlation);
        // SAFETY: the caller promises the data.
        let stream = unsafe { self.stream_of(data) }.unwrap_or(0);
        if kernel.is_admitted() {
            let queue = queue_of(stream, data.context_id, has_per_thread_stream);
            adapter::detail(Detail::Launched { name: adapter::name_of(kernel.region()), link, queue });
        }
        if kernel.is_nccl() {
            nccl::note_launch(link, stream);
        }
        (kernel, link)
    }

    /// The handle of a call's stream, unless a pointer on the way to it is null.
    ///
    /// # Safety
    /// `data` is CUPTI's, for a call of this function.
    unsafe fn stream_of(&self, data: &CallbackData) -> Option<u64> {
        if data.arguments.is_null() {
            return None;
        }
        let (holder, offset) = match self.stream {
            StreamPlace::Argument(offset) => (data.arguments, offset),
            StreamPlace::Configuration(offset) => {
                // SAFETY: the function's first argument is a pointer.
                let configuration = unsafe { data.arguments.cast::<*const u8>().read() };
                (configuration, offset)
            }
        };
        // SAFETY: the struct has a stream at this offset.
        if holder.is_null() { None } else { Some(unsafe { holder.add(offset).cast::<u64>().read() }) }
    }
}

fn take_back(kernel: Kernel, link: u64) {
    if kernel.is_admitted() {
        adapter::detail(Detail::Launched { name: NameId::NONE, link, queue: 0 });
    }
    if kernel.is_nccl() {
        nccl::take_launch_back(link);
    }
}

/// A number that launches share only if they are on one stream. A default stream has one handle in every context.
fn queue_of(stream: u64, context_id: u32, has_per_thread_stream: bool) -> u64 {
    let is_own_stream = stream == PER_THREAD_STREAM || (stream == 0 && has_per_thread_stream);
    if is_own_stream {
        let thread = OPEN_LAUNCH.with(|launch| std::ptr::from_ref(launch).addr() as u64);
        mix(thread ^ mix(context_id.into()))
    } else if stream <= LEGACY_STREAM {
        context_id.into()
    } else {
        stream
    }
}
