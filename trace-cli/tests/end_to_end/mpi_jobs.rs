//! MPI jobs as wholes: launching, polling, dying, other hosts, and libraries that are left alone.

use std::time::Duration;

use serde_json::Value;
use trace_core::read::Options;

use crate::support::mpi::{FAMILIES, Family, checked_messages};
use crate::support::{Execute, Outcome, RTRACE, Sandbox, assert_mentions, count, signal, source, warnings};

/// What `rtrace info` says of a run's messages.
#[derive(Debug, PartialEq)]
struct Traffic {
    messages: u64,
    bytes: u64,
    /// The messages without a partner.
    unmatched: u64,
}

fn traffic(info: &Value) -> Traffic {
    Traffic {
        messages: count(info, "messages"),
        bytes: count(info, "message_bytes"),
        unmatched: count(info, "unmatched_messages"),
    }
}

/// The traffic of the `ring` scene on this many ranks.
fn ring_of(ranks: u64) -> Traffic {
    Traffic { messages: ranks * 10, bytes: ranks * 4 * 55, unmatched: 0 }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_job_is_one_run_however_it_is_launched_and_keeps_its_status() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        let program = sandbox.build_scenes(family);
        sandbox.clear();
        let script = format!("{RTRACE} record -- {} ring 3; exit $?", program.display());
        assert_eq!(sandbox.mpiexec(family, 3).args(["sh", "-c", &script]).outcome().status.code(), Some(3));
        assert_eq!(traffic(&sandbox.info()), ring_of(3), "{family:?}");

        // A second job in the same folder is another run.
        sandbox
            .rtrace(&["record", "--"])
            .args(family.launcher())
            .args(["-n", "2"])
            .arg(&program)
            .arg("ring")
            .succeeds();
        assert_eq!(traffic(&sandbox.info()), ring_of(2));
        assert_eq!(count(&sandbox.info(), "processes"), 2);
        assert_mentions(&warnings(&sandbox.info()), &["holds 2 runs"]);

        // Two jobs under one `record` are one run, in which each keeps its own messages.
        sandbox.clear();
        let job = format!("{} -n 2 {} ring", family.launcher().join(" "), program.display());
        sandbox.record("sh").args(["-c", &format!("{job} && {job}")]).succeeds();
        let run = sandbox.open();
        let launcher_of = |end: trace_analysis::MessageEnd| {
            let (process, _) = run.track(end.track);
            process.meta.parent_pid
        };
        let mut messages = checked_messages(&run);
        messages.retain(|message| launcher_of(message.sent) == launcher_of(message.received));
        assert_eq!(messages.len(), 40);
    }
}

