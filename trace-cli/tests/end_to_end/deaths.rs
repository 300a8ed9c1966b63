//! A process that dies loses no event that it had recorded.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use trace_core::chunk::Visitor;
use trace_core::read::{Names, seal};
use trace_core::{Category, Detail, LocalNs, NameId, Open};

use crate::support::{Execute, Outcome, Sandbox, assert_mentions, calls, count, signal, warnings};

const THREADS: usize = 4;

/// Checks each event of a thread of `endless.c` against the one that its position calls for.
struct Pattern<'a> {
    names: &'a Names,
    events: u64,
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
        } else if self.events == 0 {
            assert!(name.text.starts_with("thread "), "{name:?}");
            self.events = 1;
        } else {
            assert_eq!(name.text.strip_prefix("step ").unwrap().parse(), Ok(self.next(0) % 7));
        }
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        let Detail::Counter { value, .. } = detail else { panic!("{detail:?}") };
        assert_eq!(value, self.next(1) as f64);
    }

    fn leave(&mut self, _: LocalNs, open: Open, _: &[Open]) {
        if self.names.category(open.name) != Category::Tracer {
            self.next(2);
        }
    }
}

/// The process id, then each thread's own count of its events.
fn shared_words(path: &Path) -> [u64; THREADS + 1] {
    let bytes = fs::read(path).unwrap();
    std::array::from_fn(|index| u64::from_ne_bytes(bytes.as_chunks().0[index]))
}

/// Runs `endless.c`, kills it at a moment that `seed` chooses, and returns each thread's count.
///
/// SIGKILL goes to the program, and any other signal to the process that `command` starts.
fn kill(sandbox: &Sandbox, mut command: Command, seed: u64, with: i32) -> (Outcome, Vec<u64>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let shared = sandbox.path("counts");
    sandbox.clear();
    fs::write(&shared, [0; 4096]).unwrap();
    // From the very first event, while threads are still starting, to many turns of a full ring.
    let events = 1 << random.u32(0..22);
    let mut child = command.arg(&shared).arg(THREADS.to_string()).start();
    while shared_words(&shared)[1..].iter().sum::<u64>() < events {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_micros(50));
    }
    thread::sleep(Duration::from_micros(random.u64(0..1000)));
    signal(if with == libc::SIGKILL { shared_words(&shared)[0] as i32 } else { child.id() as i32 }, with);
    (Outcome::of(child), shared_words(&shared)[1..].to_vec())
}

/// Checks the trace against the threads' own counts, and returns how many events it holds.
fn check_survivors(sandbox: &Sandbox, counts: &[u64], seed: u64) -> u64 {
    let run = sandbox.open();
    let [process] = run.processes() else { panic!("seed {seed}: not one process") };
    let (mut events, mut open) = (0, 0);
    for (number, &recorded) in (1..).zip(counts) {
        let mut pattern = Pattern { names: process.names(), events: 0 };
        let tracks = process.tracks.iter().filter(|track| track.meta.name == format!("thread {number}"));
        tracks.for_each(|track| track.visit(&mut pattern));
        // A thread may die between recording an event and counting it.
        let read = pattern.events;
        assert!(read == recorded || read == recorded + 1, "seed {seed}: read {read} of {recorded}");
        events += read;
        open += u64::from(read > 0) + u64::from(read > 0 && read % 3 != 1);
    }
    let info = sandbox.info();
    let figures = ["events", "unfinished", "dropped"].map(|key| count(&info, key));
    assert_eq!(figures, [events, open, 0], "seed {seed}: {info}");
    assert_eq!(info["complete"], false);
    assert_mentions(&warnings(&info), &["did not finish"]);
    events
}

fn check_kills(options: &str, seeds: std::ops::Range<u64>) {
    let sandbox = Sandbox::new();
    let program = sandbox.link("endless.c");
    for seed in seeds {
        let mut command = sandbox.command(&program);
        command.env("RTRACE", options);
        let (_, counts) = kill(&sandbox, command, seed, libc::SIGKILL);
        let from_rings = check_survivors(&sandbox, &counts, seed);
        assert!(seal(&sandbox.files("rtrace")[0]).unwrap());
        assert_eq!(check_survivors(&sandbox, &counts, seed), from_rings);
    }
}

#[test]
fn kill_9_loses_nothing() {
    check_kills("", 0..16);
}

#[test]
fn kill_9_loses_nothing_while_threads_wait_for_the_writer() {
    check_kills("buffer=16K", 100..112);
}

#[test]
fn kill_9_loses_nothing_with_plain_writes() {
    check_kills("write=plain:clock=monotonic", 200..208);
}

#[test]
fn record_seals_the_trace_of_a_killed_program() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("endless.c");
    for (seed, with) in (300..312).zip([libc::SIGKILL, libc::SIGKILL, libc::SIGTERM].into_iter().cycle()) {
        let (outcome, counts) = kill(&sandbox, sandbox.record(&program), seed, with);
        assert_eq!(outcome.status.signal(), Some(with));
        assert_eq!(sandbox.files("rings"), [] as [PathBuf; 0]);
        check_survivors(&sandbox, &counts, seed);
    }
}

/// What a shell would put in `$?`.
fn shell_status(outcome: &Outcome) -> i32 {
    outcome.status.code().or(outcome.status.signal().map(|signal| 128 + signal)).unwrap()
}

#[test]
fn every_ending_keeps_its_events_and_its_status() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("ending.c");
    let endings = [("exit", 42), ("_exit", 7), ("exec", 5), ("abort", 134), ("term", 143), ("kill", 137)];
    for (ending, status) in endings {
        for mut command in [sandbox.command(&program), sandbox.record(&program)] {
            sandbox.clear();
            assert_eq!(shell_status(&command.arg(ending).outcome()), status, "{command:?}");
            assert_eq!(sandbox.calls(), calls([("work", 1000), ("last", 0)]), "{command:?}");
            let info = sandbox.info();
            assert_eq!(count(&info, "unfinished"), 1, "{command:?}");
            assert_eq!(warnings(&info).contains("did not finish"), ending != "exit", "{command:?}: {info}");
        }
    }
}

#[test]
fn the_rank_that_died_is_named() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("ending.c");
    for (rank, ending) in [("0", "exit"), ("1", "kill")] {
        sandbox.command(&program).arg(ending).envs([("RTRACE_RUN", "job"), ("PMI_RANK", rank)]).outcome();
    }
    assert_eq!(sandbox.calls()["work"], 2000);
    let warnings = warnings(&sandbox.info());
    let died: Vec<_> = warnings.lines().filter(|line| line.contains("did not finish")).collect();
    assert!(died.len() == 1 && died[0].contains("rank 1"), "{warnings}");
}
