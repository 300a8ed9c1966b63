//! Pieces of runs against spans that are clipped one by one.

use fastrand::Rng;
use trace_analysis::{Listing, Scope, analyze, messages, profile, summary};
use trace_core::{Category, Detail, Event, NameId, TrackKind, meta};

use crate::script::Script;
use crate::{Span, assert_same, contents, convert, from_zero, import, open, random_run};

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

fn world(members: Vec<u32>) -> meta::Communicator {
    meta::Communicator { id: 1, parent: 0, key: 1, name: String::new(), members, remote_members: Vec::new() }
}

#[test]
fn a_piece_has_only_whole_messages_and_each_keeps_its_partner() {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let (mut script, mut events) = (Script::new(7), Vec::new());
        (script.process.rank, script.names[0]) = (rank, ("MPI_Sendrecv".into(), Category::Mpi));
        script.communicators.push(world(vec![1, 0]));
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

#[test]
fn a_collective_is_kept_on_all_its_members_or_on_none() {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let (mut script, mut events) = (Script::new(7), Vec::new());
        script.process.rank = rank;
        script.names[..2]
            .clone_from_slice(&["MPI_Barrier", "MPI_Ibarrier"].map(|name| (name.into(), Category::Mpi)));
        script.communicators.push(world(vec![0, 1]));
        let call = |name, [start, end]: [u64; 2], request, sequence| {
            let (operation, sent_bytes, received_bytes) = (NameId(name), 0, 0);
            let part = Detail::Collective {
                communicator: 1,
                operation,
                root: -1,
                sent_bytes,
                received_bytes,
                request,
                sequence,
            };
            [(start, Event::Enter(operation)), (start, Event::Detail(part)), (end, Event::Leave(operation))]
        };
        // In each round of 1000, rank 0 waits 100 + n in barrier n. It is done with a nonblocking one in that
        // round, and rank 1 only in the next.
        for n in 0..6 {
            let (time, late) = (1000 * n, u64::from(rank));
            events.extend(call(2, [time, time + 1], n + 1, 2 * n + 1));
            events.extend(call(1, [time + 100 + late * (100 + n), time + 500], 0, 2 * n + 2));
            events.push((time + 900, Event::Detail(Detail::RequestCompleted { request: n + 1 - late })));
        }
        script.tracks.push((TrackKind::Thread, events));
        std::fs::write(dir.path().join(format!("{rank}.rtrace")), script.bytes()).unwrap();
    }
    // The first cuts through barriers 1 and 4, and the second ends before rank 1 is done with nonblocking one 3.
    for (to, name) in [4150, 3950].into_iter().flat_map(|to| [(to, "piece.rtrace"), (to, "piece.otf2")]) {
        let (path, _dir) =
            convert(&open(dir.path()), &Scope { from: Some(1150), to: Some(to), ..Scope::default() }, name);
        let waited =
            analyze(&open(&path), &Scope::default(), 0.0).ranks.into_values().map(|rank| rank.waited_ns);
        assert_eq!(Vec::from_iter(waited), [102 + 103, 0], "{name} to {to}");
    }
}

#[test]
fn a_piece_starts_with_its_counters_values_and_an_empty_one_opens() {
    let counter =
        |(name, ts, value)| format!(r#"{{"ph":"C","name":"{name}","ts":{ts},"args":{{"value":{value}}}}}"#);
    let values = [("a", 0, 1), ("a", 2, 2), ("b", 1, 3), ("b", 4, 4), ("a", 5, 5), ("a", 9, 6)];
    let scope = Scope { from: Some(4000), to: Some(8000), ..Scope::default() };
    let (path, _dir) = convert(&import(values.map(counter).join("\n")), &scope, "piece.rtrace");
    let piece = open(&path);
    assert_eq!(contents(&piece).notes, ["a is 2", "a is 5", "b is 4"]);
    assert_eq!(piece.duration(), 1000);

    let run = import(r#"[{"ph":"X","name":"a","ts":0,"dur":1},{"ph":"X","name":"b","ts":9,"dur":1}]"#);
    for name in ["piece.rtrace", "piece.otf2", "piece.json"] {
        let (path, _dir) = convert(&run, &scope, name);
        let figures = summary(&open(&path));
        assert_eq!((figures.processes, figures.spans, figures.complete), (1, 0, true), "{name}");
    }
}
