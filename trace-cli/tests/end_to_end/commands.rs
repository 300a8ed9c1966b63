//! The commands' own behaviour: files, runs and messages.

use std::fs;
use std::mem::offset_of;

use trace_core::format::frame::{FileHeader, VERSION};
use trace_core::text::run_tag;

use crate::support::{Execute, Outcome, RTRACE, Sandbox, assert_mentions, count, files_in, warnings};

#[test]
fn record_passes_on_output_and_status_and_makes_its_folder() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.rtrace(&["record", "-o", "new folder/deeper", "--"]);
    // The shell records nothing, and the program starts in another directory.
    let outcome = record.args(["sh", "-c", "cd /; \"$0\" 5; exit 3"]).arg(sandbox.link("steps.c")).outcome();
    assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(3), "done\n"));
    assert_mentions(&outcome.stderr, &["new folder/deeper"]);
    assert_eq!(files_in(&sandbox.cwd().join("new folder/deeper"), "rtrace").len(), 1);
    assert_eq!(count(&sandbox.json(&["info", "new folder/deeper"]), "spans"), 6);
}

#[test]
fn record_names_a_program_that_it_cannot_start() {
    assert_mentions(&Sandbox::new().record("./no-such-program").fails(), &["no-such-program"]);
}

#[test]
fn record_says_what_to_do_when_nothing_was_recorded() {
    let sandbox = Sandbox::new();
    let said = sandbox.rtrace(&["record", "--sample=off", "true"]).succeeds().stderr;
    assert_mentions(&said, &["-finstrument-functions"]);
    assert_eq!(fs::read_dir(sandbox.cwd()).unwrap().count(), 0);
}

#[test]
fn an_existing_trace_is_never_overwritten() {
    let sandbox = Sandbox::new();
    // `exec` keeps the shell's process id, so the shell can take the very name that the trace wants.
    let script = format!("echo precious > steps.{}.r0.$$.rtrace; exec \"$0\" 5", run_tag("job"));
    let program = sandbox.link("steps.c");
    let child = sandbox.command("sh").args(["-c", &script]).arg(program).env("RTRACE_RUN", "job").start();
    let taken = sandbox.cwd().join(format!("steps.{}.r0.{}.rtrace", run_tag("job"), child.id()));
    assert!(Outcome::of(child).status.success());
    assert_eq!(fs::read_to_string(&taken).unwrap(), "precious\n");
    fs::remove_file(taken).unwrap();
    assert_eq!(sandbox.calls()["step"], 5);
}

#[test]
fn two_runs_in_one_directory_do_not_mix() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("steps.c");
    let launch = |ranks: &str| {
        let script = format!("for rank in {ranks}; do PMI_RANK=$rank \"$0\" 100 & done; wait");
        sandbox.record("sh").args(["-c", &script]).arg(&program).succeeds();
        (count(&sandbox.info(), "processes"), sandbox.calls()["step"])
    };
    assert_eq!(launch("0 1 2 3"), (4, 400));
    let first: Vec<_> =
        sandbox.files("rtrace").into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    assert_eq!(launch("0 1"), (2, 200));
    assert!(first.iter().all(|(bytes, path)| fs::read(path).unwrap() == *bytes));

    assert_mentions(&warnings(&sandbox.info()), &["2 runs", "--run"]);
    let (_, first_path) = &first[0];
    let tag = first_path.file_name().unwrap().to_str().unwrap().split('.').nth(1).unwrap();
    assert_eq!(count(&sandbox.json(&["info", ".", "--run", tag]), "processes"), 4);
    assert_eq!(count(&sandbox.json(&["info", ".", "--run", "all"]), "processes"), 6);
}

