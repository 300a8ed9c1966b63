//! Python's frames in samples and in the paths of MPI calls.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use trace_core::read::Run;

use super::{assert_sampled, milliseconds_in, stacks_of};
use crate::support::mpi::Family;
use crate::support::slurm::launcher_folder;
use crate::support::{Execute, Sandbox, assert_mentions, count, source};

/// The environments with a CPython whose frames can be read: 3.13, and the newest.
const READABLE: [&str; 2] = ["torch", "python-newest"];
/// How many standard errors two samplers' shares may be apart.
const ERRORS_ALLOWED: f64 = 4.0;
const SCENES: &str = "python_frames/scenes.py";
const LATE: &str = "python_frames/late.py";

fn python(environment: &str) -> PathBuf {
    launcher_folder(environment).join("bin/python")
}

/// The number of the line of `script` that has `mark`.
fn line_with(script: &str, mark: &str) -> u64 {
    let text = fs::read_to_string(source(script)).unwrap();
    1 + text.lines().position(|line| line.contains(mark)).unwrap() as u64
}

/// Panics unless the samples give `part` about its planted time. On an overloaded machine, half have no Python frames.
#[track_caller]
fn assert_read(run: &Run, part: &str, planted_ms: f64) {
    let found_ms = milliseconds_in(run, part);
    let stacks: Vec<_> = run.processes().iter().map(stacks_of).collect();
    assert!((0.15..1.3).contains(&(found_ms / planted_ms)), "{part} has {found_ms} ms: {stacks:#?}");
}

fn rows<'a>(table: &'a Value, key: &str) -> &'a [Value] {
    table[key].as_array().unwrap_or_else(|| panic!("{table}"))
}

#[test]
#[ignore = "needs perf events and CPython 3.13 and later"]
fn methods_generators_callbacks_threads_and_children_have_their_python_frames() {
    for environment in READABLE {
        let sandbox = Sandbox::new();
        let said = sandbox.record(python(environment)).arg(source(SCENES)).arg("shapes").succeeds().stderr;
        assert!(!said.contains("--python"), "{said}");
        let run = sandbox.open();
        assert_read(&run, "<module>/shapes/Größe.__init__/burn", 200.0);
        assert_read(&run, "<module>/shapes/produce/burn", 200.0);
        assert_read(&run, "<module>/shapes/key/burn", 200.0);
        assert_read(&run, "Thread.run/in_thread/burn", 200.0);
        assert_read(&run, "BaseProcess.run/in_child/burn", 300.0);
        let stacks: Vec<String> =
            run.processes().iter().flat_map(stacks_of).map(|(stack, _)| stack).collect();
        assert!(stacks.iter().any(|stack| stack == "<module>/shapes/key/burn"), "{stacks:#?}");

        let profile = sandbox.json(&["profile", ".", "--lines"]);
        let hottest = rows(&profile, "lines").iter().find(|row| row["line"] != 0).unwrap();
        assert!(hottest["file"].as_str().unwrap().ends_with(SCENES), "{hottest}");
        assert_eq!(count(hottest, "line"), line_with(SCENES, "BURNING"), "{hottest}");
    }
}

#[test]
#[ignore = "needs perf events and CPython 3.13 and later"]
fn a_native_function_is_never_under_a_python_function_that_did_not_call_it() {
    let sandbox = Sandbox::new();
    sandbox.record(python("python-newest")).arg(source(SCENES)).arg("alternate").succeeds();
    let run = sandbox.open();
    let stacks = stacks_of(&run.processes()[0]);
    let native_ms = |caller: &str| -> f64 {
        let is_wanted = |stack: &str| stack.contains(caller) && stack.contains("crc32");
        stacks.iter().filter(|(stack, _)| is_wanted(stack)).map(|(_, milliseconds)| milliseconds).sum()
    };
    assert!(native_ms("alternate/compress/") > 0.0, "{stacks:#?}");
    assert!(milliseconds_in(&run, "alternate/add") > 0.0, "{stacks:#?}");
    assert_eq!(native_ms("alternate/add/"), 0.0, "{stacks:#?}");
}

#[test]
#[ignore = "needs perf events and CPython 3.13 and later"]
fn a_python_that_a_script_starts_is_found_and_its_freed_code_is_not_confused() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.record("sh");
    record.args(["-c", "\"$INTERPRETER\" \"$SCRIPT\" generated; true"]);
    record.env("INTERPRETER", python("python-newest")).env("SCRIPT", source(SCENES)).succeeds();
    let run = sandbox.open();
    assert_read(&run, "generated/<module>/first/burn", 200.0);
    assert_read(&run, "generated/<module>/second/burn", 200.0);
}

#[test]
#[ignore = "needs perf events and CPython 3.13 and later"]
fn deep_recursion_works_and_no_perf_map_is_made() {
    let sandbox = Sandbox::new();
    let printed = sandbox.record(python("python-newest")).arg(source(SCENES)).arg("deep").succeeds().stdout;
    assert_eq!(printed, "200000 False False\n");
    let stacks = stacks_of(&sandbox.open().processes()[0]);
    let burning: Vec<&String> = stacks.keys().filter(|stack| stack.contains("descend/burn")).collect();
    assert!(
        !burning.is_empty() && burning.iter().all(|stack| stack.starts_with("[cut]/descend/")),
        "{stacks:#?}"
    );
}

