//! GCC's OpenMP on its own runtime, and beside clang's.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::workloads::{Workload, prepare_water};
use crate::support::{
    Execute, Outcome, STRICT_FLAGS, Sandbox, assert_mentions, count, eventually, signal, source,
};

/// The calls of each kind of construct, such as `omp parallel`, without their places.
fn constructs(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for (name, calls) in sandbox.calls() {
        *sums.entry(name.split(" in ").next().unwrap().split(" (").next().unwrap().into()).or_default() +=
            calls;
    }
    sums
}

fn ns_of(profile: &Value, kind: &str) -> u64 {
    count(profile["time"].as_array().unwrap().iter().find(|row| row["kind"] == kind).unwrap(), "ns")
}

#[track_caller]
fn check_constructs_of_openmp_c(sandbox: &Sandbox) {
    sandbox.assert_clean();
    let found = constructs(sandbox);
    let wanted = [
        ("omp parallel", 15),
        ("omp for", 12),
        ("omp critical wait", 12),
        ("omp task", 10),
        ("omp taskwait", 1),
        ("omp lock wait", 2),
    ];
    for (construct, calls) in wanted {
        assert_eq!(found.get(construct), Some(&calls), "{construct}: {found:?}");
    }
    assert!(found["omp barrier"] + found["omp implicit barrier"] >= 4 * 3 * 3 + 3 * 4, "{found:?}");
    assert_eq!(count(&sandbox.json(&["analyze", "."])["efficiency"], "workers"), 3);
}

#[test]
fn each_construct_is_a_span_and_threads_that_spin_between_regions_are_idle() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("openmp.c", &["-fopenmp", "-g", "-O1"]);
    let outcome = sandbox.record(&program).env("GOMP_SPINCOUNT", "infinite").succeeds();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("15\n", 1), "{outcome:?}");
    check_constructs_of_openmp_c(&sandbox);
    assert!(sandbox.calls().keys().any(|name| name.starts_with("omp parallel in sweep (openmp.c:")));
    // All three threads have nothing to do for half a second.
    assert!(ns_of(&sandbox.json(&["profile", "."]), "idle") > 1_400_000_000);

    sandbox.clear();
    sandbox.rtrace(&["record", "--openmp=off"]).arg(&program).succeeds();
    assert!(constructs(&sandbox).is_empty());
    let wrong = sandbox.rtrace(&["record", "--libomp=/dev/null", "true"]).fails();
    assert_mentions(&wrong, &["/dev/null is not LLVM's OpenMP runtime"]);
}

#[test]
fn regions_that_are_cancelled_end() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("cancels.c", &["-fopenmp", "-O2"]);
    assert_eq!(sandbox.record(program).env("OMP_CANCELLATION", "true").succeeds().stdout, "1\n");
    assert_eq!(constructs(&sandbox)["omp parallel"], 300 * 4);
}

#[test]
#[ignore = "needs patchelf and Python"]
fn a_private_copy_of_the_runtime_in_a_plugin_is_recorded() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.command("cc").arg("-print-file-name=libgomp.so.1").succeeds().stdout;
    let name = "libgomp-a34b3233.so.1";
    fs::copy(runtime.trim(), sandbox.path(name)).unwrap();
    sandbox.command("patchelf").args(["--set-soname", name]).arg(sandbox.path(name)).succeeds();
    let plugin = sandbox.compile("openmp.c", &["-fopenmp", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN"]);
    sandbox.command("patchelf").args(["--replace-needed", "libgomp.so.1", name]).arg(&plugin).succeeds();
    let script = "import ctypes; ctypes.CDLL('../openmp').main(); assert 'libgomp.so' not in open('/proc/self/maps').read()";
    assert_eq!(sandbox.record("/usr/bin/python3").args(["-c", script]).succeeds().stdout, "15\n");
    check_constructs_of_openmp_c(&sandbox);
}

#[test]
#[ignore = "needs clang and libomp"]
fn a_critical_section_looks_the_same_from_gcc_and_from_clang_and_shows_in_a_hang() {
    let sandbox = Sandbox::new();
    for compiler in ["gcc", "clang"] {
        sandbox.clear();
        sandbox
            .command(compiler)
            .args(STRICT_FLAGS)
            .args(["-fopenmp", "-g", "-o", "../critical"])
            .arg(source("critical.c"))
            .succeeds();
        let waited_ns: u64 = sandbox.record("../critical").succeeds().numbers()[0];
        let wanted = [("omp critical wait", 20), ("omp implicit barrier", 4), ("omp parallel", 4)];
        assert_eq!(
            constructs(&sandbox),
            wanted.map(|(name, calls)| (name.into(), calls)).into(),
            "{compiler}"
        );
        let lock = &sandbox.json(&["profile", ".", "--locks"])["locks"][0];
        assert_mentions(lock["name"].as_str().unwrap(), &["omp critical wait", "(critical.c:"]);
        assert!(count(lock, "wait_ns").abs_diff(waited_ns) < waited_ns / 4, "{compiler}: {waited_ns} {lock}");

        sandbox.clear();
        let child = sandbox.record("../critical").arg("hang").start();
        let waiting =
            || sandbox.rtrace(&["stuck", "."]).outcome().stdout.matches("waits in omp critical wait").count();
        eventually("three threads wait", || waiting() == 3);
        signal(child.id() as i32, libc::SIGTERM);
        Outcome::of(child);
    }
}

#[test]
#[ignore = "needs GROMACS"]
fn threaded_gromacs_shows_its_teams_and_computes_the_same() {
    let sandbox = Sandbox::new();
    prepare_water(&sandbox, 20);
    let arguments = "mdrun -s ../md.tpr -ntmpi 1 -ntomp 2 -pin off -reprod -deffnm md".split(' ');
    let results = [sandbox.command("gmx"), sandbox.record("gmx")].map(|mut command| {
        sandbox.clear();
        command.args(arguments.clone()).envs(Workload::ENVIRONMENT).env("OMP_NUM_THREADS", "2").succeeds();
        ["md.gro", "md.edr"].map(|name| fs::read(sandbox.cwd().join(name)).unwrap())
    });
    assert!(results[0] == results[1]);
    sandbox.assert_clean();
    assert!(constructs(&sandbox)["omp parallel"] > 20 * 2 * 5);
    assert_eq!(count(&sandbox.json(&["analyze", "."])["efficiency"], "workers"), 2);
    assert_eq!(count(&sandbox.file_profile(".")["md.gro"], "written_bytes"), results[1][0].len() as u64);
}
