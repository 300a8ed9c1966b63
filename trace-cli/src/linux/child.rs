//! Running a program so that signals and statuses behave as if `rtrace` were not in between.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr;

const PASSED_ON: [libc::c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

fn signal_set(signals: impl IntoIterator<Item = libc::c_int>) -> libc::sigset_t {
    // SAFETY: zeros are the empty set, and the pointer is to a local.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Runs the program to its end, outliving Ctrl+C so that its trace can be finished.
///
/// The process must have no other thread yet.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let awaited = signal_set(PASSED_ON.into_iter().chain([libc::SIGCHLD]));
    let mut mask = signal_set([]);
    // SAFETY: the pointers are to locals, and the closure makes only calls that are safe after `fork`.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut mask);
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            // SIGKILL cannot be passed on, so the kernel is asked to.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let status = command.spawn().and_then(|mut child| {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            pass_on_next_signal(&awaited, child.id() as libc::pid_t);
        }
    });
    // SAFETY: the pointers are to locals, or null where that is allowed.
    unsafe {
        // What is pending was meant for the program, and must not stop the indexing.
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        while libc::sigtimedwait(&awaited, ptr::null_mut(), &at_once) > 0 {}
        libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    status
}

fn pass_on_next_signal(awaited: &libc::sigset_t, child: libc::pid_t) {
    // SAFETY: zeros are a valid `siginfo_t`. The child has not been reaped, so the id is still its own.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let signal = libc::sigwaitinfo(awaited, &mut info);
        // The terminal's keys reach the program by themselves.
        let from_keyboard = info.si_code == libc::SI_KERNEL && signal != libc::SIGHUP;
        if PASSED_ON.contains(&signal) && !from_keyboard && info.si_pid() != child {
            libc::kill(child, signal);
        }
    }
}

/// The program's exit code. If a signal ended it, the same one ends this process, with no core file.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the pointer is to a temporary that outlives the call; the rest take only numbers.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &signal_set([signal]), ptr::null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
