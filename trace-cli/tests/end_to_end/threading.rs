//! OpenMP and Kokkos.

use crate::support::{Execute, Sandbox, assert_mentions, count, source};

#[test]
#[ignore = "needs clang and libomp"]
fn openmp_constructs_are_spans_on_every_thread() {
    let sandbox = Sandbox::new();
    let file = source("openmp.c");
    let line =
        1 + std::fs::read_to_string(&file).unwrap().lines().position(|line| line.contains("SWEEP")).unwrap();
    for (compiler, options) in [("clang", &[][..]), ("gcc", &["--libomp"])] {
        sandbox.clear();
        let program = sandbox.path("openmp");
        let flags = ["-Wall", "-Wextra", "-Werror", "-fopenmp", "-O1", "-g", "-o"];
        sandbox.command(compiler).args(flags).args([&program, &file]).succeeds();
        let outcome = sandbox.rtrace(&["record"]).args(options).arg(&program).succeeds();
        assert_eq!(
            (outcome.stdout.as_str(), outcome.stderr.lines().count()),
            ("15\n", 1),
            "{}",
            outcome.stderr
        );
        sandbox.assert_clean();
        let calls = sandbox.calls();
        let regions = sandbox.regions();
        let sum = |start: &str| -> u64 {
            calls.iter().filter(|(name, _)| name.starts_with(start)).map(|(_, count)| count).sum()
        };
        for (start, wanted) in [
            ("omp parallel", 15),
            ("omp for", 12),
            ("omp critical wait", 12),
            ("omp single", 1),
            ("omp task ", 10),
            ("omp taskwait", 1),
            ("omp lock wait", 3),
        ] {
            assert_eq!(sum(start), wanted, "{start}, {compiler}: {calls:?}");
        }
        assert!(sum("omp barrier") + sum("omp implicit barrier") >= 4 * 3 * 3 + 3 * 4, "{calls:?}");

        // GCC gives its call the line before the directive's.
        let names = [line - 1, line].map(|line| format!("omp parallel in sweep (openmp.c:{line})"));
        let sweep = regions.iter().find(|region| names.iter().any(|name| region["name"] == *name));
        let sweep = sweep.unwrap_or_else(|| panic!("{compiler}: {calls:?}"));
        // A worker's last one ends with the region, not half a second later when it is next needed.
        assert!(count(sweep, "calls") == 12 && count(sweep, "max_ns") < 500_000_000, "{sweep}");
        let waits = regions.iter().filter(|region| region["name"].as_str().unwrap().starts_with("omp lock"));
        assert!(waits.map(|region| count(region, "max_ns")).max() > Some(10_000_000));
        let info = sandbox.info();
        let mut tracks: Vec<_> =
            info["tracks"].as_array().unwrap().iter().map(|track| track["name"].as_str().unwrap()).collect();
        tracks.sort_unstable();
        assert_eq!(tracks, ["OpenMP thread 1", "OpenMP thread 2", "main"]);
    }
}

const COMPILERS: [&str; 2] = ["clang", "gcc"];

fn compile_teams(sandbox: &Sandbox, compiler: &str) {
    let flags = ["-Wall", "-Wextra", "-Werror", "-fopenmp", "-g", "-o", "../teams"];
    sandbox.command(compiler).args(flags).arg(source("teams.c")).succeeds();
}

/// Records `teams.c` on LLVM's runtime, and returns the numbers that it prints.
#[track_caller]
fn record_teams(sandbox: &Sandbox, compiler: &str, shape: &str) -> Vec<u64> {
    sandbox.clear();
    let mut command = sandbox.rtrace(&["record"]);
    if compiler == "gcc" {
        command.arg("--libomp");
    }
    // Without these, a league has no more threads than the machine has cores.
    command.env("KMP_TEAMS_THREAD_LIMIT", "64").env("OMP_NUM_THREADS", "8");
    let numbers = command.arg("../teams").args(shape.split(' ')).succeeds().numbers();
    sandbox.assert_clean();
    numbers
}

/// The calls of the regions whose names begin with `start`.
fn calls_of(sandbox: &Sandbox, start: &str) -> u64 {
    sandbox.calls().iter().filter(|(name, _)| name.starts_with(start)).map(|(_, calls)| calls).sum()
}

