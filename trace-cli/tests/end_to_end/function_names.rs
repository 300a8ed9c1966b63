//! What hooked functions are called: different functions of one name, and Fortran's procedures.

use std::fs;
use std::path::PathBuf;

use crate::support::{Calls, Execute, Sandbox, calls, source};

const INSTRUMENT: &str = "-finstrument-functions";

/// Copies `part.c` or `part.cpp` to `name`, and compiles it with its one global function called `entry`.
fn part(sandbox: &Sandbox, name: &str, entry: &str, output: &str, flags: &[&str]) -> PathBuf {
    let copy = sandbox.path(name);
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    fs::copy(source("namesakes/part").with_extension(copy.extension().unwrap()), &copy).unwrap();
    let mut compiler = sandbox.compiler(&copy, output);
    compiler.arg(INSTRUMENT).arg(format!("-DENTRY={entry}")).arg("-I").arg(source("namesakes"));
    compiler.args(flags).succeeds();
    sandbox.path(output)
}

/// Links `linked.c` with two parts.
fn link(sandbox: &Sandbox, parts: [PathBuf; 2]) -> PathBuf {
    let mut compiler = sandbox.compiler(&source("namesakes/linked.c"), "linked");
    compiler.arg(INSTRUMENT).args(parts).arg("-lstdc++").succeeds();
    sandbox.path("linked")
}

/// Links `linked.c` with two parts that are compiled from files with these names.
fn from_files(sandbox: &Sandbox, names: [&str; 2], flags: &[&str]) -> PathBuf {
    let flags = [flags, &["-c"]].concat();
    let first = part(sandbox, names[0], "first", "first.o", &flags);
    let second = part(sandbox, names[1], "second", "second.o", &flags);
    link(sandbox, [first, second])
}

/// The calls of the regions whose names hold `text`.
fn calls_with(sandbox: &Sandbox, text: &str) -> Calls {
    let mut found = sandbox.calls();
    found.retain(|name, _| name.contains(text));
    found
}

#[test]
fn static_functions_of_one_name_are_told_apart_by_their_files() {
    let sandbox = Sandbox::new();
    let program = from_files(&sandbox, ["left.c", "right.c"], &["-O2", "-g"]);
    sandbox.record(&program).succeeds();
    let expected = calls([
        ("main", 1),
        ("looks_like_fortran_", 1),
        ("first", 1),
        ("second", 1),
        ("prepare (left.c)", 2),
        ("prepare (right.c)", 3),
        // Its lines show that both copies are the header's one function.
        ("clamp", 2),
    ]);
    assert_eq!(sandbox.calls(), expected);
    sandbox.assert_clean();

    // A process that calls only one of them has the same name for it.
    sandbox.clear();
    sandbox.record(&program).arg("only the second").env("RTRACE", "time").succeeds();
    assert_eq!(calls_with(&sandbox, "prepare"), calls([("prepare (right.c)", 3)]));
}

#[test]
fn files_of_one_name_are_numbered() {
    for flags in [&[][..], &["-g"]] {
        let sandbox = Sandbox::new();
        sandbox.record(from_files(&sandbox, ["a/util.c", "b/util.c"], flags)).succeeds();
        let expected = calls([("prepare (util.c #1)", 2), ("prepare (util.c #2)", 3)]);
        assert_eq!(calls_with(&sandbox, "prepare"), expected);
    }
}

#[test]
fn filters_match_a_function_with_or_without_its_qualifier() {
    let sandbox = Sandbox::new();
    let program = from_files(&sandbox, ["left.c", "right.c"], &[]);
    let both = calls([("prepare (left.c)", 2), ("prepare (right.c)", 3)]);
    for (options, expected) in [
        ("include=prepare", both.clone()),
        ("include=prepare:depth=5", both),
        ("include=prepare,main:exclude=prepare", calls([("main", 1)])),
        ("include=prepare:exclude=prepare (left.c)", calls([("prepare (right.c)", 3)])),
    ] {
        sandbox.clear();
        sandbox.record(&program).env("RTRACE", options).succeeds();
        assert_eq!(sandbox.calls(), expected, "{options}");
    }
}

#[test]
fn a_static_copy_of_the_library_forwards_functions_that_are_included_by_their_plain_name() {
    let sandbox = Sandbox::new();
    let first = part(&sandbox, "left.c", "first", "first.o", &["-c"]);
    let second = part(&sandbox, "right.c", "second", "second.o", &["-c"]);
    let mut compiler = sandbox.compiler(&source("namesakes/linked.c"), "linked");
    compiler.args([first, second]).args(sandbox.flags_with(&["--static"], "")).succeeds();
    sandbox.record(sandbox.path("linked")).env("RTRACE", "include=prepare").succeeds();
    assert_eq!(sandbox.calls(), calls([("prepare (left.c)", 2), ("prepare (right.c)", 3)]));
}

