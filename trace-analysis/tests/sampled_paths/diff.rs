//! The false alarms and the true alarms of comparing sampled runs.

use fastrand::Rng;
use trace_analysis::Diff;
use trace_analysis::profiles::{Content, diff, diff_of};
use trace_core::Category;
use trace_report::page::RowLimit;
use trace_report::{pages, tables};

use crate::{MS, Recorded, Recorder, lines_of};

/// A run of 4 seconds, in which function `fN` runs for about `shares[N]` of the time and the rest is in the kernel.
fn drawn(rng: &mut Rng, period_ns: u64, shares: &[f64]) -> Recorded {
    let mut counts = vec![0; shares.len() + 1];
    for _ in 0..4000 * MS / period_ns {
        let mut draw = rng.f64();
        let is_hit = |share: &f64| {
            draw -= share;
            draw < 0.0
        };
        counts[shares.iter().position(is_hit).unwrap_or(shares.len())] += 1;
    }
    let mut recorder = Recorder::new(period_ns);
    recorder.wait(counts.pop().unwrap() * period_ns);
    for (number, count) in counts.into_iter().enumerate() {
        recorder.run(&format!("main f{number}"), count);
    }
    recorder.finish()
}

fn compared(before: &Recorded, after: &Recorded) -> Diff {
    diff([&before.run, &after.run]).unwrap()
}

/// A run with so many samples of each stack.
fn with_stacks(stacks: &[(&str, u64)]) -> Recorded {
    let mut recorder = Recorder::new(MS);
    for &(stack, samples) in stacks {
        recorder.run(stack, samples);
    }
    recorder.finish()
}

/// The sampled paths that fail a limit of `part`.
fn failing_paths(diff: &Diff, part: f64) -> Vec<String> {
    let sampled = diff.sampled.as_ref().unwrap();
    let failing = sampled.changes.iter().filter(|change| diff.has_surely_grown_by(change, part));
    failing.map(|change| trace_report::units::call_path(&sampled.path(change))).collect()
}

#[test]
fn two_runs_of_one_program_do_not_fail_at_any_rates() {
    let rng = &mut Rng::with_seed(1);
    let mut shares = vec![0.3, 0.2];
    shares.extend([0.02; 20]);
    let mut false_alarms = 0;
    let mut alarms_without_errors = 0;
    for (before_period, after_period) in [(4 * MS, 4 * MS), (MS, 40 * MS), (40 * MS, MS)] {
        for _ in 0..100 {
            let diff = compared(&drawn(rng, before_period, &shares), &drawn(rng, after_period, &shares));
            let changes = &diff.sampled.as_ref().unwrap().changes;
            false_alarms += u32::from(changes.iter().any(|it| it.inclusive_ns() > it.inclusive_error_ns));
            alarms_without_errors += u32::from(changes.iter().any(|it| it.inclusive_ns() > 40e6));
            assert!(!diff.regression(0.05).has_failed());
        }
    }
    assert!(false_alarms <= 3, "{false_alarms} of 300");
    assert!(alarms_without_errors > 200, "{alarms_without_errors} of 300");
}

#[test]
fn a_path_that_grows_by_half_fails_though_the_run_is_as_long() {
    let rng = &mut Rng::with_seed(2);
    for after_period in [2 * MS, MS] {
        for _ in 0..30 {
            let before = drawn(rng, 2 * MS, &[0.3, 0.5, 0.1]);
            let after = drawn(rng, after_period, &[0.45, 0.35, 0.1]);
            let diff = compared(&before, &after);
            assert_eq!(failing_paths(&diff, 0.1), ["main > f0"]);
            assert!(diff.regression(0.1).has_failed() && !diff.regression(0.1).is_longer);
            assert!(!diff.regression(0.7).has_failed());
        }
    }
}