#[test]
#[ignore = "needs clang and libomp"]
fn leagues_and_nested_regions_have_a_span_on_each_of_their_threads() {
    let sandbox = Sandbox::new();
    for compiler in COMPILERS {
        compile_teams(&sandbox, compiler);
        // The threads in the league, in the outer region, and in the inner ones.
        for (shape, league, outer, inner) in [
            ("league 1 1", 1, 0, 1),
            ("league 1 3", 1, 0, 3),
            ("league 2 1", 2, 0, 2),
            ("league 3 2", 3, 0, 6),
            ("serial-league 2 2", 2, 0, 2),
            ("nest 2 3", 0, 2, 6),
            ("nest 1 2", 0, 1, 2),
            ("serial-nest 2 2", 0, 2, 2),
            ("league-nest 2 2", 2, 2, 8),
        ] {
            // LLVM 14's runtime fails an assertion on this, also untraced.
            if compiler == "clang" && shape.starts_with("serial-league") {
                continue;
            }
            assert_eq!(record_teams(&sandbox, compiler, shape)[0], inner, "{compiler} {shape}");
            for (start, wanted) in [
                ("omp teams", league),
                ("omp parallel in nest", outer),
                ("omp parallel in inner", inner),
                ("omp parallel in last", 3),
                ("omp parallel", outer + inner + 3),
            ] {
                assert_eq!(
                    calls_of(&sandbox, start),
                    wanted,
                    "{start}, {compiler} {shape}: {:?}",
                    sandbox.calls()
                );
            }
        }
    }
}

#[test]
#[ignore = "needs clang and libomp"]
fn teams_that_run_one_region_at_once_each_wait_for_their_own_threads() {
    let sandbox = Sandbox::new();
    for compiler in COMPILERS {
        compile_teams(&sandbox, compiler);
        for shape in ["league 2 2", "nest 2 2"] {
            let idle_ns = record_teams(&sandbox, compiler, shape)[1];
            let analysis = sandbox.json(&["analyze", "."]);
            let waits = analysis["waits"].as_array().unwrap().iter();
            let lost_ns: u64 = waits.map(|wait| count(wait, "lost_ns")).sum();
            assert!(lost_ns.abs_diff(idle_ns) < idle_ns / 8, "{compiler} {shape}: {idle_ns} {analysis:#}");
            assert_eq!(count(&analysis["efficiency"], "workers"), 4, "{compiler} {shape}");
        }
    }
}

#[test]
#[ignore = "needs clang and libomp"]
fn hidden_helper_threads_are_no_workers_and_show_only_their_tasks() {
    let sandbox = Sandbox::new();
    compile_teams(&sandbox, "clang");
    let idle_ns = record_teams(&sandbox, "clang", "league-offload 1 3")[1];
    let analysis = sandbox.json(&["analyze", "."]);
    assert_eq!(count(&analysis["efficiency"], "workers"), 3);
    let lost_ns = count(&analysis["findings"][0], "lost_ns");
    assert!(lost_ns.abs_diff(idle_ns) < idle_ns / 8, "{idle_ns} {analysis:#}");
    assert_eq!(calls_of(&sandbox, "omp parallel"), 3 + 3);
    assert_eq!(calls_of(&sandbox, "omp task in offload"), 1);
    let mut tracks = sandbox.info()["tracks"].as_array().unwrap().clone();
    tracks.retain(|track| track["spans"] != 0);
    let helpers = tracks.iter().filter(|track| track["name"].as_str().unwrap().contains("helper"));
    assert_eq!(helpers.count(), 1, "{tracks:?}");
    assert_eq!(tracks.len(), 3 + 1, "{tracks:?}");
}

#[test]
#[ignore = "needs Trilinos's Kokkos"]
fn kokkos_kernels_regions_and_copies_are_spans() {
    let sandbox = Sandbox::new();
    let program =
        sandbox.compile("kokkos.cpp", &["-isystem", "/usr/include/trilinos", "-ltrilinos_kokkoscore"]);
    let outcome = sandbox.record(program).succeeds();
    assert_eq!(
        (outcome.stdout.as_str(), outcome.stderr.lines().count()),
        ("999000\n", 1),
        "{}",
        outcome.stderr
    );
    sandbox.assert_clean();
    let paths = sandbox.call_paths();
    let wanted =
        ["solve/fill", "solve/grid::Double", "solve/sum", "solve/prefix", "solve", "Kokkos::deep_copy"];
    assert_eq!(wanted.map(|path| paths.get(path).copied()), [5, 1, 1, 1, 1, 1].map(Some), "{paths:?}");
    let attributes = sandbox.details("attribute").join(" ");
    assert_mentions(&attributes, &["bytes=8000", "from=\"values\"", "to=\"copy\"", "to space=\"Host\""]);
}
