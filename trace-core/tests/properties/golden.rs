//! Files written by format version 1, with every kind of record. They must open for ever.

use std::collections::BTreeSet;
use std::path::Path;

use trace_core::Role;
use trace_core::files::{FileTotals, Placement};
use trace_core::format::frame::FrameKind;
use trace_core::meta::{self, ClockSync};
use trace_core::{Category, Detail, Event, LossCause, NameId, Paradigm, TrackId, TrackKind};

use crate::bytes;
use crate::model::model;
use crate::pruning::pruned;
use crate::round_trip::check_track;
use crate::script::Script;
use crate::zoom::{check_tile, stored_keys};
use crate::{events_of, open, sealed, track_of};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v1.rtrace");

const NAMES: [(&str, Category); 10] = [
    ("main", Category::User),
    ("MPI_Allreduce", Category::Mpi),
    ("barrier", Category::OpenMp),
    ("cudaLaunchKernel", Category::DeviceApi),
    ("saxpy<float>", Category::Kernel),
    ("copy", Category::Copy),
    ("write", Category::Io),
    ("stall", Category::Tracer),
    ("résidu", Category::User),
    ("call site", Category::User),
];
const SYNC: ClockSync = ClockSync { reference_rank: 1, local: 1_000_500, reference: 1_000_400, error_ns: 30 };
const TOTALS: meta::Totals = meta::Totals {
    track: TrackId(1),
    name: NameId(9),
    calls: 90,
    throttled: 80,
    unfinished: 1,
    total_ns: 700,
    inclusive_ns: 600,
    exclusive_ns: 500,
    min_ns: 40,
    max_ns: 300,
};
const NOTE: &str = "this is the golden file";

fn details() -> [Detail; 18] {
    let name = NameId(9);
    let operation = NameId(2);
    [
        Detail::Mark { name },
        Detail::Counter { name, value: 0.125 },
        Detail::CounterInt { name, value: -(1 << 60) },
        Detail::AttributeInt { key: name, value: -3 },
        Detail::AttributeFloat { key: name, value: 1e-9 },
        Detail::AttributeText { key: name, value: NameId(7) },
        Detail::LinkSource { link: 41 },
        Detail::LinkTarget { link: 42 },
        Detail::Send { communicator: 1, peer: 2, tag: 3, bytes: 1 << 33, request: 5 },
        Detail::Receive { communicator: 1, peer: 0, tag: 4, bytes: 800, request: 6 },
        Detail::ReceivePosted { communicator: 1, peer: -1, tag: 4, request: 7 },
        Detail::RequestCompleted { request: 5 },
        Detail::RequestCancelled { request: 7 },
        Detail::Collective {
            communicator: 1,
            operation,
            root: -1,
            sent_bytes: 8,
            received_bytes: 16,
            request: 0,
            sequence: 12,
        },
        Detail::CallSite { name: NameId(10) },
        Detail::Repeat { calls: 1000, busy_ns: 17, name, site: NameId(10) },
        Detail::Unrecorded { communicator: 1, peer: 2, tag: 3, sends: 4, receives: 5 },
        Detail::Loss { cause: LossCause::MissingLeave, count: 2, name },
    ]
}

/// Rank 0 has every detail and enough chunks for stored tiles. Rank 1 has intervals and repairs.
fn scripts() -> [Script; 2] {
    let script = |rank, chunk_events, tracks| Script {
        process: meta::Process {
            rank,
            world_size: 2,
            pid: 4000 + rank,
            parent_pid: 3999,
            started: 999_000,
            started_unix_ns: 1_800_000_000_000_000_000,
            run: "golden".into(),
            host: "node1".into(),
            clock: "boot 1".into(),
            command: vec!["./solver".into(), "-n".into(), "64".into()],
        },
        names: NAMES.map(|(text, category)| (text.into(), category)).to_vec(),
        communicators: vec![meta::Communicator {
            id: 1,
            parent: 3,
            key: 0xfeed,
            name: "bridge".into(),
            members: vec![1, 0].into(),
            remote_members: vec![2, 3, 4].into(),
            paradigm: Paradigm::Mpi,
        }],
        tracks,
        chunk_events,
    };
    let call = |turn: u32| [Event::Enter(NameId(2 + turn % 7)), Event::Leave(NameId(2 + turn % 7))];
    let calls = [Event::Enter(NameId(1))]
        .into_iter()
        .chain(details().map(Event::Detail))
        .chain((0..60).flat_map(call));
    let calls = (0..).map(|step| 1_000_000 + 3 * step * step).zip(calls).collect();
    let interval = |start, name, duration_ns, link| {
        (start, Event::Detail(Detail::Interval { name: NameId(name), duration_ns, lane: 0, link }))
    };
    let kernels =
        vec![interval(1_000_900, 5, 500, 41), interval(1_000_700, 6, 300, 0), interval(1_002_000, 5, 0, 0)];
    let repaired = [
        (1_000_010, Event::Leave(NameId(7))),
        (1_000_020, Event::Enter(NameId(1))),
        (1_000_015, Event::Leave(NameId(1))),
    ];
    let others = vec![
        (TrackKind::Thread, repaired.to_vec()),
        (TrackKind::Device, kernels),
        (TrackKind::Async, vec![interval(1_000_100, 7, 90_000, 0)]),
    ];
    [script(0, 1, vec![(TrackKind::Thread, calls)]), script(1, 100, others)]
}

