//! How threads and processes end, and what the trace says of it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trace_writer::adapter::process_state;

use crate::support::mpi::{FAMILIES, Family};
use crate::support::script::Script;
use crate::support::{
    Execute, Outcome, RTRACE, Sandbox, assert_mentions, calls, count, eventually, signal, source, warnings,
};

/// A region in the profile of a run that may still be going, or not have begun.
fn region(sandbox: &Sandbox, name: &str) -> Option<Value> {
    let profile = sandbox.rtrace(&["profile", ".", "--json"]).outcome().stdout;
    let profile: Value = serde_json::from_str(&profile).ok()?;
    profile["regions"].as_array()?.iter().find(|region| region["name"] == name).cloned()
}

fn inclusive_ns(sandbox: &Sandbox, name: &str) -> u64 {
    region(sandbox, name).map_or(0, |region| count(&region, "inclusive_ns"))
}

#[test]
fn calls_end_with_a_thread_that_exits_or_is_cancelled_inside_them() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("thread_ends.c", &["-finstrument-functions"]);
    for options in ["", "time", "depth=9"] {
        sandbox.clear();
        let threads_ns: u64 = sandbox.record(&program).env("RTRACE", options).succeeds().numbers()[0];
        assert_eq!(sandbox.calls(), calls([("main", 1), ("worker", 6), ("leave", 3), ("cancelled", 3)]));
        assert!((60_000_000..=threads_ns).contains(&inclusive_ns(&sandbox, "worker")), "{options}");
        sandbox.assert_clean();
    }
}

#[test]
fn an_annotation_that_outlives_its_thread_ends_with_it_and_is_named() {
    let script = Script::new();
    script.run("", "thread +forgotten join +last -last");
    assert_eq!(script.calls(), calls([("forgotten", 1), ("last", 1)]));
    assert_mentions(&warnings(&script.info()), &["missing leave", "\"forgotten\""]);
}

/// Starts a program that hangs in "stuck", and waits until a reader sees that call at over half a second.
fn start_hanging(script: &Script, mut command: std::process::Command) -> Child {
    script.clear();
    let child = command.start();
    eventually("the call grows", || inclusive_ns(script, "stuck") > 500_000_000);
    child
}

#[test]
fn a_hung_call_grows_and_lasts_until_about_the_kill() {
    let script = Script::new();
    for (is_recorded, options) in [(false, ""), (true, ""), (false, "write=plain"), (false, "time")] {
        let mut command =
            if is_recorded { script.record(&script.program) } else { script.command(&script.program) };
        command.args(["+stuck", "hang"]).env("RTRACE", options);
        let began = Instant::now();
        let child = start_hanging(&script, command);
        let seen_ns = inclusive_ns(&script, "stuck");
        eventually("the call grows further", || inclusive_ns(&script, "stuck") > seen_ns + 300_000_000);
        signal(child.id() as i32, if is_recorded { libc::SIGTERM } else { libc::SIGKILL });
        Outcome::of(child);
        let life_ns = began.elapsed().as_nanos() as u64;
        std::thread::sleep(Duration::from_millis(300));
        let stuck = region(&script, "stuck").unwrap();
        assert!(
            (seen_ns + 300_000_000..life_ns).contains(&count(&stuck, "inclusive_ns")),
            "{options}: {stuck}"
        );
        assert_eq!(count(&stuck, "unfinished"), 1);
        // A sampled run also has the time before the first event.
        if !is_recorded {
            assert_eq!(stuck["inclusive_ns"], script.info()["duration_ns"]);
        }
        if options == "time" {
            continue;
        }
        for copy in
            [&["merge", ".", "-o", "../copy.rtrace"][..], &["convert", ".", "../copy.rtrace", "--ranks", "0"]]
        {
            script.rtrace(copy).succeeds();
            assert_eq!(script.json(&["profile", "../copy.rtrace"])["regions"], json!([stuck]), "{copy:?}");
            fs::remove_file(script.path("copy.rtrace")).unwrap();
        }
    }
}

/// The ring file in `/dev/shm` of the first trace, which has its id at byte 16 of its header.
pub fn rings_in_memory(sandbox: &Sandbox) -> PathBuf {
    let trace = fs::read(&sandbox.files("rtrace")[0]).unwrap();
    let id = u64::from_le_bytes(trace[16..24].try_into().unwrap());
    trace_core::format::ring::path_in_memory(id)
}

#[test]
fn a_hung_call_has_its_length_on_a_host_that_lacks_the_rings() {
    let script = Script::new();
    let mut command = script.command_for("+stuck hang");
    command.env("RTRACE", "write=plain");
    let child = start_hanging(&script, command);
    fs::remove_file(rings_in_memory(&script)).unwrap();
    eventually("the trace itself says so", || inclusive_ns(&script, "stuck") > 1_000_000_000);
    signal(child.id() as i32, libc::SIGKILL);
    Outcome::of(child);
}

