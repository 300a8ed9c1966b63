//! Pieces of runs against spans that are clipped one by one.

use fastrand::Rng;
use trace_analysis::{Listing, Scope, messages, profile, summary};
use trace_core::{Category, Detail, Event, NameId, TrackKind, meta};

use crate::script::Script;
use crate::{Span, assert_same, contents, convert, from_zero, open, random_run};

#[test]
fn a_piece_has_the_clipped_spans_and_the_times_that_the_profile_gives_for_it() {
    let mut clipped = 0;
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (run, _dir) = random_run(rng);
        let all = contents(&run).spans;
        let mut edges = [(); 2]
            .map(|()| &all[rng.usize(..all.len())])
            .map(|it| [it.start, it.end, it.start + 3][rng.usize(..3)]);
        edges.sort_unstable();
        let [from, to] = [edges[0], edges[1] + i64::from(edges[0] == edges[1])];
        let scope = Scope {
            from: Some(from),
            to: Some(to),
            ranks: ["all", "1", "0,2"][rng.usize(..3)].parse().unwrap(),
        };
        let (path, _dir) = convert(&run, &scope, "piece.rtrace");
        let piece = open(&path);

        let times = |run, scope| {
            let rows = profile(run, scope).into_iter().filter(|row| row.inclusive_ns > 0);
            std::collections::BTreeMap::from_iter(
                rows.map(|row| ((row.name, row.kind), [row.inclusive_ns, row.exclusive_ns])),
            )
        };
        let whole = Scope::default();
        let (found, wanted) = (times(&piece, &whole), times(&run, &scope));
        wanted
            .iter()
            .for_each(|(region, ns)| assert_eq!(found.get(region), Some(ns), "seed {seed} {region:?}"));
        assert_eq!(found.len(), wanted.len(), "seed {seed}");

        // What the run leaves unfinished is finished in a piece that ends before it does.
        let is_interval = |span: &Span| span.kind != TrackKind::Thread as u8;
        let is_in = |span: &Span| {
            scope.ranks.contains(span.rank) && span.start < to && (span.end > from || span.start >= from)
        };
        let clip = |span: Span| Span { start: span.start.max(from), end: span.end.min(to), ..span };
        clipped += all.iter().filter(|span| is_in(span) && (span.start < from || span.end > to)).count();
        let wanted = Vec::from_iter(all.into_iter().filter(is_in).map(clip));
        let found = contents(&piece).spans;
        let only =
            |spans: &[Span]| from_zero(spans.iter().filter(|span| is_interval(span)).cloned().collect());
        assert_same(&only(&found), &only(&wanted), &format!("seed {seed}"));
        assert!(
            (wanted.len()..=wanted.len() + summary(&run).unfinished as usize).contains(&found.len()),
            "seed {seed}"
        );
    }
    assert!(clipped > 1000, "{clipped}");
}

#[test]
fn a_piece_has_only_whole_messages_and_each_keeps_its_partner() {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let (mut script, mut events) = (Script::new(7), Vec::new());
        (script.process.rank, script.names[0]) = (rank, ("MPI_Sendrecv".into(), Category::Mpi));
        let (name, members, remote_members) = (String::new(), vec![1, 0], Vec::new());
        script.communicators.push(meta::Communicator {
            id: 1,
            parent: 0,
            key: 1,
            name,
            members,
            remote_members,
        });
        // Message n has n bytes, is sent at 100 n, and arrives 250 later.
        for bytes in 0..20 {
            let (time, communicator, peer, tag, request) =
                (100 * bytes + 250 * u64::from(rank), 1, rank, 0, 0);
            let detail = match rank {
                0 => Detail::Send { communicator, peer, tag, bytes, request },
                _ => Detail::Receive { communicator, peer, tag, bytes, request },
            };
            events.extend(
                [Event::Enter(NameId(1)), Event::Detail(detail), Event::Leave(NameId(1))]
                    .map(|event| (time, event)),
            );
        }
        script.tracks.push((TrackKind::Thread, events));
        std::fs::write(dir.path().join(format!("{rank}.rtrace")), script.bytes()).unwrap();
    }
    for name in ["piece.rtrace", "piece.otf2"] {
        let (path, _dir) =
            convert(&open(dir.path()), &Scope { from: Some(480), to: Some(1200), ..Scope::default() }, name);
        let piece = open(&path);
        let found = messages(&piece, &Listing { most: usize::MAX, ..Listing::default() });
        let mut each = Vec::from_iter(
            found.listed.iter().map(|it| (it.bytes, it.received.time_in(&piece) - it.sent.time_in(&piece))),
        );
        each.sort_unstable();
        assert_eq!((each, found.unmatched), (Vec::from_iter((5..=9).map(|bytes| (bytes, 250))), 0));
    }
}
