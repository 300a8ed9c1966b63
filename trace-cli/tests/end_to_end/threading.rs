//! OpenMP and Kokkos.

use crate::support::{Execute, Sandbox, assert_mentions, count, source, warnings};

#[test]
#[ignore = "needs clang and libomp"]
fn openmp_constructs_are_spans_on_every_thread() {
    let (sandbox, file) = (Sandbox::new(), source("openmp.c"));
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
        let (calls, regions) = (sandbox.calls(), sandbox.regions());
        let sum = |start: &str| {
            calls.iter().filter(|call| call.0.starts_with(start)).map(|call| call.1).sum::<u64>()
        };
        let kinds = [
            "omp parallel",
            "omp for",
            "omp critical wait",
            "omp single",
            "omp task ",
            "omp taskwait",
            "omp lock wait",
        ];
        assert_eq!(kinds.map(sum), [15, 12, 12, 1, 10, 1, 3], "{compiler}: {calls:?}");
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

#[test]
fn libgomps_invisible_threads_are_mentioned() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("openmp.c", &["-fopenmp"]);
    let record = |options: &[&str]| {
        sandbox.rtrace(&["record"]).args(options).arg(&program).env("OMP_NUM_THREADS", "3").succeeds()
    };
    let outcome = record(&[]);
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("15\n", 1), "{}", outcome.stderr);
    assert_mentions(&outcome.stderr, &["libgomp", "--libomp"]);
    assert!(!record(&["--openmp", "off"]).stderr.contains("libgomp"));

    // With a trace, that says so too.
    sandbox.compile("openmp.c", &["-fopenmp", "-finstrument-functions"]);
    record(&[]);
    assert_mentions(&warnings(&sandbox.info()), &["libgomp"]);
    let wrong = sandbox.rtrace(&["record", "--libomp=/dev/null", "true"]).fails();
    assert_mentions(&wrong, &["/dev/null is not LLVM's OpenMP runtime"]);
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
    let paths = sandbox.paths();
    let wanted =
        ["solve/fill", "solve/grid::Double", "solve/sum", "solve/prefix", "solve", "Kokkos::deep_copy"];
    assert_eq!(wanted.map(|path| paths.get(path).copied()), [5, 1, 1, 1, 1, 1].map(Some), "{paths:?}");
    let attributes = sandbox.details("attribute").join(" ");
    assert_mentions(&attributes, &["bytes=8000", "from=\"values\"", "to=\"copy\"", "to space=\"Host\""]);
}
