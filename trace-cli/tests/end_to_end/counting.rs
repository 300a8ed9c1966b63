//! Runs `counting.c`, and holds its trace against the counts that it keeps outside.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use trace_core::codec::Visitor;
use trace_core::read::Names;
use trace_core::{Category, Detail, LocalNs, LossCause, NameId, Open};

use crate::support::{Execute, Outcome, Sandbox, source};

pub const THREADS: usize = 4;
/// A number of rounds that never ends.
pub const FOR_EVER: u64 = u64::MAX;
/// The two ways to write a trace: through a mapping, and as on a network file system.
pub const WRITE_MODES: [&str; 2] = ["write=mapped", "write=plain"];

/// The events of each thread.
pub type Counts = [u64; THREADS];

/// Checks each event of a thread of `counting.c` against the one that its position calls for.
struct Pattern<'a> {
    names: &'a Names,
    events: u64,
    /// Whether the thread has ended, and its outermost region with it.
    has_ended: bool,
}

impl Pattern<'_> {
    /// Takes the next event, which must be at this place in a round, and returns the round.
    fn next(&mut self, place: u64) -> u64 {
        let position = self.events - 1;
        assert_eq!(position % 3, place, "event {} is out of place", self.events);
        self.events += 1;
        position / 3
    }
}

impl Visitor for Pattern<'_> {
    fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
        let name = self.names.get(name);
        if name.category == Category::Tracer {
            return;
        }
        if self.events == 0 {
            assert!(name.text.starts_with("thread "), "{name:?}");
            self.events = 1;
        } else {
            assert_eq!(name.text.strip_prefix("step ").unwrap().parse(), Ok(self.next(0) % 7));
        }
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Loss { cause: LossCause::MissingLeave, count: 1, name } = detail {
            assert!(self.names.get(name).text.starts_with("thread ") && self.events % 3 == 1);
            self.has_ended = true;
            return;
        }
        let Detail::Counter { value, .. } = detail else { panic!("{detail:?}") };
        assert_eq!(value, self.next(1) as f64);
    }

    fn leave(&mut self, _: LocalNs, open: Open, _: &[Open]) {
        if self.names.category(open.name) != Category::Tracer && !self.has_ended {
            self.next(2);
        }
    }
}

/// What `rtrace info` would say of a run whose events have been checked.
#[derive(Debug)]
pub struct CheckedRun {
    pub events: u64,
    pub stalls: u64,
    pub complete: bool,
    pub warnings: Vec<String>,
}

/// A sandbox with `counting.c` built in it. The program counts its events in the file `counts`, which outlives it.
pub struct Counting {
    pub sandbox: Sandbox,
    pub program: PathBuf,
}

impl Counting {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.compiler(&source("bad_disk.c"), "bad_disk.so").args(["-shared", "-fPIC"]).succeeds();
        Self { program: sandbox.link("counting.c"), sandbox }
    }

    /// Clears the last run away, and adds the program's arguments to a command that ends in the program's name.
    pub fn with_arguments(&self, mut command: Command, options: &str, rounds: u64) -> Command {
        self.sandbox.clear();
        fs::write(self.sandbox.path("counts"), [0; 4096]).unwrap();
        command
            .arg(self.sandbox.path("counts"))
            .args([THREADS as u64, rounds].map(|count| count.to_string()));
        command.env("RTRACE", options);
        command
    }

    /// The command that runs the program with `RTRACE` set to `options`.
    pub fn command(&self, options: &str, rounds: u64) -> Command {
        self.with_arguments(self.sandbox.command(&self.program), options, rounds)
    }

    /// [`Counting::command`] under `bad_disk.c`, which makes file operations fail as `plan` says.
    pub fn on_bad_disk(&self, options: &str, rounds: u64, plan: &str) -> Command {
        let mut command = self.command(options, rounds);
        command.env("LD_PRELOAD", self.sandbox.path("bad_disk.so")).env("BAD_DISK", plan);
        command.env("RTRACE_OUTPUT", self.sandbox.cwd());
        command
    }

    /// `N` words of the file `counts`. It holds the pid, the counts, and then the counts before the ending.
    fn words<const N: usize>(&self, first: usize) -> [u64; N] {
        let bytes = fs::read(self.sandbox.path("counts")).unwrap();
        let (words, _) = bytes.as_chunks();
        std::array::from_fn(|index| u64::from_ne_bytes(words[first + index]))
    }

    pub fn pid(&self) -> i32 {
        self.words::<1>(0)[0] as i32
    }

    pub fn counts(&self) -> Counts {
        self.words(1)
    }

    pub fn counts_before_ending(&self) -> Counts {
        self.words(1 + THREADS)
    }

    /// Waits until the threads have made this many events in all.
    pub fn wait_for(&self, child: &mut Child, events: u64) {
        while self.counts().iter().sum::<u64>() < events {
            assert!(child.try_wait().unwrap().is_none() || self.counts().iter().sum::<u64>() >= events);
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    /// Checks that each thread's events are in order, at least so many and no more than it made.
    #[track_caller]
    pub fn check(&self, least: Counts, context: &str) -> CheckedRun {
        let run = self.sandbox.open();
        let [process] = run.processes() else { panic!("{context}: not one process") };
        let mut events = 0;
        let mut open = 0;
        for ((number, least), counted) in (1..).zip(least).zip(self.counts()) {
            let mut pattern = Pattern { names: process.names(), events: 0, has_ended: false };
            for track in &process.tracks {
                if track.meta.name == format!("thread {number}") {
                    track.visit(&mut pattern);
                }
            }
            // A thread may die between recording an event and counting it.
            let read = pattern.events;
            assert!(
                (least..=counted + 1).contains(&read),
                "{context}: read {read}, not {least} to {counted}"
            );
            events += read + u64::from(pattern.has_ended);
            open += u64::from(read > 0 && !pattern.has_ended) + u64::from(read > 0 && read % 3 != 1);
        }
        let summary = trace_analysis::health::summary(&run).unwrap();
        assert_eq!([summary.events, summary.unfinished, summary.dropped], [events, open, 0], "{context}");
        let warnings = trace_report::wording::warnings(&run, &summary);
        CheckedRun { events: summary.events, stalls: summary.stalls, complete: summary.complete, warnings }
    }
}

/// What a shell would put in `$?`.
pub fn shell_status(outcome: &Outcome) -> i32 {
    outcome.status.code().or(outcome.status.signal().map(|signal| 128 + signal)).unwrap()
}
