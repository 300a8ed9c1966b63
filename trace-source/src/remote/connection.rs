//! One ssh process, and the commands that are under way through it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{self, Child, ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use trace_core::read::Cancel;
use trace_core::text::brief;

use super::protocol::{Command, GREETING, Reply, VERSION, encode, receive, send};
use crate::failure::Failure;
use crate::location::Ssh;
use crate::lock::lock;

/// These make a network that has gone silent end the connection. The user's own options come first, and win.
const SSH_OPTIONS: [&str; 4] = ["-T", "-o", "ServerAliveInterval=15", "--"];
/// How much a login script may print before the server's greeting.
const MAX_BYTES_BEFORE_GREETING: u64 = 1 << 20;
/// How often a caller that waits for a reply looks at its cancel flag.
const CANCEL_POLL: Duration = Duration::from_millis(50);
/// How many of the latest lines on ssh's standard error are kept.
const STDERR_LINES_KEPT: usize = 8;
/// The most lines of standard error in a message. More may arrive while the kept ones are read.
const STDERR_LINES_SHOWN: usize = 16;
const MAX_STDERR_LINE_LENGTH: usize = 300;
/// How long to wait for one more line on standard error, once the connection has ended.
const STDERR_PATIENCE: Duration = Duration::from_millis(300);
const MAX_VERSION_LENGTH: usize = 40;

pub struct Connection {
    ssh: Child,
    /// A thread writes these frames, so that a stalled network holds up no caller.
    outgoing: Sender<Vec<u8>>,
    next_number: AtomicU64,
    state: Arc<Mutex<State>>,
}

/// What callers share with the thread that reads replies.
#[derive(Default)]
struct State {
    /// Who waits for the reply with each number.
    waiting: HashMap<u64, Sender<Reply>>,
    loss: Option<Failure>,
    /// Called when the connection is lost.
    wake: Option<Box<dyn FnOnce() + Send>>,
}

/// A reply, and the number of the command that it answers.
pub struct Exchange {
    pub number: u64,
    pub reply: Reply,
}

/// Why no more replies come.
enum Ending {
    /// The output ended without the server's greeting.
    NeverStarted,
    /// The server has this version, which is not ours.
    OtherVersion(String),
    Closed,
    Broken(io::Error),
}

impl Connection {
    /// Starts `rtrace serve` on `host`.
    pub fn to(host: &str, settings: &Ssh) -> Result<Self, Failure> {
        let Some((program, user_options)) = settings.command.split_first() else {
            return Err(Failure::Lost("--ssh names no program".into()));
        };
        let cannot_run = |cause| Failure::Lost(format!("cannot run {program} to reach {host}: {cause}"));
        let mut ssh = process::Command::new(program)
            .args(user_options)
            .args(SSH_OPTIONS)
            .arg(host)
            .arg(format!("{} serve", settings.rtrace))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let pipes = (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(cannot_run(io::ErrorKind::BrokenPipe.into()));
        };

        let outgoing = spawn_frame_writer(stdin);
        let stderr_lines = spawn_stderr_reader(stderr);
        let state = Arc::<Mutex<State>>::default();
        spawn_reply_reader(stdout, stderr_lines, host.to_owned(), state.clone());
        Ok(Self { ssh, outgoing, next_number: AtomicU64::new(0), state })
    }

    pub fn loss(&self) -> Option<Failure> {
        lock(&self.state).loss.clone()
    }

    pub fn on_loss(&self, wake: Box<dyn FnOnce() + Send>) {
        lock(&self.state).wake = Some(wake);
    }

    /// Sends a command that has no reply.
    pub fn tell(&self, number: u64, command: &Command) {
        if let Ok(frame) = encode(number, command) {
            let _ = self.outgoing.send(frame);
        }
    }

    /// Sends a command, and waits for its reply. If `cancel` is set meanwhile, the server is told.
    pub fn ask(&self, command: &Command, cancel: Option<&Cancel>) -> Result<Exchange, Failure> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let frame = encode(number, command).map_err(Failure::refused)?;
        let replies = self.expect_reply(number)?;
        let _ = self.outgoing.send(frame);
        match self.wait_for_reply(number, &replies, cancel) {
            Some(Reply::Failed(failure)) => Err(failure),
            Some(reply) => Ok(Exchange { number, reply }),
            None => Err(self.loss().unwrap_or(Failure::Cancelled)),
        }
    }

    fn expect_reply(&self, number: u64) -> Result<Receiver<Reply>, Failure> {
        let mut state = lock(&self.state);
        if let Some(loss) = &state.loss {
            return Err(loss.clone());
        }
        let (sender, receiver) = crossbeam_channel::bounded(1);
        state.waiting.insert(number, sender);
        Ok(receiver)
    }

    /// Gives `None` if the connection ends first.
    fn wait_for_reply(
        &self,
        number: u64,
        replies: &Receiver<Reply>,
        cancel: Option<&Cancel>,
    ) -> Option<Reply> {
        if let Some(cancel) = cancel {
            loop {
                match replies.recv_timeout(CANCEL_POLL) {
                    Ok(reply) => return Some(reply),
                    Err(RecvTimeoutError::Disconnected) => return None,
                    Err(RecvTimeoutError::Timeout) if cancel.is_set() => break,
                    Err(RecvTimeoutError::Timeout) => {}
                }
            }
            self.tell(number, &Command::Cancel);
        }
        replies.recv().ok()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.ssh.kill().is_ok() {
            let _ = self.ssh.wait();
        }
    }
}

