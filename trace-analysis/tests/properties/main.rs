//! The profiles and the summary against plain loops over seeded random runs.

#[path = "../../../trace-core/tests/properties/model.rs"]
mod model;
mod nonsense;
#[path = "../../../trace-core/tests/properties/script.rs"]
mod script;
mod search;
mod shared;
mod trees;

use std::collections::BTreeMap;

use fastrand::Rng;
use model::{TrackModel, model, overlap, touches};
use script::{Events, Script, Shape, any_size};
use tempfile::TempDir;
use trace_analysis::{RegionKind, RegionProfile, Scope, profile, summary};
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, LossCause, NameId, Span, TIME_LIMIT, TrackKind, meta};

/// Opens these traces as one run, which lasts as long as the directory.
fn open_files(files: impl IntoIterator<Item = Vec<u8>>) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (index, file) in files.into_iter().enumerate() {
        std::fs::write(dir.path().join(format!("{index}.rtrace")), file).unwrap();
    }
    (Run::open(&[dir.path()], &Options::default()).unwrap(), dir)
}

fn open(scripts: &[Script]) -> (Run, TempDir) {
    open_files(scripts.iter().map(Script::bytes))
}

fn communicator(id: u32, key: u64, members: &[u32], remote: &[u32]) -> meta::Communicator {
    let (members, remote_members) = (members.to_vec(), remote.to_vec());
    meta::Communicator { id, parent: 0, key, name: String::new(), members, remote_members }
}

/// Three ranks on one clock, which give different ids to the same names and communicators.
fn random_run(rng: &mut Rng) -> Vec<Script> {
    let script = |rank| {
        let (events, chunk_events) = (rng.usize(..300), 1 + any_size(rng, 8) as usize);
        let mut script = Script::random(rng, &Shape::ALL, events, chunk_events);
        script.process.rank = rank;
        script.names[8].0 = script.names[0].0.clone();
        script.names[10].0 = script.names[1].0.clone();
        rng.shuffle(&mut script.names);
        // These mean something only in the right place, and `ranks` tests them there.
        let is_plain = |event: &Event| {
            use Detail::{Repeat, RequestCancelled, Unrecorded};
            !matches!(event, Event::Detail(Repeat { .. } | RequestCancelled { .. } | Unrecorded { .. }))
        };
        script.tracks.iter_mut().for_each(|(_, events)| events.retain(|(_, event)| is_plain(event)));
        let id = rng.u32(1..=2);
        script.communicators =
            vec![communicator(id, 5, &[2, 0, 1], &[]), communicator(3 - id, 5, &[1, 2, 0], &[])];
        script
    };
    (0..3).map(script).collect()
}

/// The times of the run's first and last event.
fn extent(models: &[Vec<TrackModel>]) -> (u64, u64) {
    let extents = || models.iter().flatten().filter_map(TrackModel::extent);
    (extents().map(|(first, _)| first).min().unwrap(), extents().map(|(_, last)| last).max().unwrap())
}

fn name_of<'a>(script: &'a Script, span: &Span) -> &'a (String, Category) {
    &script.names[span.name.0 as usize - 1]
}

fn slow_profile(scripts: &[Script], models: &[Vec<TrackModel>], scope: &Scope) -> Vec<RegionProfile> {
    let local = |time: i64| extent(models).0.saturating_add_signed(time);
    let (from, to) = (scope.from.map_or(0, local), scope.to.map_or(u64::MAX, local));
    let mut rows = BTreeMap::new();
    let in_scope = scripts.iter().zip(models).filter(|(script, _)| scope.ranks.contains(script.process.rank));
    for (script, tracks) in in_scope {
        for ((kind, _), TrackModel { spans, parents, .. }) in script.tracks.iter().zip(tracks) {
            let kind = [RegionKind::Host, RegionKind::Device, RegionKind::Async][*kind as usize];
            for (index, span) in spans.iter().enumerate().filter(|(_, span)| touches(span, from, to)) {
                let (name, category) = name_of(script, span);
                let row = rows.entry((name, kind)).or_insert(RegionProfile {
                    throttled: 0,
                    name: name.clone(),
                    kind,
                    category: *category,
                    calls: 0,
                    total_ns: 0,
                    inclusive_ns: 0,
                    exclusive_ns: 0,
                    min_ns: 0,
                    max_ns: 0,
                    unfinished: 0,
                });
                row.category = row.category.max(*category);
                let ns = overlap(span, from, to);
                if span.finished {
                    row.min_ns = if row.calls == 0 { ns } else { row.min_ns.min(ns) };
                    row.max_ns = row.max_ns.max(ns);
                    row.calls += 1;
                    row.total_ns += ns;
                } else {
                    row.unfinished += 1;
                }
                let mut around = std::iter::successors(parents[index], |&parent| parents[parent]);
                if !around.any(|parent| name_of(script, &spans[parent]).0 == *name) {
                    row.inclusive_ns += ns;
                }
                let children = spans.iter().zip(parents).filter(|(_, parent)| **parent == Some(index));
                row.exclusive_ns += ns - children.map(|(child, _)| overlap(child, from, to)).sum::<u64>();
            }
        }
    }
    let mut rows: Vec<RegionProfile> = rows.into_values().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.exclusive_ns));
    rows
}

