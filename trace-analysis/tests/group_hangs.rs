//! NCCL's collectives in traces that have only finished ones, as imports do.

use std::fs::File;

use trace_analysis::causality::stuck;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, Paradigm, TrackKind, meta};
use trace_report::wording::verdicts;

/// What `rtrace stuck` says of ranks that have each finished these operations, with these roots.
fn verdicts_of(ranks: &[&[(&str, i64)]]) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    for (rank, calls) in (0..).zip(ranks) {
        let file = File::create(dir.path().join(format!("{rank}.rtrace"))).unwrap();
        let mut trace = Builder::new(file, &meta::Process { rank, ..Default::default() });
        trace.define(&meta::Communicator {
            id: 1,
            parent: 0,
            key: 5,
            name: "default".into(),
            members: (0..ranks.len() as u32).collect(),
            remote_members: Default::default(),
            paradigm: Paradigm::Nccl,
        });
        let name = trace.name("ncclDevKernel_Generic", Category::Kernel);
        let stream = trace.track("stream", TrackKind::Device);
        for (sequence, &(operation, root)) in (0..).zip(*calls) {
            let operation = trace.name(operation, Category::User);
            let kernel = Detail::Interval { name, duration_ns: 5, lane: 0, link: 0 };
            let part = Detail::IntervalCollective {
                communicator: 1,
                operation,
                root,
                sent_bytes: 8,
                received_bytes: 8,
                sequence,
            };
            for detail in [kernel, part] {
                trace.event(stream, 10 * sequence, Event::Detail(detail)).unwrap();
            }
        }
        trace.finish().unwrap();
    }
    let run = Run::read_native(&[dir.path()], &Options::default()).unwrap();
    verdicts(&stuck(&run, None).unwrap())
}

const SUM: (&str, i64) = ("all_reduce", -1);

#[test]
fn a_profile_that_ends_early_or_knows_no_root_is_no_cause() {
    assert_eq!(verdicts_of(&[&[("broadcast", 0), SUM], &[("broadcast", -1)], &[]]), [""; 0]);
}

#[test]
fn the_minority_is_named_where_calls_differ() {
    assert_eq!(
        verdicts_of(&[&[SUM, ("all_gather", -1)], &[SUM, SUM], &[SUM, SUM], &[SUM]]),
        ["Ranks 1-2 called all_reduce (sequence 1) on default, but rank 0 called all_gather in its place."]
    );
    assert_eq!(
        verdicts_of(&[&[("broadcast", 0)], &[("broadcast", 0)], &[("broadcast", 2)]]),
        ["Ranks 0-1 called broadcast (sequence 0) on default, but rank 2 called it with root 2."]
    );
}
