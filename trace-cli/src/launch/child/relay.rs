//! Passing on to the program each signal that reached `rtrace record` in its place, and no other.
//!
//! A signal is held for a short grace period. If the witness reports the same signal meanwhile, the program has had it
//! too, and it is dropped. Otherwise it is delivered.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::io;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use libc::pid_t;
use trace_writer::adapter::{monotonic_ns, process_state};

use super::signals::{self, Signal, SignalQueue};
use super::terminal::Terminal;
use super::witness::{Witness, WitnessReport};

/// How long a sender that signals a job's processes one by one may take from `rtrace record` to the witness.
const GRACE: Duration = Duration::from_millis(100);
/// A sender that sleeps after so long is done. Its signal waits no further, since SIGKILL may follow soon.
const SHORT_GRACE: Duration = Duration::from_millis(20);
/// The kernel queues each signal from this number on. Of any other, it merges those that are pending together.
const FIRST_REAL_TIME: c_int = 32;
/// The signals that stop a process and can be caught.
const STOPS: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// A signal that waits out its grace period.
struct HeldSignal {
    signal: Signal,
    /// When this process took the signal, on the monotonic clock.
    time: u64,
    /// When the signal is to be delivered. A busy sender puts this off, as far as `end_of_grace`.
    due: Instant,
    end_of_grace: Instant,
    /// Whether the program is known to have had the signal.
    is_witnessed: bool,
}

/// The witness's report of a signal that this process has not had yet.
struct EarlyReport {
    report: WitnessReport,
    end_of_grace: Instant,
}

/// Whether every thread of a process is known to be waiting for something.
fn is_asleep(process: pid_t) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{process}/task")) else { return false };
    let mut ids = threads.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.all(|id| process_state(id) == Some('S'))
}

/// Marks the held signals that the witness's `report` is about, and says whether there were any.
fn mark_witnessed(held: &mut VecDeque<HeldSignal>, report: WitnessReport) -> bool {
    let mut candidates =
        held.iter_mut().filter(|held| held.signal.number() == report.signal && !held.is_witnessed);
    let Some(first) = candidates.next() else { return false };
    first.is_witnessed = true;
    if report.signal < FIRST_REAL_TIME {
        // A witness that was slow to take these has had them as one.
        for held in candidates {
            if held.time < report.time {
                held.is_witnessed = true;
            }
        }
    }
    true
}

/// The signal with which the child `program` has stopped since the last call, if it has.
fn take_stop_signal(program: pid_t) -> Option<c_int> {
    // SAFETY: zeros are a valid `siginfo_t`, which the call fills in if the program has stopped.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, program as libc::id_t, &mut info, libc::WSTOPPED | libc::WNOHANG);
        if info.si_pid() == 0 { None } else { Some(info.si_status()) }
    }
}

/// Takes the signals that reach `rtrace record`, and keeps its terminal and its stops in step with the program.
pub struct Relay {
    queue: SignalQueue,
    program: pid_t,
    /// Whoever started `rtrace record`, whom the program means when it signals its parent.
    parent: pid_t,
    /// The witness, unless none could be forked or it was killed.
    witness: Option<Witness>,
    terminal: Option<Terminal>,
    /// The signals in their grace period, oldest first.
    held: VecDeque<HeldSignal>,
    early_reports: Vec<EarlyReport>,
}

impl Relay {
    /// The relay for a program whose command has `word_count` words.
    pub fn new(queue: SignalQueue, program: pid_t, word_count: usize) -> Self {
        let witness = Witness::start(&queue, program, word_count).ok();
        let parent = std::os::unix::process::parent_id() as pid_t;
        let terminal = Terminal::open(program);
        Self { queue, program, parent, witness, terminal, held: VecDeque::new(), early_reports: Vec::new() }
    }

