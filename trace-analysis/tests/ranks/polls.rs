//! Folded polling loops and call sites in profiles.

use trace_analysis::profiles::{callers, profile, tree};
use trace_analysis::{Scope, View};
use trace_core::{Detail, Event, NameId};

use crate::{Rank, open};

const SOLVE: NameId = NameId(1);
const TEST: NameId = NameId(2);
const PROBE: NameId = NameId(3);
const POLL: NameId = NameId(7);

#[test]
fn a_loops_time_goes_to_its_functions_wherever_chunks_end() {
    let mut rank = Rank::default();
    rank.events.push((0, 0, Event::Enter(SOLVE)));
    rank.call(TEST, [10, 17], &[Detail::CallSite { name: SOLVE }], &[]);
    let repeat = |name, calls, busy_ns| Detail::Repeat { calls, busy_ns, name, site: POLL };
    rank.call(
        TEST,
        [100, 1100],
        &[Detail::CallSite { name: POLL }],
        &[repeat(TEST, 50, 600), repeat(PROBE, 25, 200)],
    );
    rank.events.push((0, 2000, Event::Leave(SOLVE)));
    for chunk_events in 1..10 {
        let (run, _dir) = open(std::slice::from_ref(&rank), chunk_events);
        let rows = |from| {
            let rows = profile(&run, &Scope { from, ..Scope::default() }).unwrap().into_iter();
            rows.map(|row| {
                [row.calls, row.total_ns, row.inclusive_ns, row.exclusive_ns, row.min_ns, row.max_ns]
            })
            .collect::<Vec<_>>()
        };
        let wanted =
            [[1, 2000, 2000, 993, 2000, 2000], [51, 757, 757, 757, 7, 15], [25, 250, 250, 250, 10, 10]];
        assert_eq!(rows(None), wanted, "{chunk_events}");
        assert_eq!(rows(Some(700))[1..], [[50, 300, 300, 300, 6, 6], [25, 100, 100, 100, 4, 4]]);

        let nodes = tree(&run, &Scope::default(), View::TopDown).unwrap().nodes.into_iter();
        let nodes: Vec<_> =
            nodes.map(|node| (node.frame.label(), node.calls.sum, node.exclusive_ns.sum)).collect();
        let wanted = [
            ("solve", 1, 993),
            ("MPI_Test from poll", 50, 750),
            ("MPI_Iprobe from poll", 25, 250),
            ("MPI_Test", 1, 7),
        ];
        assert_eq!(nodes, wanted.map(|(label, calls, ns)| (label.to_owned(), calls, ns)), "{chunk_events}");

        let found = callers(&run, &Scope::default()).unwrap();
        let found: Vec<_> =
            found.iter().map(|one| (&*one.region, &*one.function, one.calls, one.total_ns)).collect();
        assert_eq!(
            found,
            [("MPI_Test", "poll", 50, 750), ("MPI_Iprobe", "poll", 25, 250), ("MPI_Test", "solve", 1, 7)]
        );
    }
}

#[test]
fn counts_that_no_leave_follows_are_in_no_profile() {
    let mut rank = Rank::default();
    rank.events.push((0, 0, Event::Enter(SOLVE)));
    rank.add(0, 5, Detail::Repeat { calls: 50, busy_ns: 4, name: TEST, site: POLL });
    rank.call(PROBE, [10, 17], &[], &[]);
    rank.events.push((0, 20, Event::Leave(SOLVE)));
    let (run, _dir) = open(&[rank], 100);
    assert!(profile(&run, &Scope::default()).unwrap().iter().all(|row| row.name != "MPI_Test"));
    assert_eq!(callers(&run, &Scope::default()).unwrap(), []);
}
