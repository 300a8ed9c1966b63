//! Starting a sampler for a rank that its `rtrace record` cannot reach, as on another host.
//!
//! The sampler is the `rtrace` command, run as an orphan, so the program has no new child and gets no SIGCHLD.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use trace_writer::adapter::{self, SAMPLER_VARIABLE};

use super::constructor::on_load;

/// How long the program waits for its sampler to start, and to finish.
const PATIENCE: Duration = Duration::from_secs(5);
/// The status of a child that could not become the sampler.
const STATUS_NOT_STARTED: c_int = 127;

/// The process that has a sampler of its own, or 0. A forked child has another id.
static SAMPLED_PID: AtomicU32 = AtomicU32::new(0);

on_load!(start_sampler_if_needed);

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = finish_sampler;

extern "C" fn start_sampler_if_needed() {
    adapter::as_guest(|_| {
        let Some(command) = adapter::sampler_to_start() else { return };
        // A process keeps its sampler when it calls `exec`.
        if connect_to_sampler().is_ok() || (!adopts_orphans() && start_sampler(&command).is_ok()) {
            SAMPLED_PID.store(std::process::id(), Ordering::Relaxed);
        }
    });
}

/// Waits for the sampler to write its last samples, since a launcher may kill it as soon as the rank has ended.
extern "C" fn finish_sampler() {
    let sampled_pid = SAMPLED_PID.load(Ordering::Relaxed);
    if sampled_pid == 0 || sampled_pid != std::process::id() {
        return;
    }
    adapter::as_guest(|_| {
        let mut socket = connect_to_sampler()?;
        socket.write_all(&[0])?;
        wait_for_close(socket)
    });
}

fn connect_to_sampler() -> io::Result<UnixStream> {
    let name = adapter::sampler_socket_name(std::process::id());
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)
}

fn wait_for_close(mut socket: UnixStream) -> io::Result<()> {
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.read(&mut [0]).map(drop)
}

/// Whether an orphan would become this process's own child.
fn adopts_orphans() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the pointer is to a local.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &mut is_subreaper) };
    is_subreaper != 0 || std::process::id() == 1
}

/// Runs `COMMAND sample PID`, and waits until it is ready, which it says by closing its standard output.
fn start_sampler(command: &Path) -> io::Result<()> {
    let pid = CString::new(std::process::id().to_string())?;
    let arguments = [CString::new(command.as_os_str().as_bytes())?, c"sample".to_owned(), pid];
    let mut environment = Vec::new();
    for (name, value) in std::env::vars_os() {
        // With these, the sampler would start a sampler.
        if name != SAMPLER_VARIABLE && name != "LD_PRELOAD" {
            environment.push(CString::new([name.into_vec(), value.into_vec()].join(&b'='))?);
        }
    }
    let (own_end, samplers_end) = UnixStream::pair()?;
    run_as_orphan(&pointers(&arguments), &pointers(&environment), samplers_end.as_raw_fd())?;
    drop(samplers_end);
    wait_for_close(own_end)
}

/// The list that `execve` takes for these strings.
fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

/// Runs a program in a grandchild whose parent ends at once, with `output` as its standard output.
fn run_as_orphan(
    arguments: &[*const c_char],
    environment: &[*const c_char],
    output: RawFd,
) -> io::Result<()> {
    // SAFETY: a `clone` with no flags is a fork that runs no handler of the program's, and sends no signal when the
    // child ends. The children make only system calls, on lists that end in null, and never return.
    unsafe {
        let fork = || libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0);
        match fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                if fork() == 0 {
                    libc::dup2(output, libc::STDOUT_FILENO);
                    libc::fcntl(libc::STDOUT_FILENO, libc::F_SETFD, 0);
                    libc::syscall(libc::SYS_execve, arguments[0], arguments.as_ptr(), environment.as_ptr());
                }
                libc::syscall(libc::SYS_exit_group, STATUS_NOT_STARTED);
                Ok(())
            }
            child => {
                libc::waitpid(child as libc::pid_t, ptr::null_mut(), libc::__WALL);
                Ok(())
            }
        }
    }
}