#[test]
#[ignore = "needs perf events, and CPython 3.9 and 3.11"]
fn an_older_python_keeps_its_native_frames_and_one_line_names_the_flag() {
    for environment in ["python39", "python311"] {
        let sandbox = Sandbox::new();
        let said = sandbox.record(python(environment)).arg(source(SCENES)).arg("plain").succeeds().stderr;
        assert_eq!(said.matches("rtrace record --python").count(), 1, "{said}");
        assert_sampled(&sandbox.open(), "_PyEval_EvalFrameDefault", 600.0);
    }
}

/// Both tools sample one run. py-spy's shares leave out the samples that it could not read, and so do ours.
#[test]
#[ignore = "needs perf events, py-spy and CPython 3.13"]
fn shares_agree_with_py_spys() {
    const FUNCTIONS: [&str; 3] = ["recursion", "arithmetic", "text"];
    let sandbox = Sandbox::new();
    let folded = sandbox.path("py-spy.txt");
    let mut record = sandbox.record(launcher_folder("python-newest").join("bin/py-spy"));
    record.args(["record", "--format=raw", "--rate=199", "--output"]).arg(&folded).arg("--");
    // py-spy's status depends on whether it or the system notices the program's end first.
    let outcome = record.arg(python("torch")).arg(source(SCENES)).arg("mixture").outcome();
    let folded = fs::read_to_string(folded).unwrap_or_else(|_| panic!("{outcome:?}"));

    let theirs = FUNCTIONS.map(|function| -> f64 {
        let lines = folded.lines().filter(|line| line.contains(&format!(";{function} (")));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    });
    let run = sandbox.open();
    let period_ns =
        run.processes().iter().find_map(|process| process.samples.as_ref()).unwrap().sampling.period_ns;
    let ours = FUNCTIONS
        .map(|function| milliseconds_in(&run, &format!("mixture/{function}")) * 1e6 / period_ns as f64);
    let (our_total, their_total): (f64, f64) = (ours.iter().sum(), theirs.iter().sum());
    assert!(our_total > 150.0 && their_total > 100.0, "{ours:?} {theirs:?}");
    for (index, function) in FUNCTIONS.into_iter().enumerate() {
        let share = (ours[index] + theirs[index]) / (our_total + their_total);
        let error = (share * (1.0 - share) * (1.0 / our_total + 1.0 / their_total)).sqrt();
        let (our_share, their_share) = (ours[index] / our_total, theirs[index] / their_total);
        println!("{our_share:.3} here, {their_share:.3} in py-spy, ±{error:.3}: {function}");
        assert!((our_share - their_share).abs() <= ERRORS_ALLOWED * error, "{function}");
    }
}

/// Records `late.py` on two ranks, and checks that the first finding blames `function` on rank 1.
fn record_late_rank(function: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut record = sandbox.record_ranks(Family::OpenMpi, 2, &[], python("python-newest"));
    record.arg(source(LATE)).arg(function).env("OPENBLAS_NUM_THREADS", "1").succeeds();
    let analysis = sandbox.analysis(".");
    let findings = rows(&analysis, "findings");
    let blames_it = |finding: &Value| finding["cause_rank"] == 1 && finding["function"] == function;
    assert!(findings.iter().any(blames_it), "{findings:#?}");
    sandbox
}

#[test]
#[ignore = "needs perf events, Open MPI, and the newest CPython with mpi4py and NumPy"]
fn an_mpi4py_call_has_its_python_caller_and_a_late_rank_its_python_function() {
    let sandbox = record_late_rank("in_python");
    let tree = sandbox.rtrace(&["profile", ".", "--callers", "--top", "0"]).succeeds().stdout;
    assert_mentions(&tree, &[&format!("late.py:{}", line_with(LATE, "EXCHANGE"))]);
    let run = sandbox.open();
    for process in run.processes() {
        let names = process.names();
        for caller in ["exchange", "finish"] {
            let site = names.all().iter().find(|name| name.text == caller).unwrap();
            let callers: Vec<&str> = names.call_path(site.caller).map(|name| name.text.as_str()).collect();
            assert_eq!(callers, ["<module>"]);
        }
    }
}

#[test]
#[ignore = "needs perf events, Open MPI, and the newest CPython with mpi4py and NumPy"]
fn a_blas_kernel_is_under_its_python_function() {
    let sandbox = record_late_rank("in_blas");
    let run = sandbox.open();
    let stacks = run.processes().iter().flat_map(stacks_of);
    let in_kernel = stacks
        .filter(|(stack, _)| stack.split_once("in_blas/").is_some_and(|(_, rest)| rest.contains("gemm")));
    let milliseconds: f64 = in_kernel.map(|(_, milliseconds)| milliseconds).sum();
    assert!(milliseconds > 150.0, "{milliseconds}");
}

#[test]
#[ignore = "needs CPython 3.9 and the newest"]
fn a_wait_for_the_gil_is_a_lock_wait() {
    for environment in ["python39", "python-newest"] {
        let sandbox = Sandbox::new();
        sandbox.record(python(environment)).arg(source(SCENES)).arg("contend").succeeds();
        let profile = sandbox.json(&["profile", ".", "--locks"]);
        let gil = rows(&profile, "locks").iter().find(|lock| lock["name"] == "GIL");
        // Two threads compute for 0.3 s each, and one waits whenever the other runs.
        assert!(gil.is_some_and(|gil| count(gil, "wait_ns") > 300_000_000), "{profile}");
    }
}
