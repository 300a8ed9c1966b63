//! Compiles small programs, records them, and reads the traces back as a user would.

mod annotations;
mod c_interface;
mod commands;
mod deaths;
mod drop_ins;
mod guest;
mod hooks;
mod misuse;
mod options;
#[cfg(feature = "viewer")]
mod pictures;
mod samples;
mod sqlite;
#[path = "../support/mod.rs"]
mod support;
mod time_mode;
#[cfg(feature = "viewer")]
mod window;
