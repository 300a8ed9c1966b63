//! The flight recorder: `--keep-last` and `--keep-slow`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::mpi::{Family, checked_messages};
use crate::support::{
    Execute, Outcome, RTRACE, Sandbox, assert_mentions, calls, count, eventually, signal, source,
};

/// The start and the end of each stretch that is kept, in seconds.
fn kept_seconds(info: &Value) -> Vec<[f64; 2]> {
    let seconds_of = |stretch| ["from_ns", "to_ns"].map(|key| count(stretch, key) as f64 / 1e9);
    info["kept"].as_array().unwrap().iter().map(seconds_of).collect()
}

#[test]
fn only_the_last_stretch_stays_with_the_totals_of_the_whole_run() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("flight.c");
    sandbox.rtrace(&["record", "--keep-last", "200ms", "--"]).arg(&program).arg("3000").succeeds();
    assert_eq!(std::fs::read_dir(sandbox.cwd()).unwrap().count(), 1);
    sandbox.rtrace(&["check", "."]).succeeds();
    assert_eq!(sandbox.calls(), calls([("main", 1), ("step", 3000), ("inner", 3_000_000)]));
    let info = sandbox.info();
    assert!(count(&info, "events") < 1_000_000 && info["complete"] == true, "{info}");
    let [[from, to]] = kept_seconds(&info)[..] else { panic!("{info}") };
    assert!(from > 2.0 && to - from > 0.15, "{info}");

    let analysis = sandbox.analysis(".");
    assert!(count(&analysis, "elapsed_ns") as f64 <= (to - from) * 1e9 + 1.0, "{analysis}");
    assert_mentions(&sandbox.rtrace(&["profile", ".", "--tree"]).succeeds().stderr, &["has kept only"]);
    assert_mentions(&sandbox.rtrace(&["profile", ".", "--to", "1s"]).fails(), &["has let go of the time"]);
    assert_mentions(&sandbox.rtrace(&["profile", ".", "--from", "1s"]).succeeds().stderr, &["is used"]);
    assert_mentions(&sandbox.rtrace(&["diff", ".", "."]).fails(), &["needs whole runs"]);

    sandbox.rtrace(&["merge", ".", "-o", "../merged.rtrace"]).succeeds();
    assert_eq!(sandbox.json(&["profile", "../merged.rtrace"]), sandbox.json(&["profile", "."]));
}

#[test]
fn a_hang_and_a_kill_leave_the_calls_that_led_up_to_them() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("flight.c");
    let mut job = sandbox.command(&program).env("RTRACE", "keep-last=200ms").args(["2500", "hang"]).start();
    let mut pid = String::new();
    BufReader::new(job.stdout.as_mut().unwrap()).read_line(&mut pid).unwrap();
    // By then the hang is many times as old as the stretch.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    signal(pid.trim().parse().unwrap(), libc::SIGKILL);
    job.wait().unwrap();

    assert_eq!(sandbox.calls(), calls([("main", 0), ("asleep", 0), ("step", 2500), ("inner", 2_500_000)]));
    let events = count(&sandbox.info(), "events");
    assert!((2002..2_000_000).contains(&events), "{events}");
    assert_mentions(&sandbox.rtrace(&["stuck", "."]).outcome().stdout, &["main > asleep"]);
}

#[test]
#[ignore = "needs perf events"]
fn what_led_up_to_a_hang_can_be_analysed_after_its_samples_have_gone() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("flight.c");
    let mut command = sandbox.rtrace(&["record", "--keep-last", "500ms", "--"]);
    let mut job = command.arg(&program).args(["2000", "spin"]).start();
    let mut pid = String::new();
    BufReader::new(job.stdout.as_mut().unwrap()).read_line(&mut pid).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(4));
    signal(pid.trim().parse().unwrap(), libc::SIGKILL);
    job.wait().unwrap();

    let info = sandbox.info();
    let [[from, to], [last_from, _]] = kept_seconds(&info)[..] else { panic!("{info}") };
    assert!(to - from > 0.45 && last_from - to > 1.0, "{info}");
    let profile = sandbox.json(&["profile", ".", "--to", &format!("{to:.3}s")]);
    let steps = profile["regions"].as_array().unwrap().iter().find(|row| row["name"] == "step").unwrap();
    assert!(count(steps, "inclusive_ns") > 400_000_000, "{profile}");
}

