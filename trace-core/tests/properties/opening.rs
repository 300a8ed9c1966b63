//! Which files make a run, what is refused, and how processes line up.

use std::path::Path;

use fastrand::Rng;
use trace_core::read::{Options, Pick, Run, files_of_run};
use trace_core::text::run_tag;
use trace_core::{Detail, Event, NameId, TrackKind, meta};

use crate::bytes::{self, CHUNK, END, Frame};
use crate::model::model;
use crate::round_trip::check_track;
use crate::script::{Script, Shape};
use crate::zoom::check_tile;
use crate::{Folder, events_of, is_incomplete, mentions, open, sealed, track_of};

/// The trace of a process whose only event is at `time`.
pub fn mark_at(time: u64, process: meta::Process) -> Vec<u8> {
    let events = vec![(time, Event::Detail(Detail::Mark { name: NameId(1) }))];
    Script { process, tracks: vec![(TrackKind::Thread, events)], ..Script::new(9) }.bytes()
}

fn refusal(path: &Path) -> String {
    let message = Run::read_native(&[path], &Options::default()).err().expect("it opened").to_string();
    assert!(message.starts_with(&format!("{}: ", path.display())), "{message}");
    message
}

#[test]
fn refusals_name_the_file_and_the_cause() {
    let folder = Folder::new();
    assert!(refusal(folder.path()).contains("holds no .rtrace file"));
    assert!(refusal(&folder.path().join("missing.rtrace")).contains("os error 2"));
    let mut newer = Script::new(1).bytes();
    newer[8] = 2;
    let cases: [(&[u8], &str); 5] = [
        (b"", "is empty"),
        (b"{", "not an rtrace file"),
        (&[0; 4096], "not an rtrace file"),
        (&trace_core::format::ring::MAGIC, "open the .rtrace file beside it"),
        (&newer, "format version 2, newer than version 1"),
    ];
    for (file, cause) in cases {
        let message = refusal(&folder.write("a.rtrace", file));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn unknown_frames_are_skipped_if_optional_and_refused_if_required() {
    let frames = bytes::frames(&mark_at(5, meta::Process::default()));
    let chunk = frames.iter().find(|frame| frame.kind == CHUNK).unwrap();
    let new_kind = Frame { kind: 999, process: 7, head: vec![1; 600], body: vec![2; 9], ..Frame::default() };
    let new_codec = Frame { codec: 9, ..chunk.clone() };
    let folder = Folder::new();
    for unknown in [new_kind, new_codec] {
        let file = |flags| {
            bytes::file_of(&[&frames[..1], &[Frame { flags, ..unknown.clone() }], &frames[1..]].concat())
        };
        for file in [sealed(&file(0)), file(0)] {
            let run = folder.open(&file);
            assert_eq!((run.processes().len(), events_of(track_of(&run, 1)).len()), (1, 1));
            assert_eq!(run.problems(), []);
        }
        assert!(refusal(&folder.write("a.rtrace", &file(1))).contains("only a newer rtrace reads"));
    }
}

#[test]
fn unknown_fields_and_details_are_skipped() {
    let mut frames = bytes::frames(&mark_at(5, meta::Process::default()));
    for frame in &mut frames {
        frame.head.extend([0xee; 21]);
        if frame.kind == CHUNK {
            // Three details: of an unknown kind, a mark with a word too many, and one with too few.
            frame.body = [&[1, 1, 1][..], &[0, 0, 0], &[99, 2, 7, 7], &[2, 2, 3, 7], &[2, 0]].concat();
            // The number of events, and the lengths of the codes and the steps.
            frame.head[40] = 3;
            frame.head[60] = 3;
            frame.head[64] = 3;
        }
    }
    let folder = Folder::new();
    let run = folder.open(&bytes::file_of(&frames));
    let mark = |id| (5, Event::Detail(Detail::Mark { name: NameId(id) }));
    assert_eq!(events_of(track_of(&run, 1)), [mark(3), mark(0)]);
    assert_eq!(run.problems(), []);
}

#[test]
fn one_file_holds_several_processes() {
    let rng = &mut Rng::with_seed(10);
    let script = |rank| {
        let mut script = Script::random(rng, &[Shape::Unfinished], 400, 2);
        script.names[0].0 = format!("only in rank {rank}");
        script.process.rank = rank;
        script
    };
    let scripts = [2, 0, 1].map(script);
    let frames = bytes::joined(&scripts.each_ref().map(Script::bytes));
    let folder = Folder::new();
    for file in [bytes::file_of(&frames), sealed(&bytes::file_of(&frames))] {
        let run = folder.open(&file);
        assert_eq!((run.processes().len(), run.problems()), (3, vec![]));
        for script in &scripts {
            let process = &run.processes()[script.process.rank as usize];
            let wanted = &model(script)[0];
            assert_eq!(process.names().get(NameId(1)).text, script.names[0].0);
            check_track(&process.tracks[0], wanted, &process.label());
            check_tile(&process.tracks[0], trace_core::zoom::TileKey::ROOT, script, wanted, &process.label());
        }
    }
    let run = folder.open(&bytes::file_of(&frames[..frames.len() - 1]));
    assert_eq!(frames[frames.len() - 1].kind, END);
    assert_eq!(
        run.processes().iter().map(|process| process.finished).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert!(mentions(&run, "rank 1 (pid 0) did not finish"));
}

#[test]
fn a_directory_gives_its_newest_run_or_the_one_picked() {
    let folder = Folder::new();
    for (run, started_unix_ns, ranks) in [("old", 100, 4), ("new", 200, 2), ("older", 50, 1)] {
        for rank in 0..ranks {
            let process = meta::Process { run: run.into(), rank, started_unix_ns, ..Default::default() };
            folder.write(&format!("solver.{}.{rank}.77.rtrace", run_tag(run)), &mark_at(5, process));
        }
    }
    folder.write("notes.txt", b"not a trace");
    let pick = |pick| Run::read_native(&[folder.path()], &Options { pick, cache: None });
    let runs = |run: &Run| run.processes().iter().map(|process| process.meta.run.clone()).collect::<Vec<_>>();

    let newest = pick(Pick::Newest).unwrap();
    assert_eq!(runs(&newest), ["new"; 2]);
    assert!(
        mentions(&newest, "holds 3 runs") && mentions(&newest, &run_tag("old")) && !is_incomplete(&newest)
    );
    for wanted in ["old".into(), run_tag("old")] {
        let old = pick(Pick::Run(wanted)).unwrap();
        assert_eq!((runs(&old), old.problems()), (vec!["old".into(); 4], vec![]));
    }
    assert_eq!(pick(Pick::All).unwrap().processes().len(), 7);
    let error = pick(Pick::Run("none".into())).err().unwrap().to_string();
    assert!(error.contains("no run is called none") && error.contains(&run_tag("new")), "{error}");
    assert_eq!(files_of_run(folder.path(), "old").unwrap().len(), 4);

    folder.write(&format!("solver.{}.9.77.rtrace", run_tag("old")), b"");
    assert!(!is_incomplete(&pick(Pick::Newest).unwrap()));
    let old = pick(Pick::Run("old".into())).unwrap();
    assert!(
        old.processes().len() == 4 && is_incomplete(&old) && mentions(&old, "9.77.rtrace: the file is empty")
    );
}

#[test]
fn a_file_named_twice_counts_once() {
    let folder = Folder::new();
    let path = folder.write("a.rtrace", &mark_at(5, meta::Process::default()));
    let run =
        Run::read_native(&[&path, folder.path(), &folder.path().join("./a.rtrace")], &Options::default());
    assert_eq!(run.unwrap().processes().len(), 1);
}

/// Where the processes' marks fall in their run, given each one's clock, start, date and mark.
fn lined_up(processes: &[(&str, u64, u64, u64)]) -> (Vec<i64>, Run) {
    let folder = Folder::new();
    for (rank, &(clock, started, started_unix_ns, time)) in (0..).zip(processes) {
        let process =
            meta::Process { rank, clock: clock.into(), started, started_unix_ns, ..Default::default() };
        folder.write(&format!("{rank}.rtrace"), &mark_at(time, process));
    }
    let run = open(folder.path());
    let times = run.processes().iter().zip(processes).map(|(process, &(.., time))| {
        assert_eq!(process.local_from_run(process.run_from_local(time)), time);
        process.run_from_local(time)
    });
    (times.collect(), run)
}

const DATE: u64 = 1_800_000_000_000_000_000;

#[test]
fn processes_on_one_clock_keep_their_exact_distance() {
    // The date was set back between the two starts.
    let base = 1 << 60;
    let (times, run) =
        lined_up(&[("boot", base, DATE, base + 1029), ("boot", base + 5, DATE - 999_999, base + 1000)]);
    assert_eq!((times, run.duration(), run.problems()), (vec![29, 0], 29, vec![]));
}

#[test]
fn other_clocks_meet_through_the_date() {
    let (times, run) =
        lined_up(&[("a", 7_000_000_000, DATE, 7_000_000_010), ("b", 0, DATE + 40, 20), ("", 0, 0, 999)]);
    assert_eq!(times, [0, 50, 0]);
    assert!(mentions(&run, "3 clocks; that of rank 1") && !is_incomplete(&run));
}

#[test]
fn a_process_that_lost_its_date_does_not_stretch_the_run() {
    let (times, _) = lined_up(&[
        ("a", 0, 0, 500),
        ("a", 100, DATE, 530),
        ("b", 0, DATE + 440, 0),
        ("c", 0, 0, 7),
        ("c", 0, 0, 9),
    ]);
    assert_eq!(times, [0, 30, 40, 0, 2]);
}
