//! Functions that a program looks up on the C library's own handle work as they do untraced.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Execute, Sandbox, source};

const PROGRAM: &str = "contract/libc_handle.c";
const HOOKS: &str = "-finstrument-functions";
/// The program calls `work` twice, and that makes `STEPS` of `contract/common.h` each time.
const STEPS: u64 = 2 * 200_000;

/// What the program prints. 22 is `EINVAL`, and 9 is `EBADF`.
const EXPECTED: &str = "\
unshare 0 0
syscall 0 0
imported 0 0
bad flags -1 22
bad descriptor -1 9
other call 0 0
other function 1
missing 1
elsewhere 1
";

fn build_library(sandbox: &Sandbox, output: &str, variant: &str) -> PathBuf {
    sandbox.compiler(&source(PROGRAM), output).args([HOOKS, variant, "-shared", "-fPIC", "-ldl"]).succeeds();
    sandbox.path(output)
}

/// Runs a command that records the program. The program ends by the C library's `_exit`, and its trace must be whole.
#[track_caller]
fn assert_recorded(sandbox: &Sandbox, command: &mut Command) {
    sandbox.clear();
    assert_eq!(command.succeeds().stdout, EXPECTED);
    // The executable has a `step` too, so the plugin's is qualified.
    let calls = sandbox.calls();
    assert_eq!(calls.get("step").or(calls.get("step (plugin.so)")), Some(&STEPS));
    assert_eq!(sandbox.open().problems().len(), 0);
}

#[test]
fn unshare_works_through_the_c_librarys_handle() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(PROGRAM, &[HOOKS, "-ldl"]);
    let plugin = build_library(&sandbox, "plugin.so", "-DPLUGIN");
    assert_eq!(sandbox.command(&program).succeeds().stdout, EXPECTED);
    // Without MPI's library, rtrace does not hear of the plugin as it is loaded.
    for options in ["", "mpi=off"] {
        assert_recorded(&sandbox, sandbox.record(&program).env("RTRACE", options));
        assert_recorded(&sandbox, sandbox.record(&program).arg(&plugin).env("RTRACE", options));
    }
}

#[test]
fn a_program_that_links_librtrace_may_use_the_c_librarys_handle() {
    let sandbox = Sandbox::new();
    sandbox.compiler(&source(PROGRAM), "linked").args([HOOKS, "-ldl"]).args(sandbox.flags()).succeeds();
    assert_recorded(&sandbox, &mut sandbox.command(sandbox.path("linked")));
}

#[test]
fn a_later_wrapper_that_uses_the_c_librarys_handle_is_not_led_back_to_itself() {
    let sandbox = Sandbox::new();
    let interposer = build_library(&sandbox, "interposer.so", "-DINTERPOSER");
    sandbox.compiler(&source(PROGRAM), "wrapped").args([HOOKS, "-ldl"]).arg(interposer).succeeds();
    assert_recorded(&sandbox, &mut sandbox.record(sandbox.path("wrapped")));
}

#[test]
#[ignore = "needs Python"]
fn pythons_ctypes_may_unshare_once_the_process_records() {
    let script = "import ctypes, time\n\
                  ctypes.CDLL(None).rtrace_mark(b'first')\n\
                  time.sleep(0.05)\n\
                  CLONE_THREAD = 0x10000\n\
                  print(ctypes.CDLL('libc.so.6').unshare(CLONE_THREAD))\n";
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.record("python3").args(["-c", script]).succeeds().stdout, "0\n");
    assert_eq!(sandbox.details("mark"), ["first"]);
}