#[test]
fn anonymous_namespaces_are_told_apart_and_destructor_variants_are_not() {
    let sandbox = Sandbox::new();
    sandbox.record(from_files(&sandbox, ["left.cpp", "right.cpp"], &[])).succeeds();
    let expected = calls([("prepare(int) (left.cpp)", 2), ("prepare(int) (right.cpp)", 3)]);
    assert_eq!(calls_with(&sandbox, "prepare"), expected);
    let destructors: Vec<String> = calls_with(&sandbox, "~").into_keys().collect();
    let expected = [
        "(anonymous namespace)::Helper::~Helper() (left.cpp)",
        "(anonymous namespace)::Helper::~Helper() (right.cpp)",
        "Common::~Common()",
    ];
    assert_eq!(destructors, expected);
}

#[test]
fn functions_of_one_name_in_two_libraries_are_told_apart() {
    let sandbox = Sandbox::new();
    let first = part(&sandbox, "part.cpp", "first", "libfirst.so", &["-shared", "-fPIC"]);
    let second = part(&sandbox, "part.cpp", "second", "libsecond.so", &["-shared", "-fPIC"]);
    let program = link(&sandbox, [first, second]);
    sandbox.record(&program).succeeds();
    let expected = calls([("prepare(int) (libfirst.so)", 2), ("prepare(int) (libsecond.so)", 3)]);
    assert_eq!(calls_with(&sandbox, "prepare"), expected);
    assert_eq!(calls_with(&sandbox, "~Common"), calls([("Common::~Common()", 2)]));

    sandbox.clear();
    sandbox.record(&program).arg("only the second").succeeds();
    assert_eq!(calls_with(&sandbox, "prepare"), calls([("prepare(int) (libsecond.so)", 3)]));
}

#[test]
fn a_plugins_function_is_renamed_when_a_later_plugin_has_its_name() {
    let sandbox = Sandbox::new();
    let plugins = ["a/plugin", "b/plugin", "other"].map(|stem| {
        part(&sandbox, &format!("{stem}.c"), "entry", &format!("{stem}.so"), &["-shared", "-fPIC"])
    });
    let loader = sandbox.compile("namesakes/loader.c", &["-ldl"]);
    for options in ["trace", "time"] {
        sandbox.clear();
        sandbox.record(&loader).args(&plugins).env("RTRACE", options).succeeds();
        let expected =
            calls([("prepare (a/plugin.so)", 2), ("prepare (b/plugin.so)", 4), ("prepare (other.so)", 6)]);
        assert_eq!(calls_with(&sandbox, "prepare"), expected);
        assert_eq!(calls_with(&sandbox, "entry").into_values().collect::<Vec<_>>(), [2, 2, 2]);
    }
    sandbox.clear();
    sandbox.record(&loader).arg(&plugins[0]).succeeds();
    assert_eq!(sandbox.calls(), calls([("entry", 2), ("prepare", 2), ("clamp", 2)]));
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_procedures_have_the_names_of_their_source() {
    let sandbox = Sandbox::new();
    let program = sandbox.path("procedures");
    // Only debugging information can tell that a global function is C's.
    for (flags, from_c) in [(&["-O0"][..], "from_c"), (&["-O2", "-g"], "from_c_")] {
        let mut gfortran = sandbox.command("gfortran");
        gfortran.args([INSTRUMENT, "-Wall", "-Wextra", "-Werror", "-o"]).arg(&program).args(flags);
        gfortran.args(["procedures.f90", "from_c.c"].map(|name| source("namesakes").join(name))).succeeds();
        sandbox.clear();
        assert_eq!(sandbox.record(&program).succeeds().numbers::<u32>(), [4]);

        let mut rises: Vec<u64> = calls_with(&sandbox, "rise (procedures.f90 #").into_values().collect();
        rises.sort_unstable();
        assert_eq!(rises, [1, 2], "{:?}", sandbox.calls());
        let mut names: Vec<String> = sandbox.calls().into_keys().collect();
        names.retain(|name| !name.starts_with("rise"));
        let expected = [
            "MAIN",
            "flood",
            from_c,
            "main",
            "ocean::moon::pull",
            "ocean::swell",
            "ocean::tide",
            "settle",
            "static_in_c_",
        ];
        assert_eq!(names, expected, "{flags:?}");
    }
    sandbox.clear();
    sandbox.record(&program).env("RTRACE", "include=__ocean_MOD_swell,flood_,ocean::tide:depth=9").succeeds();
    assert_eq!(sandbox.calls(), calls([("ocean::swell", 1), ("flood", 1), ("ocean::tide", 1)]));
}
