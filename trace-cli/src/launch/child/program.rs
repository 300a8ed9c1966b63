//! Starting the program in two steps, so that its id is known before it runs.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use libc::pid_t;

use super::inherited;
use super::signals::SignalMask;

/// The status of a child that does not become the program. The parent reports the error, and not this.
const STATUS_NOT_STARTED: i32 = 127;

/// A child that waits for its parent's go-ahead to become the program.
pub struct Forked {
    pub pid: pid_t,
    /// Carries one byte to the child as the go-ahead, and the error number of a failed `exec` back.
    socket: UnixStream,
}

/// Forks a child that will run `command` with the signals in `mask` blocked.
pub fn fork(command: &mut Command, mask: SignalMask) -> io::Result<Forked> {
    let (parent_socket, child_socket) = UnixStream::pair()?;
    // If SIGCHLD is ignored, the kernel throws a child's status away.
    // SAFETY: no handler is installed.
    let inherited_on_sigchld = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    // SAFETY: of what another thread might have been using, the child needs only the allocator, which the C library's
    // `fork` leaves sound, and the environment, which this command never changes.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            drop(parent_socket);
            // SAFETY: this is the child, and the disposition is the one that `signal` gave.
            unsafe { become_program(command, child_socket, mask, inherited_on_sigchld) }
        }
        pid => Ok(Forked { pid, socket: parent_socket }),
    }
}

/// Waits for the parent's go-ahead, and executes `command` in the state that `rtrace record` was started in.
///
/// # Safety
/// The caller is a child that has just been forked, and `on_sigchld` is a valid disposition.
unsafe fn become_program(
    command: &mut Command,
    mut socket: UnixStream,
    mask: SignalMask,
    on_sigchld: libc::sighandler_t,
) -> ! {
    // SIGKILL cannot be passed on, so the kernel is asked to. A parent that is dead already gives no go-ahead.
    // SAFETY: the call takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    if socket.read_exact(&mut [0]).is_ok() {
        // SAFETY: the closure runs in this child just before `exec`, and makes only system calls.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_sigchld);
                inherited::restore();
                mask.apply();
                Ok(())
            });
        }
        let error_number = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
        let _: io::Result<()> = socket.write_all(&error_number.to_ne_bytes());
    }
    // SAFETY: the call takes only a number.
    unsafe { libc::_exit(STATUS_NOT_STARTED) }
}

impl Forked {
    /// Lets the child become the program, and waits until it has.
    pub fn execute(mut self) -> io::Result<Program> {
        let Ok(error_number) = self.release_and_read_error() else {
            // The child's socket has closed, by `exec` or by the child's death.
            return Ok(Program { pid: self.pid, status: None });
        };
        // SAFETY: a null status is allowed.
        unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
        Err(io::Error::from_raw_os_error(error_number))
    }

    /// Gives the child its go-ahead. Returns a number only if its `exec` fails.
    fn release_and_read_error(&mut self) -> io::Result<i32> {
        self.socket.write_all(&[0])?;
        let mut bytes = [0; size_of::<i32>()];
        self.socket.read_exact(&mut bytes)?;
        Ok(i32::from_ne_bytes(bytes))
    }
}

/// The running program.
pub struct Program {
    pid: pid_t,
    /// How the program ended, once it has been reaped.
    status: Option<ExitStatus>,
}

impl Program {
    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.pid as u32
    }

    /// How the program ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let mut status = 0;
            // SAFETY: the pointer is to a local.
            match unsafe { libc::waitpid(self.pid, &mut status, libc::WNOHANG) } {
                -1 => return Err(io::Error::last_os_error()),
                0 => {}
                _ => self.status = Some(ExitStatus::from_raw(status)),
            }
        }
        Ok(self.status)
    }
}
