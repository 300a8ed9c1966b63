//! Files and lines for hooked functions, call sites and samples, wherever the debugging information is kept.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Execute, Sandbox, assert_mentions, count, source};

const PROGRAM: &str = "planted_lines.c";
const BY_BUILD_ID: &str = "store/.build-id/ab/cdef01.debug";

/// Ways to move the debugging information of `app`, as lines of shell.
const PLACES: [&str; 4] = [
    "true",
    "objcopy --compress-debug-sections app",
    "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app",
    "mkdir -p store/.build-id/ab; objcopy --only-keep-debug --compress-debug-sections app $DEBUG_FILE; strip app",
];

/// The line of the program that ends in this comment.
fn line_of(comment: &str) -> u64 {
    let text = fs::read_to_string(source(PROGRAM)).unwrap();
    text.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap() as u64 + 1
}

/// Builds the program as `app` with a compiler and its flags, and then runs a line of shell on it.
fn build(sandbox: &Sandbox, compiler: &str, afterwards: &str) -> PathBuf {
    let script = format!("{compiler} -O2 -g -Wl,--build-id=0xabcdef01 \"$0\" -o app; {afterwards}");
    let mut shell = sandbox.command("sh");
    shell.args(["-ec", &script]).arg(source(PROGRAM)).env("DEBUG_FILE", BY_BUILD_ID);
    shell.current_dir(sandbox.path("")).succeeds();
    sandbox.path("app")
}

/// The file and the line of the region with this name.
fn place_of(sandbox: &Sandbox, region: &str) -> (PathBuf, u64) {
    let run = sandbox.open();
    let mut names = run.processes().iter().flat_map(|process| process.names().all());
    let name =
        names.find(|name| name.text == region).unwrap_or_else(|| panic!("no region is called {region}"));
    (name.file.clone().into(), name.line.into())
}

fn row_of<'a>(symbolized: &'a Value, binary: &Path) -> &'a Value {
    let mut rows = symbolized["binaries"].as_array().unwrap().iter();
    rows.find(|row| row["path"].as_str() == binary.to_str()).unwrap_or_else(|| panic!("{symbolized}"))
}

#[test]
fn hooked_functions_have_files_and_lines() {
    for place in PLACES {
        let sandbox = Sandbox::new();
        let program = build(&sandbox, "cc -finstrument-functions", place);
        sandbox.record(&program).arg("1").env("RTRACE_DEBUG_PATH", sandbox.path("store")).succeeds();
        for function in ["main", "spin", "step"] {
            let expected = (source(PROGRAM), line_of(&format!("{function} begins")));
            assert_eq!(place_of(&sandbox, function), expected, "{place}");
        }
        sandbox.assert_clean();
    }
}

#[test]
fn a_hooked_function_with_no_line_has_its_binary() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "cc -finstrument-functions", "strip --strip-debug app");
    sandbox.record(&program).arg("1").succeeds();
    assert_eq!(place_of(&sandbox, "spin"), (program, 0));
}

#[test]
#[ignore = "needs MPICH"]
fn call_sites_have_files_and_lines() {
    for place in PLACES {
        let sandbox = Sandbox::new();
        let program = build(&sandbox, "mpicc.mpich -DWITH_MPI", place);
        sandbox.record(&program).arg("1").env("RTRACE_DEBUG_PATH", sandbox.path("store")).succeeds();
        let profile = sandbox.json(&["profile", "--callers", "."]);
        let mut callers = profile["callers"].as_array().unwrap().iter();
        let barrier = callers.find(|caller| caller["name"] == "MPI_Barrier").unwrap();
        assert_eq!(barrier["function"], "meet", "{place}");
        assert_eq!(barrier["file"].as_str(), source(PROGRAM).to_str());
        assert_eq!(count(barrier, "line"), line_of("meet waits"));
    }
}

#[test]
#[ignore = "needs perf events"]
fn a_debug_file_that_comes_later_gives_a_run_its_names() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "cc", PLACES[3]);
    sandbox.record(&program).arg("300").succeeds();
    let hottest_function = || sandbox.json(&["profile", "."])["functions"][0]["name"].clone();
    assert!(hottest_function().as_str().unwrap().starts_with("app+0x"));
    assert_eq!(row_of(&sandbox.json(&["symbolize", "."]), &program)["status"], "symbols");

    sandbox.compiler(&source(PROGRAM), "app").succeeds();
    assert_mentions(
        &sandbox.rtrace(&["symbolize", "."]).succeeds().stdout,
        &["another build than was recorded"],
    );
    fs::remove_file(&program).unwrap();
    assert_eq!(row_of(&sandbox.json(&["symbolize", "."]), &program)["status"], "missing");

    let with_store = ["symbolize", ".", "--debug-path", "../store"];
    let symbolized = sandbox.json(&with_store);
    assert_eq!(row_of(&symbolized, &program)["status"], "lines");
    assert!(count(row_of(&symbolized, &program), "with_lines") > 0 && count(&symbolized, "renamed") > 0);
    assert_eq!(count(&sandbox.json(&with_store), "renamed"), 0);

    fs::remove_dir_all(sandbox.path("store")).unwrap();
    assert_eq!(hottest_function(), "step");
    assert_eq!(count(&sandbox.json(&["profile", "--lines", "."])["lines"][0], "line"), line_of("step works"));
    sandbox.rtrace(&["check", "."]).succeeds();
}

#[test]
fn symbolize_says_what_it_cannot_do() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "cc -finstrument-functions", "true");
    sandbox.record(&program).arg("1").env("RTRACE", "sample=off").succeeds();
    assert_mentions(&sandbox.rtrace(&["symbolize", "."]).succeeds().stdout, &["no samples"]);
    assert_mentions(&sandbox.rtrace(&["symbolize", ".", "--debug-path", "none"]).fails(), &["no folder"]);

    fs::write(sandbox.path("garbage.rtrace"), "no trace").unwrap();
    assert_mentions(&sandbox.rtrace(&["symbolize", "../garbage.rtrace"]).fails(), &["garbage.rtrace"]);

    let of_sampler = sandbox.path("app+samples.00000000.0.1.rtrace");
    fs::copy(&sandbox.files("rtrace")[0], &of_sampler).unwrap();
    assert_mentions(&sandbox.rtrace(&["symbolize"]).arg(of_sampler).fails(), &["rtrace merge"]);
}
