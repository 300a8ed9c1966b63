//! Two runs side by side.

use trace_analysis::diff;
use trace_core::Detail;

use crate::{Rank, open, text};

#[test]
fn paths_are_compared_by_their_means_whatever_the_ids_and_addresses() {
    let (mut before, mut after) = (vec![Rank::default(); 2], vec![Rank::default(); 1]);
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
    let ((before, _first), (after, _second)) = (open(&before, 9), open(&after, 9));
    let diff = diff([&before, &after]);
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
    assert_eq!(Vec::from_iter(rows), wanted.map(|it| (it.0.to_owned(), it.1, it.2, it.3)));
    assert!(
        !diff.has_grown_by(&diff.changes[0], 0.25) && diff.is_longer_by(0.03) && !diff.is_longer_by(0.04)
    );
}