#[test]
fn the_text_tells_change_from_chance() {
    let before =
        with_stacks(&[("main slow", 200), ("main steady", 300), ("main gone", 497), ("main rare", 3)]);
    let after = with_stacks(&[("main slow", 685), ("main steady", 310), ("main rare", 5)]);
    let diff = compared(&before, &after);
    let lines = lines_of(&pages::diff(&diff, RowLimit::Top(20)));
    let row = |name: &str| lines.iter().find(|line| line.ends_with(name)).unwrap();
    assert!(row("slow").contains("~+485 ms") && row("slow").contains("~+242.5%"), "{lines:#?}");
    assert!(row("steady").contains("~+10.0 ms") && row("steady").contains("within error"), "{lines:#?}");
    assert_eq!(lines.last().unwrap(), "and 2 more paths, which --top 0 shows");

    let notes = pages::regression_notes(&diff, &diff.regression(0.1), 10.0);
    assert!(notes[0].starts_with("main > slow is +242.5% by its samples (~+485 ms ±"), "{notes:?}");
    assert_eq!(tables::all_diff_paths(&diff, Some(0.1)).len(), 5);

    let brief = with_stacks(&[("main slow", 3)]);
    let lines = lines_of(&pages::diff(&compared(&brief, &brief), RowLimit::Top(20)));
    assert_eq!(lines.last().unwrap(), "The runs have 3 and 3 samples: too few on any path to compare it.");
}

#[test]
fn code_that_has_only_another_name_does_not_fail() {
    let named = with_stacks(&[("main pack hash", 600), ("main pack memcpy", 300), ("main read", 100)]);
    let stripped =
        with_stacks(&[("main app+0x10 app+0x90", 600), ("main app+0x10 memcpy", 300), ("main read", 100)]);
    let rebuilt =
        with_stacks(&[("main app+0x20 app+0xa0", 600), ("main app+0x20 memcpy", 300), ("main read", 100)]);
    let cut = with_stacks(&[("[cut] hash", 600), ("[lost]", 300), ("main read", 100)]);
    let runs = [named, stripped, rebuilt, cut];
    for before in &runs {
        for after in &runs {
            assert_eq!(failing_paths(&compared(before, after), 0.0), [""; 0]);
        }
    }
    // Named code still fails, whether it is above nameless code or under it.
    let slower =
        with_stacks(&[("main app+0x20 app+0xa0", 600), ("main app+0x20 memcpy", 900), ("main read", 100)]);
    assert_eq!(failing_paths(&compared(&runs[1], &slower), 0.1), ["main > app+? > memcpy", "main"]);
}

#[test]
fn samples_within_mpi_do_not_count_against_its_callers() {
    let with_init = |samples| {
        let mut recorder = Recorder::new(MS);
        recorder.enter_mpi("MPI_Init", "main start").run("main start PMPI_Init", samples).leave();
        recorder.run("main start", 50).run("main solve", 950 - samples);
        recorder.finish()
    };
    assert!(!compared(&with_init(50), &with_init(700)).regression(0.1).has_failed());
}

#[test]
fn a_sampled_run_against_an_unsampled_one_is_compared_by_its_events() {
    let program = || {
        let mut recorder = Recorder::new(MS);
        recorder.run("main load", 500).enter("solve", Category::User).run("main relax", 100).leave();
        recorder
    };
    let unsampled = program().finish_without_samples();
    let sampled = program().finish();
    let diff = compared(&unsampled, &sampled);
    assert!(diff.sampled.is_none() && !diff.regression(0.0).has_failed());
    assert_eq!(diff.duration_ns, [100 * MS; 2]);
    assert_eq!(diff.changes, compared(&unsampled, &unsampled).changes);
    assert_eq!(
        pages::diff_notes(&diff),
        ["only the second run has samples, so the recorded regions alone are compared"]
    );

    assert!(diff_of([&sampled.run, &sampled.run], Content::Exact).unwrap().sampled.is_none());
    assert_eq!(compared(&sampled, &sampled).duration_ns, [600 * MS; 2]);
}

#[test]
fn growth_that_is_spread_over_many_paths_is_shown_by_function() {
    let run_with = |copies: u64| {
        let mut recorder = Recorder::new(MS);
        recorder.run("main solve", 1000);
        for caller in 0..100 {
            recorder.run(&format!("main f{caller} copy"), copies);
        }
        recorder.finish()
    };
    let diff = compared(&run_with(1), &run_with(8));
    let lines = lines_of(&pages::diff(&diff, RowLimit::from_top(20)));
    let words: Vec<&str> = lines.last().unwrap().split_whitespace().collect();
    assert_eq!(words[..2], ["~+700", "ms"], "{lines:#?}");
    assert_eq!(words[words.len() - 5..], ["~100", "ms", "~800", "ms", "copy"]);
    assert_eq!(diff.sampled.unwrap().spread_functions.len(), 1);
}
