//! `trace-sample-solver [CELLS [WORKERS]]` solves the problem, and leaves a trace of doing so.

use std::process::ExitCode;

use trace_sample_solver::{Problem, solve};

/// The problem that the command line asks for, if that is at most two numbers.
fn problem_from_arguments() -> Option<Problem> {
    let numbers: Option<Vec<usize>> = std::env::args().skip(1).map(|text| text.parse().ok()).collect();
    match *numbers? {
        [] => Some(Problem::default()),
        [cells] => Some(Problem { cells, ..Problem::default() }),
        [cells, workers] => Some(Problem { cells, workers, ..Problem::default() }),
        _ => None,
    }
}

fn main() -> ExitCode {
    let Some(problem) = problem_from_arguments() else {
        eprintln!("usage: trace-sample-solver [CELLS [WORKERS]]");
        return ExitCode::FAILURE;
    };
    match solve(&problem) {
        Ok(solution) => {
            println!("{solution}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