#[test]
fn a_region_does_not_go_on_into_the_program_that_exec_starts() {
    let sandbox = Sandbox::new();
    let text = "#include <rtrace.h>\n#include <unistd.h>\n\
                int main(void) { RTRACE_REGION(\"before\"); usleep(300000);\n\
                return execl(\"/bin/sh\", \"sh\", \"-c\", \"date +%s%N; sleep 2; kill $$\", (char *)0); }\n";
    fs::write(sandbox.path("execs.c"), text).unwrap();
    sandbox.compiler(&sandbox.path("execs.c"), "execs").args(sandbox.flags()).succeeds();
    let date_of_exec: u64 = sandbox.record(sandbox.path("execs")).outcome().numbers()[0];
    let life_ns = date_of_exec - sandbox.open().processes()[0].meta.started_unix_ns;
    assert!(inclusive_ns(&sandbox, "before") <= life_ns);
}

#[test]
fn rings_in_shared_memory_are_private_and_go_when_they_are_folded_in_or_their_trace_does() {
    let script = Script::new();
    let sweep = || script.rtrace(&["record", "-o", "../other", "true"]).succeeds();
    let mut command = script.command_for("+stuck hang");
    command.env("RTRACE", "write=plain");
    let child = start_hanging(&script, command);
    let rings = rings_in_memory(&script);
    assert_eq!(rings.metadata().unwrap().mode() & 0o777, 0o600);
    signal(child.id() as i32, libc::SIGKILL);
    Outcome::of(child);
    sweep();
    assert!(rings.exists(), "the trace still needs its rings");
    script.clear();
    sweep();
    assert!(!rings.exists());

    for deletes_trace in [false, true] {
        let mut command = script.record(&script.program);
        command.args(["+stuck", "hang"]).env("RTRACE", "write=plain");
        let child = start_hanging(&script, command);
        let rings = rings_in_memory(&script);
        if deletes_trace {
            script.clear();
        }
        signal(child.id() as i32, libc::SIGTERM);
        Outcome::of(child);
        assert!(!rings.exists());
    }
}

#[test]
fn info_gives_the_status_or_the_signal() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("ending.c");
    // Each ending, what is known of it, and whether that takes `rtrace record`.
    let endings = [
        ("exit", ("status", 42), false),
        ("_exit", ("status", 7), false),
        ("_Exit", ("status", 8), false),
        ("quick_exit", ("status", 9), false),
        ("exit_group", ("status", 10), false),
        ("exec", ("status", 5), true),
        ("abort", ("signal", libc::SIGABRT), true),
        ("kill", ("signal", libc::SIGKILL), true),
    ];
    for (ending, (key, value), needs_record) in endings {
        for (mut command, is_recorded) in
            [(sandbox.command(&program), false), (sandbox.record(&program), true)]
        {
            sandbox.clear();
            command.arg(ending).outcome();
            let mut wanted = json!({"rank": 0, "pid": sandbox.open().processes()[0].meta.pid});
            if is_recorded || !needs_record {
                wanted[key] = value.into();
            }
            let info = sandbox.info();
            assert_eq!(
                (&info["exits"], &info["complete"]),
                (&json!([wanted]), &json!(!needs_record)),
                "{ending}"
            );
        }
    }
    assert_mentions(
        &sandbox.rtrace(&["info", "."]).succeeds().stdout,
        &["Exits      SIGKILL", "SIGKILL killed it"],
    );
    sandbox.clear();
    sandbox.command(&program).arg("_exit").env("RTRACE", "time").outcome();
    assert_eq!(sandbox.info()["exits"][0]["status"], 7);
}

#[test]
fn a_worker_that_ends_by_a_clean_exit_call_gives_no_warning() {
    let script = Script::new();
    for options in ["", "write=plain", "time"] {
        script.clear();
        script.command_for("+task -task _exit").env("RTRACE", options).outcome();
        assert_eq!(script.calls(), calls([("task", 1)]));
        script.assert_clean();
    }
}

