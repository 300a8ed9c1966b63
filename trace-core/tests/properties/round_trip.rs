//! What is written is what is read.

use std::collections::BTreeSet;

use fastrand::Rng;
use trace_core::read::Track;
use trace_core::{
    Category, Detail, Event, LossCause, MAX_DEPTH, NameId, Paradigm, TIME_LIMIT, TrackId, TrackKind, meta,
};

use crate::model::{TrackModel, model};
use crate::script::{Events, Script, Shape, any_size};
use crate::{Collected, Folder, events_of, sealed, track_of};

/// Checks everything that a track says about its events.
pub fn check_track(track: &Track, wanted: &TrackModel, context: &str) {
    let mut reversed = 0;
    let mut dropped = 0;
    let mut events = events_of(track);
    events.retain(|(_, event)| {
        match event {
            Event::Detail(Detail::Loss { cause: LossCause::TimeReversed, count, .. }) => reversed += count,
            Event::Detail(Detail::Loss { cause: LossCause::Dropped, count, .. }) => dropped += count,
            _ => return true,
        }
        false
    });
    for (index, (read, wanted)) in events.iter().zip(&wanted.events).enumerate() {
        assert_eq!(read, wanted, "{context}, event {index}");
    }
    let depth = wanted.spans.iter().map(|span| span.depth + 1).max().unwrap_or(0);
    assert_eq!(
        (events.len(), reversed, dropped, track.extent(), track.depth()),
        (wanted.events.len(), wanted.reversed, wanted.dropped, wanted.extent(), depth),
        "{context}"
    );
    assert_eq!(track.dropped(), wanted.dropped, "{context}, by the chunks' heads");
}

fn check(script: &Script, context: &str) {
    let bytes = script.bytes();
    let models = model(script);
    for bytes in [sealed(&bytes), bytes] {
        let folder = Folder::new();
        let run = folder.open(&bytes);
        for (id, wanted) in (1..).zip(&models) {
            check_track(track_of(&run, id), wanted, &format!("{context}, track {id}"));
        }
        assert_eq!(run.problems(), [], "{context}");
    }
}

fn one_track(kind: TrackKind, events: Events, chunk_events: usize) -> Script {
    Script { tracks: vec![(kind, events)], ..Script::new(chunk_events) }
}

/// The events read back from one track, and its run's duration.
fn read_back(kind: TrackKind, events: Events) -> (Events, i64) {
    let folder = Folder::new();
    let run = folder.open(&one_track(kind, events, 100).bytes());
    (events_of(track_of(&run, 1)), run.duration())
}

fn loss(cause: LossCause, count: u64, name: NameId) -> Event {
    Event::Detail(Detail::Loss { cause, count, name })
}

const A: NameId = NameId(1);
const B: NameId = NameId(2);

/// Turns links into the details of stretches. Scripts have none, since out of place they would upset counts.
fn add_stretches(script: &mut Script) {
    for (_, event) in script.tracks.iter_mut().flat_map(|(_, events)| events) {
        match *event {
            Event::Detail(Detail::LinkSource { .. }) => *event = Event::Detail(Detail::Suspended {}),
            Event::Detail(Detail::LinkTarget { link }) => {
                *event = Event::Detail(Detail::Resumed { earlier_ns: link })
            }
            _ => {}
        }
    }
}

#[test]
fn random_traces_are_read_as_written() {
    let mut kinds = BTreeSet::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let events = rng.usize(..900);
        let chunk_events = 1 + any_size(rng, 11) as usize;
        let mut script = Script::random(rng, &Shape::ALL, events, chunk_events);
        if seed % 2 == 1 {
            add_stretches(&mut script);
        }
        if seed % 3 == 1 {
            script.tracks.extend(crate::golden::system_calls_script().tracks);
            script.tracks.extend(crate::golden::collectives_script().tracks);
            let of_stand_in =
                [Detail::LetGo {}, Detail::ReceiveLetGo { communicator: 1, peer: 2, tag: -3, request: 4 }];
            script
                .tracks
                .push((TrackKind::Thread, of_stand_in.map(|detail| (5, Event::Detail(detail))).into()));
        }
        check(&script, &format!("seed {seed}"));
        for (_, event) in script.tracks.iter().flat_map(|(_, events)| events) {
            if let Event::Detail(detail) = event {
                kinds.insert(detail.with_words(|kind, _| kind));
            }
        }
    }
    let known = (0..1000).filter(|&kind| Detail::blank(kind).is_some());
    assert_eq!(kinds, known.collect(), "the scripts must use every kind of detail");
}

