//! Problems have the right kind, place and count, and keep their sentences and their order.

use std::path::{Path, PathBuf};

use trace_core::read::problem::{DeathCause, Problem, ProblemKind, ProblemPlace, ProcessLabel, RankRange};
use trace_core::read::{Import, Outline, Run, find_damage};
use trace_core::rewrite::merge;
use trace_core::{NameId, Paradigm, meta};

use crate::bytes::{self, CHUNK, END};
use crate::opening::mark_at;
use crate::script::Script;
use crate::zoom::periodic;
use crate::{Folder, events_of, open, track_of};

fn sentences(run: &Run) -> Vec<String> {
    run.problems().iter().map(Problem::to_string).collect()
}

#[track_caller]
fn check_wording(problem: Problem, is_incomplete: bool, sentence: &str) {
    assert_eq!(problem.to_string(), sentence);
    assert_eq!(problem.is_incomplete(), is_incomplete, "{sentence}");
}

#[test]
fn problems_of_files_keep_their_sentences() {
    let in_file = |kind| Problem::in_file(kind, Path::new("a"));
    let losses = [
        (ProblemKind::OpenedWithoutIndex, "a: the file is cut short or damaged: its index is missing"),
        (ProblemKind::IndexMissing, "a: its index is missing: it is cut short or damaged"),
        (ProblemKind::EndMissing, "a: its end is missing: it is cut short, or has lost its .rings file"),
        (
            ProblemKind::EndsBeforeRings,
            "a: it ends before its .rings file begins: it is cut short, or was copied too early",
        ),
        (ProblemKind::DamagedBytes { start: 3, end: 9 }, "a: bytes 3 to 9 are damaged"),
        (
            ProblemKind::DamagedFrame { offset: 32, cause: "why".into() },
            "a: the frame at byte 32 is damaged: why",
        ),
        (
            ProblemKind::UnreadableRings { rings: "a.rings".into(), cause: "why".into() },
            "a: its last events, in a.rings, cannot be read: why",
        ),
        (ProblemKind::UnreadableFile { error: "a: the file is empty".into() }, "a: the file is empty"),
    ];
    for (kind, sentence) in losses {
        check_wording(in_file(kind), true, sentence);
    }
    check_wording(in_file(ProblemKind::NotATrace), false, "a: this JSON is no trace, and is left out");
    check_wording(
        in_file(ProblemKind::DuplicateProcesses),
        false,
        "a: this repeats processes of another file, so only that file's are counted",
    );
}

#[test]
fn problems_of_processes_keep_their_sentences() {
    let endings = [
        (ProblemKind::StillRunning, "is still running; what it has recorded so far is here"),
        (ProblemKind::StoppedEarly, "stopped recording early; what it recorded until then is here"),
        (
            ProblemKind::Died(DeathCause::Signal(9)),
            "did not finish cleanly (SIGKILL killed it); what it recorded until then is here",
        ),
        (
            ProblemKind::Died(DeathCause::ExecOrDirectExit),
            "did not finish cleanly (it called exec, or left by a direct system call); \
             what it recorded until then is here",
        ),
        (
            ProblemKind::Died(DeathCause::Unknown),
            "did not finish cleanly (a signal, a crash or exec); what it recorded until then is here",
        ),
        (
            ProblemKind::EndUnknown,
            "did not finish cleanly, or the file is cut short; its last events may be missing",
        ),
        (
            ProblemKind::UnfinishedTimeTable,
            "is still running or did not finish cleanly, or the file is cut short; its last calls may be missing",
        ),
    ];
    let place = ProblemPlace::Process { file: "a".into(), process: ProcessLabel { rank: 2, pid: Some(77) } };
    for (kind, ending) in endings {
        check_wording(Problem::new(kind, place.clone()), true, &format!("a: rank 2 (pid 77) {ending}"));
    }
}

#[test]
fn problems_of_runs_keep_their_sentences() {
    let of_run = |kind, count| Problem::new(kind, ProblemPlace::Run).with_count(count);
    check_wording(
        of_run(ProblemKind::MixedRuns, 2),
        false,
        "these files are from 2 separate runs, and are taken as one",
    );
    let other_tags = (1..=9).map(|tag| tag.to_string()).collect();
    let several = ProblemKind::SeveralRuns { newest_tag: "0".into(), other_tags };
    check_wording(
        Problem::new(several, ProblemPlace::Directory("out".into())).with_count(10),
        false,
        "out holds 10 runs, and this is the newest (0); \
         pick another with --run (1, 2, 3, 4, 5, 6, 7, 8, …), or all with --run all",
    );
    let ranks = vec![RankRange { first: 3, last: 3 }];
    check_wording(
        of_run(
            ProblemKind::MissingRanks {
                run_tag: Some("ab".into()),
                world_size: 4,
                ranks,
                were_cut_out: true,
            },
            1,
        ),
        false,
        "of run ab's 4 ranks, rank 3 has no trace here, so some time, waits and messages are missing",
    );
    check_wording(
        of_run(ProblemKind::UnalignedClocks { clocks: 4, first_rank: 1, first_host: "node".into() }, 3),
        false,
        "the processes ran on 4 clocks; that of rank 1 on node and 2 more is unaligned, \
         and lines up only as well as the hosts' dates",
    );
    check_wording(
        of_run(ProblemKind::SharedRanks { first_rank: 5, first_rank_processes: 3 }, 1024),
        false,
        "ranks that come as several processes, which count as separate workers: 1,024. Rank 5 has 3; \
         if they are of different jobs, open the files of one",
    );
}

