//! The process that samples the program.
//!
//! It is apart from `rtrace record` so that nothing that goes wrong in it can reach the program, and it has a process
//! group of its own so that it outlives a kill of the job's group for long enough to write the last samples.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::pid_t;
use trace_core::text::signal_name;
use trace_sampler::{Sampler, Settings, Start};

use super::inherited;

/// The byte by which the sampler says that it is ready, and by which it is told to finish. All else that it sends is
/// the reason for a failure.
const GO: u8 = 0;

/// The parent's hold on the sampler.
pub struct SamplerProcess {
    pid: pid_t,
    socket: BufReader<UnixStream>,
}

impl SamplerProcess {
    /// Starts to sample `settings.root`, which has not called `exec` yet. Every signal must be blocked. The error is
    /// the cause, and what to do about it.
    pub fn start(settings: Settings) -> Result<Self, String> {
        let mut process =
            Self::fork(settings).map_err(|cause| format!("the sampler did not start: {cause}"))?;
        let mut answer = Vec::new();
        let _: io::Result<usize> = process.socket.read_until(GO, &mut answer);
        if answer == [GO] {
            return Ok(process);
        }
        Err(process.reap(answer).err().unwrap_or_default())
    }

    fn fork(settings: Settings) -> io::Result<Self> {
        let (parent_socket, socket) = UnixStream::pair()?;
        // SAFETY: this process has no other thread.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                // SAFETY: the sampler has one thread, reads no arguments, and exits below without returning to the
                // code that owns the other descriptors.
                unsafe {
                    libc::setpgid(0, 0);
                    inherited::rename_process(c"rtrace-sampler", 0);
                    inherited::close_all_but(&[socket.as_raw_fd(), libc::STDERR_FILENO]);
                }
                let outcome = std::panic::catch_unwind(|| sample(settings, &socket));
                if let Err(reason) = outcome.unwrap_or_else(|_| Err("the sampler has a fault".into())) {
                    let _: io::Result<()> = (&socket).write_all(reason.as_bytes());
                }
                // SAFETY: the call takes only a number.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self { pid, socket: BufReader::new(parent_socket) }),
        }
    }

    /// Has the sampler finish its file. The error says why the file lacks samples.
    pub fn finish(mut self) -> Result<(), String> {
        let _: io::Result<()> = self.socket.get_mut().write_all(&[GO]);
        // SAFETY: the sampler is a child that has not been reaped. It may have been stopped with the job.
        unsafe { libc::kill(self.pid, libc::SIGCONT) };
        let mut reason = Vec::new();
        let _: io::Result<usize> = self.socket.read_to_end(&mut reason);
        self.reap(reason)
    }

    /// Waits for the sampler's end. It has failed if it gave a `reason`, or was killed.
    fn reap(self, reason: Vec<u8>) -> Result<(), String> {
        let mut status = 0;
        // SAFETY: the pointer is to a local.
        unsafe { libc::waitpid(self.pid, &mut status, 0) };
        match ExitStatus::from_raw(status).signal() {
            Some(signal) => Err(format!("{} killed the sampler", signal_name(signal as u32))),
            None if reason.is_empty() => Ok(()),
            None => Err(String::from_utf8_lossy(&reason).into()),
        }
    }
}

/// Samples until the parent says to finish, or dies.
fn sample(settings: Settings, mut socket: &UnixStream) -> Result<(), String> {
    let directory = settings.directory.clone();
    let mut sampler = Sampler::open(settings, Start::AtExec).map_err(|refusal| refusal.to_string())?;
    let _: io::Result<()> = socket.write_all(&[GO]);
    while !sampler.step(socket.as_raw_fd()) {}
    let is_parent_alive = socket.read_exact(&mut [0]).is_ok();
    sampler
        .finish(is_parent_alive)
        .map_err(|cause| format!("cannot write to {}: {cause}", directory.display()))
}
