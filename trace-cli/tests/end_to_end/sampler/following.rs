//! The sampler follows a job wherever it goes, and keeps what it has when the job is killed.

use std::fs;

use trace_core::read::Run;

use super::{assert_sampled, build_planted, milliseconds_in, stacks_of};
use crate::support::mpi::FAMILIES;
use crate::support::slurm::Cluster;
use crate::support::{Execute, Outcome, RTRACE, Sandbox, count, eventually, signal, warnings};

/// Runs a command with no capability, so that root meets the kernel's rules for users.
const UNPRIVILEGED: [&str; 3] = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"];

/// Panics unless the run is one process for each rank, each of which has `milliseconds` in `light`.
#[track_caller]
fn assert_ranks(run: &Run, ranks: u32, milliseconds: f64) {
    let found: Vec<u32> = run.processes().iter().map(|process| process.meta.rank).collect();
    assert_eq!(found, Vec::from_iter(0..ranks));
    for process in run.processes() {
        assert!(
            stacks_of(process).contains_key("main/light"),
            "{}: {:?}",
            process.label(),
            stacks_of(process)
        );
    }
    assert_sampled(run, "main/light", f64::from(ranks) * milliseconds);
}

#[test]
#[ignore = "needs perf events"]
fn threads_forks_execs_and_plugins_are_followed() {
    let sandbox = Sandbox::new();
    let plugin = sandbox.compile("sampled/plugin.c", &["-O2", "-shared", "-fPIC"]);
    sandbox.record(build_planted(&sandbox, &[])).arg("family").arg(plugin).succeeds();
    sandbox.assert_clean();
    let run = sandbox.open();
    assert_eq!(run.processes().len(), 3);
    for stack in
        ["burn_in_thread/in_thread", "main/family/in_child", "main/after_exec", "main/family/in_plugin"]
    {
        assert_sampled(&run, stack, 200.0);
    }
}

#[test]
#[ignore = "needs perf events"]
fn a_program_that_leaves_its_processors_is_followed() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    sandbox.command("taskset").args(["-c", "0", RTRACE, "record"]).arg(program).arg("wander").succeeds();
    let run = sandbox.open();
    assert_sampled(&run, "wander/light", 600.0);
    assert!(milliseconds_in(&run, "wander/light") > 450.0);
}

#[test]
#[ignore = "needs perf events"]
fn a_scripts_small_tools_are_only_counted() {
    let sandbox = Sandbox::new();
    build_planted(&sandbox, &[]);
    let script =
        "for turn in $(seq 100); do echo $turn | sed s/1/2/; done; sleep 0.1; ../planted light 400; true";
    sandbox.record("sh").args(["-c", script]).succeeds();
    sandbox.assert_clean();
    let run = sandbox.open();
    assert_ranks(&run, 1, 400.0);
    assert_eq!(sandbox.files("rtrace").len(), 1);
    let helpers = &run.processes()[0].helpers;
    let seds = helpers.iter().find(|helpers| helpers.program == "sed");
    assert_eq!(seds.map(|seds| seds.processes), Some(100), "{helpers:?}");
}

#[test]
#[ignore = "needs perf events"]
fn the_profile_of_a_script_of_small_tools_opens_with_them() {
    let sandbox = Sandbox::new();
    let script = "for turn in $(seq 60); do awk 'BEGIN { for (i = 0; i < 100000; i++) sum += i }'; done";
    sandbox.record("sh").args(["-c", script]).succeeds();
    let text = sandbox.rtrace(&["profile", "."]).succeeds().stdout;
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines[0].contains("of the job's CPU time"), "{text}");
    assert!(lines[2].ends_with("60  awk"), "{text}");
}

#[test]
#[ignore = "needs perf events"]
fn a_killed_job_keeps_its_samples() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    let pkill = |arguments: &[&str]| sandbox.command("pkill").arg("-KILL").args(arguments).succeeds();
    for victims in ["the program", "the group", "the sampler too"] {
        sandbox.clear();
        let _ = fs::remove_file(sandbox.path("has-run"));
        let record = sandbox.record(&program).arg("endless").start();
        let pid = record.id().to_string();
        eventually("the program has run", || sandbox.path("has-run").exists());
        if victims == "the sampler too" {
            let is_written =
                || !sandbox.files("rtrace").is_empty() && milliseconds_in(&sandbox.open(), "light") > 0.0;
            eventually("the sampler has written", is_written);
            pkill(&["--parent", &pid, "rtrace-sampler"]);
        }
        if victims == "the program" {
            pkill(&["--parent", &pid, "planted"]);
        } else {
            signal(-(record.id() as i32), libc::SIGKILL);
        }
        Outcome::of(record);
        eventually("the sampler has ended", || !sandbox.open().processes()[0].running);

        assert_sampled(&sandbox.open(), "main/heavy", 500.0);
        let info = sandbox.info();
        if victims == "the program" {
            assert_eq!(info["exits"][0]["signal"], libc::SIGKILL, "{info}");
        } else {
            assert!(warnings(&info).contains("did not finish cleanly"), "{victims}: {info}");
        }
    }
}

