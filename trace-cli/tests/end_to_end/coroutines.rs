//! Calls that are suspended and resumed. Times are held against those that the programs measure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Calls, Execute, Sandbox, assert_mentions, calls, count, warnings};

const HOOKS: &str = "-finstrument-functions";
const ANNOTATED: &str = "-DANNOTATED";
/// The calls of each of the two functions of `turns.c`.
const CALLS: u64 = 20;
const NAP_NS: u64 = 1_000_000;

/// Compiles a file in `programs/coroutines`. An annotated one is linked with `librtrace`.
fn build(sandbox: &Sandbox, name: &str, flags: &[&str]) -> PathBuf {
    let linked = if flags.contains(&ANNOTATED) { sandbox.flags() } else { Vec::new() };
    // Lazy binding would save all registers on a coroutine's small stack.
    let mut all = [flags, &["-Wl,-z,now"]].concat();
    all.extend(linked.iter().map(String::as_str));
    sandbox.compile(&format!("coroutines/{name}"), &all)
}

/// The rows of the profile, by name.
fn rows(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    sandbox.regions().into_iter().map(|row| (row["name"].as_str().unwrap().into(), row)).collect()
}

/// The least that a trace may show for what the program measured, since their clocks are only calibrated.
fn nearly(ns: u64) -> u64 {
    ns - ns / 200
}

/// Runs a scene of `turns.c`, and checks that each function has its own naps and not the other's.
#[track_caller]
fn check_turns(sandbox: &Sandbox, program: &Path, scene: &str, options: &str) {
    sandbox.clear();
    let napped: Vec<u64> = sandbox.record(program).arg(scene).env("RTRACE", options).succeeds().numbers();
    let rows = rows(sandbox);
    let context = format!("{scene}, {options}: {napped:?}, {rows:#?}");
    let whole = count(&rows["schedule"], "inclusive_ns");
    for (own, name) in ["read_block", "write_block"].into_iter().enumerate() {
        let figure = |key| count(&rows[name], key);
        assert_eq!(figure("calls"), CALLS, "{context}");
        assert!(figure("exclusive_ns") >= nearly(napped[own]), "{context}");
        assert!(figure("inclusive_ns") <= whole - nearly(napped[1 - own]), "{context}");
        assert!(figure("min_ns") >= nearly(2 * NAP_NS), "{context}");
        assert!(figure("max_ns") >= nearly(napped[own] / CALLS), "{context}");
        assert!(figure("total_ns").abs_diff(figure("inclusive_ns")) < figure("total_ns") / 200, "{context}");
    }
    sandbox.assert_clean();
}

#[test]
fn a_suspended_call_has_only_the_time_in_which_it_runs() {
    let sandbox = Sandbox::new();
    for flags in [[HOOKS, "-O0"], [HOOKS, "-O2"], [ANNOTATED, "-O2"]] {
        let program = build(&sandbox, "turns.c", &flags);
        for scene in ["scheduled", "direct", "symmetric", "arrays", "threads"] {
            check_turns(&sandbox, &program, scene, "");
        }
        check_turns(&sandbox, &program, "scheduled", "time");
        check_turns(&sandbox, &program, "threads", "time");
    }
}

#[test]
fn every_count_takes_a_calls_stretches_for_one_call() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "turns.c", &[HOOKS]);
    // So small a buffer ends chunks everywhere.
    check_turns(&sandbox, &program, "scheduled", "buffer=4K");
    let resumes = 2 * (CALLS + 1);
    let expected = calls([
        ("main", 1),
        ("schedule", 1),
        ("resume", resumes),
        ("task", 2),
        ("read_block", CALLS),
        ("write_block", CALLS),
        ("yield", 2 * CALLS),
    ]);
    assert_eq!(sandbox.calls(), expected);
    assert_eq!(count(&sandbox.info(), "spans"), expected.values().sum::<u64>());
    assert_eq!(sandbox.call_paths()["main/schedule/resume/task/read_block"], 2 * CALLS);

    let mut in_tree = Calls::new();
    for node in sandbox.json(&["profile", ".", "--tree", "--exact"])["nodes"].as_array().unwrap() {
        if node["category"] != "tracer" {
            *in_tree.entry(node["name"].as_str().unwrap().into()).or_default() += count(node, "calls");
        }
    }
    assert_eq!(in_tree, expected);
}

