//! `trace-sample-solver [CELLS [WORKERS]]` solves the problem, and leaves a trace of doing so.

use std::process::ExitCode;

use trace_sample_solver::{Problem, solve};

fn problem_from_arguments() -> Result<Problem, String> {
    const USAGE: &str = "usage: trace-sample-solver [CELLS [WORKERS]]";
    let numbers: Result<Vec<usize>, _> = std::env::args().skip(1).map(|text| text.parse()).collect();
    match *numbers.map_err(|_| USAGE)? {
        [] => Ok(Problem::default()),
        [cells] => Ok(Problem { cells, ..Problem::default() }),
        [cells, workers] => Ok(Problem { cells, workers, ..Problem::default() }),
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    match problem_from_arguments().and_then(|problem| solve(&problem)) {
        Ok(solution) => {
            println!("{solution}");
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
