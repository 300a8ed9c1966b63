//! The table of MPI requests: replaced handles, stalled threads, and no memory.

use std::collections::HashSet;

use trace_core::Detail;
use trace_core::read::Process;

use crate::support::mpi::{FAMILIES, Family, PlacedDetail, checked_messages, details};
use crate::support::{Execute, Sandbox, count, source};

/// Panics unless every request ends, and does so before another has its id.
#[track_caller]
fn assert_requests_end(process: &Process) {
    let mut all = details(process);
    all.sort_by_key(|placed| placed.time);
    let mut open = HashSet::new();
    for PlacedDetail { detail, .. } in all {
        match detail {
            Detail::Send { request: id @ 1.., .. } | Detail::ReceivePosted { request: id @ 1.., .. } => {
                assert!(open.insert(id), "{detail:?}");
            }
            Detail::RequestCompleted { request: id } | Detail::Receive { request: id @ 1.., .. } => {
                assert!(open.remove(&id), "{detail:?}");
            }
            _ => {}
        }
    }
    assert_eq!(open, HashSet::new());
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_persistent_request_is_followed_to_its_new_handle() {
    const MESSAGES: usize = 4 * (1 + 12);
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        for file in ["mpi/buffered.c", "mpi/buffered.F90"] {
            sandbox.clear();
            let program = sandbox.compile_mpi(family, &source(file), &["-g"]);
            let replaced = sandbox.record_ranks(family, 2, &[], program).succeeds().numbers::<u32>();
            assert!(family == Family::Mpich || !replaced.contains(&0), "{replaced:?}");
            let run = sandbox.open();
            assert_eq!(checked_messages(&run).len(), MESSAGES, "{family:?} {file}");
            assert_eq!(count(&sandbox.info(), "unmatched_messages"), 0);
            assert_requests_end(&run.processes()[0]);
        }
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn a_thread_that_waits_for_the_disk_holds_up_no_other() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_mpi(Family::OpenMpi, &source("mpi/stalled_thread.c"), &["-rdynamic"]);
    for scene in ["start", "wait", "counts", "communicator"] {
        sandbox.clear();
        let mut command =
            sandbox.record_ranks(Family::OpenMpi, 1, &["--buffer", "64K", "--write", "plain"], &program);
        assert_eq!(command.arg(scene).succeeds().stdout, "stalled 1, got through 1\n", "{scene}");
        let run = sandbox.open();
        assert_eq!(checked_messages(&run).len(), 2 * (5000 + 1 + 1), "{scene}");
        assert_eq!(count(&sandbox.info(), "unmatched_messages"), 0, "{scene}");
        assert_requests_end(&run.processes()[0]);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn threads_never_have_one_request_id_at_the_same_time() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        sandbox.clear();
        let program = sandbox.build_scenes(family);
        sandbox.record_ranks(family, 2, &["--buffer", "4K"], program).arg("threads").succeeds();
        for process in sandbox.open().processes() {
            assert_requests_end(process);
        }
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn mpi_calls_are_passed_on_once_memory_has_run_out() {
    const TAGS: u64 = 400_000;
    let sandbox = Sandbox::new();
    let program = sandbox.compile_mpi(Family::OpenMpi, &source("mpi/no_memory.c"), &["-g"]);
    let outcome = sandbox.record_ranks(Family::OpenMpi, 1, &[], program).succeeds();
    assert_eq!(outcome.numbers::<u64>(), [TAGS * (TAGS - 1) / 2]);
    assert_eq!(sandbox.info()["complete"], false);
}