#[test]
fn switches_without_swapcontext_are_found_from_the_stack_pointer() {
    let sandbox = Sandbox::new();
    for how in ["-DBY_HAND", "-DBY_LONGJMP"] {
        for flags in [[how, HOOKS, "-O0"], [how, HOOKS, "-O2"], [how, ANNOTATED, "-O2"]] {
            check_turns(&sandbox, &build(&sandbox, "turns.c", &flags), "scheduled", "");
        }
    }
}

#[test]
fn the_static_library_follows_coroutines_with_or_without_a_launcher() {
    let sandbox = Sandbox::new();
    let flags = sandbox.flags_with(&["--static"], HOOKS);
    let program = build(&sandbox, "turns.c", &Vec::from_iter(flags.iter().map(String::as_str)));
    check_turns(&sandbox, &program, "direct", "");
    sandbox.clear();
    let napped: Vec<u64> = sandbox.command(&program).arg("scheduled").succeeds().numbers();
    let row = &rows(&sandbox)["read_block"];
    assert_eq!(count(row, "calls"), CALLS);
    assert!(count(row, "exclusive_ns") >= nearly(napped[0]), "{row}");
    sandbox.assert_clean();
}

#[test]
fn filters_depth_limits_and_throttling_follow_each_coroutine() {
    let sandbox = Sandbox::new();
    for (how, depth) in [(HOOKS, "depth=5"), (ANNOTATED, "depth=4")] {
        let program = build(&sandbox, "turns.c", &[how, "-O1"]);
        for options in ["exclude=yield,task", "exclude=yield,resume", depth] {
            check_turns(&sandbox, &program, "scheduled", options);
            assert!(!sandbox.calls().contains_key("yield"), "{options}");
        }
        sandbox.clear();
        sandbox.record(&program).arg("scheduled").env("RTRACE", "throttle=5,100s").succeeds();
        let row = &rows(&sandbox)["read_block"];
        assert_eq!([count(row, "calls"), count(row, "throttled")], [CALLS, CALLS - 5]);
    }
}

#[test]
fn a_call_that_began_before_a_pause_is_recorded_whole() {
    let sandbox = Sandbox::new();
    sandbox.record(build(&sandbox, "turns.c", &[ANNOTATED])).arg("paused").succeeds();
    // Each coroutine begins a call in each of its five paused turns.
    for name in ["read_block", "write_block"] {
        let row = &rows(&sandbox)[name];
        assert_eq!(count(row, "calls"), CALLS - 5);
        assert!(count(row, "min_ns") >= nearly(2 * NAP_NS), "{row}");
    }
    sandbox.assert_clean();
}

/// Panics unless the only warning is of unfinished calls, and they are these.
#[track_caller]
fn assert_unfinished(sandbox: &Sandbox, expected: Calls) {
    let mut found: Calls =
        rows(sandbox).into_iter().map(|(name, row)| (name, count(&row, "unfinished"))).collect();
    found.retain(|_, unfinished| *unfinished > 0);
    assert_eq!(found, expected);
    let warnings = warnings(&sandbox.info());
    assert_mentions(&warnings, &["unfinished"]);
    assert!(!warnings.contains("stray") && !warnings.contains("missing"), "{warnings}");
}

#[test]
fn thousands_of_small_stacks_are_kept_apart_and_reused() {
    let sandbox = Sandbox::new();
    for how in ["-DBY_SWAPCONTEXT", "-DBY_HAND"] {
        for flags in [[how, HOOKS, "-O2"], [how, ANNOTATED, "-O2"]] {
            let program = build(&sandbox, "crowd.c", &flags);
            for options in ["trace", "time"] {
                sandbox.clear();
                sandbox.record(&program).args(["3000", "2"]).env("RTRACE", options).succeeds();
                let found = sandbox.calls();
                assert_eq!([found["step"], found["resume"]], [3 * 6000, 4 * 6000], "{flags:?}");
                assert_unfinished(&sandbox, calls([("body", 6000)]));
            }
        }
    }
}

