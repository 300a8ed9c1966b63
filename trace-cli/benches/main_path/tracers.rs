//! Running one program under one tracer, and checking that every event has arrived.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{Execute, Outcome, Sandbox, count, files_in, signal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tracer {
    /// Nothing is kept, so nothing is counted.
    None,
    Ours,
    /// It prints how many events it has written.
    Counting,
    Tracy,
    Lttng,
    Uftrace,
}

/// What a run printed, and what it cost.
pub struct Cost {
    pub printed: Vec<f64>,
    /// Of all its processes, but for Tracy's collector.
    pub cpu_seconds: f64,
    pub bytes: u64,
}

impl Tracer {
    /// Runs a command that makes so many events.
    pub fn run(self, sandbox: &Sandbox, command: &mut Command, events: u64) -> Cost {
        sandbox.clear();
        let before = children_cpu_seconds();
        let (outcome, sent) = match self {
            Self::Tracy => drain_tracy(command),
            Self::Lttng => (in_lttng_session(sandbox, command), 0),
            _ => (command.succeeds(), 0),
        };
        let (cpu_seconds, printed) = (children_cpu_seconds() - before, outcome.numbers::<f64>());
        let found = match self {
            Self::None | Self::Tracy => None,
            Self::Ours => Some(count(&sandbox.info(), "events")),
            Self::Counting => printed.last().map(|&events| events as u64),
            Self::Lttng => Some(count_lttng(sandbox)),
            Self::Uftrace => Some(count_uftrace(sandbox)),
        };
        assert!(found.is_none_or(|found| found == events), "{found:?} of {events} events from {command:?}");
        let bytes = sent + bytes_under(&sandbox.cwd());
        sandbox.clear();
        Cost { printed, cpu_seconds, bytes }
    }
}

pub fn bytes_under(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| bytes_under(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

#[allow(unsafe_code)]
fn children_cpu_seconds() -> f64 {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// uftrace with only the program's own functions, as the other tracers have.
pub fn uftrace(sandbox: &Sandbox, program: &Path) -> Command {
    let mut command = sandbox.command("uftrace");
    command.args(["record", "--no-libcall", "--no-event"]).arg(program);
    command
}

/// Each record takes 16 bytes.
fn count_uftrace(sandbox: &Sandbox) -> u64 {
    files_in(&sandbox.cwd().join("uftrace.data"), "dat").iter().map(|path| bytes_under(path) / 16).sum()
}

/// Takes Tracy's stream over loopback and throws it away. Returns its bytes too.
fn drain_tracy(command: &mut Command) -> (Outcome, u64) {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let child = command.env("TRACY_PORT", address.port().to_string()).start();
    let (start, mut version, mut buffer) = (Instant::now(), 70_u32, vec![0; 1 << 20]);
    // Only its own version of the protocol is welcome, so each is tried.
    let mut stream = loop {
        assert!(start.elapsed().as_secs() < 30, "Tracy takes no collector");
        let Ok(mut stream) = TcpStream::connect(address) else {
            std::thread::sleep(Duration::from_millis(10));
            continue;
        };
        stream.write_all(&[&b"TracyPrf"[..], &version.to_le_bytes()].concat()).unwrap();
        if stream.read_exact(&mut buffer[..1]).is_ok() && buffer[0] == 1 {
            break stream;
        }
        version += 1;
    };
    // An idle client still sends signs of life, so the end is a while with hardly any bytes.
    stream.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    let (mut bytes, mut busy) = (0, (0, Instant::now()));
    while busy.1.elapsed() < Duration::from_millis(if busy.0 == 0 { 5000 } else { 300 }) {
        bytes += stream.read(&mut buffer).unwrap_or(0);
        if bytes > busy.0 + 20_000 {
            busy = (bytes, Instant::now());
        }
    }
    drop(stream);
    let outcome = Outcome::of(child);
    assert!(outcome.status.success(), "{outcome:?}");
    (outcome, bytes as u64)
}

/// With a daemon of its own, and a large channel that blocks rather than drop events.
fn in_lttng_session(sandbox: &Sandbox, command: &mut Command) -> Outcome {
    let home = [("LTTNG_HOME", sandbox.path(""))];
    let lttng =
        |words: &str| sandbox.command("lttng").envs(home.clone()).arg("-n").args(words.split(' ')).outcome();
    // Root has one daemon for the whole machine, and this must not use another's.
    assert!(!lttng("list").status.success(), "an LTTng session daemon is running already");
    let daemon = sandbox.command("lttng-sessiond").envs(home.clone()).arg("--no-kernel").start();
    let start = Instant::now();
    while !lttng("list").status.success() && start.elapsed().as_secs() < 10 {
        std::thread::sleep(Duration::from_millis(50));
    }
    let steps = [
        "create bench --output=lttng",
        "enable-channel -u --subbuf-size=4M --num-subbuf=8 --blocking-timeout=inf large",
        "enable-event -u --channel=large bench:*",
        "start",
    ];
    let failed = steps.into_iter().map(lttng).find(|outcome| !outcome.status.success());
    let outcome =
        failed.unwrap_or_else(|| command.envs(home.clone()).env("LTTNG_UST_ALLOW_BLOCKING", "1").outcome());
    lttng("destroy bench");
    signal(daemon.id() as i32, libc::SIGTERM);
    Outcome::of(daemon);
    assert!(outcome.status.success(), "{outcome:?}");
    outcome
}

fn count_lttng(sandbox: &Sandbox) -> u64 {
    let words = ["lttng", "--component=sink.utils.counter", "--params=step=+0"];
    sandbox.command("babeltrace2").args(words).succeeds().numbers()[0]
}
