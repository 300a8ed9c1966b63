//! Whether the `rtrace record` that this process is under can sample it.
//!
//! A recorder samples its own descendants. A rank that a launcher's daemon has started, on this host or another, is not
//! one of them, and starts a sampler for itself.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::ancestry::Subject;
use super::launchers::{self, process_key};
use crate::sys::environment::variable;

/// Describes a recorder that samples to the processes under it: `PID-START:COMMAND`, with the path of `rtrace`.
pub const SAMPLER_VARIABLE: &str = "RTRACE_SAMPLER";

/// The value of [`SAMPLER_VARIABLE`] that this process, a recorder at the path `command`, gives its program.
pub fn describe_sampler(command: &Path) -> OsString {
    let mut value = OsString::from(process_key(std::process::id()).unwrap_or_default() + ":");
    value.push(command);
    value
}

/// The path of `rtrace`, if this process is a rank that its recorder cannot sample.
pub fn sampler_to_start() -> Option<PathBuf> {
    let value = variable(SAMPLER_VARIABLE)?;
    let (recorder, command) = value.split_at(value.iter().position(|&byte| byte == b':')?);
    if Subject::Own.ancestors().any(|pid| process_key(pid).is_some_and(|key| key.as_bytes() == recorder)) {
        return None;
    }
    // The descendants of a rank are sampled along with it.
    let is_first_of_task = launchers::task()?.generations == 0;
    is_first_of_task.then(|| OsStr::from_bytes(&command[1..]).into())
}

/// The abstract name of the socket on which the sampler that the process `pid` has started listens.
pub fn sampler_socket_name(pid: u32) -> String {
    format!("rtrace-sampler-{}", process_key(pid).unwrap_or_default())
}
