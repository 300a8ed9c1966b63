//! `librtrace`: the C interface, the compiler hooks and the runtimes' hooks, over one writer.

mod c_api;
mod cupti;
mod functions;
mod heap;
mod kokkos;
mod libgomp;
mod lines;
mod loaded;
#[cfg(target_arch = "x86_64")]
mod mpi;
mod naming;
mod nvtx;
mod opencl;
mod openmp;
mod places;
mod symbols;
mod system_heap;
mod unload;
mod unwound;