fn call_site() -> meta::Name {
    meta::Name {
        id: NameId(10),
        category: Category::User,
        line: 120,
        text: "call site".into(),
        file: "solver.c".into(),
        meaning: trace_core::Meaning::USER,
        caller: NameId::NONE,
    }
}

fn stream() -> meta::Track {
    meta::Track {
        id: TrackId(2),
        kind: TrackKind::Device,
        device: 1,
        system_id: 1 << 40,
        name: "stream 7".into(),
    }
}

/// A file's frames as the first release wrote them, in which a name ends before its meaning.
fn frames_without_meanings(file: &[u8]) -> Vec<bytes::Frame> {
    let mut frames = bytes::frames(file);
    for frame in &mut frames {
        if frame.kind == FrameKind::Name as u16 {
            frame.head.truncate(frame.head.len() - 4);
        }
    }
    frames
}

/// The golden file as this build writes it.
fn written() -> Vec<u8> {
    let [first_script, second_script] = scripts();
    let mut first = first_script.builder();
    let mut second = second_script.builder();
    first.define(&call_site());
    first.define(&SYNC);
    first.define(&meta::Totals { calls: 3, ..TOTALS });
    first.define(&TOTALS);
    second.define(&stream());
    second.define(&meta::Note { flags: 0, text: NOTE.into() });
    let files = [first.finish().unwrap(), second.finish().unwrap()];
    sealed(&bytes::file_of(&bytes::joined(&files)))
}

#[test]
fn the_golden_file_holds_what_it_should() {
    let run = open(Path::new(PATH));
    let scripts = scripts();
    assert_eq!((run.processes().len(), run.duration()), (2, 90_100));
    for (process, script) in run.processes().iter().zip(&scripts) {
        assert_eq!((&process.meta, &process.communicators), (&script.process, &script.communicators));
        let names = process.names().all()[1..].iter().map(|name| (name.text.as_str(), name.category));
        assert_eq!(names.collect::<Vec<_>>(), NAMES);
        assert_eq!(process.tracks.len(), script.tracks.len());
        for (track, wanted) in process.tracks.iter().zip(model(script)) {
            check_track(track, &wanted, &track.meta.name);
        }
    }
    let [first, second] = run.processes() else { unreachable!() };
    assert_eq!((first.names().get(NameId(10)), &first.clock_syncs[..]), (&call_site(), &[SYNC][..]));
    assert_eq!((&second.tracks[1].meta, &first.tracks[0].totals[..]), (&stream(), &[TOTALS][..]));
    let keys = stored_keys(&std::fs::read(PATH).unwrap(), 1);
    assert!(keys.len() > 40);
    for key in keys {
        check_tile(&first.tracks[0], key, &scripts[0], &model(&scripts[0])[0], "golden");
    }
    let [note] = &run.problems()[..] else { panic!("{:?}", run.problems()) };
    assert!(note.to_string().ends_with(NOTE) && !note.is_incomplete());
}

#[test]
fn this_build_writes_the_golden_frames() {
    let mut golden = bytes::frames(&std::fs::read(PATH).unwrap());
    let mut written = frames_without_meanings(&written());
    assert_eq!(BTreeSet::from_iter(golden.iter().map(|frame| frame.kind)), BTreeSet::from_iter(1..=11));
    // The directory holds offsets, which depend on the compressor.
    golden.pop();
    written.pop();
    // A writer may store more tiles than it once did.
    written.retain(|frame| frame.kind != FrameKind::Tile as u16 || golden.contains(frame));
    assert_eq!(golden, written);
}

/// The path of the golden file with this name.
pub fn golden_path(name: &str) -> std::path::PathBuf {
    Path::new(PATH).with_file_name(name)
}

