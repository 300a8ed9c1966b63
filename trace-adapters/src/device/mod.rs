//! Accelerators. The adapters link no CUDA or OpenCL, and their few constants are tested against the real headers.

mod cupti;
mod nvtx;
pub mod opencl;