#[test]
fn chunks_decode_alone_and_in_any_order() {
    let script = Script::random(&mut Rng::with_seed(1), &[Shape::Unfinished], 2000, 37);
    let folder = Folder::new();
    let run = folder.open(&script.bytes());
    let track = track_of(&run, 1);
    let wanted = &model(&script)[0];
    assert!(track.chunks().len() > 40);
    for (index, chunk) in track.chunks().iter().enumerate().rev() {
        let mut events = Collected::default();
        track.visit_chunk(index, &mut events);
        let first = chunk.head.first_event.get() as usize;
        let count = chunk.head.events.get() as usize;
        assert_eq!(events.0, wanted.events[first..first + count], "chunk {index}");
    }
}

#[test]
fn definitions_are_read_as_written() {
    let process = meta::Process {
        rank: 3,
        world_size: 4,
        pid: u32::MAX,
        parent_pid: 1,
        started: 77,
        started_unix_ns: 1 << 60,
        run: "a run".into(),
        host: "nœud".into(),
        clock: "boot".into(),
        command: vec!["/bin/solver".into(), String::new(), "two\nlines".into()],
    };
    let name = meta::Name {
        id: NameId(13),
        category: Category::Io,
        line: 9,
        text: "€".repeat(20_000),
        file: "io.c".into(),
        meaning: trace_core::Meaning::new(trace_core::Paradigm::Posix, trace_core::Role::Write),
        caller: NameId::NONE,
    };
    let track = meta::Track {
        id: TrackId(1),
        kind: TrackKind::Device,
        device: 2,
        system_id: u64::MAX,
        name: "renamed".into(),
    };
    let communicator = meta::Communicator {
        id: 2,
        parent: 1,
        key: u64::MAX,
        name: "bridge".into(),
        members: (0..5000).collect(),
        remote_members: vec![7000].into(),
        paradigm: Paradigm::Mpi,
    };
    let sync =
        meta::ClockSync { reference_rank: meta::ClockSync::REAL_TIME, local: 5, reference: 6, error_ns: 7 };
    let mut builder = one_track(TrackKind::Device, Vec::new(), 1).builder();
    builder.define(&process);
    builder.define(&name);
    builder.define(&track);
    builder.define(&communicator);
    builder.define(&sync);
    builder.define(&meta::Note { flags: 0, text: "a remark".into() });
    builder.define(&meta::Note { flags: meta::Note::INCOMPLETE, text: "b warning".into() });
    let bytes = builder.finish().unwrap();
    for bytes in [sealed(&bytes), bytes] {
        let folder = Folder::new();
        let run = folder.open(&bytes);
        let [read] = run.processes() else { panic!("not one process") };
        assert_eq!((&read.meta, read.meta.program(), read.finished), (&process, "solver", true));
        assert_eq!(read.names().get(name.id), &name);
        assert_eq!(read.names().get(NameId(14)).text, "(name lost)");
        assert_eq!(read.tracks[0].meta, track);
        assert_eq!(read.communicators, std::slice::from_ref(&communicator));
        assert_eq!(read.clock_syncs, std::slice::from_ref(&sync));
        let [remark, warning] = &run.problems_of_files()[..] else { panic!("not two notes") };
        assert!(remark.to_string().ends_with("trace.rtrace: a remark") && !remark.is_incomplete());
        assert!(warning.to_string().ends_with("trace.rtrace: b warning") && warning.is_incomplete());
    }
}

#[test]
fn floats_keep_their_bits() {
    let bits = [f64::NAN.to_bits() | 5, (-0.0f64).to_bits(), 1];
    let counter = |bits| (0, Event::Detail(Detail::Counter { name: A, value: f64::from_bits(bits) }));
    let (events, _) = read_back(TrackKind::Thread, bits.map(counter).to_vec());
    let read = events.iter().map(|(_, event)| match event {
        Event::Detail(Detail::Counter { value, .. }) => value.to_bits(),
        other => panic!("{other:?}"),
    });
    assert_eq!(read.collect::<Vec<_>>(), bits);
}

#[test]
fn a_time_that_runs_backwards_is_moved_up_and_counted() {
    let events = |leave_a| {
        vec![
            (1000, Event::Enter(A)),
            (leave_a, Event::Leave(A)),
            (2000, Event::Enter(B)),
            (2500, Event::Leave(B)),
        ]
    };
    let mut wanted = events(1000);
    wanted.push((2500, loss(LossCause::TimeReversed, 1, NameId::NONE)));
    assert_eq!(read_back(TrackKind::Thread, events(900)), (wanted, 1500));
}