fn spawn_frame_writer(mut stdin: ChildStdin) -> Sender<Vec<u8>> {
    let (sender, frames) = crossbeam_channel::unbounded::<Vec<u8>>();
    std::thread::spawn(move || {
        for frame in frames {
            if send(&mut stdin, &frame).is_err() {
                break;
            }
        }
    });
    sender
}

/// Keeps the latest lines that ssh prints on standard error.
fn spawn_stderr_reader(stderr: ChildStderr) -> Receiver<String> {
    let (sender, receiver) = crossbeam_channel::bounded(STDERR_LINES_KEPT);
    let oldest = receiver.clone();
    std::thread::spawn(move || {
        for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
            if sender.is_full() {
                let _ = oldest.try_recv();
            }
            let _ = sender.send(brief(String::from_utf8_lossy(&line).trim(), MAX_STDERR_LINE_LENGTH));
        }
    });
    receiver
}

/// Hands replies to their callers. When the connection ends, fails all who wait and says why.
fn spawn_reply_reader(
    stdout: ChildStdout,
    stderr_lines: Receiver<String>,
    host: String,
    state: Arc<Mutex<State>>,
) {
    std::thread::spawn(move || {
        let ending = deliver_replies(stdout, &state);
        let loss = Failure::Lost(ending.describe(&host, &last_words(&stderr_lines)));
        let lost_state = State { loss: Some(loss), ..State::default() };
        // Dropping the old state's senders ends every caller's wait.
        let wake = std::mem::replace(&mut *lock(&state), lost_state).wake;
        if let Some(wake) = wake {
            wake();
        }
    });
}

fn deliver_replies(stdout: ChildStdout, state: &Mutex<State>) -> Ending {
    let mut input = BufReader::new(stdout);
    match read_server_version(&mut input) {
        None => return Ending::NeverStarted,
        Some(version) if version != VERSION => return Ending::OtherVersion(version),
        Some(_) => {}
    }
    loop {
        match receive(&mut input) {
            Ok(Some((number, reply))) => {
                if let Some(caller) = lock(state).waiting.remove(&number) {
                    let _ = caller.send(reply);
                }
            }
            Ok(None) => return Ending::Closed,
            Err(cause) => return Ending::Broken(cause),
        }
    }
}

/// Reads up to the server's first frame, and returns the version in its greeting.
fn read_server_version(input: &mut impl BufRead) -> Option<String> {
    for line in input.take(MAX_BYTES_BEFORE_GREETING).split(b'\n').map_while(Result::ok) {
        if let Ok(line) = String::from_utf8(line)
            && let Some(version) = line.strip_prefix(GREETING)
        {
            return Some(version.to_owned());
        }
    }
    None
}

/// What ssh said last, in brackets after a space. Empty if it said nothing.
fn last_words(stderr_lines: &Receiver<String>) -> String {
    let arriving = std::iter::from_fn(|| stderr_lines.recv_timeout(STDERR_PATIENCE).ok());
    let lines: Vec<String> = arriving.take(STDERR_LINES_SHOWN).filter(|line| !line.is_empty()).collect();
    if lines.is_empty() { String::new() } else { format!(" ({})", lines.join(" ")) }
}

impl Ending {
    fn describe(&self, host: &str, last_words: &str) -> String {
        match self {
            Self::Closed => format!("the connection to {host} is lost{last_words}"),
            Self::Broken(cause) => format!("the connection to {host} is lost: {cause}{last_words}"),
            Self::OtherVersion(version) => {
                let version = brief(version, MAX_VERSION_LENGTH);
                format!("{host} has rtrace {version}, and this is {VERSION}; both must be the same")
            }
            Self::NeverStarted => format!(
                "cannot start rtrace on {host}{last_words}. If ssh gets there, --remote-rtrace says where rtrace is"
            ),
        }
    }
}
