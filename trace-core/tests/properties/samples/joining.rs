//! A sampler's own file joins the traces of its processes as the run opens.

use std::fs::File;

use trace_core::meta::{self, Note};
use trace_core::read::{Error, Fate, Options, Pick, Run};
use trace_core::samples::Helpers;

use super::job::{MS, Trace, Watched, problems, sampler_file, sampler_name, seen, trace_name};
use crate::sample_script::{SampleScript, ThreadScript};
use crate::{Folder, bytes, is_incomplete, mentions, open};

/// For each process: its program, whether it has events, and the function of its first sample.
fn summary(run: &Run) -> Vec<String> {
    let describe = |process: &trace_core::read::Process| {
        let script = SampleScript::read(process);
        let first = script
            .iter()
            .flat_map(|script| &script.threads)
            .flat_map(|thread| thread.samples.values())
            .next();
        let function = first.map_or("nothing", |samples| &samples[0].1[0].0);
        let events = if process.extent().is_some() { "traced" } else { "untraced" };
        format!("{} {events} in {function}", process.meta.program())
    };
    run.processes().iter().map(describe).collect()
}

#[test]
fn samples_go_to_the_trace_with_their_clock_pid_and_time() {
    let folder = Folder::new();
    // One pid is a program, the program that it becomes by exec, and later another process.
    let watched = [
        Watched::busy("before", 7, 100 * MS, 200 * MS),
        Watched::busy("after", 7, 200 * MS, 300 * MS),
        Watched::busy("reuser", 7, 400 * MS, 500 * MS),
        Watched::busy("here", 8, 600 * MS, 700 * MS),
    ];
    folder.add_sampler(&watched);
    folder.add_trace(&watched[1].trace_from(200 * MS));
    folder.add_trace(&watched[2].trace_from(499 * MS));
    folder.add_trace(&Watched::busy("unwatched", 7, 0, 0).trace_from(550 * MS));
    let mut elsewhere = Watched::busy("elsewhere", 8, 0, 0).trace_from(650 * MS);
    elsewhere.about.clock = "another boot".into();
    folder.add_trace(&elsewhere);
    let wanted = [
        "before untraced in before",
        "after traced in after",
        "reuser traced in reuser",
        "unwatched traced in nothing",
        "here untraced in here",
        "elsewhere traced in nothing",
    ];
    assert_eq!(summary(&open(folder.path())), wanted);
}

#[test]
fn processes_of_separate_pid_namespaces_keep_their_own_samples() {
    let folder = Folder::new();
    let watched =
        [0, 1, 2].map(|rank| Watched::busy(["a", "b", "c"][rank], 1, MS, 100 * MS).with_rank(rank as u32));
    folder.add_sampler(&watched);
    folder.add_trace(&watched[1].trace_from(3 * MS));
    folder.add_trace(&watched[2].trace_from(2 * MS));
    assert_eq!(summary(&open(folder.path())), ["a untraced in a", "b traced in b", "c traced in c"]);
}

#[test]
fn a_thread_id_that_is_used_again_joins_the_track_of_its_own_time() {
    let folder = Folder::new();
    let mut watched = Watched::busy("solver", 7, MS, 100 * MS);
    for (function, start) in [("silent", 10 * MS), ("second", 30 * MS), ("third", 50 * MS)] {
        watched.script.threads.push(ThreadScript::busy(8, function, start, start + 10 * MS));
    }
    folder.add_sampler(&[watched.clone()]);
    let mut trace = watched.trace_from(2 * MS);
    for start in [55 * MS, 35 * MS] {
        trace.threads.push((8, vec![(start, "+work"), (start + 1, "-work")]));
    }
    folder.add_trace(&trace);
    let run = open(folder.path());
    let process = &run.processes()[0];
    let functions = SampleScript::read(process).unwrap().threads.into_iter();
    let functions = functions.map(|thread| thread.samples.values().next().unwrap()[0].1[0].0.clone());
    let pairs = process
        .tracks
        .iter()
        .zip(functions)
        .map(|(track, function)| format!("{}: {function}", track.meta.name));
    assert_eq!(
        Vec::from_iter(pairs),
        ["traced 1: solver", "traced 2: third", "traced 3: second", "worker 8: silent"]
    );
}