#[test]
fn an_unreadable_chunk_is_one_problem_however_often_it_is_met() {
    let file = bytes::with_bodies_spoilt(&periodic(1000, 5, 100).bytes(), CHUNK);
    let folder = Folder::new();
    let run = folder.open(&file);
    events_of(track_of(&run, 1));
    events_of(track_of(&run, 1));
    let [problem] = &run.problems()[..] else { panic!("{:?}", run.problems()) };
    let path = folder.path().join("trace.rtrace");
    let ProblemKind::UnreadableChunk { offset, cause } = problem.kind.clone() else { panic!("{problem:?}") };
    assert_eq!(bytes::u32_at(&file, offset as usize + 8) as u16, CHUNK);
    assert_eq!(problem.place, ProblemPlace::Track { file: path.clone(), name: "t1".into() });
    assert_eq!(problem.count, 20);
    let statement = format!(
        "the chunk at byte {offset} (20 events of track \"t1\") cannot be read: its checksum is wrong"
    );
    assert_eq!(problem.to_string(), format!("{}: {statement}", path.display()));
    assert_eq!(
        find_damage(&path).unwrap(),
        [Problem::in_file(ProblemKind::DamagedFrame { offset, cause }, &path)]
    );
}

/// Ranks 0 and 2 of five, on two clocks. Rank 2 has no end frame, and a third file is empty.
fn troubled_run(folder: &Folder) -> Run {
    let process = |rank, clock: &str| meta::Process {
        rank,
        world_size: 5,
        run: "job".into(),
        host: "node".into(),
        clock: clock.into(),
        ..Default::default()
    };
    let mut builder = Script { process: process(0, "first"), ..Script::new(9) }.builder();
    let members = (0..5).collect();
    builder.define(&meta::Communicator {
        id: 1,
        parent: 0,
        key: 1,
        name: "world".into(),
        members,
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    });
    builder.define(&meta::Note { flags: 0, text: "zebra".into() });
    builder.define(&meta::Note { flags: 0, text: "ant".into() });
    folder.write("c.rtrace", &builder.finish().unwrap());
    let mut frames = bytes::frames(&mark_at(5, process(2, "second")));
    frames.retain(|frame| frame.kind != END);
    folder.write("a.rtrace", &bytes::file_of(&frames));
    folder.write("b.rtrace", b"");
    open(folder.path())
}

#[test]
fn missing_ranks_come_first_then_files_by_their_sentences_then_clocks() {
    let folder = Folder::new();
    let run = troubled_run(&folder);
    let dir = folder.path().display();
    let wanted = [
        "of the job's 5 ranks, ranks 1,3-4 have no trace here, so some time, waits and messages are missing"
            .into(),
        format!(
            "{dir}/a.rtrace: rank 2 (pid 0) did not finish cleanly, or the file is cut short; \
             its last events may be missing"
        ),
        format!("{dir}/b.rtrace: the file is empty"),
        format!("{dir}/c.rtrace: ant"),
        format!("{dir}/c.rtrace: zebra"),
        "the processes ran on 2 clocks; that of rank 2 on node is unaligned, \
         and lines up only as well as the hosts' dates"
            .into(),
    ];
    assert_eq!(sentences(&run), wanted);
    assert_eq!(run.missing_ranks()[0].count, 3);

    let outlined = Outline::of(&run).into_run().unwrap();
    let mut alphabetical = wanted;
    alphabetical.sort();
    assert_eq!(sentences(&outlined), alphabetical);
    assert_eq!(outlined.processes()[0].communicators, run.processes()[0].communicators);
    assert_eq!(outlined.processes()[1].names().get(NameId(2)), run.processes()[1].names().get(NameId(2)));
}

#[test]
fn the_problems_of_an_import_name_its_source() {
    let folder = Folder::new();
    let mut run = troubled_run(&folder);
    let import = Import { trace: folder.path().join("c.rtrace"), source: PathBuf::from("source.json") };
    run.adopt_imports(vec![import], Vec::new(), Box::new(()));
    assert_eq!(sentences(&run)[3..5], ["source.json: ant", "source.json: zebra"]);
}

#[test]
fn a_merged_file_tells_of_the_losses_that_its_frames_cannot() {
    let folder = Folder::new();
    let output = Folder::new();
    let path = output.path().join("merged.rtrace");
    merge(&troubled_run(&folder), &path).unwrap();
    let mut notes_of_loss = Vec::new();
    for problem in open(&path).problems() {
        if let ProblemKind::Note { text, is_incomplete: true } = problem.kind {
            notes_of_loss.push(text);
        }
    }
    let unreadable = format!("{}/b.rtrace: the file is empty", folder.path().display());
    assert_eq!(notes_of_loss, [&unreadable, "rank 2 (pid 0) was copied without its last events"]);
}
