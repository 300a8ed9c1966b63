//! One ssh process, and the requests that are under way through it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use trace_core::read::Cancel;
use trace_core::text::brief;

use super::{GREETING, Reply, Request, VERSION, frame, receive, send};
use crate::{Failure, Ssh, lock};

/// So that a network that has gone silent ends the connection. The user's own options come first, and win.
const OPTIONS: [&str; 4] = ["-T", "-o", "ServerAliveInterval=15", "--"];

#[derive(Default)]
struct State {
    waiting: HashMap<u64, Sender<Reply>>,
    loss: Option<Failure>,
    wake: Option<Box<dyn FnOnce() + Send>>,
}

pub struct Connection {
    ssh: Child,
    /// A thread writes these, so that a stalled network holds up no caller.
    frames: Sender<Vec<u8>>,
    numbers: AtomicU64,
    state: Arc<Mutex<State>>,
}

/// Gives each line that ssh prints on standard error.
fn complaints(stderr: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = crossbeam_channel::bounded(8);
    let oldest = receiver.clone();
    std::thread::spawn(move || {
        for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
            if sender.is_full() {
                let _ = oldest.try_recv();
            }
            let _ = sender.send(brief(String::from_utf8_lossy(&line).trim(), 300));
        }
    });
    receiver
}

/// Reads up to the server's first frame, and returns its version.
fn greeting(from: &mut impl BufRead) -> Option<String> {
    let lines = from.take(1 << 20).split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| Some(String::from_utf8(line).ok()?.strip_prefix(GREETING)?.to_owned())).next()
}

/// Hands out replies for as long as there are any, and says why there are no more.
fn listen(stdout: ChildStdout, state: &Mutex<State>) -> Result<io::Result<()>, Option<String>> {
    let mut from = BufReader::new(stdout);
    match greeting(&mut from) {
        Some(version) if version == VERSION => {}
        other => return Err(other),
    }
    loop {
        match receive(&mut from) {
            Ok(Some((number, reply))) => {
                _ = lock(state).waiting.remove(&number).map(|caller| caller.send(reply).is_ok())
            }
            end => return Ok(end.map(drop)),
        }
    }
}

impl Connection {
    pub fn to(host: &str, Ssh { command, rtrace }: &Ssh) -> Result<Self, Failure> {
        let (program, options) =
            command.split_first().ok_or(Failure::Lost("--ssh names no program".into()))?;
        let mut ssh = Command::new(program);
        ssh.args(options).args(OPTIONS).args([host, &format!("{rtrace} serve")]);
        let cannot_run = |cause| Failure::Lost(format!("cannot run {program} to reach {host}: {cause}"));
        let mut ssh = ssh
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            return Err(cannot_run(io::ErrorKind::BrokenPipe.into()));
        };
        let (frames, unsent) = crossbeam_channel::unbounded::<Vec<u8>>();
        std::thread::spawn(move || unsent.into_iter().try_for_each(|frame| send(&mut stdin, &frame)));

        let (state, complaints) = (Arc::<Mutex<State>>::default(), complaints(stderr));
        let (shared, host) = (state.clone(), host.to_owned());
        std::thread::spawn(move || {
            let end = listen(stdout, &shared);
            let said = std::iter::from_fn(|| complaints.recv_timeout(Duration::from_millis(300)).ok());
            let said = said.take(16).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
            let said = if said.is_empty() { said } else { format!(" ({said})") };
            let text = match end {
                Ok(Ok(())) => format!("the connection to {host} is lost{said}"),
                Ok(Err(cause)) => format!("the connection to {host} is lost: {cause}{said}"),
                Err(Some(version)) => {
                    format!(
                        "{host} has rtrace {}, and this is {VERSION}; both must be the same",
                        brief(&version, 40)
                    )
                }
                Err(None) => format!(
                    "cannot start rtrace on {host}{said}. If ssh gets there, --remote-rtrace says where rtrace is"
                ),
            };
            let State { wake, .. } = std::mem::replace(
                &mut *lock(&shared),
                State { loss: Some(Failure::Lost(text)), ..State::default() },
            );
            wake.into_iter().for_each(|wake| wake());
        });
        Ok(Self { ssh, frames, numbers: AtomicU64::new(0), state })
    }

    pub fn loss(&self) -> Option<Failure> {
        lock(&self.state).loss.clone()
    }

    pub fn on_loss(&self, wake: Box<dyn FnOnce() + Send>) {
        lock(&self.state).wake = Some(wake);
    }

    /// Sends a request that has no reply.
    pub fn tell(&self, number: u64, request: &Request) {
        let _ = frame(number, request).map(|frame| self.frames.send(frame));
    }

    /// Sends a request, and returns its number and its reply.
    pub fn ask(&self, request: &Request, cancel: Option<&Cancel>) -> Result<(u64, Reply), Failure> {
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        let frame = frame(number, request).map_err(|cause| Failure::Refused(cause.to_string()))?;
        let (caller, reply) = crossbeam_channel::bounded(1);
        {
            let mut state = lock(&self.state);
            state.loss.clone().map_or(Ok(()), Err)?;
            state.waiting.insert(number, caller);
        }
        let _ = self.frames.send(frame);
        let mut cancel = cancel;
        loop {
            match reply.recv_timeout(Duration::from_millis(if cancel.is_some() { 50 } else { 3_600_000 })) {
                Ok(Reply::Failed(failure)) => return Err(failure),
                Ok(reply) => return Ok((number, reply)),
                Err(RecvTimeoutError::Disconnected) => return Err(self.loss().unwrap_or(Failure::Cancelled)),
                Err(RecvTimeoutError::Timeout) => {
                    cancel
                        .take_if(|cancel| cancel.is_set())
                        .iter()
                        .for_each(|_| self.tell(number, &Request::Cancel));
                }
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.ssh.kill().and_then(|()| self.ssh.wait());
    }
}
