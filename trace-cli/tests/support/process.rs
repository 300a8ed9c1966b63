//! Running commands, and failing a test whose command hangs.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::str::FromStr;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// A process that runs for longer than this counts as hung.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Sends a signal to a process, or to a group if `pid` is negative.
#[allow(unsafe_code)]
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

/// Waits until `condition` holds. Panics with `description` if that takes as long as a hang.
#[track_caller]
pub fn eventually(description: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "waited in vain until {description}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// How a process ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Waits for a child of [`Execute::start`]. If the child hangs, kills its group and panics.
    pub fn of(child: Child) -> Self {
        let group = -(child.id() as i32);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let _ = sender.send(Self::collect(child));
        });
        if let Ok(outcome) = receiver.recv_timeout(PATIENCE) {
            return outcome;
        }
        signal(group, libc::SIGKILL);
        panic!("the process hung: {:?}", receiver.recv_timeout(PATIENCE))
    }

    /// Reads both pipes at once, so that neither fills up, and then reaps the child.
    fn collect(mut child: Child) -> Self {
        let stderr_pipe = child.stderr.take().unwrap();
        let stderr_reader = thread::spawn(|| read_text(stderr_pipe));
        let stdout = read_text(child.stdout.take().unwrap());
        let stderr = stderr_reader.join().unwrap();
        Self { status: child.wait().unwrap(), stdout, stderr }
    }

    /// The words of standard output that are numbers.
    pub fn numbers<T: FromStr>(&self) -> Vec<T> {
        self.stdout.split_whitespace().filter_map(|word| word.parse().ok()).collect()
    }
}

fn read_text(mut pipe: impl Read) -> String {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Ways to run a [`Command`].
pub trait Execute {
    /// Starts the command in a process group of its own, with its output captured. [`Outcome::of`] waits for it.
    fn start(&mut self) -> Child;

    /// Runs the command, whatever its status.
    fn outcome(&mut self) -> Outcome {
        Outcome::of(self.start())
    }

    /// Runs the command, and panics unless it succeeds.
    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        let outcome = self.outcome();
        assert!(outcome.status.success(), "{}\n{}{}", outcome.status, outcome.stdout, outcome.stderr);
        outcome
    }

    /// Runs the command, and returns its standard error. Panics unless it fails without a crash or other output.
    #[track_caller]
    fn fails(&mut self) -> String {
        let Outcome { status, stdout, stderr } = self.outcome();
        assert!(status.code().is_some_and(|code| code != 0), "{status}\n{stdout}{stderr}");
        assert!(stdout.is_empty() && !stderr.contains("panicked"), "{stdout}{stderr}");
        stderr
    }
}

impl Execute for Command {
    fn start(&mut self) -> Child {
        self.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.spawn().unwrap_or_else(|cause| panic!("cannot run {}: {cause}", self.get_program().display()))
    }
}
