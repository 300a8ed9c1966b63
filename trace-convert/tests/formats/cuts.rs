//! Pieces of runs against spans that are clipped one by one.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use fastrand::Rng;
use trace_analysis::{RegionKind, Scope};
use trace_core::codec::builder::Builder;
use trace_core::read::Run;
use trace_core::{Category, Detail, Event, LocalNs, NameId, Paradigm, RunNs, TrackKind, meta};

use crate::contents::{Span, assert_same, contents, from_zero};
use crate::script::Script;
use crate::support::{all_messages, analyze, convert, import, open, profile, random_run, summary};

/// A window whose edges are at or near those of spans, where mistakes are likeliest.
fn random_window(rng: &mut Rng, spans: &[Span]) -> Range<RunNs> {
    let first = &spans[rng.usize(..spans.len())];
    let second = &spans[rng.usize(..spans.len())];
    let mut time_near = |span: &Span| [span.start, span.end, span.start + 3][rng.usize(..3)];
    let one = time_near(first);
    let other = time_near(second);
    if one == other { one..one + 1 } else { one.min(other)..one.max(other) }
}

/// The inclusive and the exclusive time of each region that has any.
fn times_by_region(run: &Run, scope: &Scope) -> BTreeMap<(String, RegionKind), (u64, u64)> {
    let rows = profile(run, scope).into_iter().filter(|row| row.inclusive_ns > 0);
    rows.map(|row| ((row.name, row.kind), (row.inclusive_ns, row.exclusive_ns))).collect()
}

fn intervals_from_zero(spans: &[Span]) -> Vec<Span> {
    from_zero(spans.iter().filter(|span| span.kind != TrackKind::Thread as u8).cloned().collect())
}

fn between(from: RunNs, to: RunNs) -> Scope {
    Scope { from: Some(from), to: Some(to), ..Scope::default() }
}

#[test]
fn a_piece_has_the_clipped_spans_and_the_times_that_the_profile_gives_for_it() {
    let mut clipped_spans = 0;
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (run, _dir) = random_run(rng);
        let all_spans = contents(&run).spans;
        let Range { start: from, end: to } = random_window(rng, &all_spans);
        let ranks = ["all", "1", "0,2"][rng.usize(..3)].parse().unwrap();
        let scope = Scope { ranks, ..between(from, to) };
        let output = convert(&run, &scope, "piece.rtrace");
        let piece = open(&output.path);
        assert_eq!(times_by_region(&piece, &Scope::default()), times_by_region(&run, &scope), "seed {seed}");

        let mut wanted = Vec::new();
        for span in all_spans {
            let is_in_window = span.start < to && (span.end > from || span.start >= from);
            if is_in_window && scope.ranks.contains(span.rank) {
                if span.start < from || span.end > to {
                    clipped_spans += 1;
                }
                wanted.push(Span { start: span.start.max(from), end: span.end.min(to), ..span });
            }
        }
        let found = contents(&piece).spans;
        assert_same(&intervals_from_zero(&found), &intervals_from_zero(&wanted), &format!("seed {seed}"));
        // What the run leaves unfinished is finished in a piece that ends before the run does.
        let most_spans = wanted.len() + summary(&run).unfinished as usize;
        assert!((wanted.len()..=most_spans).contains(&found.len()), "seed {seed}");
    }
    assert!(clipped_spans > 1000, "{clipped_spans}");
}

/// A rank that has these MPI calls, with the ids 1, 2, ..., and the communicator 1 with these members.
fn mpi_rank(rank: u32, calls: &[&str], members: Vec<u32>) -> Script {
    let mut script = Script::new(7);
    script.process.rank = rank;
    script.names = calls.iter().map(|&call| (call.into(), Category::Mpi)).collect();
    let name = String::new();
    script.communicators.push(meta::Communicator {
        id: 1,
        parent: 0,
        key: 1,
        name,
        members: members.into(),
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    });
    script
}

/// The events of a call that has one detail at its start.
fn call(name: NameId, times: Range<LocalNs>, detail: Detail) -> [(LocalNs, Event); 3] {
    [(times.start, Event::Enter(name)), (times.start, Event::Detail(detail)), (times.end, Event::Leave(name))]
}

#[test]
fn a_piece_has_only_whole_messages_and_each_keeps_its_partner() {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        // The communicator has the ranks in reverse, so each one's peer has its own number.
        let mut script = mpi_rank(rank, &["MPI_Sendrecv"], vec![1, 0]);
        let mut events = Vec::new();
        // Message n has n bytes, is sent at 100 n, and arrives 250 later.
        for bytes in 0..20 {
            let time = 100 * bytes + 250 * u64::from(rank);
            let detail = match rank {
                0 => Detail::Send { communicator: 1, peer: rank, tag: 0, bytes, request: 0 },
                _ => Detail::Receive { communicator: 1, peer: rank, tag: 0, bytes, request: 0 },
            };
            events.extend(call(NameId(1), time..time, detail));
        }
        script.tracks.push((TrackKind::Thread, events));
        fs::write(dir.path().join(format!("{rank}.rtrace")), script.bytes()).unwrap();
    }
    for name in ["piece.rtrace", "piece.otf2"] {
        let output = convert(&open(dir.path()), &between(480, 1200), name);
        let piece = open(&output.path);
        let found = all_messages(&piece);
        let mut sizes = Vec::new();
        for message in &found.listed {
            assert_eq!(message.received.time_in(&piece) - message.sent.time_in(&piece), 250);
            sizes.push(message.bytes);
        }
        sizes.sort_unstable();
        assert_eq!(sizes, [5, 6, 7, 8, 9]);
        assert_eq!(found.unmatched, 0);
    }
}

