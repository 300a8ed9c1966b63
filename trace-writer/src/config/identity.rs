//! Who is being recorded: the process and the thread.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};

use trace_core::meta;

use super::launchers::{launcher_rank, launcher_size};
use super::{ancestry, secrets};
use crate::sys::procfs::read_text;
use crate::sys::{threads, time};

/// A number that no other process draws, forked ones included.
pub fn unique_number() -> u64 {
    RandomState::new().hash_one((std::process::id(), time::monotonic_ns()))
}

/// This process's command line, with its secrets masked.
pub fn command_line() -> Vec<String> {
    command_line_of("self")
}

/// The command line of a process, given its id or `self`, with its secrets masked.
pub fn command_line_of(process: impl Display) -> Vec<String> {
    secrets::masked(&ancestry::arguments(process))
}

/// What a trace says of this process, which belongs to `run` and starts recording now.
pub fn describe_process(run: &str) -> meta::Process {
    let now = time::sync_with_real_time();
    meta::Process {
        rank: launcher_rank().unwrap_or(0),
        world_size: launcher_size().unwrap_or(0),
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        started: now.local,
        started_unix_ns: now.reference,
        run: run.into(),
        host: read_text("/proc/sys/kernel/hostname").unwrap_or_default(),
        clock: time::clock_name(),
        command: command_line(),
    }
}

/// The name that the calling thread's track has, until the program gives it another.
pub fn default_thread_name() -> String {
    let id = threads::thread_id();
    match system_thread_name(id) {
        Some(name) => name,
        None if threads::is_main_thread() => "main".into(),
        None => format!("thread {id}"),
    }
}

/// The name that the system has for a thread, unless it is merely the program's.
pub fn system_thread_name(id: u64) -> Option<String> {
    let name = read_text(&format!("/proc/self/task/{id}/comm"))?;
    let program_name = read_text("/proc/self/comm");
    if program_name.as_ref() == Some(&name) { None } else { Some(name) }
}
