//! `librtrace`: the C interface, the compiler hooks and the device runtimes' hooks, over one writer.

mod c_api;
mod cupti;
mod functions;
mod heap;
mod naming;
mod nvtx;
mod opencl;
mod symbols;
mod system_heap;
mod unwound;
