//! What the commands say of sampled runs, and of the time that they cannot see.

use serde_json::Value;

use super::build_planted;
use crate::support::script::Script;
use crate::support::{Execute, Sandbox, assert_mentions, count};

/// The `ns` of one kind in the JSON of `rtrace profile`.
fn ns_of(profile: &Value, kind: &str) -> u64 {
    count(profile["time"].as_array().unwrap().iter().find(|row| row["kind"] == kind).unwrap(), "ns")
}

fn sum_of(rows: &Value, key: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| count(row, key)).sum()
}

#[test]
#[ignore = "needs perf events"]
fn a_program_without_events_has_a_profile_of_all_its_time() {
    let sandbox = Sandbox::new();
    sandbox.record(build_planted(&sandbox, &[])).arg("shares").succeeds();
    let info = sandbox.info();
    let profile = sandbox.json(&["profile", "."]);
    for (kind, state) in [("compute", "running_ns"), ("preempted", "preempted_ns"), ("idle", "blocked_ns")] {
        assert_eq!(ns_of(&profile, kind), sum_of(&info["tracks"], state), "{kind}");
    }
    // The program runs for 1.6 s on its main thread, and sleeps for half a second.
    assert!(ns_of(&profile, "compute") > 1_500_000_000 && ns_of(&profile, "idle") > 450_000_000, "{profile}");
    assert_eq!(sum_of(&profile["functions"], "self_ns"), ns_of(&profile, "compute"));
    assert_eq!(sum_of(&profile["functions"], "samples"), count(&info, "samples"));

    let halves =
        [["--to", "1s"], ["--from", "1s"]].map(|[flag, time]| sandbox.json(&["profile", ".", flag, time]));
    assert_eq!(
        halves.iter().map(|half| sum_of(&half["time"], "ns")).sum::<u64>(),
        sum_of(&profile["time"], "ns")
    );

    let printed = |arguments: &[&str]| sandbox.rtrace(arguments).succeeds().stdout;
    assert_mentions(&printed(&["profile", "."]), &["compute", "idle", "~", "±", "heavy", "[kernel]"]);
    assert_mentions(&printed(&["profile", ".", "--lines"]), &["planted.c:", "heavy"]);
    assert!(printed(&["profile", ".", "--functions", "--csv"]).starts_with("name,binary,file,samples,"));
    assert_mentions(&printed(&["info", "."]), &["Samples", " Hz", "Preempted"]);

    let dumped: Vec<Value> = printed(&["dump", ".", "--samples"])
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let of_kind =
        |event: &str| Value::from_iter(dumped.iter().filter(|line| line["event"] == event).cloned());
    assert_eq!(of_kind("sample").as_array().unwrap().len() as u64, count(&info, "samples"));
    assert_eq!(sum_of(&of_kind("state"), "running_ns"), ns_of(&profile, "compute"));
}

#[test]
#[ignore = "needs perf events"]
fn commands_that_read_events_point_elsewhere_for_a_run_that_has_none() {
    let sandbox = Sandbox::new();
    sandbox.record(build_planted(&sandbox, &["-g0"])).args(["light", "100"]).succeeds();
    assert_mentions(&sandbox.rtrace(&["stuck", "."]).succeeds().stdout, &["`rtrace profile .`"]);
    assert_mentions(&sandbox.rtrace(&["stuck", ".", "--json"]).succeeds().stderr, &["waits are unknown"]);
    assert_mentions(&sandbox.rtrace(&["analyze", "."]).succeeds().stdout, &["1 worker had", "useful work"]);
    assert_mentions(&sandbox.rtrace(&["dump", "."]).succeeds().stderr, &["--samples"]);
    sandbox.rtrace(&["check", "."]).succeeds();
    let lines = sandbox.rtrace(&["profile", ".", "--lines"]).succeeds().stdout;
    assert_mentions(&lines, &["Too few samples", "planted (no lines)", "with -g", "rtrace symbolize"]);
}

#[test]
fn without_samples_the_time_outside_regions_is_unseen() {
    let script = Script::new();
    for options in ["trace", "time"] {
        // Each nap takes at least 2 ms.
        script.run(options, "+a nap -a repeat 10 nap again +b -b");
        let profile = script.json(&["profile", "."]);
        let own_regions =
            Value::from_iter(script.regions().into_iter().filter(|region| region["category"] == "user"));
        assert_eq!(ns_of(&profile, "compute"), sum_of(&own_regions, "exclusive_ns"));
        // The thread's time runs on from its last event to its exit.
        assert!(sum_of(&profile["time"], "ns") >= count(&script.info(), "duration_ns"));
        assert!(ns_of(&profile, "unseen") >= 20_000_000, "{profile}");
        assert_eq!(profile["functions"], Value::Array(Vec::new()));
        assert_mentions(&script.rtrace(&["profile", "."]).succeeds().stdout, &["is unseen", "rtrace doctor"]);
        assert_mentions(&script.rtrace(&["profile", ".", "--lines"]).succeeds().stdout, &["no samples"]);
        let info = script.info();
        assert!(info["samples"] == 0 && info["tracks"][0]["running_ns"].is_null(), "{info}");
    }
}