#[test]
fn launchers_and_slight_programs_are_only_counted() {
    let folder = Folder::new();
    let mut watched = vec![
        Watched::busy("sh", 1, 0, 5 * MS),
        Watched::busy("mpirun.openmpi", 2, MS, 900 * MS),
        Watched::busy("sed", 3, MS, 3 * MS),
        Watched::busy("sed", 4, MS, 4 * MS),
        Watched::busy("gzip", 5, MS, 31 * MS),
        Watched::busy("tiny", 6, 2 * MS, 3 * MS),
        Watched::busy("solver", 7, 5 * MS, 2000 * MS).with_rank(0),
        Watched::busy("solver", 8, 5 * MS, 6 * MS).with_rank(1),
        // A program of the user's may have a launcher's name.
        Watched::busy("flux.x", 9, 6 * MS, 3000 * MS),
    ];
    folder.add_sampler(&watched);
    folder.add_trace(&watched[5].trace_from(2 * MS + 1));
    let run = open(folder.path());
    let wanted = [
        "tiny traced in tiny",
        "solver untraced in solver",
        "flux.x untraced in flux.x",
        "solver untraced in solver",
    ];
    assert_eq!(summary(&run), wanted);
    let counts = [("gzip", 1, 30), ("mpirun.openmpi", 1, 899), ("sed", 2, 5), ("sh", 1, 5)];
    let counts = counts.map(|(program, processes, ms)| Helpers {
        processes,
        running_ns: ms * MS,
        program: program.into(),
    });
    assert_eq!(Vec::from_iter(run.processes().iter().flat_map(|process| process.helpers.clone())), counts);

    let slight_job = Folder::new();
    watched.truncate(4);
    slight_job.add_sampler(&watched);
    assert_eq!(summary(&open(slight_job.path())), ["sh untraced in sh"]);
}

#[test]
fn a_sampler_that_saw_only_a_launcher_and_a_shell_adds_no_process_to_the_others() {
    let folder = Folder::new();
    folder.add_sampler(&[Watched::busy("bash", 1, 0, 500 * MS), Watched::busy("srun", 2, MS, 40 * MS)]);
    for rank in [1, 0] {
        let watched = Watched::busy("solver", 10 + rank, 5 * MS, 100 * MS).with_rank(rank);
        folder.write(&sampler_name(5 - rank), &sampler_file(&[watched]));
    }
    let run = open(folder.path());
    assert_eq!(summary(&run), ["solver untraced in solver"; 2]);
    let programs = |process: &trace_core::read::Process| {
        Vec::from_iter(process.helpers.iter().map(|helpers| helpers.program.clone()))
    };
    assert_eq!(Vec::from_iter(run.processes().iter().map(programs)), [vec!["bash", "srun"], vec![]]);
}

