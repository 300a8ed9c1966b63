//! Samples obey the recording's options, and a kernel that refuses them costs nothing else.

use std::fs;

use super::{assert_sampled, build_planted, milliseconds_in};
use crate::support::{Execute, RTRACE, Sandbox, assert_mentions, count, warnings};

#[test]
fn where_the_kernel_refuses_all_else_is_recorded_and_one_line_says_why() {
    let sandbox = Sandbox::new();
    let forbid_perf = sandbox.compile("sampled/forbid_perf.c", &[]);
    let program = sandbox.link("steps.c");
    let doctor = sandbox.command(&forbid_perf).args([RTRACE, "doctor"]).succeeds().stdout;
    assert_mentions(&doctor, &["Samples  no: a seccomp filter", "--cap-add PERFMON"]);

    let said =
        sandbox.command(&forbid_perf).args([RTRACE, "record"]).arg(program).arg("10").succeeds().stderr;
    assert_eq!(said.lines().count(), 2, "{said}");
    assert_mentions(
        &said,
        &["recording without samples: a seccomp filter", "--cap-add PERFMON", "recorded; open it"],
    );
    sandbox.assert_clean();
    assert_eq!(sandbox.calls()["step"], 10);
    let profile = sandbox.json(&["profile", "."]);
    let unseen = profile["time"].as_array().unwrap().iter().find(|row| row["kind"] == "unseen");
    assert!(count(unseen.unwrap(), "ns") > 0, "{profile}");
}

#[test]
fn bad_rates_and_counters_stop_record_before_the_program() {
    let sandbox = Sandbox::new();
    for (flag, hint) in
        [("--sample=0", "from 1 to 5000"), ("--sample=fast", "sample=off"), ("--counters=cylces", "cycles")]
    {
        assert_mentions(&sandbox.rtrace(&["record", flag, "echo", "ran"]).fails(), &[hint]);
    }
}

#[test]
#[ignore = "needs perf events"]
fn the_rate_can_be_set_and_some_modes_turn_sampling_off() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    let record = |flag: &str| {
        sandbox.clear();
        sandbox.rtrace(&["record", flag]).arg(&program).args(["light", "400"]).succeeds();
    };
    record("--sample=1000");
    let samples = count(&sandbox.info(), "samples");
    assert!((300..520).contains(&samples), "{samples}");
    for flag in ["--sample=off", "--off", "--time"] {
        record(flag);
        assert_eq!(fs::read_dir(sandbox.cwd()).unwrap().count(), 0, "{flag}");
    }
}

#[test]
#[ignore = "needs perf events"]
fn pauses_have_no_samples() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("sampled/pauses.c");
    for (flag, before_ms) in [("--trace", Some(200.0)), ("--paused", None)] {
        sandbox.clear();
        sandbox.rtrace(&["record", flag]).arg(&program).succeeds();
        let run = sandbox.open();
        assert_sampled(&run, "after_pause", 200.0);
        assert_eq!(milliseconds_in(&run, "during_pause"), 0.0);
        match before_ms {
            Some(milliseconds) => assert_sampled(&run, "before_pause", milliseconds),
            None => assert_eq!(milliseconds_in(&run, "before_pause"), 0.0),
        }
    }
}

#[test]
#[ignore = "needs perf events"]
fn threads_and_max_size_hold_for_samples() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    let plugin = sandbox.compile("sampled/plugin.c", &["-O2", "-shared", "-fPIC"]);
    sandbox.rtrace(&["record", "--threads=main"]).arg(&program).arg("family").arg(plugin).succeeds();
    let run = sandbox.open();
    assert_eq!(milliseconds_in(&run, "in_thread"), 0.0);
    assert_sampled(&run, "in_plugin", 200.0);

    sandbox.clear();
    sandbox
        .rtrace(&["record", "--max-size=16K", "--sample=5000"])
        .arg(&program)
        .args(["light", "2000"])
        .succeeds();
    let [trace] = &sandbox.files("rtrace")[..] else { panic!("{:?}", sandbox.files("rtrace")) };
    assert!(fs::metadata(trace).unwrap().len() <= 16 << 10);
    let info = sandbox.info();
    assert!(count(&info, "samples") > 500 && info["complete"] == false, "{info}");
    assert_mentions(&warnings(&info), &["max-size"]);
}
