//! Running a program so that signals, descriptors and statuses behave as if `rtrace` were not in between.
//!
//! `rtrace record` stays the program's parent, rather than replace itself with it. Only a parent always learns which
//! signal killed a process, and only so is the trace whole before the launcher or the next command goes on.
#![allow(unsafe_code)]

mod descendants;
pub(super) mod inherited;
mod program;
mod relay;
mod sampler;
pub(super) mod signals;
mod terminal;
mod witness;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Instant;

use descendants::DescendantWatch;
pub use descendants::Exits;
use program::Program;
use relay::Relay;
pub use sampler::SamplerProcess;
use signals::{SignalMask, SignalQueue};

/// A shell's status for a process that a signal has ended is this plus the signal's number.
const STATUS_SIGNALLED: u8 = 128;

/// What this process does with its standard input and output, and the other descriptors that it inherited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Descriptors {
    /// This process has more use for them.
    Keep,
    /// This process closes its copies. The program's are then the last, so closing one has its usual effect.
    LeaveToProgram,
}

/// A program that has ended.
pub struct Ended {
    pub status: ExitStatus,
    /// How the program ended, and which of its descendants were killed.
    pub exits: Exits,
    mask_before: SignalMask,
}

impl Ended {
    /// Lets signals reach this process again. Until then only Ctrl+C does, so that the traces are finished.
    pub fn accept_signals(&self) {
        signals::discard_pending();
        self.mask_before.apply();
    }
}

/// Runs the program to its end. `before_exec` is given its id before it runs, with every signal blocked.
///
/// Call it before starting any thread. Signals are blocked on the calling thread alone, so another thread would take
/// those that are meant for the program.
pub fn run(
    command: &mut Command,
    descriptors: Descriptors,
    before_exec: impl FnOnce(u32),
) -> io::Result<Ended> {
    let mask_before = SignalMask::ALL.apply();
    let descendants = DescendantWatch::new();
    let (program, relay) = match start(command, mask_before, before_exec) {
        Ok(started) => started,
        Err(error) => {
            mask_before.apply();
            return Err(error);
        }
    };
    if descriptors == Descriptors::LeaveToProgram {
        inherited::release_descriptors();
    }
    let (status, exits) = supervise(program, relay, descendants)?;
    // What is pending was meant for the program.
    signals::discard_pending();
    SignalMask::ALL.without(libc::SIGINT).apply();
    Ok(Ended { status, exits, mask_before })
}

/// Starts the program with `mask` blocked. It may signal its group at once, so the relay is ready before it runs.
fn start(
    command: &mut Command,
    mask: SignalMask,
    before_exec: impl FnOnce(u32),
) -> io::Result<(Program, Relay)> {
    let queue = SignalQueue::new()?;
    let forked = program::fork(command, mask)?;
    let word_count = 1 + command.get_args().len();
    let relay = Relay::new(queue, forked.pid, word_count);
    before_exec(forked.pid as u32);
    let program = forked.execute()?;
    Ok((program, relay))
}

/// Relays signals and watches descendants until the program ends.
fn supervise(
    mut program: Program,
    mut relay: Relay,
    mut descendants: DescendantWatch,
) -> io::Result<(ExitStatus, Exits)> {
    loop {
        if let Some(status) = program.try_wait()? {
            return Ok((status, descendants.finish(program.id(), status)));
        }
        relay.step();
        descendants.step(program.id());
        // The relay may just have taken the SIGCHLD of the program's end.
        if program.try_wait()?.is_some() {
            continue;
        }
        let mut deadline = descendants.deadline();
        if let Some(relay_deadline) = relay.deadline() {
            deadline = deadline.min(relay_deadline);
        }
        let descriptors = relay.descriptors().chain(descendants.descriptors());
        signals::wait_for_any(descriptors, deadline.saturating_duration_since(Instant::now()));
    }
}

/// The program's exit code. If a signal ended the program, the same one ends this process, with no core file.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the call takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    signals::raise_with_default_action(signal);
    ExitCode::from(STATUS_SIGNALLED + signal as u8)
}
