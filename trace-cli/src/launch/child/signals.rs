//! Blocking, taking and sending signals. These are the kernel's calls, since the C library's leave two signals out.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;
use std::time::Duration;

use libc::pid_t;

/// A set of signals to block: bit `n - 1` stands for signal `n`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SignalMask(u64);

impl SignalMask {
    pub const ALL: Self = Self(u64::MAX);

    /// This set, less one signal.
    pub fn without(self, signal: c_int) -> Self {
        Self(self.0 & !(1 << (signal - 1)))
    }

    /// Blocks just these signals on the calling thread, and returns those that were blocked.
    pub fn apply(self) -> Self {
        let mut before = Self(0);
        // SAFETY: both pointers are to sets of the stated size.
        unsafe {
            libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &self, &mut before, size_of::<Self>())
        };
        before
    }
}

/// A signal that was sent to this process.
#[derive(Clone, Copy)]
pub struct Signal(libc::signalfd_siginfo);

impl Signal {
    pub fn number(&self) -> c_int {
        self.0.ssi_signo as c_int
    }

    /// The process that sent the signal, or 0 for the kernel.
    pub fn sender(&self) -> pid_t {
        self.0.ssi_pid as pid_t
    }

    /// Whether the signal is the kernel's news of a child of this process.
    pub fn is_about_own_child(&self) -> bool {
        self.number() == libc::SIGCHLD && self.0.ssi_code > 0
    }

    /// Whether a terminal has sent the signal to a whole group. A terminal's hang-up goes to a session's leader alone.
    pub fn is_from_terminal(&self) -> bool {
        let numbers =
            [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGWINCH];
        self.0.ssi_code == libc::SI_KERNEL && numbers.contains(&self.number())
    }

    /// Sends the signal on. One from `sigqueue` keeps its value and its sender.
    pub fn send_to(&self, process: pid_t) {
        if self.0.ssi_code != libc::SI_QUEUE {
            send(process, self.number());
            return;
        }
        let info = QueuedSignalInfo {
            number: self.number(),
            error: 0,
            code: libc::SI_QUEUE,
            padding: 0,
            sender: self.0.ssi_pid,
            user: self.0.ssi_uid,
            value: self.0.ssi_ptr,
            rest: [0; _],
        };
        // SAFETY: the pointer is to a local of the kernel's layout.
        unsafe { libc::syscall(libc::SYS_rt_sigqueueinfo, process, self.number(), &info) };
    }
}

/// The kernel's `siginfo_t`, as `sigqueue` fills it in.
#[repr(C)]
struct QueuedSignalInfo {
    number: c_int,
    error: c_int,
    code: c_int,
    padding: c_int,
    sender: u32,
    user: u32,
    value: u64,
    rest: [u64; 12],
}

/// Sends a signal to a process, or to a group if `process` is negative.
pub fn send(process: pid_t, signal: c_int) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::kill(process, signal) };
}

/// A signalfd: the blocked signals that wait for whichever process reads it.
pub struct SignalQueue(OwnedFd);

impl SignalQueue {
    pub fn new() -> io::Result<Self> {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the pointer is to a set of the stated size, and a descriptor that it returns is new and ours.
        unsafe {
            match libc::syscall(libc::SYS_signalfd4, -1, &SignalMask::ALL, size_of::<SignalMask>(), flags) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self(OwnedFd::from_raw_fd(descriptor as RawFd))),
            }
        }
    }

    /// Takes the next signal, if one is waiting.
    pub fn take(&self) -> Option<Signal> {
        // SAFETY: zeros are a valid record, and the call fills in no more than one.
        unsafe {
            let mut info: libc::signalfd_siginfo = std::mem::zeroed();
            let read = libc::read(self.descriptor(), (&raw mut info).cast(), size_of_val(&info));
            (read > 0).then_some(Signal(info))
        }
    }

    /// The descriptor, which can be read while a signal is waiting.
    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Throws away the blocked signals that wait for this process.
pub fn discard_pending() {
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    let no_info = ptr::null_mut::<libc::siginfo_t>();
    let mask_bytes = size_of::<SignalMask>();
    loop {
        // SAFETY: the pointers are to a set of the stated size and to a local, or null where that is allowed.
        let taken = unsafe {
            libc::syscall(libc::SYS_rt_sigtimedwait, &SignalMask::ALL, no_info, &at_once, mask_bytes)
        };
        if taken <= 0 {
            return;
        }
    }
}

/// Has a signal do to this process what it does by default: end it, or stop it until it is continued.
pub fn raise_with_default_action(signal: c_int) {
    // SAFETY: the calls take only numbers.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
    }
    // The signal takes effect in the moment for which it is unblocked.
    let before = SignalMask::ALL.without(signal).apply();
    before.apply();
}

/// Sleeps until a descriptor can be read, or for `timeout`, and returns those that can.
pub fn wait_for_any(descriptors: impl IntoIterator<Item = RawFd>, timeout: Duration) -> Vec<RawFd> {
    let mut polls: Vec<_> =
        descriptors.into_iter().map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
    let milliseconds = timeout.as_micros().div_ceil(1000).min(c_int::MAX as u128) as c_int;
    // SAFETY: the pointer is to that many records.
    unsafe { libc::poll(polls.as_mut_ptr(), polls.len() as libc::nfds_t, milliseconds) };
    polls.iter().filter(|poll| poll.revents != 0).map(|poll| poll.fd).collect()
}