#[test]
fn a_piece_keeps_the_call_paths_of_its_calls() {
    let dir = tempfile::tempdir().unwrap();
    let mut trace = Builder::new(Vec::new(), &meta::Process::default());
    let barrier = trace.name("MPI_Barrier", Category::Mpi);
    // Each site's id, function and caller.
    let sites =
        [(2, "main", 0), (3, "setup", 2), (4, "sync", 3), (5, "solve", 2), (6, "sync", 5), (7, "end", 2)];
    for (id, function, caller) in sites {
        let plain = meta::Name::classified(NameId(id), function.into(), Category::User);
        trace.define(&meta::Name { caller: NameId(caller), ..plain });
    }
    let track = trace.track("main", TrackKind::Thread);
    for (site, start) in [(4, 0), (7, 100), (6, 200)] {
        for (time, event) in call(barrier, start..start + 10, Detail::CallSite { name: NameId(site) }) {
            trace.event(track, time, event).unwrap();
        }
    }
    fs::write(dir.path().join("0.rtrace"), trace.finish().unwrap()).unwrap();

    let output = convert(&open(dir.path()), &between(50, 300), "piece.rtrace");
    let mut paths = Vec::new();
    for caller in trace_analysis::profiles::callers(&open(&output.path), &Scope::default()).unwrap() {
        for path in caller.paths {
            paths.push(Vec::from_iter(path.sites.iter().map(|site| site.function.as_str())).join(" "));
        }
    }
    assert_eq!(paths, ["main end", "main solve sync"]);
}

#[test]
fn a_collective_is_kept_on_all_its_members_or_on_none() {
    const BARRIER: NameId = NameId(1);
    const IBARRIER: NameId = NameId(2);
    let collective = |operation, times, request, sequence| {
        let part = Detail::Collective {
            communicator: 1,
            operation,
            root: -1,
            sent_bytes: 0,
            received_bytes: 0,
            request,
            sequence,
        };
        call(operation, times, part)
    };
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let mut script = mpi_rank(rank, &["MPI_Barrier", "MPI_Ibarrier"], vec![0, 1]);
        let mut events = Vec::new();
        // In round n of 1000, rank 0 waits 100 + n in a barrier. It is done with a nonblocking one in that round, and
        // rank 1 only in the next.
        let late = u64::from(rank);
        for n in 0..6 {
            let time = 1000 * n;
            events.extend(collective(IBARRIER, time..time + 1, n + 1, 2 * n + 1));
            events.extend(collective(BARRIER, time + 100 + late * (100 + n)..time + 500, 0, 2 * n + 2));
            events.push((time + 900, Event::Detail(Detail::RequestCompleted { request: n + 1 - late })));
        }
        script.tracks.push((TrackKind::Thread, events));
        fs::write(dir.path().join(format!("{rank}.rtrace")), script.bytes()).unwrap();
    }
    // The first cuts through barriers 1 and 4, and the second ends before rank 1 is done with nonblocking one 3.
    for to in [4150, 3950] {
        for name in ["piece.rtrace", "piece.otf2"] {
            let output = convert(&open(dir.path()), &between(1150, to), name);
            let ranks = analyze(&open(&output.path), 0.0).ranks;
            let waited_ns: Vec<u64> = ranks.values().map(|rank| rank.waited_ns).collect();
            assert_eq!(waited_ns, [102 + 103, 0], "{name} to {to}");
        }
    }
}

#[test]
fn a_piece_starts_with_its_counters_values_and_an_empty_one_opens() {
    let counter =
        |(name, ts, value)| format!(r#"{{"ph":"C","name":"{name}","ts":{ts},"args":{{"value":{value}}}}}"#);
    let values = [("a", 0, 1), ("a", 2, 2), ("b", 1, 3), ("b", 4, 4), ("a", 5, 5), ("a", 9, 6)];
    let scope = between(4000, 8000);
    let output = convert(&import(values.map(counter).join("\n")), &scope, "piece.rtrace");
    let piece = open(&output.path);
    assert_eq!(contents(&piece).notes, ["a is 2", "a is 5", "b is 4"]);
    assert_eq!(piece.duration(), 1000);

    let run = import(r#"[{"ph":"X","name":"a","ts":0,"dur":1},{"ph":"X","name":"b","ts":9,"dur":1}]"#);
    for name in ["piece.rtrace", "piece.otf2", "piece.json"] {
        let output = convert(&run, &scope, name);
        let figures = summary(&open(&output.path));
        assert_eq!((figures.processes, figures.spans, figures.complete), (1, 0, true), "{name}");
    }
}
