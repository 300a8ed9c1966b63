//! Accelerators. The adapters link no CUDA, NCCL or OpenCL, and their few constants are tested against the real headers.

mod cupti;
mod nccl;
mod nvtx;
pub mod opencl;