#[test]
fn a_large_frame_is_not_taken_for_another_stack() {
    let sandbox = Sandbox::new();
    for optimisation in ["-O0", "-O2"] {
        sandbox.clear();
        let program = build(&sandbox, "crowd.c", &["-DBY_HAND", HOOKS, optimisation]);
        sandbox.record(program).args(["10", "1", "roomy"]).succeeds();
        let paths: Vec<String> = sandbox.call_paths().into_keys().collect();
        let deepest = "main/resume/body/roomy/step";
        assert!(paths.len() == 5 && paths.iter().all(|path| deepest.starts_with(path)), "{paths:?}");
        assert_unfinished(&sandbox, calls([("body", 10)]));
        sandbox.rtrace(&["analyze", "."]).succeeds();
    }
}

#[test]
fn every_way_to_end_or_resume_a_context_works_as_it_does_untraced() {
    let sandbox = Sandbox::new();
    for optimisation in ["-O0", "-O2"] {
        let program = build(&sandbox, "contexts.c", &[HOOKS, optimisation]);
        let untraced = sandbox.command(&program).succeeds();
        assert_eq!(untraced.stdout, "1 2 3 4 5 6 7 8 9\n1 42\n2 42\n3 42\n");
        sandbox.clear();
        let traced = sandbox.record(&program).succeeds();
        assert_eq!(traced.stdout, untraced.stdout);

        let once = ["main", "by_link", "linked_to", "takes_nine", "resumed_thrice", "checkpoints"];
        let once = once.into_iter().chain(["nested", "outer", "inner", "abandons"]);
        let mut expected = calls([
            ("by_setcontext", 2),
            ("calls_quits", 2),
            ("quits", 2),
            ("descend", 20),
            ("forgotten", 0),
        ]);
        expected.extend(once.map(|name| (name.into(), 1)));
        assert_eq!(sandbox.calls(), expected);
        assert_unfinished(&sandbox, calls([("forgotten", 1)]));
        let napped: u64 = traced.stderr.lines().find_map(|line| line.parse().ok()).unwrap();
        assert!(count(&rows(&sandbox)["linked_to"], "exclusive_ns") >= nearly(napped));
    }
}

#[test]
fn a_switch_in_a_signal_handler_loses_only_what_it_counts() {
    let sandbox = Sandbox::new();
    let ticks: u64 = sandbox.record(build(&sandbox, "preempted.c", &[HOOKS, "-O1"])).succeeds().numbers()[0];
    let recorded = sandbox.calls()["tick"];
    let dropped = count(&sandbox.info(), "dropped");
    assert!(recorded <= ticks && ticks <= recorded + dropped, "{ticks}, {recorded}, {dropped}");
    // Two events that had the ring at once would be out of order.
    let warnings = warnings(&sandbox.info());
    assert!(!warnings.contains("backwards"), "{warnings}");
}

#[test]
#[ignore = "needs Boost.Context"]
fn boost_fibers_keep_their_own_calls() {
    let sandbox = Sandbox::new();
    for optimisation in ["-O0", "-O2"] {
        sandbox.clear();
        let program = build(&sandbox, "boost.cpp", &[HOOKS, optimisation, "-lboost_context"]);
        let napped: u64 = sandbox.record(program).succeeds().numbers()[0];
        let row = &rows(&sandbox)["produce(boost::context::fiber&)"];
        assert_eq!(count(row, "calls"), 30);
        assert!(count(row, "exclusive_ns") >= nearly(napped), "{row}");
        assert!(count(row, "min_ns") >= nearly(2 * NAP_NS), "{row}");
        let warnings = warnings(&sandbox.info());
        assert!(!warnings.contains("stray") && !warnings.contains("missing"), "{warnings}");
    }
}
