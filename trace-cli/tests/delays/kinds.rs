//! Each further way in which one rank can hold up another.

use crate::alone;
use crate::support::mpi::FAMILIES;
use crate::support::{Execute, Sandbox, count, source};

/// The argument of `late_rank.c`, and the kind of its finding.
const WAYS: [(&str, &str); 12] = [
    ("scan", "collective_wait"),
    ("neighbours", "collective_wait"),
    ("two-groups", "collective_wait"),
    ("split", "collective_wait"),
    ("file", "collective_wait"),
    ("held-root", "collective_wait"),
    ("window-fence", "collective_wait"),
    ("window-post", "one_sided_wait"),
    ("window-lock", "one_sided_wait"),
    ("poll", "late_sender"),
    ("poll-status", "late_sender"),
    ("no-progress", "late_receiver"),
];

#[test]
#[ignore = "needs Open MPI, MPICH and perf events"]
fn each_kind_of_wait_names_the_late_rank_and_the_time_that_the_other_lost() {
    let _turn = alone();
    let mut wrong = Vec::new();
    for family in FAMILIES {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(family, &source("mpi/late_rank.c"), &["-g"]);
        for (way, kind) in WAYS {
            sandbox.clear();
            let held_ns =
                sandbox.record_ranks(family, 2, &[], &program).arg(way).succeeds().numbers::<u64>()[0];
            let analysis = sandbox.analysis(".");
            let (finding, critical) = (&analysis["findings"][0], &analysis["critical_path"][0]);
            let is_right = finding["kind"] == kind
                && finding["cause_rank"] == 0
                && finding["cause_state"] == "blocked"
                && count(finding, "lost_ns").abs_diff(held_ns) < held_ns / 10
                && critical["rank"] == 0;
            if !is_right {
                wrong.push(format!("{family:?} {way}, held for {held_ns} ns: {finding} {critical}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
