//! Planted times come back: functions, lines, states and counters.

use std::fs;

use serde_json::Value;
use trace_core::TIME_LIMIT;
use trace_core::samples::{StateSlice, Trigger};

use super::{assert_sampled, build_planted, milliseconds_in};
use crate::support::{Execute, Outcome, Sandbox, assert_mentions, count, source};

/// Panics unless the main thread's states are those in the ledger that the program printed.
#[track_caller]
fn assert_states(sandbox: &Sandbox, printed: &Outcome) {
    let info = sandbox.info();
    let main = &info["tracks"][0];
    let ledger: Vec<f64> = printed.numbers();
    let life_ns: f64 = ledger.iter().sum();
    for (key, planted_ns) in ["running_ns", "blocked_ns", "preempted_ns"].into_iter().zip(ledger) {
        let error_ns = (count(main, key) as f64 - planted_ns).abs();
        assert!(error_ns < 0.05 * life_ns, "{key} should be {planted_ns}: {main}");
    }
}

fn function<'a>(profile: &'a Value, name: &str) -> &'a Value {
    let functions = profile["functions"].as_array().unwrap();
    functions
        .iter()
        .find(|function| function["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {profile}"))
}

#[test]
#[ignore = "needs perf events"]
fn planted_shares_and_the_hottest_line_come_back_from_a_stripped_program() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    for step in [
        "--only-keep-debug --compress-debug-sections planted planted.debug",
        "--strip-all --add-gnu-debuglink=planted.debug planted",
    ] {
        sandbox.command("objcopy").current_dir(sandbox.path("")).args(step.split(' ')).succeeds();
    }
    let printed = sandbox.record(&program).arg("shares").succeeds();
    // The trace has all that it needs.
    fs::remove_file(program).unwrap();
    fs::remove_file(sandbox.path("planted.debug")).unwrap();

    sandbox.assert_clean();
    assert_eq!(sandbox.files("rtrace").len(), 1);
    assert_states(&sandbox, &printed);
    let run = sandbox.open();
    assert_sampled(&run, "main/shares/heavy", 900.0);
    assert_sampled(&run, "main/shares/light", 300.0);
    let profile = sandbox.json(&["profile", "."]);
    let kernel_ms = count(function(&profile, "[kernel]"), "self_ns") / 1_000_000;
    assert!((300..700).contains(&kernel_ms), "{profile}");

    let text = fs::read_to_string(source("sampled/planted.c")).unwrap();
    let planted_line = 1 + text.lines().position(|line| line.contains("the hottest line")).unwrap();
    let hottest = &sandbox.json(&["profile", "--lines", "."])["lines"][0];
    assert_eq!((count(hottest, "line"), hottest["function"].as_str()), (planted_line as u64, Some("heavy")));
    assert!(hottest["file"].as_str().unwrap().ends_with("planted.c"));
}

#[test]
#[ignore = "needs perf events"]
fn a_storm_of_switches_keeps_its_states_and_leaves_a_small_trace() {
    let sandbox = Sandbox::new();
    let printed = sandbox.record(build_planted(&sandbox, &[])).arg("storm").succeeds();
    assert_states(&sandbox, &printed);
    let bytes = fs::metadata(&sandbox.files("rtrace")[0]).unwrap().len();
    assert!(bytes < 30_000, "{bytes}");

    // Once the storm is over, states are exact again: the last sleep is one slice.
    let run = sandbox.open();
    let main = run.processes()[0].tracks[0].sampled.as_ref().unwrap();
    let slices: Vec<_> = main.states(main.summary.end - 150_000_000, TIME_LIMIT).collect();
    let is_only_blocked = |slice: &&StateSlice| slice.times.blocked_ns == slice.times.total_ns();
    assert!(
        slices.iter().filter(is_only_blocked).any(|slice| slice.times.blocked_ns > 10_000_000),
        "{slices:?}"
    );
}

#[test]
#[ignore = "needs perf events"]
fn the_rate_does_not_keep_step_with_a_periodic_program() {
    let sandbox = Sandbox::new();
    sandbox.record(build_planted(&sandbox, &[])).arg("periodic").succeeds();
    let run = sandbox.open();
    // A sampler in step would give the first quarter all samples or none.
    let share = milliseconds_in(&run, "first_quarter") / milliseconds_in(&run, "quarter");
    assert!((0.12..0.40).contains(&share), "{share}");
}

#[test]
#[ignore = "needs perf events"]
fn waits_are_not_interrupted_and_the_program_has_no_new_child() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    let untraced = sandbox.command(&program).arg("waits").succeeds().stdout;
    assert_eq!(untraced, "0 interrupted, 0 pending, children: none\n");
    assert_eq!(
        sandbox.rtrace(&["record", "--sample=2000"]).arg(&program).arg("waits").succeeds().stdout,
        untraced
    );
    assert!(count(&sandbox.info(), "samples") > 100);
}

#[test]
#[ignore = "needs perf events"]
fn page_faults_are_counted_for_their_function_and_a_missing_counter_is_told() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    // No processor writes to its instruction cache.
    let mut record = sandbox.rtrace(&["record", "--counters=L1-icache-stores,page-faults"]);
    assert_mentions(
        &record.arg(program).arg("touch_pages").succeeds().stderr,
        &["not counting L1-icache-stores"],
    );

    let run = sandbox.open();
    let process = &run.processes()[0];
    let samples = process.samples.as_ref().unwrap();
    let [counter] = &samples.sampling.counters[..] else { panic!("{:?}", samples.sampling) };
    assert_eq!(counter.name, "page-faults");
    let mut faults = 0;
    for sample in process.tracks[0].sampled.as_ref().unwrap().samples(Trigger::counter(0), 0, TIME_LIMIT) {
        let innermost = samples.stacks().frames(sample.path).pop().unwrap();
        if &*samples.stacks().function(innermost.function).name == "touch_pages" {
            faults += counter.period;
        }
    }
    assert!(faults.abs_diff(20_000) < 500, "{faults}");
}
