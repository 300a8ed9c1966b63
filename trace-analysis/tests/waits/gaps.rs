//! Waits and hangs on a thread that has lost a chunk.

use trace_analysis::Scope;
use trace_analysis::causality::{analyze, stuck};
use trace_core::read::{Options, Run};
use trace_report::wording::verdicts;

use crate::{Rank, assert_critical, open, post, text};

/// Opens `ranks` with a chunk for each event, and with the last chunk of rank 0 unreadable.
fn open_with_last_chunk_damaged(ranks: &[Rank]) -> (Run, tempfile::TempDir) {
    let (_, dir) = open(ranks, 1);
    let path = dir.path().join("0.rtrace");
    let mut bytes = std::fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    // An end frame follows, so that the damage is not taken for a write that was cut short.
    trace_core::format::frame::append(&mut bytes, trace_core::format::frame::FrameKind::End, 0, &[], &[]);
    std::fs::write(&path, bytes).unwrap();
    (Run::read_native(&[dir.path()], &Options::default()).unwrap(), dir)
}

#[test]
fn a_call_that_is_open_before_a_gap_is_not_known_to_hang() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].call("MPI_Recv", 900, &[post(1, 0, 0)], &[]);
    ranks[1].enter("MPI_Recv").add(&[post(0, 0, 0)]);
    let (run, _dir) = open_with_last_chunk_damaged(&ranks);
    let found = stuck(&run, None).unwrap();
    assert!(found.cycles.is_empty() && found.possible_cycles.is_empty());
    assert_eq!(text(&found.groups[0].stack), "MPI_Recv");
    assert_eq!(verdicts(&found), ["Rank 0 has exited without MPI_Finalize, and is waited for in MPI_Recv."]);
}

#[test]
fn the_time_of_a_gap_goes_to_no_region() {
    let mut rank = Rank::default();
    rank.enter("main").work("solve", 100).at(900).leave("main");
    let (run, _dir) = open_with_last_chunk_damaged(&[rank]);
    assert_critical(&analyze(&run, &Scope::default(), 0.02).unwrap(), &[(0, 0, "main/solve", 100)]);
}
