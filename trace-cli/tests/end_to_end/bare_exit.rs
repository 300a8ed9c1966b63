//! A process whose last thread leaves by the `exit` system call ends as it would untraced, with a finished trace.

use crate::support::{Execute, Sandbox, calls};

#[test]
fn a_process_ends_when_its_last_thread_leaves_by_the_exit_system_call() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("bare_exit.c");
    for last_thread in ["alone", "main", "worker", "pthread", "return"] {
        // Linux gives a process its main thread's status before version 6.1, and its last thread's since.
        let untraced = sandbox.command(&program).arg(last_thread).env("RTRACE", "off").outcome().status;
        assert!(matches!(untraced.code(), Some(0 | 3 | 5)), "{last_thread}: {untraced}");
        let expected_calls = match last_thread {
            "alone" => calls([("main", 1)]),
            _ => calls([("main", 1), ("worker", 1)]),
        };
        for mode in ["trace", "time"] {
            sandbox.clear();
            let traced = sandbox.record(&program).arg(last_thread).env("RTRACE", mode).outcome();
            assert_eq!(traced.status, untraced, "{last_thread}, {mode}: {}", traced.stderr);
            assert_eq!(sandbox.calls(), expected_calls, "{last_thread}, {mode}");
            assert_eq!(sandbox.info()["complete"], true, "{last_thread}, {mode}");
            assert!(sandbox.files("rings").is_empty(), "{last_thread}, {mode}");
        }
    }
}

#[test]
fn a_linked_program_that_runs_by_itself_keeps_its_status() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("bare_exit.c");
    assert_eq!(sandbox.command(&program).arg("alone").outcome().status.code(), Some(3));
    assert_eq!(sandbox.info()["exits"][0]["status"], 3);
}
