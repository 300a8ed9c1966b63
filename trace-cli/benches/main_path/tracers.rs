//! Running one program under one tracer, and checking that every event has arrived.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{Execute, Outcome, Sandbox, count, files_in, signal};
use crate::system::bytes_under;

const UFTRACE_RECORD_BYTES: u64 = 16;

/// How a program's events are collected and counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tracer {
    /// Nothing is kept, so nothing is counted.
    None,
    Ours,
    /// rtrace's flight recorder, whose totals are counted.
    Flight,
    /// The program prints how many events it has written.
    Counting,
    Tracy,
    Lttng,
    Uftrace,
}

/// What a run printed, and what it cost.
pub struct Cost {
    pub printed: Vec<f64>,
    /// The processor time of all the run's processes, but for Tracy's collector.
    pub cpu_seconds: f64,
    /// The bytes that the run wrote or sent.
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
        let cpu_seconds = children_cpu_seconds() - before;
        let printed = outcome.numbers::<f64>();
        let found = match self {
            Self::None | Self::Tracy => None,
            Self::Ours => Some(count(&sandbox.info(), "events")),
            Self::Flight => Some(2 * sandbox.calls().values().sum::<u64>()),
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

fn count_uftrace(sandbox: &Sandbox) -> u64 {
    let files = files_in(&sandbox.cwd().join("uftrace.data"), "dat");
    files.iter().map(|path| bytes_under(path) / UFTRACE_RECORD_BYTES).sum()
}

/// Runs a Tracy client, and takes its stream over loopback only to throw it away. Returns the stream's bytes too.
fn drain_tracy(command: &mut Command) -> (Outcome, u64) {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let child = command.env("TRACY_PORT", address.port().to_string()).start();
    let bytes = read_until_idle(connect_to_tracy(address));
    let outcome = Outcome::of(child);
    assert!(outcome.status.success(), "{outcome:?}");
    (outcome, bytes as u64)
}

/// Connects as a collector. A client welcomes only its own version of the protocol, so each is tried.
fn connect_to_tracy(address: SocketAddr) -> TcpStream {
    const WELCOME: u8 = 1;
    let start = Instant::now();
    let mut version = 70_u32;
    loop {
        assert!(start.elapsed().as_secs() < 30, "Tracy takes no collector");
        let Ok(mut stream) = TcpStream::connect(address) else {
            std::thread::sleep(Duration::from_millis(10));
            continue;
        };
        stream.write_all(&[&b"TracyPrf"[..], &version.to_le_bytes()].concat()).unwrap();
        let mut answer = [0];
        if stream.read_exact(&mut answer).is_ok() && answer == [WELCOME] {
            return stream;
        }
        version += 1;
    }
}

/// Reads and counts bytes. An idle client still sends signs of life, so the end is a while with hardly any.
fn read_until_idle(mut stream: TcpStream) -> usize {
    const BUSY_BYTES: usize = 20_000;
    stream.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    let mut buffer = vec![0; 1 << 20];
    let mut bytes = 0;
    let mut bytes_when_last_busy = 0;
    let mut deadline = Instant::now() + Duration::from_secs(5);
    while Instant::now() < deadline {
        bytes += stream.read(&mut buffer).unwrap_or(0);
        if bytes > bytes_when_last_busy + BUSY_BYTES {
            bytes_when_last_busy = bytes;
            deadline = Instant::now() + Duration::from_millis(300);
        }
    }
    bytes
}

/// Runs `command` with an LTTng daemon of its own, and a large channel that blocks rather than drop events.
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
    // The daemon is stopped before any failure is reported.
    let outcome = match steps.into_iter().map(lttng).find(|outcome| !outcome.status.success()) {
        Some(failed_step) => failed_step,
        None => command.envs(home.clone()).env("LTTNG_UST_ALLOW_BLOCKING", "1").outcome(),
    };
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