#[test]
fn two_runs_without_a_launcher_do_not_mix() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("steps.c");
    for steps in ["7", "9"] {
        sandbox.command(&program).arg(steps).succeeds();
    }
    assert_eq!((sandbox.files("rtrace").len(), sandbox.calls()["step"]), (2, 9));
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.command(sandbox.link("steps.c")).arg("1").succeeds();
    let mut newer = fs::read(&sandbox.files("rtrace")[0]).unwrap();
    newer[offset_of!(FileHeader, version)..][..4].copy_from_slice(&(VERSION + 1).to_le_bytes());
    sandbox.clear();
    fs::write(sandbox.cwd().join("a.rtrace"), "").unwrap();
    fs::write(sandbox.cwd().join("b.rtrace"), "Dear diary, today I traced nothing at all.\n").unwrap();
    fs::write(sandbox.cwd().join("c.rtrace"), newer).unwrap();
    fs::create_dir(sandbox.cwd().join("folder")).unwrap();

    let causes = [
        ("missing.rtrace", "No such file"),
        ("a.rtrace", "empty"),
        ("b.rtrace", "not an rtrace file"),
        ("c.rtrace", "newer"),
        ("folder", "no .rtrace file"),
    ];
    let mut commands = vec![&["info"][..], &["profile", "--json"], &["dump"]];
    if cfg!(feature = "viewer") {
        commands.push(&["render", "-o", "picture.png"]);
    }
    for command in commands {
        for (file, cause) in causes {
            assert_mentions(&sandbox.rtrace(command).arg(file).fails(), &[file, cause]);
        }
    }
}

#[test]
fn a_cut_file_opens_and_says_that_it_is_incomplete() {
    let sandbox = Sandbox::new();
    sandbox.record(sandbox.link("steps.c")).arg("500000").succeeds();
    let file = fs::File::options().write(true).open(&sandbox.files("rtrace")[0]).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    assert!((1..=500_000).contains(&sandbox.calls()["step"]));
    let info = sandbox.info();
    assert_eq!(info["complete"], false);
    assert_mentions(&warnings(&info), &["cut short"]);
}

#[test]
fn the_profiles_times_follow_from_the_dumped_events() {
    let sandbox = Sandbox::new();
    sandbox.record(sandbox.link("steps.c")).arg("50").succeeds();
    let lines = sandbox.dump();
    let lengths = |name: &str| -> Vec<u64> {
        let times: Vec<_> =
            lines.iter().filter(|line| line["name"] == name).map(|line| count(line, "time_ns")).collect();
        times.chunks(2).map(|pair| pair[1] - pair[0]).collect()
    };
    let regions = sandbox.regions();
    for name in ["all", "step"] {
        let lengths = lengths(name);
        let region = regions.iter().find(|region| region["name"] == name).unwrap();
        let total = lengths.iter().sum();
        let expected = [total, total, *lengths.iter().min().unwrap(), *lengths.iter().max().unwrap()];
        assert_eq!(["total_ns", "inclusive_ns", "min_ns", "max_ns"].map(|key| count(region, key)), expected);
    }
    assert_mentions(&sandbox.rtrace(&["profile", "."]).succeeds().stdout, &["all", "step", "50"]);
}

#[test]
fn dump_ends_quietly_when_its_reader_does() {
    let sandbox = Sandbox::new();
    sandbox.command(sandbox.link("steps.c")).arg("100000").succeeds();
    let script = ["-c", "\"$0\" dump . | head -n 1", RTRACE];
    let outcome = sandbox.command("sh").args(script).succeeds();
    assert_eq!((outcome.stdout.lines().count(), outcome.stderr.as_str()), (1, ""));
}

/// The solver has its own copy of the writer, which must hand its events to the preloaded one.
#[test]
fn demo_prints_a_profile_and_leaves_one_whole_trace() {
    let sandbox = Sandbox::new();
    assert_mentions(&sandbox.rtrace(&["demo"]).succeeds().stdout, &["solved", "smooth"]);
    assert_eq!(files_in(&sandbox.cwd().join("rtrace-demo"), "rtrace").len(), 1);
    let info = sandbox.json(&["info", "rtrace-demo"]);
    assert!(
        info["complete"] == true && warnings(&info).is_empty() && count(&info, "events") > 200_000,
        "{info}"
    );
    assert_mentions(&info["tracks"].to_string(), &["worker 1", "worker 4"]);
}

#[test]
fn record_in_a_batch_script_indexes_every_rank_that_it_starts() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.record("sh");
    record.args(["-c", "for rank in 0 1; do PMI_RANK=$rank \"$0\" 100; done"]).arg(sandbox.link("steps.c"));
    record.env("SLURM_PROCID", "0").succeeds();
    assert_eq!(sandbox.files("rtrace").len(), 2);
    for trace in sandbox.files("rtrace") {
        let sealed = fs::read(&trace).unwrap();
        trace_core::rewrite::seal(&trace).unwrap();
        assert!(fs::read(&trace).unwrap() == sealed, "{} had no index", trace.display());
    }
}
