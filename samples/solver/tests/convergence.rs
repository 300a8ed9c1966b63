//! The solver's numerical properties. It runs as a process, so that its traces go to a scratch folder.

use std::process::{Command, Output};

fn run(cells: usize, workers: usize) -> Output {
    let traces = tempfile::tempdir().unwrap();
    Command::new(env!("CARGO_BIN_EXE_trace-sample-solver"))
        .args([cells.to_string(), workers.to_string()])
        .env("RTRACE_OUTPUT", traces.path())
        .output()
        .unwrap()
}

fn report(cells: usize, workers: usize) -> String {
    let output = run(cells, workers);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn number_after(word: &str, report: &str) -> f64 {
    report.split_whitespace().skip_while(|other| *other != word).nth(1).unwrap().parse().unwrap()
}

#[test]
fn the_iteration_count_does_not_grow_with_the_grid() {
    let counts = [32, 56, 80, 128, 384].map(|cells| number_after("in", &report(cells, 2)));
    assert!(counts.iter().all(|&count| count <= 12.0 && (count - counts[0]).abs() <= 1.0), "{counts:?}");
}

#[test]
fn halving_the_spacing_quarters_the_error() {
    let errors = [32, 64, 128, 256].map(|cells| number_after("error", &report(cells, 2)));
    assert!(errors.windows(2).all(|pair| (3.9..4.1).contains(&(pair[0] / pair[1]))), "{errors:?}");
}

#[test]
fn the_answer_does_not_depend_on_the_number_of_workers() {
    assert_eq!(report(192, 1), report(192, 5));
}

#[test]
fn a_grid_that_cannot_be_coarsened_is_refused() {
    for cells in [0, 3, 100] {
        let output = run(cells, 1);
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot be coarsened"));
    }
}
