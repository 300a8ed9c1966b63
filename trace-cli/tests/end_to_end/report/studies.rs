//! Scaling studies, whose figures follow from arithmetic.

use std::fs;

use trace_core::Category;
use trace_core::text::run_tag;
use trace_report::documents::MOST_RUNS;

use super::page::{Html, MOST_BYTES};
use super::planted::{Rank, write_job};
use crate::support::script::Script;
use crate::support::{Execute, Sandbox, assert_mentions};

/// Jobs that share 1200 ms of work among 1, 2 and 4 ranks, and have 200 ms of serial work.
fn amdahl() -> Sandbox {
    let sandbox = Sandbox::new();
    for ranks in [1, 2, 4] {
        write_job(&sandbox, &format!("n{ranks}"), "app", ranks, 1200 / u64::from(ranks));
    }
    sandbox
}

/// The points of the first chart's line of this class.
fn points(page: &Html, class: &str) -> Vec<(f64, f64)> {
    let (_, points) = page.0.split_once(&format!("<g class=\"line {class}\"><polyline points=\"")).unwrap();
    let (points, _) = points.split_once('"').unwrap();
    let pairs = points.split(' ').map(|point| point.split_once(',').unwrap());
    pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).collect()
}

#[test]
fn a_strong_study_follows_amdahls_law_and_leaves_start_up_out() {
    let page = Html::report(&amdahl(), "n4 n1 n2");
    page.assert_self_contained();
    assert!(!page.has_section("warnings"));
    let sizes = [
        ["1 rank", "1.40 s", "1.00", "100.0%", "100.0%", "-", "-", "-"],
        ["2 ranks", "800 ms", "1.75", "87.5%", "100.0%", "87.5%", "87.5%", "100.0%"],
        ["4 ranks", "500 ms", "2.80", "70.0%", "100.0%", "70.0%", "70.0%", "100.0%"],
    ];
    assert_eq!(page.section("speedup").rows(), sizes);
    assert_mentions(&page.section("verdict").text(), &["2.80 times as fast", "below 80% on 4 ranks"]);

    // Three ranks of four wait for 200 ms. `MPI_Init` takes as long at every size, and is not listed.
    assert_eq!(page.section("paths").rows(), [["MPI_Recv", "0 ns", "150 ms", "0 ns", "+150 ms"]]);
    let accounts = [
        ["waits for late senders", "0 ns", "150 ms", "0 ns", "+150 ms"],
        ["useful work", "1.40 s", "350 ms", "350 ms", "+0 ns"],
    ];
    assert_eq!(page.section("accounting").rows(), accounts);

    // Both axes are logarithmic, and the ideal is 1, 2 and 4.
    let ideal = points(&page, "ideal");
    let measured = points(&page, "line0");
    assert_eq!(ideal[1].0 - ideal[0].0, ideal[2].0 - ideal[1].0);
    let doublings = (measured[2].1 - ideal[0].1) / (ideal[1].1 - ideal[0].1);
    assert!((doublings.exp2() - 2.8).abs() < 0.01, "{measured:?}");
}

#[test]
fn a_weak_study_compares_the_times_themselves() {
    let sandbox = Sandbox::new();
    write_job(&sandbox, "small", "app 100", 2, 600);
    write_job(&sandbox, "large", "app 400", 8, 800);
    let page = Html::report(&sandbox, "small large --weak");
    assert!(!page.has_section("warnings"));
    assert_eq!(page.section("speedup").row("8 ranks")[1..4], ["1.00 s", "3.20", "80.0%"]);
    let paths = [
        ["solve", "600 ms", "800 ms", "600 ms", "+200 ms"],
        ["MPI_Recv", "100 ms", "175 ms", "100 ms", "+75.0 ms"],
    ];
    assert_eq!(page.section("paths").rows(), paths);
    assert_mentions(&page.section("verdict").text(), &["1.25 times as long as on 2 ranks"]);

    let taken_as_strong = Html::report(&sandbox, "small large");
    assert_mentions(&taken_as_strong.section("warnings").text(), &["different arguments", "--weak"]);
}