/// The whole run, and `count` more.
fn random_scopes(rng: &mut Rng, models: &[Vec<TrackModel>], count: usize) -> Vec<Scope> {
    let origin = extent(models).0;
    let mut scopes = vec![Scope::default()];
    for _ in 0..count {
        // Edges fall on events, where the rules are finest, or near them.
        let events = &models[rng.usize(..3)][rng.usize(1..Shape::ALL.len())].events;
        let mut edge = || {
            let time = (rng.choice(events)?.0 - origin) as i64;
            [None, Some(time), Some(time), Some(time + rng.i64(-3000..3000))][rng.usize(..4)]
        };
        let (mut from, mut to) = (edge(), edge());
        if from > to && rng.u8(..4) > 0 {
            (from, to) = (to, from);
        }
        scopes.push(Scope { ranks: ["all", "1", "0,2-9"][rng.usize(..3)].parse().unwrap(), from, to });
    }
    scopes
}

#[test]
fn profiles_equal_the_model_in_any_window() {
    let mut rows = 0;
    for seed in 0..25 {
        let rng = &mut Rng::with_seed(seed);
        let scripts = random_run(rng);
        let models: Vec<_> = scripts.iter().map(model).collect();
        let (run, _dir) = open(&scripts);
        for scope in random_scopes(rng, &models, 20) {
            let (fast, slow) = (profile(&run, &scope), slow_profile(&scripts, &models, &scope));
            fast.iter().zip(&slow).for_each(|(fast, slow)| assert_eq!(fast, slow, "seed {seed}, {scope:?}"));
            assert_eq!(fast.len(), slow.len(), "seed {seed}, {scope:?}");
            rows += fast.len();
        }
    }
    assert!(rows > 8000, "{rows}");
}

