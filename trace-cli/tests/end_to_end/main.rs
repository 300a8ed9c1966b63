//! Compiles small programs, records them, and reads the traces back as a user would.

mod analyses;
mod annotations;
mod applications;
mod c_interface;
mod commands;
mod cuda;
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
#[path = "../support/mod.rs"]
mod support;
mod threading;
mod time_mode;
#[cfg(feature = "viewer")]
mod window;
