//! What the writer knows of CUDA. It links nothing of it.
#![allow(unsafe_code)]

pub mod regions;
pub mod search;

/// The driver's library.
pub const DRIVER: &str = "libcuda.so.1";
