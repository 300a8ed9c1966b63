//! What the writer knows of CUDA. It links nothing of it.
#![allow(unsafe_code)]

mod collector;
pub mod driver;
pub mod regions;
pub mod search;
#[cfg(feature = "cudarc")]
pub mod stream_scope;
