//! The `rtrace` command.
//!
//! [`command_line`] names the commands, and each has a file in [`commands`]. They share the flags in [`args`] and
//! print through [`output`]. `launch` runs a program under the tracer.

mod args;
mod command_line;
mod commands;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod mpi_job;
mod output;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::command_line::Command;

fn main() -> ExitCode {
    match Command::parse().run() {
        Ok(status) => status,
        // `rtrace dump RUN | head` is no failure.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
