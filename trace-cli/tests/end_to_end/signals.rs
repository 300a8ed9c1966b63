//! Every signal reaches the program once, however it is sent, as it would without `rtrace record` in between.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::support::{Execute, RTRACE, Sandbox, eventually, signal};

/// Longer than `rtrace record` holds a signal back, so that a second copy would have come.
const SETTLE: Duration = Duration::from_millis(500);

/// The signals that `contract/signals.c` has handled.
#[derive(Debug, PartialEq)]
struct Received {
    /// The sum of the values that came with queued signals.
    queued_sum: i32,
    queued_sender: i32,
    /// The count of each signal, from number 1.
    counts: Vec<i32>,
}

impl Received {
    fn count(&self, signal: i32) -> i32 {
        self.counts[signal as usize - 1]
    }
}

/// A run of `contract/signals.c`.
struct Counter {
    /// The process that was started: the program, or `rtrace record`.
    child: Child,
    program: i32,
    output: BufReader<ChildStdout>,
}

impl Counter {
    fn start(mut command: Command) -> Self {
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        let counter = Self { child, program: line.trim().parse().unwrap(), output };
        eventually("the witness starts", || {
            counter.pid() == counter.program || counter.processes().len() >= 3
        });
        counter
    }

    fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// The process that was started, and its children.
    fn processes(&self) -> Vec<i32> {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid())).unwrap();
        [self.pid()].into_iter().chain(children.split_whitespace().map(|pid| pid.parse().unwrap())).collect()
    }

    /// Waits until the program has handled `count` more signals.
    fn await_signals(&mut self, count: usize) {
        for _ in 0..count {
            eventually("a signal arrives", || {
                !self.output.buffer().is_empty() || can_read(self.output.get_ref())
            });
            self.output.read_exact(&mut [0]).unwrap();
        }
    }

    /// Lets the program end, and returns what it has received.
    fn finish(mut self) -> Received {
        std::thread::sleep(SETTLE);
        drop(self.child.stdin.take());
        let mut text = String::new();
        self.output.read_to_string(&mut text).unwrap();
        assert!(self.child.wait().unwrap().success());
        let numbers: Vec<i32> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        Received { queued_sum: numbers[0], queued_sender: numbers[1], counts: numbers[2..].into() }
    }
}

#[allow(unsafe_code)]
fn can_read(pipe: &impl std::os::fd::AsRawFd) -> bool {
    let mut poll = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one local record.
    unsafe { libc::poll(&mut poll, 1, 0) == 1 }
}

fn counter_program(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.compile("contract/signals.c", &["-finstrument-functions"])
}

/// Starts `command`, has `send` send it each signal that can be caught, and returns what the program has received.
fn send_every_signal(command: Command, send: &impl Fn(&Counter, i32)) -> Received {
    let mut counter = Counter::start(command);
    let all = (1..=31).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    let special = [libc::SIGKILL, libc::SIGSTOP, libc::SIGCONT];
    let others: Vec<i32> = all.filter(|number| !special.contains(number)).collect();
    // SIGCONT and the signals that stop would undo each other while they are pending.
    for batch in [&others[..], &[libc::SIGCONT], &[libc::SIGRTMIN(); 20]] {
        for &number in batch {
            send(&counter, number);
        }
        counter.await_signals(batch.len());
    }
    counter.finish()
}

/// Panics unless each signal that `send` sends arrives once, both at the program alone and under `rtrace record`.
#[track_caller]
fn assert_once_each(sandbox: &Sandbox, program: &Path, arguments: &[&str], send: impl Fn(&Counter, i32)) {
    let receive = |mut command: Command| {
        command.args(arguments);
        send_every_signal(command, &send)
    };
    let alone = receive(sandbox.command(program));
    let traced = receive(sandbox.record(program));
    assert_eq!(alone.count(libc::SIGTERM), 1);
    assert_eq!(alone.count(libc::SIGRTMIN()), 21);
    assert_eq!(traced, alone);
}

#[test]
fn a_signal_to_the_pid_reaches_the_program_once() {
    let sandbox = Sandbox::new();
    let send = |counter: &Counter, number| signal(counter.pid(), number);
    assert_once_each(&sandbox, &counter_program(&sandbox), &[], send);
}

#[test]
fn a_signal_to_the_group_reaches_the_program_once() {
    let sandbox = Sandbox::new();
    let program = counter_program(&sandbox);
    for arguments in [&[][..], &["leads its group"]] {
        let send = |counter: &Counter, number| signal(-counter.pid(), number);
        assert_once_each(&sandbox, &program, arguments, send);
    }
}

#[test]
fn a_signal_to_every_process_as_slurm_sends_it_reaches_the_program_once() {
    let sandbox = Sandbox::new();
    let program = counter_program(&sandbox);
    let forwards = |counter: &Counter, number| {
        for pid in counter.processes() {
            signal(pid, number);
        }
    };
    assert_once_each(&sandbox, &program, &[], forwards);
    let backwards = |counter: &Counter, number| {
        for pid in counter.processes().into_iter().rev() {
            signal(pid, number);
        }
    };
    assert_once_each(&sandbox, &program, &[], backwards);
}

