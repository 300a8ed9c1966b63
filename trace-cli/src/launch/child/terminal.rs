//! Keeping the terminal with a program that makes a process group of its own, as `timeout` does.
//!
//! Run alone, such a program leads the shell's job already, and so stays in the foreground.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;

use libc::pid_t;

use super::signals;

/// The controlling terminal, which returns to this process's group when this is dropped.
pub struct Terminal {
    device: File,
    program: pid_t,
}

impl Terminal {
    /// Opens the controlling terminal. `None` if there is none, or if the rest of a pipeline shares this process's
    /// group and may need it.
    pub fn open(program: pid_t) -> Option<Self> {
        if fs::metadata("/proc/self/fd/1").is_ok_and(|output| output.file_type().is_fifo()) {
            return None;
        }
        let device = File::open("/dev/tty").ok()?;
        Some(Self { device, program })
    }

    /// Puts the process group `to` in the foreground if `from` is there, and says whether it did.
    fn move_foreground(&self, from: pid_t, to: pid_t) -> bool {
        let device = self.device.as_raw_fd();
        // SAFETY: the calls take only numbers. SIGTTOU is blocked, so neither stops this process.
        unsafe { libc::tcgetpgrp(device) == from && libc::tcsetpgrp(device, to) == 0 }
    }

    /// Hands the terminal on, if this process's own group has it and the program leads another.
    pub fn follow_program(&self) {
        // SAFETY: the call takes only a number.
        let leads_group = unsafe { libc::getpgid(self.program) } == self.program;
        if leads_group && self.move_foreground(std::process::id() as pid_t, self.program) {
            // Any member that has read from the terminal meanwhile was stopped for it.
            signals::send(-self.program, libc::SIGCONT);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.move_foreground(self.program, std::process::id() as pid_t);
    }
}