/// Three chunks, whose steps have ever more common values and so take ever wider tiers.
fn tiered_script() -> Script {
    let mut time = 0;
    let event = |turn: u64| {
        let spread = [1, 3, 14][turn as usize / 2000];
        time += if turn.is_multiple_of(50) { 1000 + turn } else { 20 + turn * turn / 7 % 101 % spread };
        (time, [Event::Enter, Event::Leave][turn as usize % 2](NameId(1 + turn as u32 / 2 % 5)))
    };
    Script { tracks: vec![(TrackKind::Thread, (0..6000).map(event).collect())], ..Script::new(2000) }
}

#[test]
fn the_golden_tiers_hold_what_they_should() {
    let path = golden_path("v1-tiers.rtrace");
    let script = tiered_script();
    let run = open(&path);
    let track = &run.processes()[0].tracks[0];
    assert_eq!(events_of(track), script.tracks[0].1);
    assert_eq!(Vec::from_iter(track.chunks().iter().map(|chunk| chunk.head.flags.get())), [2; 3]);
}

/// Both files are from `ending.c` under `RTRACE=both:buffer=4K`, killed.
#[test]
fn the_golden_rings_and_time_table_hold_what_they_should() {
    let run = open(&golden_path("v1-killed.rtrace"));
    let track = &run.processes()[0].tracks[0];
    let text = |(_, event)| match event {
        Event::Enter(name) => format!("+{}", track.names().get(name).text),
        Event::Leave(name) => format!("-{}", track.names().get(name).text),
        Event::Detail(detail) => format!("{detail:?}"),
    };
    let events = events_of(track).into_iter().map(text).filter(|text| !text.contains("rtrace: "));
    assert_eq!(Vec::from_iter(events), [["+work", "-work"].repeat(1000), vec!["+last"]].concat());

    let run = open(&golden_path("v1.times.txt"));
    let track = &run.processes()[0].tracks[0];
    let work = track.totals.iter().find(|totals| track.names().get(totals.name).text == "work").unwrap();
    assert_eq!((work.calls, run.processes()[0].meta.host.as_str()), (600, "node1"));
}

const ALIVE: meta::Alive = meta::Alive { time: 9000, period_ns: 100, has_open_regions: true };
const EXIT: meta::Exit = meta::Exit { time: 9050, signal: 9, status: 0 };

/// A call that is suspended and resumed, and then one that is open when the process is killed.
fn interrupted_script() -> Script {
    let name = NameId(1);
    let events = vec![
        (1000, Event::Enter(name)),
        (1100, Event::Detail(Detail::Suspended {})),
        (1100, Event::Leave(name)),
        (1200, Event::Enter(name)),
        (1300, Event::Detail(Detail::Resumed { earlier_ns: 100 })),
        (1300, Event::Leave(name)),
        (1400, Event::Enter(name)),
    ];
    Script { tracks: vec![(TrackKind::Thread, events)], ..Script::new(2000) }
}

#[test]
fn the_golden_exit_holds_what_it_should_and_this_build_writes_it() {
    let path = golden_path("v1-exit.rtrace");
    let mut builder = interrupted_script().builder();
    builder.define(&ALIVE);
    builder.define(&EXIT);
    let written = builder.finish().unwrap();
    assert_eq!(bytes::frames(&std::fs::read(&path).unwrap()), frames_without_meanings(&written));
    let run = open(&path);
    let process = &run.processes()[0];
    assert_eq!((process.alive, process.exit, run.duration()), (Some(ALIVE), Some(EXIT), 8000));
    assert_eq!(events_of(&process.tracks[0]), interrupted_script().tracks[0].1);
}

/// A thread that waits, works on a file, and puts data into another rank.
pub fn system_calls_script() -> Script {
    let [call, object] = [NameId(1), NameId(2)];
    let details = [
        Detail::PoolThread {},
        Detail::WaitsFor { object, holder: 4001 },
        Detail::Woken { by: 4002 },
        Detail::OneSided { communicator: 1, peer: 2, sent_bytes: 8, received_bytes: 16 },
        Detail::FileCalls {
            name: call,
            file: object,
            calls: 3,
            bytes: 1 << 33,
            busy_ns: 50,
            sequential: 2,
            age_ns: 90,
            period_ns: 70,
            placement: Placement::Elsewhere,
        },
    ];
    let events =
        [Event::Enter(call)].into_iter().chain(details.map(Event::Detail)).chain([Event::Leave(call)]);
    Script {
        names: vec![("pthread_mutex_lock".into(), Category::Lock), ("sem_wait".into(), Category::Idle)],
        tracks: vec![(TrackKind::Thread, (1000..).zip(events).collect())],
        ..Script::new(2000)
    }
}

