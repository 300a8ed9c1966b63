//! Two runs side by side.

use trace_analysis::profiles::diff;
use trace_core::Detail;

use crate::{Rank, open, text};

#[test]
fn paths_are_compared_by_their_means_whatever_the_ids_and_addresses() {
    let mut before = vec![Rank::default(); 2];
    let mut after = vec![Rank::default(); 1];
    for (rank, ns) in before.iter_mut().zip([400, 600]) {
        let site = Detail::CallSite { name: rank.name("app+0x10") };
        rank.enter("main")
            .work("solve", ns)
            .work("old", 90)
            .work("tiny", 1)
            .call("MPI_Send", 1000, &[site], &[])
            .leave("main");
    }
    let site = Detail::CallSite { name: after[0].name("app+0x20") };
    after[0]
        .enter("main")
        .work("tiny", 5)
        .work("solve", 300)
        .work("solve", 320)
        .call("MPI_Send", 1034, &[site], &[])
        .leave("main");
    after[0].at(1036).work("tiny", 0);
    let (before, _first) = open(&before, 9);
    let (after, _second) = open(&after, 9);
    let diff = diff([&before, &after]).unwrap();
    let rows = diff
        .changes
        .iter()
        .map(|it| (text(&diff.path(it)), it.exclusive_ns(), it.after.calls, diff.has_grown_by(it, 0.2)));
    let wanted = [
        ("main/solve", 120.0, 2.0, true),
        ("main/old", -90.0, 0.0, false),
        ("main/tiny", 4.0, 1.0, false),
        ("code outside any region", 2.0, 0.0, false),
        ("main", 0.0, 1.0, false),
        ("main/MPI_Send", 0.0, 1.0, false),
        ("tiny", 0.0, 1.0, false),
    ];
    let wanted =
        wanted.map(|(path, change_ns, calls, has_grown)| (path.to_owned(), change_ns, calls, has_grown));
    assert_eq!(Vec::from_iter(rows), wanted);
    assert!(!diff.has_grown_by(&diff.changes[0], 0.25));
    assert!(diff.is_longer_by(0.03) && !diff.is_longer_by(0.04));

    let regression = diff.regression(0.2);
    assert_eq!((regression.is_longer, regression.worst), (false, Some(&diff.changes[0])));
    assert!(regression.has_failed() && !diff.regression(0.25).has_failed());
    assert_eq!(
        trace_report::wording::diff_headline(diff.duration_ns, diff.ranks),
        [
            "The run went from 1.00 µs to 1.04 µs: +36 ns (+3.6%).",
            "Figures are means over 2 and over 1 ranks."
        ]
    );
}

#[test]
fn a_path_that_gets_no_faster_on_more_ranks_has_stopped_scaling() {
    let job = |ranks: usize| {
        let mut rank = Rank::default();
        rank.work("solve", 8000 / ranks as u64).work("setup", 1000);
        open(&vec![rank; ranks], 9)
    };
    let ((few, _first), (many, _second)) = (job(2), job(8));
    for runs in [[&few, &many], [&many, &few]] {
        let losses = diff(runs).unwrap().scaling_losses();
        let rows = losses.iter().map(|loss| (text(&loss.path), loss.ns, loss.ideal_ns));
        assert_eq!(Vec::from_iter(rows), [("setup".into(), 1000.0, 250.0)]);
    }
    assert_eq!(diff([&few, &few]).unwrap().scaling_losses(), []);
}
