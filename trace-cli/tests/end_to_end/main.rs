//! Compiles small programs, records them, and reads the traces back as a user would.

mod abi;
mod analyses;
mod annotations;
mod applications;
mod c_interface;
mod commands;
mod counting;
mod cuda;
mod damage;
mod deaths;
mod drop_ins;
mod formats;
mod guest;
mod hooks;
mod instructions;
mod misuse;
mod mpi_calls;
mod mpi_jobs;
mod mpi_profile;
mod opencl;
mod options;
#[cfg(feature = "viewer")]
mod panels;
#[cfg(feature = "viewer")]
mod pictures;
mod ranges;
#[cfg(feature = "viewer")]
mod remote;
mod samples;
mod sqlite;
mod storage;
#[path = "../support/mod.rs"]
mod support;
mod text;
mod threading;
mod time_mode;
#[cfg(feature = "viewer")]
mod window;