#[test]
fn a_bad_time_or_rule_is_refused_before_the_program_runs() {
    let sandbox = Sandbox::new();
    for (flag, value, hint) in
        [("--keep-last", "30", "30s"), ("--keep-slow", "step", "step>2s"), ("--keep-slow", ">2s", "step>2s")]
    {
        assert_mentions(&sandbox.rtrace(&["record", flag, value, "--", "true"]).fails(), &[flag, hint]);
    }
}

fn build_ring(sandbox: &Sandbox) -> PathBuf {
    sandbox.compile_mpi(Family::OpenMpi, &source("mpi/flight.c"), &sandbox.flags())
}

#[test]
#[ignore = "needs Open MPI"]
fn one_ranks_slow_call_is_kept_on_all_ranks_with_its_messages() {
    let sandbox = Sandbox::new();
    let options = ["--keep-last", "1s", "--keep-slow", "st*p>500ms"];
    sandbox.record_ranks(Family::OpenMpi, 2, &options, build_ring(&sandbox)).args(["1300", "400"]).succeeds();
    let info = sandbox.info();
    assert!(info["complete"] == true && count(&info, "unmatched_messages") == 0, "{info}");
    assert_eq!(count(&info, "backward_messages"), 0);
    let [[from, to], _] = kept_seconds(&info)[..] else { panic!("{info}") };
    assert!(from > 1.0 && to - from > 1.7, "{info}");
    assert_eq!(sandbox.calls()["MPI_Send"], 2600);
    assert!(checked_messages(&sandbox.open()).len() > 400);

    let end = format!("{to:.3}s");
    assert_mentions(&sandbox.rtrace(&["convert", ".", "../both.rtrace"]).fails(), &["choose one of the 2"]);
    sandbox.rtrace(&["convert", ".", "../slow.rtrace", "--from", "0s"]).succeeds();
    let piece_seconds = count(&sandbox.json(&["info", "../slow.rtrace"]), "duration_ns") as f64 / 1e9;
    assert!((piece_seconds - (to - from)).abs() < 0.05, "{piece_seconds}");
    assert_mentions(
        &sandbox.rtrace(&["profile", "."]).succeeds().stdout,
        &["In the last stretch that is kept"],
    );
    let longest_ns = |rank: &str, region: &str| {
        let profile = sandbox.json(&["profile", ".", "--to", &end, "--ranks", rank]);
        let mut regions = profile["regions"].as_array().unwrap().iter();
        count(regions.find(|row| row["name"] == region).unwrap(), "max_ns")
    };
    assert!(longest_ns("0", "step") >= 700_000_000 && longest_ns("1", "MPI_Barrier") >= 600_000_000);
    assert_eq!(sandbox.json(&["analyze", ".", "--to", &end])["findings"][0]["cause_rank"], 0);

    for arguments in [&["--json"][..], &["--tree", "--json"]] {
        let serial = sandbox.rtrace(&["profile", "."]).args(arguments).succeeds().stdout;
        let mut together = sandbox.mpiexec(Family::OpenMpi, 2);
        assert_eq!(
            together.args([RTRACE, "profile", ".", "--mpi"]).args(arguments).succeeds().stdout,
            serial
        );
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn stuck_names_a_deadlock_after_old_messages_have_gone() {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.record_ranks(Family::OpenMpi, 2, &["--keep-last", "200ms"], build_ring(&sandbox));
    let job = command.args(["1500", "-1", "hang"]).start();
    let look =
        || serde_json::from_str::<Value>(&sandbox.rtrace(&["stuck", ".", "--json"]).outcome().stdout).ok();
    let mut found = None;
    for _ in 0..120 {
        std::thread::sleep(std::time::Duration::from_millis(500));
        found = look().filter(|stuck| stuck["cycles"] == json!([[0, 1]]));
        if found.is_some() {
            break;
        }
    }
    signal(job.id() as i32, libc::SIGTERM);
    Outcome::of(job);
    assert!(found.is_some());
    eventually("the ranks have ended", || sandbox.open().processes().iter().all(|process| !process.running));
    let info = sandbox.info();
    assert!(!kept_seconds(&info).is_empty() && count(&info, "unmatched_messages") == 0, "{info}");
    assert_eq!(look().unwrap()["cycles"], json!([[0, 1]]));
}
