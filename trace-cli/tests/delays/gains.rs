//! What a finding says that its cure is worth, against what the cure gains.

use crate::alone;
use crate::support::{Execute, Sandbox, count};

/// The argument of `curable.c`, and the kind of its finding.
const FAULTS: [(&str, &str); 7] = [
    ("barrier", "thread_barrier"),
    ("serial-start", "serial"),
    ("mutex", "lock"),
    ("critical", "lock"),
    ("imbalance", "openmp_barrier"),
    ("serial", "serial"),
    ("tasks", "openmp_tasks"),
];

#[test]
#[ignore = "needs perf events"]
fn the_estimated_gain_is_within_a_fifth_of_the_real_one() {
    let _turn = alone();
    let sandbox = Sandbox::new();
    let program = sandbox.compile("curable.c", &["-fopenmp", "-g", "-O1"]);
    for (fault, kind) in FAULTS {
        let untraced_ns =
            |arguments: &[&str]| sandbox.command(&program).args(arguments).succeeds().numbers::<u64>()[0];
        let gain_ns = untraced_ns(&[fault]) - untraced_ns(&[fault, "cured"]);
        sandbox.clear();
        sandbox.record(&program).arg(fault).succeeds();
        let analysis = sandbox.analysis(".");
        let findings = analysis["findings"].as_array().unwrap();
        let finding =
            findings.iter().find(|finding| finding["kind"] == kind).unwrap_or_else(|| panic!("{analysis:#}"));
        let estimate_ns = count(finding, "gain_ns");
        println!("{fault}: estimated {estimate_ns} ns, and gained {gain_ns} ns");
        assert!(estimate_ns.abs_diff(gain_ns) < gain_ns / 5, "{analysis:#}");
    }
}

#[test]
#[ignore = "needs perf events"]
fn threads_that_come_and_go_are_as_many_workers_as_run_at_a_time() {
    let _turn = alone();
    let sandbox = Sandbox::new();
    sandbox.record(sandbox.compile("curable.c", &["-fopenmp", "-g", "-O1"])).arg("rounds").succeeds();
    let analysis = sandbox.analysis(".");
    assert_eq!(count(&analysis, "workers"), 2);
    assert!(
        analysis["findings"].as_array().unwrap().iter().all(|finding| finding["kind"] != "idle"),
        "{analysis:#}"
    );
}