#[test]
fn imbalances_are_repaired_and_named() {
    let events = vec![(1, Event::Leave(B)), (2, Event::Enter(A)), (3, Event::Enter(B)), (4, Event::Leave(A))];
    let wanted = [
        (1, loss(LossCause::StrayLeave, 1, B)),
        (2, Event::Enter(A)),
        (3, Event::Enter(B)),
        (4, loss(LossCause::MissingLeave, 1, B)),
        (4, Event::Leave(B)),
        (4, Event::Leave(A)),
    ];
    assert_eq!(read_back(TrackKind::Thread, events).0, wanted);
}

#[test]
fn times_past_the_limit_stop_at_it() {
    let interval = |duration_ns| Event::Detail(Detail::Interval { name: A, duration_ns, lane: 0, link: 0 });
    let (events, _) = read_back(TrackKind::Device, vec![(5, interval(u64::MAX)), (u64::MAX, interval(9))]);
    assert_eq!(events, [(5, interval(TIME_LIMIT - 6)), (TIME_LIMIT - 1, interval(0))]);
}

#[test]
fn events_on_the_wrong_kind_of_track_are_dropped_at_their_own_time() {
    let interval = Event::Detail(Detail::Interval { name: A, duration_ns: 5, lane: 0, link: 0 });
    let dropped = |count| (vec![(7000, loss(LossCause::Dropped, count, NameId::NONE))], 0);
    assert_eq!(read_back(TrackKind::Thread, vec![(7000, interval)]), dropped(1));
    let calls = vec![(7000, Event::Enter(A)), (7001, Event::Leave(A))];
    assert_eq!(read_back(TrackKind::Device, calls), dropped(2));
}

#[test]
fn calls_past_the_depth_limit_are_dropped_and_counted() {
    let levels = MAX_DEPTH as u64 + 10;
    let enters = (0..levels).map(|level| (level, Event::Enter(A)));
    let leaves = (0..levels).map(|level| (levels + level, Event::Leave(A)));
    let script = one_track(TrackKind::Thread, enters.chain(leaves).collect(), MAX_DEPTH / 2 + 3);
    assert_eq!(model(&script)[0].dropped, 20);
    check(&script, "deep");
}

#[test]
fn intervals_in_one_lane_never_overlap() {
    // Enough for a lane to forget its oldest intervals, with stragglers that land among them.
    let rng = &mut Rng::with_seed(2);
    let interval = |turn: u64| {
        let start = if rng.u8(..10) == 0 { rng.u64(..=turn * 50) } else { turn * 50 + rng.u64(..100) };
        (start, Event::Detail(Detail::Interval { name: A, duration_ns: any_size(rng, 8), lane: 0, link: 0 }))
    };
    let (events, _) = read_back(TrackKind::Device, (0..30_000).map(interval).collect());
    assert_eq!(events.len(), 30_000);
    check_lanes(&events, 30);
}

/// Checks that these intervals take at most so many lanes, and that none overlaps another in its lane.
pub fn check_lanes(events: &Events, lanes: u32) {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Interval {
        lane: u32,
        start: u64,
        end: u64,
    }
    let mut intervals = Vec::new();
    for &(start, event) in events {
        if let Event::Detail(Detail::Interval { duration_ns, lane, .. }) = event {
            intervals.push(Interval { lane, start, end: start + duration_ns });
        }
    }
    intervals.sort_unstable();
    for pair in intervals.windows(2) {
        assert!(pair[0].lane < pair[1].lane || pair[0].end <= pair[1].start, "{pair:?} overlap");
    }
    assert!(intervals.last().unwrap().lane < lanes, "{:?}", intervals.last());
}

#[test]
fn a_regular_communicator_takes_the_same_room_in_any_world() {
    let size_in_world_of = |ranks: u32| {
        let members = (0..ranks).rev().chain((ranks..2 * ranks).step_by(8)).collect();
        let communicator = meta::Communicator {
            id: 1,
            parent: 0,
            key: 1,
            name: String::new(),
            members,
            remote_members: Default::default(),
            paradigm: Paradigm::Nccl,
        };
        let mut builder = one_track(TrackKind::Device, Vec::new(), 1).builder();
        builder.define(&communicator);
        let bytes = builder.finish().unwrap();
        assert_eq!(Folder::new().open(&bytes).processes()[0].communicators, [communicator]);
        bytes.len()
    };
    assert_eq!(size_in_world_of(100), size_in_world_of(1_000_000));
}