#[test]
fn summaries_equal_the_model() {
    for seed in 0..25 {
        let scripts = random_run(&mut Rng::with_seed(seed));
        let models: Vec<_> = scripts.iter().map(model).collect();
        let (mut events, mut unfinished, mut message_bytes) = (0, 0, 0u64);
        let (mut stalls, mut sends, mut receives, mut tracks) = (vec![], vec![], vec![], vec![]);
        for (script, models) in scripts.iter().zip(&models) {
            let rank = script.process.rank;
            let address = |id, peer| match script.communicators.iter().find(|known| known.id == id) {
                Some(known) => (Some(&known.members), known.members[peer as usize]),
                None => (None, peer),
            };
            for (id, (track, (kind, _))) in (1..).zip(models.iter().zip(&script.tracks)) {
                let (tracer, own): (Vec<&Span>, Vec<&Span>) =
                    track.spans.iter().partition(|span| name_of(script, span).1 == Category::Tracer);
                let finished = own.iter().filter(|span| span.finished).count() as u64;
                tracks.push((rank, *kind, format!("t{id}"), finished));
                stalls.extend(tracer.iter().map(|span| span.end - span.start));
                unfinished += own.len() as u64 - finished;
                events += own.len() as u64 + if *kind == TrackKind::Thread { finished } else { 0 };
                for (_, event) in &track.events {
                    match *event {
                        Event::Detail(Detail::Send { communicator, peer, tag, bytes, .. }) => {
                            let (group, peer) = address(communicator, peer);
                            sends.push((group, rank, peer, tag));
                            message_bytes = message_bytes.saturating_add(bytes);
                        }
                        Event::Detail(Detail::Receive { communicator, peer, tag, .. }) => {
                            let (group, peer) = address(communicator, peer);
                            receives.push((group, peer, rank, tag));
                        }
                        Event::Detail(Detail::Loss { .. } | Detail::Interval { .. }) => continue,
                        Event::Detail(Detail::Mark { name })
                            if script.names[name.0 as usize - 1].1 == Category::Tracer =>
                        {
                            continue;
                        }
                        Event::Detail(_) => {}
                        _ => continue,
                    }
                    events += 1;
                }
            }
        }
        let mut lonely_sends = 0;
        for send in &sends {
            match receives.iter().position(|receive| receive == send) {
                Some(partner) => _ = receives.remove(partner),
                None => lonely_sends += 1,
            }
        }
        tracks.sort_by_key(|&(rank, kind, ..)| (rank, kind));

        let (run, _dir) = open(&scripts);
        let read = summary(&run);
        let figures = [
            ("events", read.events, events),
            ("spans", read.spans, tracks.iter().map(|track| track.3).sum()),
            ("unfinished", read.unfinished, unfinished),
            ("messages", read.messages, sends.len() as u64),
            ("bytes", read.message_bytes, message_bytes),
            ("unmatched", read.unmatched_messages, lonely_sends + receives.len() as u64),
            ("dropped", read.dropped, models.iter().flatten().map(|track| track.dropped).sum()),
            ("stalls", read.stalls, stalls.len() as u64),
            ("stall time", read.stall_ns, stalls.iter().sum()),
            ("duration", read.duration_ns as u64, extent(&models).1 - extent(&models).0),
        ];
        for (figure, read, wanted) in figures {
            assert_eq!(read, wanted, "seed {seed}: {figure}");
        }
        assert!(read.complete && read.processes == 3);
        let reversed: u64 = models.iter().flatten().map(|track| track.reversed).sum();
        assert!(
            read.warnings.iter().any(|text| text.starts_with(&format!("{reversed} time"))),
            "seed {seed}"
        );
        assert!(read.tracks.iter().map(|track| track.index).eq(run.track_indexes()));
        let read = read.tracks.into_iter().map(|track| (track.rank, track.kind, track.name, track.spans));
        assert_eq!(read.collect::<Vec<_>>(), tracks, "seed {seed}");
    }
}

const A: NameId = NameId(1);
const B: NameId = NameId(2);

fn threads(tracks: Vec<Events>) -> Script {
    Script {
        tracks: tracks.into_iter().map(|events| (TrackKind::Thread, events)).collect(),
        ..Script::new(2)
    }
}

#[test]
fn a_recursion_counts_once_in_inclusive_time() {
    let enters = [(0, A), (10, A), (20, A), (30, B)].map(|(time, name)| (time, Event::Enter(name)));
    let leaves = [(70, B), (80, A), (90, A), (100, A)].map(|(time, name)| (time, Event::Leave(name)));
    let (run, _dir) = open(&[threads(vec![[enters, leaves].concat()])]);
    let walk = &profile(&run, &Scope::default())[0];
    assert_eq!((walk.calls, walk.total_ns, walk.inclusive_ns, walk.exclusive_ns), (3, 240, 100, 60));
    assert_eq!((walk.min_ns, walk.max_ns, walk.kind.label()), (60, 100, "host"));
}

#[test]
fn sums_saturate() {
    let (run, _dir) =
        open(&[threads(vec![vec![(0, Event::Enter(A)), (TIME_LIMIT - 1, Event::Leave(A))]; 5])]);
    let row = &profile(&run, &Scope::default())[0];
    assert_eq!([row.total_ns, row.inclusive_ns, row.exclusive_ns], [u64::MAX; 3]);
}