#[test]
fn a_signal_by_name_reaches_the_program_once() {
    let sandbox = Sandbox::new();
    let program = counter_program(&sandbox);
    for (file, word) in
        [("cmdline", "rtrace\0record"), ("comm", "rtrace"), ("cmdline", program.to_str().unwrap())]
    {
        let mut counter = Counter::start(sandbox.record(&program));
        let witness = counter.processes()[2];
        eventually("the witness is named", || {
            fs::read_to_string(format!("/proc/{witness}/cmdline")).unwrap().starts_with("signal-witness")
        });
        for pid in counter.processes() {
            if fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap().contains(word) {
                signal(pid, libc::SIGUSR1);
            }
        }
        counter.await_signals(1);
        assert_eq!(counter.finish().count(libc::SIGUSR1), 1, "{word}");
    }
}

#[test]
#[allow(unsafe_code)]
fn a_queued_signal_keeps_its_value_and_its_sender() {
    let sandbox = Sandbox::new();
    let mut counter = Counter::start(sandbox.record(counter_program(&sandbox)));
    let value = libc::sigval { sival_ptr: std::ptr::without_provenance_mut(4711) };
    // SAFETY: the value is never dereferenced.
    unsafe { libc::sigqueue(counter.pid(), libc::SIGRTMIN(), value) };
    counter.await_signals(1);
    let received = counter.finish();
    assert_eq!(received.queued_sum, 4711);
    assert_eq!(received.queued_sender, std::process::id() as i32);
}

#[test]
fn a_signal_that_the_program_sends_its_parent_reaches_the_one_who_started_it() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("sh");
    shell.args(["-c", "trap 'echo told' USR1; exec 3<&0; \"$@\" <&3 & wait; wait", "sh"]);
    shell.args([RTRACE, "record", "--"]).arg(counter_program(&sandbox));
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let mut lines = String::new();
    output.read_line(&mut lines).unwrap();
    child.stdin.as_mut().unwrap().write_all(&[libc::SIGUSR1 as u8]).unwrap();
    eventually("the shell is told", || can_read(output.get_ref()));
    output.read_line(&mut lines).unwrap();
    drop(child.stdin.take());
    child.wait().unwrap();
    assert!(lines.ends_with("\ntold\n"), "{lines}");
}

fn is_stopped(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
}

#[test]
fn stopping_and_continuing_either_process_acts_on_both() {
    let sandbox = Sandbox::new();
    let counter = Counter::start(sandbox.record(counter_program(&sandbox)));
    let record = counter.pid();
    let program = counter.program;
    let group = -counter.pid();
    let pairs = [(record, record), (group, group), (program, program), (program, record), (record, group)];
    for (stopped, continued) in pairs {
        signal(stopped, libc::SIGSTOP);
        eventually("both stop", || is_stopped(record) && is_stopped(program));
        signal(continued, libc::SIGCONT);
        eventually("both go on", || !is_stopped(record) && !is_stopped(program));
        std::thread::sleep(SETTLE);
    }
    assert_eq!(counter.finish().count(libc::SIGCONT), pairs.len() as i32);
}

#[test]
fn record_ends_by_any_signal_that_ends_the_program_and_leaves_no_process() {
    let sandbox = Sandbox::new();
    for number in [libc::SIGALRM, libc::SIGXCPU, libc::SIGRTMIN() + 1, libc::SIGKILL] {
        let mut command = sandbox.record("sh");
        command.args(["-c", "ulimit -c 0; echo $$; exec sleep 100"]);
        let mut counter = Counter::start(command);
        let processes = counter.processes();
        signal(counter.pid(), number);
        assert_eq!(counter.child.wait().unwrap().signal(), Some(number));
        let is_gone = |pid: &i32| {
            fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
        };
        eventually("all end", || processes.iter().all(is_gone));
    }
    assert_eq!(sandbox.record("sh").args(["-c", "exit 3"]).outcome().status.code(), Some(3));
}

#[test]
fn a_signal_that_the_program_sends_its_group_at_once_stays_in_that_group() {
    let sandbox = Sandbox::new();
    let job = r#"setsid --wait "$0" record -- sh -c 'trap "" TERM; kill 0; sleep 0.15'"#;
    let script = format!("trap 'echo told' TERM; for i in 1 2 3 4 5 6 7 8; do {job}; done; echo done");
    let output = sandbox.command("sh").args(["-c", &script, RTRACE]).succeeds();
    assert_eq!(output.stdout, "done\n");
}

#[test]
#[ignore = "needs the script command"]
fn a_program_that_makes_its_own_group_keeps_the_terminal() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("typed"), "hello\n").unwrap();
    let job = format!("exec '{}' record -- timeout 30 sed 's/hello/got it/;q'", RTRACE);
    let mut script = sandbox.command("sh");
    script.args(["-c", "script --quiet --return --command \"$0\" /dev/null <\"$1\"", &job]);
    let output = script.arg(sandbox.path("typed")).succeeds();
    assert!(output.stdout.contains("got it"), "{}", output.stdout);
}