#[test]
#[ignore = "needs perf events, Open MPI and MPICH"]
fn ranks_are_sampled_in_both_ways_of_launching_and_the_launcher_is_no_rank() {
    for family in FAMILIES {
        let sandbox = Sandbox::new();
        let program = build_planted(&sandbox, &[]);
        sandbox.record_ranks(family, 3, &[], &program).args(["light", "200"]).succeeds();
        assert_ranks(&sandbox.open(), 3, 200.0);

        sandbox.clear();
        let mut record = sandbox.rtrace(&["record", "--"]);
        record.args(family.launcher()).args(["-n", "3"]).arg(&program).args(["light", "200"]).succeeds();
        sandbox.assert_clean();
        assert_ranks(&sandbox.open(), 3, 200.0);
        assert_eq!(sandbox.files("rtrace").len(), 3);
    }
}

#[test]
#[ignore = "needs root, perf events, Slurm and Open MPI"]
fn ranks_that_a_daemon_starts_get_a_sampler_of_their_own() {
    let sandbox = Sandbox::new();
    build_planted(&sandbox, &[]);
    let cluster = Cluster::start(&sandbox);
    for rank in ["../planted", "sh -c '../planted $0 $1; true'", "env ../planted"] {
        cluster.run(&format!("$RT record srun -N2 {rank} light 300"));
        sandbox.assert_clean();
        assert_ranks(&sandbox.open(), 2, 300.0);
        assert_eq!(sandbox.files("rtrace").len(), 2);
    }
    let printed = cluster.run("$RT record srun -N2 ../planted waits").stdout;
    assert_eq!(printed, "0 interrupted, 0 pending, children: none\n".repeat(2));
}

#[test]
#[ignore = "needs root, perf events and MPICH"]
fn an_unprivileged_user_samples_128_ranks_within_the_default_limit_on_locked_memory() {
    let sandbox = Sandbox::new();
    let program = build_planted(&sandbox, &[]);
    let mut launch = sandbox.command("prlimit");
    launch.arg("--memlock=8388608").args(UNPRIVILEGED).args(FAMILIES[1].launcher());
    let printed = launch.args(["-n", "128", RTRACE, "record"]).arg(program).args(["light", "60"]).succeeds();
    assert!(!printed.stderr.contains("without samples"), "{}", printed.stderr);
    assert_eq!(count(&sandbox.info(), "processes"), 128);
    assert_ranks(&sandbox.open(), 128, 60.0);
}

#[test]
#[ignore = "needs perf events"]
fn ranks_with_no_events_are_one_run_though_each_host_has_its_own_recorder() {
    let sandbox = Sandbox::new();
    build_planted(&sandbox, &[]);
    for host in 0..2 {
        let torchrun = format!(
            "TORCHELASTIC_RUN_ID=job TORCHELASTIC_ERROR_FILE=/{host}/attempt_0/0/error.json RANK={host} WORLD_SIZE=2 \
             ../planted light 200; true"
        );
        sandbox.record("sh").args(["-c", &torchrun]).succeeds();
    }
    assert_ranks(&sandbox.open(), 2, 200.0);
}

#[test]
#[ignore = "needs root and perf events"]
fn samples_meet_their_events_in_namespaces_of_time_and_process_ids() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("sampled/pauses.c");
    let in_time_namespace = ["unshare", "--time", "--monotonic=100000", "--fork", RTRACE, "record"];
    let in_pid_namespace = [RTRACE, "record", "unshare", "--pid", "--fork", "--mount-proc"];
    for words in [in_time_namespace, in_pid_namespace] {
        sandbox.clear();
        sandbox.command(words[0]).args(&words[1..]).arg(&program).succeeds();
        let run = sandbox.open();
        assert_eq!((run.processes().len(), run.processes()[0].tracks.len()), (1, 1), "{words:?}");
        assert_sampled(&run, "after_pause", 200.0);
        assert_eq!(milliseconds_in(&run, "during_pause"), 0.0);
    }
}

#[test]
#[ignore = "needs perf events"]
fn a_program_may_be_overwritten_as_soon_as_it_has_ended() {
    let sandbox = Sandbox::new();
    build_planted(&sandbox, &[]);
    let script =
        "for turn in 1 2 3 4 5 6; do cp ../planted ../copy; ../copy light 100; : > ../copy; sleep 0.15; done";
    let said = sandbox.record("sh").args(["-c", script]).succeeds().stderr;
    assert!(!said.contains("warning"), "{said}");
    sandbox.assert_clean();
    assert!(milliseconds_in(&sandbox.open(), "light") > 300.0);
}

#[test]
#[ignore = "needs perf events"]
fn samples_that_are_lost_up_to_the_end_are_counted_and_are_not_kernel_time() {
    let sandbox = Sandbox::new();
    build_planted(&sandbox, &[]);
    let script = "pkill -STOP --parent $PPID rtrace-sampler; exec ../planted light 600";
    sandbox.record("sh").args(["-c", script]).succeeds();
    let run = sandbox.open();
    let lost_ms = milliseconds_in(&run, "[lost]");
    assert!(lost_ms > 300.0, "{lost_ms}");
    let all_ms = milliseconds_in(&run, "");
    assert!((500.0..750.0).contains(&all_ms), "{all_ms}");
}
