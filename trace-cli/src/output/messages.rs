//! Messages on standard error. Users' text in them cannot act on the terminal.

use std::io::{self, Write};
use std::path::Path;

use trace_core::read::Run;
use trace_core::read::problem::Problem;
use trace_core::text::{printable, quoted};

const WARNINGS_SHOWN: usize = 8;

/// Writes one line to standard error.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "rtrace: {}", printable(text));
}

/// Writes each of `lines` to standard error.
pub fn say_all(lines: &[String]) {
    for line in lines {
        say(line);
    }
}

/// Says what is wrong with a run, as far as the work so far has shown, and which processes have dropped events.
pub fn warn_of_problems(run: &Run) {
    warn(&[run.problems(), run.dropped_events()].concat());
}

/// Names the first few problems, and counts the rest.
pub fn warn(problems: &[Problem]) {
    for problem in problems.iter().take(WARNINGS_SHOWN) {
        say(&format!("warning: {problem}"));
    }
    if problems.len() > WARNINGS_SHOWN {
        say(&format!("and {} more warnings, which `rtrace info` lists", problems.len() - WARNINGS_SHOWN));
    }
}

/// A path as it would be typed in a shell in the current directory.
pub fn typed_path(path: &Path) -> String {
    let current_dir = std::env::current_dir().unwrap_or_default();
    let relative = path.strip_prefix(current_dir).unwrap_or(path).to_string_lossy();
    quoted(if relative.is_empty() { "." } else { &relative })
}