/// The times of the samples in milliseconds, and the running time, of a process that is busy from 100 to 200 ms.
fn kept_of(starts_paused: bool, marks: &[(u64, &'static str)]) -> (Vec<u64>, u64) {
    let folder = Folder::new();
    let mut watched = Watched::busy("solver", 7, 100 * MS, 200 * MS);
    watched.script.sampling.starts_paused = starts_paused;
    let events = marks.iter().map(|&(ms, text)| (ms * MS, text)).collect();
    folder.add_trace(&Trace { threads: vec![(7, events)], ..watched.trace_from(100 * MS) });
    folder.add_sampler(&[watched]);
    let thread = seen(&open(folder.path())).remove(0).samples.unwrap().threads.pop().unwrap_or_default();
    (thread.clock_times().iter().map(|time| time / MS).collect(), thread.state_times().running_ns / MS)
}

#[test]
fn the_samples_and_states_of_a_pause_are_left_out() {
    let [pause, resume] = ["rtrace: pause", "rtrace: resume"];
    assert_eq!(kept_of(false, &[(120, pause), (170, resume), (190, pause)]), (vec![105, 115, 175, 185], 40));
    assert_eq!(kept_of(true, &[(180, resume)]), (vec![185, 195], 20));
    assert_eq!(kept_of(true, &[]), (vec![], 0));
    // A forked child starts as its parent was, whatever the options say.
    assert_eq!(kept_of(true, &[(110, pause)]), (vec![105], 10));
    assert_eq!(kept_of(false, &[(150, pause), (150, resume)]).1, 100);
}

#[test]
fn the_samples_after_a_recording_has_stopped_are_left_out() {
    let folder = Folder::new();
    let watched = Watched::busy("solver", 7, 100 * MS, 200 * MS);
    let trace = Trace {
        threads: vec![(7, vec![(101 * MS, "+work"), (130 * MS, "-work")])],
        ..watched.trace_from(100 * MS)
    };
    let mut builder = trace.builder();
    builder.define(&Note { flags: Note::INCOMPLETE, text: "the disk is full".into() });
    let mut frames = bytes::frames(&builder.finish().unwrap());
    frames.retain(|frame| frame.kind != bytes::END);
    folder.write(&trace_name(&trace.about), &bytes::file_of(&frames));
    folder.add_sampler(&[watched]);
    let thread = seen(&open(folder.path())).remove(0).samples.unwrap().threads.remove(0);
    assert_eq!(thread.clock_times(), [105 * MS, 115 * MS, 125 * MS]);
}

#[test]
fn an_inner_job_with_its_own_run_id_gets_its_samples() {
    let folder = Folder::new();
    let watched = [0, 1].map(|rank| Watched::busy("solver", 7 + rank, MS, 100 * MS).with_rank(rank));
    for process in &watched {
        let mut trace = process.trace_from(2 * MS);
        trace.about.run = "inner".into();
        folder.add_trace(&trace);
    }
    folder.add_sampler(&watched);
    for pick in [Pick::Newest, Pick::Run("inner".into()), Pick::Run(trace_core::text::run_tag("recorder"))] {
        let run = Run::read_native(&[folder.path()], &Options { pick, cache: None }).unwrap();
        assert_eq!(summary(&run), ["solver traced in solver"; 2]);
        assert_eq!(problems(&run), [""; 0]);
    }
}

#[test]
fn a_process_that_two_samplers_have_watched_counts_once() {
    let folder = Folder::new();
    let outer = [Watched::busy("traced", 7, MS, 100 * MS), Watched::busy("plain", 8, 2 * MS, 100 * MS)];
    let inner =
        [Watched::busy("traced", 7, MS + 9, 100 * MS + 9), Watched::busy("plain", 8, 2 * MS - 9, 99 * MS)];
    folder.add_trace(&outer[0].trace_from(MS + 50));
    folder.add_sampler(&outer);
    folder.write(&sampler_name(2), &sampler_file(&inner));
    folder.write(&sampler_name(3), &sampler_file(&outer));
    let run = open(folder.path());
    assert_eq!(summary(&run), ["traced traced in traced", "plain untraced in plain"]);
    assert_eq!(seen(&run)[0].tracks, [("traced 1".into(), 2, 10)]);
    assert_eq!(seen(&run)[1].tracks, [("worker 8".into(), 0, 10)]);
    assert_eq!(problems(&run), [""; 0]);
}

#[test]
fn a_sampler_that_lives_or_was_killed_says_so() {
    let folder = Folder::new();
    let mut watched = [Watched::busy("plain", 7, MS, 100 * MS), Watched::busy("late", 8, 2 * MS, 100 * MS)];
    for process in &mut watched {
        process.has_ended = false;
    }
    // The second process begins its trace after the last that the sampler saw of it.
    folder.add_trace(&watched[1].trace_from(150 * MS));
    let path = folder.add_sampler(&watched);
    let wanted = ["plain untraced in plain", "late traced in late"];

    let sampler = File::open(&path).unwrap();
    sampler.lock().unwrap();
    let run = open(folder.path());
    assert_eq!(summary(&run), wanted);
    assert!(run.processes()[0].running && !mentions(&run, "sampler stopped"));

    sampler.unlock().unwrap();
    let run = open(folder.path());
    assert_eq!(summary(&run), wanted);
    assert_eq!((run.processes()[0].running, run.processes()[0].fate), (false, Some(Fate::Died)));
    assert!(
        is_incomplete(&run) && mentions(&run, "the sampler stopped before rank 0 (pid 8) ended"),
        "{:?}",
        problems(&run)
    );
}

#[test]
fn a_killed_samplers_process_does_not_join_a_later_run_with_its_pid() {
    let folder = Folder::new();
    let watched = Watched { has_ended: false, ..Watched::busy("first", 7, MS, 100 * MS) };
    folder.add_sampler(&[watched]);
    let later = Watched::busy("later", 7, 0, 0).trace_from(900 * MS);
    let later = Trace { about: meta::Process { run: "later".into(), ..later.about }, ..later };
    folder.write("later.rtrace", &later.bytes());
    let run = Run::read_native(&[folder.path()], &Options { pick: Pick::All, cache: None }).unwrap();
    assert_eq!(summary(&run), ["first untraced in first", "later traced in nothing"]);
}

#[test]
fn a_sampler_that_has_seen_nothing_yet_adds_no_process() {
    let folder = Folder::new();
    let watched = Watched::busy("solver", 7, MS, 100 * MS);
    let frames = bytes::frames(&sampler_file(std::slice::from_ref(&watched)));
    folder.write(&sampler_name(1), &bytes::file_of(&[]));
    folder.write(&sampler_name(2), &bytes::file_of(&frames[..1]));
    assert!(matches!(Run::read_native(&[folder.path()], &Options::default()), Err(Error::Empty(_))));
    folder.add_trace(&watched.trace_from(2 * MS));
    let run = open(folder.path());
    assert_eq!((summary(&run), problems(&run)), (vec!["solver traced in nothing".into()], vec![]));
}
