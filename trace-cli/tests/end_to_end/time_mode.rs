//! Totals in place of events.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::script::Script;
use crate::support::{Execute, Outcome, assert_mentions, calls, count, signal, warnings};

#[test]
fn the_table_equals_the_profile_of_the_same_runs_trace() {
    let script = Script::new();
    let work = "repeat 100000 +a +b +a -a -b -a again +\"odd\\ -\"odd\\ -stray +x +y -x";
    script.run("both", &format!("+main {work} thread {work} +left +left join nap +last !end"));
    let table = script.files("txt")[0].display().to_string();
    let trace = script.files("rtrace")[0].display().to_string();
    let profile = script.json(&["profile", &trace]);
    assert_eq!(script.json(&["profile", &table])["regions"], profile["regions"]);
    assert_eq!(script.calls()["a"], 400_000);
    // Neither a folder nor a glob counts the process twice.
    assert_eq!(
        [script.json(&["profile", "."]), script.json(&["profile", &table, &trace])],
        [profile.clone(), profile]
    );
    let of_table = script.json(&["info", &table]);
    let of_trace = script.json(&["info", &trace]);
    for key in ["spans", "unfinished", "stalls", "stall_ns", "duration_ns", "complete", "tracks"] {
        assert_eq!(of_table[key], of_trace[key], "{key}");
    }
}

#[test]
fn the_table_is_small_text_and_has_no_events() {
    let script = Script::new();
    script.run("time", "repeat 3000000 +step -step again thread +task -task join fork +both -both");
    assert_eq!(script.file_names(), ["script.times.txt"; 2]);
    assert_eq!(script.calls(), calls([("step", 3_000_000), ("task", 1), ("both", 2)]));
    script.assert_clean();
    let text: String = script.files("txt").iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(text.len() < 4000);
    assert_mentions(&text, &["\"main\"", "inclusive_ms", "3000000", "\"step\""]);
    assert_mentions(&script.rtrace(&["dump", "."]).fails(), &["times.txt", "rtrace profile"]);
    assert_mentions(&script.rtrace(&["profile", ".", "--to", "1ms"]).fails(), &["times.txt", "--to"]);
}

#[test]
fn many_short_threads_share_a_part_of_the_table() {
    let script = Script::new();
    script.run("time", "repeat 1500 thread +task -task join again");
    assert_eq!(script.calls(), calls([("task", 1500)]));
    assert_eq!(script.info()["tracks"].as_array().unwrap().len(), 1025);
}

#[test]
fn a_killed_job_leaves_a_recent_table() {
    let script = Script::new();
    let child = script.command_for("repeat 7 +step -step again +stuck hang").env("RTRACE", "time").start();
    let written =
        || script.files("txt").iter().any(|file| fs::read_to_string(file).unwrap().contains("\"step\""));
    let start = Instant::now();
    while !written() && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(20));
    }
    signal(child.id() as i32, libc::SIGKILL);
    Outcome::of(child);
    let info = script.info();
    assert!(
        info["complete"] == false && (count(&info, "spans"), count(&info, "unfinished")) == (7, 1),
        "{info}"
    );
    assert_mentions(&warnings(&info), &["did not finish", "\"stuck\""]);
}

#[test]
fn a_folder_gives_its_newest_run_of_either_kind() {
    let script = Script::new();
    script.run("trace", "+old -old");
    for (mode, name) in [("time", "newer"), ("trace", "newest")] {
        script
            .command(&script.program)
            .args([format!("+{name}"), format!("-{name}")])
            .env("RTRACE", mode)
            .succeeds();
        assert_eq!(script.calls(), calls([(name, 1)]));
    }
}

#[test]
fn a_sudden_exit_loses_no_call_and_keeps_its_status() {
    let script = Script::new();
    let outcome = script.command_for("repeat 21 +task -task again _exit").env("RTRACE", "time").outcome();
    assert_eq!((outcome.status.code(), script.calls()), (Some(7), calls([("task", 21)])));
}