    /// The descriptors that call for a step when they can be read.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.witness.iter().map(Witness::descriptor).chain([self.queue.descriptor()])
    }

    /// When the next step is due at the latest.
    pub fn deadline(&self) -> Option<Instant> {
        let next_delivery = self.held.front().map(|held| held.due);
        let expiries = self.early_reports.iter().map(|early| early.end_of_grace);
        expiries.chain(next_delivery).min()
    }

    /// Takes the new signals and reports, and delivers the signals that are due.
    pub fn step(&mut self) {
        let now = Instant::now();
        self.wait_for_busy_senders(now);
        let is_any_due = self.held.front().is_some_and(|held| held.due <= now);
        self.hear_witness(if is_any_due { Witness::all_reports } else { Witness::waiting_reports });
        self.take_signals();
        if self.keep_witness_with_program() {
            // What the witness has had until now came to the group that the program has left.
            self.hear_witness(Witness::all_reports);
            self.early_reports.clear();
        }
        self.match_witness_reports();
        self.early_reports.retain(|early| early.end_of_grace > now);
        while let Some(held) = self.held.pop_front_if(|held| held.due <= now) {
            self.deliver(&held);
        }
        if let Some(terminal) = &self.terminal {
            terminal.follow_program();
        }
        self.stop_with_program();
    }

    /// Puts off each due signal whose sender is still running, and so may not have reached the witness yet.
    fn wait_for_busy_senders(&mut self, now: Instant) {
        for held in &mut self.held {
            if held.due <= now && now < held.end_of_grace && !is_asleep(held.signal.sender()) {
                held.due = held.end_of_grace.min(now + SHORT_GRACE);
            }
        }
    }

    /// Adds the reports that `read` gives to the early ones, or forgets a witness that is gone.
    fn hear_witness(&mut self, read: fn(&mut Witness) -> io::Result<Vec<WitnessReport>>) {
        let Some(witness) = &mut self.witness else { return };
        let Ok(reports) = read(witness) else {
            self.witness = None;
            return;
        };
        let end_of_grace = Instant::now() + GRACE;
        for report in reports {
            self.early_reports.push(EarlyReport { report, end_of_grace });
        }
    }

    /// Holds each signal that has reached this process from outside.
    fn take_signals(&mut self) {
        let witness = self.witness.as_ref().map(|witness| witness.pid);
        let own_processes = [witness, Some(std::process::id() as pid_t)];
        while let Some(signal) = self.queue.take() {
            if signal.is_about_own_child() || own_processes.contains(&Some(signal.sender())) {
                continue;
            }
            // As in the kernel, continuing undoes a stop that has not been delivered.
            if signal.number() == libc::SIGCONT {
                self.held.retain(|held| !STOPS.contains(&held.signal.number()));
            }
            let is_witnessed = witness.is_none() && signal.is_from_terminal();
            self.held.push_back(HeldSignal {
                signal,
                time: monotonic_ns(),
                due: Instant::now() + SHORT_GRACE,
                end_of_grace: Instant::now() + GRACE,
                is_witnessed,
            });
        }
    }

    /// Marks the held signals that the witness has had too. Each report is used once.
    fn match_witness_reports(&mut self) {
        for early in std::mem::take(&mut self.early_reports) {
            if !mark_witnessed(&mut self.held, early.report) {
                self.early_reports.push(early);
            }
        }
    }

    /// Passes a signal on: to the program, or to this process's parent if the program sent it.
    fn deliver(&self, held: &HeldSignal) {
        if held.is_witnessed {
            return;
        }
        if held.signal.sender() != self.program {
            held.signal.send_to(self.program);
            return;
        }
        // With no witness, a signal that the program sent to its group looks like one for its parent.
        let has_parent = self.parent > 1 && self.parent == std::os::unix::process::parent_id() as pid_t;
        if has_parent && self.witness.is_some() {
            held.signal.send_to(self.parent);
        }
    }

    /// Takes the witness out of this process's group once the program has left that, and says whether it just did.
    ///
    /// Run alone, the program would have led the group and stayed in it. So that group's signals are passed on.
    fn keep_witness_with_program(&self) -> bool {
        let Some(witness) = &self.witness else { return false };
        // SAFETY: the calls take only numbers, and the witness is a child that has not been reaped.
        unsafe {
            let own = libc::getpid();
            let has_left = libc::getpgrp() == own && libc::getpgid(self.program) != own;
            has_left && libc::getpgid(witness.pid) == own && libc::setpgid(witness.pid, witness.pid) == 0
        }
    }

    /// Stops this process if the program has stopped, so that a shell's job control sees it.
    fn stop_with_program(&mut self) {
        let Some(signal) = take_stop_signal(self.program) else { return };
        if self.held.iter().any(|held| held.signal.number() == libc::SIGCONT) {
            return;
        }
        // Only a witness can wake this process if the program alone is continued, as is usual after a SIGSTOP.
        let can_be_woken = self.witness.as_mut().is_some_and(|witness| witness.announce_stop().is_ok());
        if can_be_woken || signal != libc::SIGSTOP {
            signals::raise_with_default_action(signal);
        }
    }
}
