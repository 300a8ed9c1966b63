//! A run that has been through the flight recorder, against the same run whole.

use fastrand::Rng;
use trace_analysis::health::summary;
use trace_analysis::profiles::{files, flat_profile, functions, profile};
use trace_analysis::{Scope, TimeKind};
use trace_core::read::problem::ProblemKind;
use trace_core::read::{Run, find_damage};
use trace_core::{Category, Detail, Event, NameId, TrackKind};

use crate::pruning::pruned;
use crate::sampled_runs::random_sampled_run;
use crate::script::Script;
use crate::{open_files, random_run};

const SECOND: u64 = 1_000_000_000;

fn has_let_go(run: &Run) -> bool {
    let problems = run.problems();
    let is_let_go = |kind: &ProblemKind| matches!(kind, ProblemKind::LetGo { .. });
    let is_damage =
        |kind: &ProblemKind| matches!(kind, ProblemKind::LostChunks | ProblemKind::UnreadableChunk { .. });
    assert!(!problems.iter().any(|problem| is_damage(&problem.kind)), "{problems:?}");
    problems.iter().any(|problem| is_let_go(&problem.kind))
}

#[test]
fn the_totals_of_every_region_stay_exact() {
    let mut pruned_runs = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let scripts = random_run(rng);
        let (whole, _dir) = open_files(scripts.iter().map(Script::bytes));
        let last_ns = whole.duration() as u64 >> rng.u32(1..40);
        let (run, dir) = open_files(scripts.iter().map(|script| pruned(&script.bytes(), last_ns, &[], rng)));
        let all = &Scope::default();
        assert_eq!(profile(&run, all).unwrap(), profile(&whole, all).unwrap(), "seed {seed}");
        assert_eq!(run.duration(), whole.duration(), "seed {seed}");
        assert_eq!(find_damage(&dir.path().join("0.rtrace")).unwrap(), [], "seed {seed}");
        pruned_runs += u32::from(has_let_go(&run));
    }
    assert!(pruned_runs > 20, "{pruned_runs}");
}

#[test]
fn sampled_functions_stay_exact_and_no_kind_of_time_gets_more_than_it_had() {
    let mut pruned_runs = 0;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let traces = Vec::from_iter(random_sampled_run(rng, false).iter().map(|process| process.bytes()));
        let (whole, _dir) = open_files(traces.clone());
        let (run, _dir) = open_files(traces.iter().map(|trace| pruned(trace, rng.u64(..300), &[], rng)));
        let all = &Scope::default();
        assert_eq!(functions(&run, all).unwrap(), functions(&whole, all).unwrap(), "seed {seed}");
        let [time, true_time] = [&run, &whole].map(|run| flat_profile(run, all).unwrap().time);
        assert_eq!(time.total_ns(), true_time.total_ns(), "seed {seed}");
        assert_eq!(time.ns(TimeKind::Mpi), true_time.ns(TimeKind::Mpi), "seed {seed}");
        for kind in TimeKind::ALL.into_iter().filter(|&kind| kind != TimeKind::Unseen) {
            assert!(time.ns(kind) <= true_time.ns(kind), "seed {seed}, {kind:?}: {time:?} {true_time:?}");
        }
        pruned_runs += u32::from(has_let_go(&run));
    }
    assert!(pruned_runs > 30, "{pruned_runs}");
}

/// A thread that is in `main` for so many seconds, and makes ten steps in each: a polling loop, and a write to a file.
fn steady_job(seconds: u64) -> Vec<u8> {
    let [main, poll, write, file] = [1, 2, 3, 4].map(NameId);
    let mut events = vec![(0, Event::Enter(main))];
    for step in 0..10 * seconds {
        let time = step * SECOND / 10;
        let placement = trace_core::files::Placement::Running;
        let written = Detail::FileCalls {
            name: write,
            file,
            calls: 2,
            bytes: 4096,
            busy_ns: 70,
            sequential: 1,
            age_ns: 0,
            period_ns: 0,
            placement,
        };
        events.extend([
            (time, Event::Enter(poll)),
            (
                time + 900,
                Event::Detail(Detail::Repeat { calls: 9, busy_ns: 500, name: poll, site: NameId::NONE }),
            ),
            (time + 900, Event::Leave(poll)),
            (time + 1000, Event::Detail(written)),
        ]);
    }
    events.push((seconds * SECOND, Event::Leave(main)));
    let mut script = Script::new(20);
    let names = [
        ("main", Category::User),
        ("MPI_Test", Category::Mpi),
        ("write", Category::Io),
        ("log", Category::User),
    ];
    script.names = names.map(|(text, category)| (text.to_owned(), category)).into();
    script.tracks = vec![(TrackKind::Thread, events)];
    script.bytes()
}

#[test]
fn ten_times_as_long_a_run_takes_the_same_room_and_has_ten_times_the_totals() {
    let rng = &mut Rng::with_seed(0);
    let [short, long] = [300, 3000].map(|seconds| pruned(&steady_job(seconds), 30 * SECOND, &[], rng));
    assert!(long.len().abs_diff(short.len()) < short.len() / 20, "{} {}", short.len(), long.len());

    let (run, _dir) = open_files([long]);
    let [kept] = run.kept_stretches() else { panic!("{:?}", run.kept_stretches()) };
    assert!(
        (30..=31).contains(&((kept.end - kept.start) as u64 / SECOND)) && kept.end == 3000 * SECOND as i64
    );
    let flat = flat_profile(&run, &Scope::default()).unwrap();
    let poll = flat.regions.iter().find(|region| region.name == "MPI_Test").unwrap();
    assert_eq!((poll.calls, poll.exclusive_ns), (270_000, 27_000_000));
    assert_eq!([TimeKind::Mpi, TimeKind::Io].map(|kind| flat.time.ns(kind)), [27_000_000, 2_100_000]);
    assert_eq!(flat.time.ns(TimeKind::Compute), 3000 * SECOND - 29_100_000);
    let log = &files(&run, &Scope::default()).unwrap()[0];
    assert_eq!((log.writes.calls, log.writes.bytes, log.writes.sequential), (60_000, 30_000 * 4096, 30_000));
    assert!(summary(&run).unwrap().complete);
}

#[test]
fn a_window_has_the_figures_of_the_last_stretch_in_it() {
    let trace = steady_job(600);
    let wanted = [100 * SECOND..110 * SECOND, 300 * SECOND..305 * SECOND];
    let (run, _dir) = open_files([pruned(&trace, 8 * SECOND, &wanted, &mut Rng::with_seed(0))]);
    let (whole, _dir) = open_files([trace]);
    assert_eq!(run.kept_stretches().len(), 3);
    for (kept, wanted) in run.kept_stretches().iter().zip(wanted) {
        let margins = [wanted.start - kept.start as u64, kept.end as u64 - wanted.end];
        assert!(margins.iter().all(|&ns| ns < SECOND), "{kept:?}");
        let up_to_gap = Scope { to: Some(kept.end + 50 * SECOND as i64), ..Scope::default() };
        let stretch = Scope { from: Some(kept.start), to: Some(kept.end), ..Scope::default() };
        let exclusive_times = |run, scope| {
            let rows = profile(run, scope).unwrap().into_iter().filter(|row| row.exclusive_ns > 0);
            Vec::from_iter(rows.map(|row| (row.name, row.exclusive_ns)))
        };
        assert_eq!(exclusive_times(&run, &up_to_gap), exclusive_times(&whole, &stretch));
    }
}