#[test]
fn the_golden_system_calls_hold_what_they_should_and_this_build_writes_them() {
    let path = golden_path("v1-system-calls.rtrace");
    let totals = FileTotals {
        rank: 5,
        role: Role::Write,
        calls: 6,
        bytes: 7,
        busy_ns: 8,
        sequential: 4,
        path: "/data/log".into(),
    };
    let mut builder = system_calls_script().builder();
    builder.define(&totals);
    let written = sealed(&builder.finish().unwrap());
    let stored = |file: &[u8]| {
        Vec::from_iter(
            bytes::frames(file).into_iter().take_while(|frame| frame.kind != FrameKind::End as u16),
        )
    };
    assert_eq!(stored(&std::fs::read(&path).unwrap()), stored(&written));
    let run = open(&path);
    let process = &run.processes()[0];
    assert_eq!(process.file_totals, [totals]);
    assert_eq!([1, 2].map(|id| process.names().get(NameId(id)).meaning.role), [Role::Lock, Role::Idle]);
    assert_eq!(events_of(&process.tracks[0]), system_calls_script().tracks[0].1);
}

/// A thread that gives its device a collective, and the stream that runs it.
pub fn collectives_script() -> Script {
    let [call, kernel] = [NameId(1), NameId(2)];
    let enqueued =
        Detail::CollectiveEnqueued { communicator: 1, operation: call, root: -1, sequence: 1 << 40 };
    let launched = Detail::Launched { name: kernel, link: 6, queue: 7 };
    let done = Detail::IntervalCollective {
        communicator: 1,
        operation: call,
        root: -1,
        sent_bytes: 1 << 33,
        received_bytes: 16,
        sequence: 1 << 40,
    };
    let on_thread =
        [Event::Enter(call), Event::Detail(enqueued), Event::Detail(launched), Event::Leave(call)];
    let on_stream = [Detail::Interval { name: kernel, duration_ns: 300, lane: 0, link: 6 }, done]
        .map(|detail| (1500, Event::Detail(detail)));
    Script {
        names: vec![("ncclAllReduce".into(), Category::User), ("ncclDevKernel".into(), Category::Kernel)],
        tracks: vec![
            (TrackKind::Thread, (1000..).zip(on_thread).collect()),
            (TrackKind::Device, on_stream.into()),
        ],
        ..Script::new(2000)
    }
}

#[test]
fn the_golden_collectives_hold_what_they_should() {
    let script = collectives_script();
    let run = open(&golden_path("v1-collectives.rtrace"));
    for (id, (_, events)) in (1..).zip(&script.tracks) {
        assert_eq!(&events_of(track_of(&run, id)), events);
    }
}

/// A rank of a large world that has sent ten messages from `main`, of which the flight recorder has kept the last few.
fn flight_recording() -> Vec<u8> {
    let mut events = vec![(0, Event::Enter(NameId(1)))];
    for step in 1..=10 {
        let send = Detail::Send { communicator: 1, peer: 999, tag: 7, bytes: 8, request: 0 };
        let [enter, leave] = [Event::Enter(NameId(2)), Event::Leave(NameId(2))];
        events.extend([(1000 * step, enter), (1000 * step, Event::Detail(send)), (1000 * step + 50, leave)]);
    }
    events.push((11_000, Event::Leave(NameId(1))));
    let mut script = Script::new(4);
    script.tracks = vec![(TrackKind::Thread, events)];
    script.communicators = vec![meta::Communicator {
        id: 1,
        parent: 0,
        key: 1,
        name: String::new(),
        members: (0..1000).collect(),
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    }];
    pruned(&script.bytes(), 2500, &[], &mut fastrand::Rng::with_seed(0))
}

#[test]
fn the_golden_flight_recording_holds_what_it_should_and_this_build_writes_it() {
    let path = golden_path("v1-flight.rtrace");
    assert!(std::fs::read(&path).unwrap()[32..] == flight_recording()[32..]);
    let run = open(&path);
    assert_eq!(run.processes()[0].communicators[0].members.to_vec(), Vec::from_iter(0..1000));
    // Six chunks of four events have gone: the enter of `main`, seven whole calls, and the start of the eighth.
    assert_eq!(run.kept_stretches(), std::slice::from_ref(&(8000..11_000)));
    let track = track_of(&run, 1);
    let unrecorded = Detail::Unrecorded { communicator: 1, peer: 999, tag: 7, sends: 8, receives: 0 };
    assert_eq!(
        events_of(track)[..2],
        [Detail::LetGo {}, unrecorded].map(|detail| (8000, Event::Detail(detail)))
    );
    let sums = track.let_go_sums().regions;
    let figures = sums.iter().map(|sum| (sum.totals.calls, sum.totals.exclusive_ns, sum.bytes));
    assert_eq!(Vec::from_iter(figures), [(0, 7650, 0), (7, 350, 64)]);
}
