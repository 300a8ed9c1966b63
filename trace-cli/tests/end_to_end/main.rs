//! Compiles small programs, records them, and reads the traces back as a user would.

mod c_interface;
mod commands;
mod deaths;
mod guest;
mod hooks;
#[cfg(feature = "viewer")]
mod pictures;
mod sqlite;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "viewer")]
mod window;