/// The agent stands in for ssh: it starts the launcher's helper on this host, with a bare environment.
#[test]
#[ignore = "needs Open MPI and MPICH"]
fn ranks_on_other_hosts_join_the_run() {
    let sandbox = Sandbox::new();
    let agent = sandbox.path("agent");
    let script = "#!/bin/sh\nwhile [ \"${1#-}\" != \"$1\" ]; do shift; done\nshift\nexec env -i PATH=\"$PATH\" sh -c \"$*\"\n";
    std::fs::write(&agent, script).unwrap();
    std::fs::set_permissions(&agent, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let agent = agent.to_str().unwrap();

    let program = sandbox.build_scenes(Family::OpenMpi);
    let options = "--allow-run-as-root --mca oob_tcp_if_include lo --mca btl self,tcp --mca btl_tcp_if_include lo --mca pml ob1";
    let mut command = sandbox.record("mpiexec.openmpi");
    command.args(options.split(' ')).args(["--mca", "plm_rsh_agent", agent]);
    command.args(["--host", "127.0.0.2,127.0.0.3", "-x", "PATH"]);
    command.arg(&program).arg("ring").env("HOME", sandbox.path("")).succeeds();
    assert_eq!(traffic(&sandbox.info()), ring_of(2));

    sandbox.clear();
    let program = sandbox.build_scenes(Family::Mpich);
    let mut command = sandbox.mpiexec(Family::Mpich, 2);
    command.args(["-launcher", "rsh", "-launcher-exec", agent, "-hosts", "127.0.0.2,127.0.0.3"]);
    command.args([RTRACE, "record"]);
    command.arg(program).arg("ring").succeeds();
    let run = sandbox.open();
    assert_ne!(run.processes()[0].meta.run, run.processes()[1].meta.run);
    assert_eq!(traffic(&sandbox.info()), ring_of(2));
    sandbox.assert_clean();
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn only_some_ranks_may_be_recorded() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        sandbox.clear();
        let program = sandbox.build_scenes(family);
        sandbox
            .record_ranks(family, 2, &[], &program)
            .args(["ring", ":", "-n", "2"])
            .arg(&program)
            .arg("ring")
            .succeeds();
        let info = sandbox.info();
        assert_eq!(traffic(&info), Traffic { messages: 20, bytes: 440, unmatched: 20 });
        assert_eq!(info["complete"], false);
        assert_mentions(&warnings(&info), &["4 ranks", "ranks 2-3 have no trace"]);

        sandbox.clear();
        sandbox.record_ranks(family, 2, &["--time"], &program).arg("ring").succeeds();
        assert_eq!(sandbox.info()["complete"], true);
        std::fs::remove_file(&sandbox.files("txt")[0]).unwrap();
        assert_mentions(&warnings(&sandbox.info()), &["2 ranks", "rank 0 has no trace"]);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_polling_loop_is_one_span_with_an_exact_count() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        let program = sandbox.build_scenes(family);
        for options in [&[][..], &["--time"], &["--depth", "9"], &["--clock", "monotonic", "--buffer", "4K"]]
        {
            sandbox.clear();
            let made: Vec<u64> =
                sandbox.record_ranks(family, 1, options, &program).arg("poll").succeeds().numbers();
            let calls = sandbox.calls();
            assert_eq!(
                ["MPI_Test", "MPI_Iprobe", "MPI_Testany"].map(|name| calls[name]),
                made[..],
                "{options:?}"
            );
            sandbox.assert_clean();
            // The 20 ms of work between the calls of `MPI_Testany` are no part of any span.
            let regions = sandbox.regions();
            let spaced = regions.iter().find(|region| region["name"] == "MPI_Testany").unwrap();
            assert!(count(spaced, "min_ns") < 500_000, "{spaced}");
            if options != ["--time"] {
                let spans = count(&sandbox.info(), "spans");
                let paths = sandbox.call_paths();
                assert!(paths["MPI_Testany"] == 20 && spans < 500, "{paths:?}");
                assert_eq!(traffic(&sandbox.info()), Traffic { messages: 1, bytes: 4, unmatched: 0 });
            }
        }
        sandbox.clear();
        sandbox.record_ranks(family, 1, &[], &program).arg("poll-and-die").outcome();
        assert_eq!(sandbox.calls()["MPI_Test"], 100_000);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn threads_pauses_and_filters_leave_messages_matched() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        let program = sandbox.build_scenes(family);
        for (scene, options, sent, matched) in [
            ("threads", &[][..], 1800, 1800),
            ("pause", &[], 7, 5),
            ("ring", &["--exclude", "MPI_Send*"], 20, 20),
        ] {
            sandbox.clear();
            sandbox.record_ranks(family, 2, options, &program).arg(scene).succeeds();
            let Traffic { messages, unmatched, .. } = traffic(&sandbox.info());
            assert_eq!(messages, sent, "{scene}");
            assert_eq!(unmatched, 0, "{scene}");
            assert_eq!(checked_messages(&sandbox.open()).len(), matched, "{scene}");
            assert!(!sandbox.calls().contains_key("MPI_Sendrecv"));
        }
    }
}

/// The call that each rank never left.
fn last_calls(sandbox: &Sandbox, run: &str) -> [String; 4] {
    ["0", "1", "2", "3"].map(|rank| {
        let profile = sandbox.json(&["profile", run, "--ranks", rank]);
        let open = profile["regions"].as_array().unwrap().iter().filter(|region| region["unfinished"] == 1);
        open.map(|region| region["name"].as_str().unwrap()).collect()
    })
}