#[test]
fn messages_match_by_communicator_ranks_and_tag() {
    let send = |communicator, peer, tag| Detail::Send { communicator, peer, tag, bytes: 8, request: 0 };
    let receive = |communicator, peer, tag| Detail::Receive { communicator, peer, tag, bytes: 8, request: 0 };
    let unmatched = |sent, received| {
        let first = [communicator(1, 7, &[1, 0], &[]), communicator(2, 9, &[0], &[2, 1])];
        let second = [
            communicator(3, 7, &[1, 0], &[]),
            communicator(4, 8, &[1, 0], &[]),
            communicator(5, 9, &[2, 1], &[0]),
        ];
        let script = |(rank, communicators, detail): (u32, &[meta::Communicator], Detail)| {
            let mut script = threads(vec![vec![(0, Event::Detail(detail))]]);
            (script.process.rank, script.communicators) = (rank, communicators.to_vec());
            script
        };
        summary(&open(&[(0, &first[..], sent), (1, &second, received)].map(script)).0).unmatched_messages
    };
    assert_eq!(unmatched(send(1, 0, 5), receive(3, 1, 5)), 0);
    assert_eq!(unmatched(send(2, 1, 5), receive(5, 0, 5)), 0, "across an intercommunicator");
    assert_eq!(unmatched(send(0, 1, 5), receive(0, 0, 5)), 0, "world ranks with no communicator");
    assert_eq!(unmatched(send(1, 0, 5), receive(3, 1, 6)), 2, "another tag");
    assert_eq!(unmatched(send(1, 0, 5), receive(4, 1, 5)), 2, "another key");
    assert_eq!(unmatched(send(1, 1, 5), receive(3, 1, 5)), 2, "another destination");
    assert_eq!(unmatched(send(1, 9, 5), receive(3, 9, 5)), 2, "peers that are no members");
}

#[test]
fn losses_are_told_with_their_threads() {
    let dropped = Event::Detail(Detail::Loss { cause: LossCause::Dropped, count: 1500, name: NameId::NONE });
    let mut script = threads(vec![
        vec![
            (1, Event::Leave(B)),
            (5, Event::Enter(A)),
            (6, Event::Enter(B)),
            (7, Event::Leave(A)),
            (8, Event::Enter(A)),
        ],
        vec![(9, Event::Leave(A)), (4, dropped)],
    ]);
    script.names[0].0 = "job\n".into();
    script.names[1].0 = "é".repeat(5000);
    let summary = summary(&open(&[script]).0);
    let [first, second] = [1, 2].map(|id| format!("on thread \"t{id}\" of rank 0 (pid 0)"));
    let (job, long) = ("\"job\\n\"", format!("\"{}…\"", "é".repeat(60)));
    let wanted = [
        format!("1,500 events were dropped: {second}"),
        format!("1 time ran backwards, and was moved up to the one before it: {second}"),
        format!(
            "2 stray leaves named regions that were not open, and were ignored: {long} {first}, {job} {second}; \
             1 region had a missing leave, and was closed with the region around it: {long} {first}; \
             1 region is unfinished, and counts up to its process's last event: {job} {first}"
        ),
    ];
    assert_eq!(summary.warnings, wanted);
    assert_eq!((summary.dropped, summary.complete, summary.events), (1500, false, 5));
}

#[test]
fn ten_thousand_threads_make_one_row_and_one_sentence() {
    let task = |turn: u64| {
        vec![(turn * 10, Event::Enter(A)), (turn * 10 + 3, Event::Leave(A)), (turn * 10 + 4, Event::Leave(B))]
    };
    let (run, _dir) = open(&[threads((0..10_000).map(task).collect())]);
    let rows = profile(&run, &Scope::default());
    assert_eq!(rows.iter().map(|row| (row.calls, row.exclusive_ns)).collect::<Vec<_>>(), [(10_000, 30_000)]);
    let [warning] = &summary(&run).warnings[..] else { panic!("not one warning") };
    assert!(warning.starts_with("10,000 stray") && warning.ends_with("and on 9,997 more"), "{warning}");
}

#[test]
fn a_damaged_chunk_is_found_and_costs_only_its_own_events() {
    let call = |turn: u64| [(turn * 10, Event::Enter(A)), (turn * 10 + 3, Event::Leave(A))];
    let mut file = threads(vec![(0..5).flat_map(call).collect()]).bytes();
    // The last byte of the last chunk, before the end frame.
    let at = file.len() - 33;
    file[at] ^= 1;
    let (run, _dir) = open_files([file]);
    assert_eq!(run.problems(), []);
    let summary = summary(&run);
    assert_eq!((summary.spans, summary.complete), (4, false));
    assert!(summary.warnings[0].contains("its checksum is wrong"), "{:?}", summary.warnings);
    assert_eq!(profile(&run, &Scope::default())[0].exclusive_ns, 12);
}