#[test]
fn sizes_may_be_threads_whose_work_is_matched_whatever_is_around_it() {
    let sandbox = Sandbox::new();
    for threads in [1, 4] {
        let team = |thread: &mut Rank| {
            thread.around("omp parallel in f", Category::User, |thread| {
                thread.call("solve", Category::User, 1200 / threads);
                thread.call("repeated", Category::User, 100);
            });
        };
        let mut process = Rank::without_mpi(&sandbox, &format!("t{threads}"), "app", 0, 1);
        process.around("main", Category::User, |thread| {
            thread.call("serial", Category::User, 200);
            team(thread);
        });
        for _ in 1..threads {
            process.thread("worker", 200);
            team(&mut process);
        }
        process.finish();
    }
    let page = Html::report(&sandbox, "t1 t4");
    assert_eq!(page.section("speedup").row("4 threads")[1..4], ["600 ms", "2.50", "62.5%"]);
    assert_eq!(page.section("paths").rows(), [["repeated", "100 ms", "100 ms", "25.0 ms", "+75.0 ms"]]);
    assert_eq!(page.section("accounting").row("no work")[4], "+150 ms");
}

#[test]
fn the_median_stands_for_the_runs_of_one_size() {
    let sandbox = amdahl();
    write_job(&sandbox, "slow", "app", 4, 1800);
    write_job(&sandbox, "fast", "other", 4, 200);
    let page = Html::report(&sandbox, "slow n1 fast n4");
    assert_eq!(page.section("speedup").row("4 ranks")[1..5], ["500 ms", "3", "400 ms to 2.00 s", "2.80"]);
    assert_mentions(
        &page.section("warnings").text(),
        &["different programs: app, other", "a tenth apart on 4 ranks"],
    );
    assert_eq!(page.section("runs").row("fast"), ["fast", "4 ranks", "500 ms", "400 ms", "other"]);
}

#[test]
fn the_largest_study_with_sizes_given_by_hand_stays_under_2_mb() {
    let sandbox = Sandbox::new();
    let names: Vec<String> = (1..=MOST_RUNS).map(|size| format!("{size}{}", "&".repeat(100))).collect();
    for name in &names {
        write_job(&sandbox, name, &"\"".repeat(20_000), 1, 300);
    }
    let sizes: Vec<String> = (1..=MOST_RUNS).map(|size| size.to_string()).collect();
    let page = Html::report(&sandbox, &format!("{} --sizes {}", names.join(" "), sizes.join(",")));
    assert!(page.0.len() < MOST_BYTES, "{} bytes", page.0.len());
    assert_eq!(page.section("speedup").row("50 workers")[1..4], ["500 ms", "1.00", "2.0%"]);
}

#[test]
fn runs_that_would_mislead_make_no_study() {
    let sandbox = amdahl();
    write_job(&sandbox, "again", "app", 2, 610);
    let script = Script::new();
    assert!(!script.command_for("+solve nap kill").outcome().status.success());
    fs::rename(script.cwd(), sandbox.cwd().join("killed")).unwrap();
    let cases = [
        ("n2 again", ["every run has 2 workers", "rtrace diff"]),
        ("n1 n2 ./n2", ["n2 and ./n2", "the same run"]),
        ("n2/0.rtrace n2/1.rtrace", ["n2/0.rtrace is only a part", "--one-run"]),
        ("n2 killed", ["killed: ", "has not finished"]),
        ("n1 n2 --sizes 1", ["--sizes", "2 runs"]),
        ("n1 n2 --run a", ["--run", "one directory"]),
    ];
    for (words, parts) in cases {
        let mut report = sandbox.rtrace(&["report", "-o", "page.html"]);
        assert_mentions(&report.args(words.split(' ')).fails(), &parts);
    }
    assert!(sandbox.files("html").is_empty());

    let whole = Html::report(&sandbox, "n2/0.rtrace n2/1.rtrace --one-run --plain-timeline");
    assert_mentions(&whole.section("accounting").text(), &["2 workers had 800 ms each"]);
}

#[test]
fn tags_pick_a_studys_runs_from_one_directory() {
    let sandbox = amdahl();
    for (run, rank) in [("n1", 0), ("n2", 0), ("n2", 1)] {
        let name = format!("app.{}.r{rank}.{}.rtrace", run_tag(run), 100 + rank);
        fs::rename(sandbox.cwd().join(format!("{run}/{rank}.rtrace")), sandbox.cwd().join(name)).unwrap();
    }
    let page = Html::report(&sandbox, &format!(". --run {} --run {}", run_tag("n1"), run_tag("n2")));
    assert_eq!(page.section("speedup").row("2 ranks")[2], "1.75");
}