/// Waits until all four ranks hang, and kills them and their launcher at once.
fn kill_when_stuck(sandbox: &Sandbox, command: &mut std::process::Command) {
    let ready = |rank| sandbox.path(&format!("ready.{rank}"));
    for rank in 0..4 {
        let _ = std::fs::remove_file(ready(rank));
    }
    let child = command.arg("deadlock").start();
    let is_stuck = || {
        (0..4).all(|rank| ready(rank).exists())
            && last_calls(sandbox, ".").iter().all(|call| !call.is_empty())
    };
    let mut stuck = false;
    for _ in 0..900 {
        stuck = is_stuck();
        if stuck {
            break;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    std::thread::sleep(Duration::from_millis(200));
    // Each rank is in a process group of its own.
    if let Ok(run) = trace_core::read::Run::read_native(&[sandbox.cwd()], &Options::default()) {
        for process in run.processes() {
            signal(process.meta.parent_pid as i32, libc::SIGKILL);
        }
    }
    signal(-(child.id() as i32), libc::SIGTERM);
    assert!(!Outcome::of(child).status.success() && stuck);
}

/// The call in which each rank of the `deadlock` scene hangs.
const STUCK: [&str; 4] = ["MPI_Recv", "MPI_Ssend", "MPI_Barrier", "MPI_Wait"];

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn every_rank_shows_its_call_after_an_abort_or_a_kill() {
    for family in FAMILIES {
        let sandbox = Sandbox::new();
        let program = sandbox.build_scenes(family);
        assert_eq!(
            sandbox.record_ranks(family, 4, &[], &program).arg("abort").outcome().status.code(),
            Some(7)
        );
        assert_eq!(last_calls(&sandbox, "."), ["MPI_Abort", STUCK[1], STUCK[2], STUCK[3]], "{family:?}");

        sandbox.clear();
        kill_when_stuck(&sandbox, &mut sandbox.record_ranks(family, 4, &[], &program));
        assert_eq!(last_calls(&sandbox, "."), STUCK);
        assert_eq!(sandbox.files("rings").len(), 4);
        // What is still in the rings goes into a merged file.
        let info = sandbox.info();
        sandbox.rtrace(&["merge", ".", "-o", "../job.rtrace"]).succeeds();
        let merged_bytes = || std::fs::read(sandbox.path("job.rtrace")).unwrap();
        let before = merged_bytes();
        for taken_or_unfit in ["../job.rtrace", "../job.txt", "../absent/job.rtrace"] {
            let refusal = sandbox.rtrace(&["merge", ".", "-o", taken_or_unfit]).outcome();
            assert!(!refusal.status.success() && merged_bytes() == before);
            assert_mentions(&refusal.stderr, &[taken_or_unfit]);
        }
        sandbox.clear();
        assert_eq!(last_calls(&sandbox, "../job.rtrace"), STUCK);
        let merged = sandbox.json(&["info", "../job.rtrace"]);
        for key in ["events", "messages", "duration_ns", "complete", "tracks"] {
            assert_eq!(merged[key], info[key], "{key}");
        }
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn clocks_that_are_seconds_apart_and_drift_are_corrected() {
    let sandbox = Sandbox::new();
    let family = Family::OpenMpi;
    let program = sandbox.build_scenes(family);
    let hosts = sandbox.compile("mpi/other_host.c", &["-shared", "-fPIC", "-ldl"]);
    for (options, is_killed) in [(&[][..], false), (&["--sync-clocks"], false), (&[], true)] {
        sandbox.clear();
        let mut command = sandbox.record_ranks(family, 4, options, &program);
        // The kernel's samples would not be on the clocks that the library feigns.
        command.env("LD_PRELOAD", &hosts).env("RTRACE", "sample=off");
        if is_killed {
            kill_when_stuck(&sandbox, &mut command);
        } else {
            command.arg("chatter").succeeds();
        }
        let info = sandbox.info();
        let run = trace_source::open(&[sandbox.cwd()], &Options::default(), &Default::default()).unwrap();
        assert_eq!((checked_messages(&run).len(), count(&info, "backward_messages")), (4000, 0));
        let clocks = info["clocks"].as_array().unwrap();
        let truth = [(0.0, 0.0), (7e9, 50.0), (-3e9, -50.0), (11.5e9, 50.0)];
        assert_eq!(clocks.len(), truth.len());
        for (clock, (offset, drift)) in clocks.iter().zip(truth) {
            let off_by = |key: &str, truth: f64| (clock[key].as_f64().unwrap() - truth).abs();
            // The messages span over a second, in which 50 ppm make 50 µs.
            let error = count(clock, "error_ns") as f64;
            assert!(
                off_by("offset_ns", offset) < 1e6 && off_by("drift_ppm", drift) * 1e3 <= 2.0 * error,
                "{info}"
            );
        }
        let syncs = run.processes()[1].clock_syncs.iter().filter(|sync| sync.reference_rank == 0).count();
        assert_eq!(syncs, 2 * options.len());
        assert_mentions(
            &sandbox.rtrace(&["info", "."]).succeeds().stdout,
            &["4, each within", "0 messages go backwards"],
        );
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn the_annotated_sample_gives_one_file_a_rank_with_both_kinds_of_events() {
    let sandbox = Sandbox::new();
    let family = Family::OpenMpi;
    let sample = source("../../../samples/mpi/solver.c");
    // The second has a copy of the writer of its own, which others can see.
    for flags in [sandbox.flags_with(&[], "-O2 -lm"), sandbox.flags_with(&["--static"], "-O2 -lm -rdynamic")]
    {
        sandbox.clear();
        let program = sandbox.compile_mpi(family, &sample, &flags);
        assert_mentions(
            &sandbox.record_ranks(family, 3, &[], program).arg("256").succeeds().stdout,
            &["65025 unknowns"],
        );
        sandbox.assert_clean();
        let calls = sandbox.calls();
        let paths = sandbox.call_paths();
        assert_eq!((sandbox.files("rtrace").len(), calls["MPI_Waitall"]), (3, calls["halo exchange"]));
        assert_eq!(paths["CG iteration/halo exchange/MPI_Isend"], 2 * calls["CG iteration"]);
        // Of the six sends in each exchange, two have no peer.
        assert_eq!(checked_messages(&sandbox.open()).len() as u64, calls["halo exchange"] / 3 * 4);
    }
    sandbox.clear();
    let mut demo = sandbox.rtrace(&["demo", "--ranks", "4"]);
    assert_mentions(
        &demo.env("HOME", sandbox.path("")).succeeds().stdout,
        &["on 4 ranks", "MPI_Waitall", "smooth"],
    );
}

#[test]
fn an_unknown_library_is_left_alone_with_one_warning() {
    let sandbox = Sandbox::new();
    let file = source("mpi/unknown_library.c");
    sandbox.compiler(&file, "libhomely.so").args(["-shared", "-fPIC"]).succeeds();
    sandbox.compiler(&file, "user").arg("-DUSER").arg(sandbox.path("libhomely.so")).succeeds();
    let twice = format!("{0}; {0}", sandbox.path("user").display());
    let Outcome { status, stdout, stderr } =
        sandbox.rtrace(&["record", "--sample=off", "--io=off", "sh"]).args(["-c", &twice]).outcome();
    assert_eq!(status.code(), Some(3), "{stderr}");
    assert_eq!(stdout, "42\n300\n42\n300\n", "{stderr}");
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert_mentions(&stderr, &["Homely MPI 0.1", "leaves it alone"]);
    assert_eq!(std::fs::read_dir(sandbox.cwd()).unwrap().count(), 0);
}

#[test]
fn a_run_that_records_nothing_says_why() {
    let sandbox = Sandbox::new();
    let file = source("mpi/unknown_library.c");
    sandbox.compiler(&file, "library.o").arg("-c").succeeds();
    sandbox.compiler(&file, "user").arg("-DUSER").arg(sandbox.path("library.o")).succeeds();
    let outcome = sandbox.record("env").arg(sandbox.path("user")).outcome();
    assert_mentions(&outcome.stderr, &["user recorded no", "MPI library is linked statically"]);

    std::fs::write(sandbox.path("empty.c"), "int main(void) { return 0; }\n").unwrap();
    sandbox.compiler(&sandbox.path("empty.c"), "empty").arg("-static").succeeds();
    assert_mentions(&sandbox.record(sandbox.path("empty")).succeeds().stderr, &["it is linked statically"]);

    let outcome = sandbox
        .rtrace(&["record", "--sample=off", "--io=off", "sh"])
        .args(["-c", "echo one | tr a-z A-Z; exit 4"])
        .outcome();
    assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(4), "ONE\n"));
    assert_mentions(&outcome.stderr, &["sh recorded nothing: it used no MPI"]);
}
