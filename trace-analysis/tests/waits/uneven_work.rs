//! Time in MPI that no wait explains, where the ranks' work differs.

use trace_analysis::{Symptom, SymptomKind};

use crate::{Rank, analysis_of};

/// The only symptom of ranks that each work for so long, and then are in MPI until 1000.
fn symptom_of(work_ns: [u64; 4]) -> Symptom {
    let ranks = work_ns.map(|ns| {
        let mut rank = Rank::default();
        rank.work("solve", ns).work("MPI_Sendrecv", 1000 - ns).name("exit");
        rank
    });
    let mut symptoms = analysis_of(&ranks).symptoms;
    assert_eq!(symptoms.len(), 1, "{symptoms:?}");
    symptoms.remove(0)
}

#[test]
fn the_busiest_rank_is_named_if_the_others_are_in_mpi_for_its_extra_work() {
    let symptom = symptom_of([300, 300, 900, 300]);
    assert_eq!(symptom.kind, SymptomKind::UnevenWork { times_mean: 2.0 });
    assert_eq!((symptom.rank, symptom.lost_ns, symptom.gain_ns), (2, 2200, 450));
}

#[test]
fn faster_transfers_leave_the_busiest_rank_time_for_its_work() {
    let symptom = symptom_of([400, 400, 600, 400]);
    assert_eq!((symptom.kind, symptom.lost_ns, symptom.gain_ns), (SymptomKind::Transfer, 2200, 400));
}