#[test]
fn the_rank_that_died_first_is_named_among_those_that_were_killed_after_it() {
    let script = Script::new();
    // A launcher of the simplest kind: once rank 2 has died, it kills the others.
    let launcher = r#"
        start() { PMI_RANK=$1 PMI_SIZE=3 RTRACE_RUN=job exec $RECORD "$PROGRAM" +stuck hang; }
        start 0 & zero=$!; start 1 & one=$!; start 2 & two=$!
        echo $two >../victim; wait $two; sleep 1; kill $zero $one; wait"#;
    for (around, inside) in [(false, true), (true, false), (false, false)] {
        script.clear();
        let mut command = if around { script.record("sh") } else { script.command("sh") };
        command.args(["-c", launcher]).env("PROGRAM", &script.program);
        let child =
            command.env("RECORD", if inside { format!("{RTRACE} record --") } else { String::new() }).start();
        eventually("all hang", || {
            region(&script, "stuck")
                .is_some_and(|stuck| stuck["unfinished"] == 3 && count(&stuck, "inclusive_ns") > 1 << 31)
        });
        signal(fs::read_to_string(script.path("victim")).unwrap().trim().parse().unwrap(), libc::SIGUSR2);
        Outcome::of(child);
        let info = script.info();
        assert_eq!(info["first_to_die"]["rank"], 2, "{info}");
        assert!(
            warnings(&info).lines().any(|line| line.starts_with("rank 2 ") && line.contains("died first")),
            "{info}"
        );
        if inside {
            let signals: Vec<_> =
                info["exits"].as_array().unwrap().iter().map(|exit| count(exit, "signal")).collect();
            assert_eq!(signals, [libc::SIGTERM, libc::SIGTERM, libc::SIGUSR2].map(|signal| signal as u64));
        }
        // Without the first to die, the others must not be blamed.
        let traces = script.files("rtrace");
        let is_of_rank_two = |path: &&PathBuf| path.to_str().unwrap().contains(".r2.");
        let of_rank_two: Vec<_> = traces.iter().filter(is_of_rank_two).collect();
        assert_eq!(of_rank_two.len(), 1, "its samples are in its trace: {traces:?}");
        fs::remove_file(of_rank_two[0]).unwrap();
        assert_eq!(script.info()["first_to_die"], Value::Null, "{around} {inside} {traces:?}");
    }
}

#[test]
fn deaths_whose_order_was_not_seen_blame_no_rank_that_was_merely_killed() {
    let script = Script::new();
    // This launcher never collects its ranks, so their statuses can be read on any kernel.
    let launcher = r#"
        for rank in 0 1 2; do
            PMI_RANK=$rank PMI_SIZE=3 "$PROGRAM" +stuck hang & echo $! >../pid$rank
        done
        exec sleep 1000"#;
    for (first_signal, blamed) in [(libc::SIGKILL, Value::Null), (libc::SIGUSR2, json!(1))] {
        script.clear();
        let record = script.record("sh").args(["-c", launcher]).env("PROGRAM", &script.program).start();
        eventually("all hang", || {
            region(&script, "stuck")
                .is_some_and(|stuck| stuck["unfinished"] == 3 && count(&stuck, "inclusive_ns") > 1 << 32)
        });
        signal(record.id() as i32, libc::SIGSTOP);
        eventually("record has stopped", || process_state(record.id()) == Some('T'));
        for (rank, fatal) in [(1, first_signal), (0, libc::SIGKILL), (2, libc::SIGKILL)] {
            let pid_file = script.path(&format!("pid{rank}"));
            let pid: u32 = fs::read_to_string(pid_file).unwrap().trim().parse().unwrap();
            signal(pid as i32, fatal);
            eventually("the rank is dead", || process_state(pid) == Some('Z'));
        }
        signal(record.id() as i32, libc::SIGCONT);
        signal(record.id() as i32, libc::SIGTERM);
        Outcome::of(record);
        let info = script.info();
        assert_eq!(info["exits"][1]["signal"], first_signal, "{info}");
        assert_eq!(info["first_to_die"]["rank"], blamed, "{info}");
    }
}

#[test]
fn a_rank_that_runs_on_another_host_is_not_taken_for_dead() {
    let script = Script::new();
    let mut command = script.command_for("+stuck hang");
    command.envs([("RTRACE", "write=plain"), ("RTRACE_RUN", "job"), ("PMI_RANK", "1")]);
    let child = start_hanging(&script, command);
    fs::remove_file(rings_in_memory(&script)).unwrap();
    script
        .command(&script.program)
        .args(["+a", "-a"])
        .envs([("RTRACE_RUN", "job"), ("PMI_RANK", "0")])
        .succeeds();
    let info = script.info();
    signal(child.id() as i32, libc::SIGKILL);
    Outcome::of(child);
    assert_eq!((count(&info, "processes"), &info["first_to_die"]), (2, &Value::Null), "{info}");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn the_rank_that_crashes_an_mpi_job_is_named_in_both_ways_of_launching() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        let program = sandbox.compile_mpi(family, &source("mpi/crash.c"), &["-g"]);
        let mut around = sandbox.rtrace(&["record", "--"]);
        around.args(family.launcher()).args(["-n", "3"]).arg(&program).env("HOME", sandbox.path(""));
        for mut command in [sandbox.record_ranks(family, 3, &[], &program), around] {
            sandbox.clear();
            assert!(!command.outcome().status.success());
            let info = sandbox.info();
            let blamed = &info["first_to_die"]["rank"];
            // Hydra kills the others with the same signal before rank 1 is gone, so the order may not be seen.
            let may_be_unknown = family == Family::Mpich;
            assert!(*blamed == 1 || (may_be_unknown && blamed.is_null()), "{family:?}: {info}");
        }
    }
}
