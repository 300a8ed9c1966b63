//! Instructions for each event, which do not depend on the machine's load. Valgrind runs the AVX2 code.
//!
//! Each count is the difference between a long run and a short one, so start-up is no part of it.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::support::{Execute, Sandbox, count};

const ROUNDS: [u64; 2] = [300, 1300];

struct Counter {
    sandbox: Sandbox,
    program: PathBuf,
}

impl Counter {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let flags = sandbox.flags_with(&[], "-O2");
        Self {
            program: sandbox.compile("counted.c", &flags.iter().map(String::as_str).collect::<Vec<_>>()),
            sandbox,
        }
    }

    fn count(&self, options: &str, within: Option<&str>, words: &[&OsStr]) -> f64 {
        let mut valgrind = self.sandbox.command("valgrind");
        valgrind.args(["--tool=callgrind", "--callgrind-out-file=../counts"]).env("RTRACE", options);
        valgrind.args(within.map(|function| format!("--toggle-collect={function}"))).args(words);
        let stderr = valgrind.succeeds().stderr;
        stderr.split_once("Collected : ").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// The instructions for a thousand events, over a thousand.
    fn recording(&self, options: &str, within: Option<&str>) -> f64 {
        let [short, long] = ROUNDS.map(|rounds| {
            self.sandbox.clear();
            self.count(options, within, &[self.program.as_ref(), rounds.to_string().as_ref()])
        });
        (long - short) / (1000 * (ROUNDS[1] - ROUNDS[0])) as f64
    }
}

#[track_caller]
fn assert_between(what: &str, count: f64, least: f64, most: f64) {
    println!("{what}: {count:.1} instructions an event");
    assert!(
        (least..=most).contains(&count),
        "{what} takes {count:.1} instructions an event, not {least} to {most}"
    );
}

#[test]
#[ignore = "needs valgrind"]
fn the_hot_path_and_the_encoder_keep_to_their_instructions() {
    let counter = Counter::new();
    // So large a ring never fills, so that the writer thread does all the encoding.
    let hot =
        ["five_hundred_pairs", "irregular"].map(|function| counter.recording("buffer=16M", Some(function)));
    // Without the cycle counter, each event calls the C library for the time.
    let most = if trace_writer::adapter::cycle_counter_is_trusted() { 50.0 } else { 250.0 };
    assert_between("the hot path", hot[0], 10.0, most);
    assert_between("encoding", (counter.recording("", None) - hot[0] - hot[1]) / 2.0, 5.0, 45.0);
    for options in ["paused", "exclude=pair", "off"] {
        assert_between(options, counter.recording(options, Some("five_hundred_pairs")), 2.0, 14.0);
    }
}

#[test]
#[ignore = "needs valgrind"]
fn the_decoder_keeps_to_its_instructions() {
    let counter = Counter::new();
    let [short, long] = ROUNDS.map(|rounds| {
        counter.sandbox.clear();
        counter.sandbox.record(&counter.program).arg(rounds.to_string()).succeeds();
        assert_eq!(count(&counter.sandbox.info(), "events"), 2000 * rounds);
        counter.count("", None, &[env!("CARGO_BIN_EXE_rtrace"), "info", "."].map(OsStr::new))
    });
    assert_between("`rtrace info`", (long - short) / (2000 * (ROUNDS[1] - ROUNDS[0])) as f64, 5.0, 100.0);
}
