//! Writing to the terminal. Users' text passes through here, and cannot act on it.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use trace_core::read::Run;
use trace_core::text::printable;

/// Writes one line to standard error.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "rtrace: {}", printable(text));
}

/// Says what is wrong with a run, as far as the work so far has shown.
pub fn warn_of_problems(run: &Run) {
    const SHOWN: usize = 8;
    let problems = run.problems();
    problems.iter().take(SHOWN).for_each(|problem| say(&format!("warning: {}", problem.text)));
    if problems.len() > SHOWN {
        say(&format!("and {} more warnings, which `rtrace info` lists", problems.len() - SHOWN));
    }
}

pub fn json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value:#}")
}

/// Prints rows under a header. The last column is text; the others are aligned to the right.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> io::Result<()> {
    let header = header.map(String::from);
    let lines = || [&header].into_iter().chain(rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| lines().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let mut out = io::stdout().lock();
    for row in lines() {
        for (cell, width) in row.iter().zip(widths).take(N - 1) {
            write!(out, "{cell:>width$}  ")?;
        }
        writeln!(out, "{}", printable(&row[N - 1]))?;
    }
    Ok(())
}

/// A word as it would be typed in a shell.
pub fn quoted(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+./=:,@%".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A path as it would be typed here.
pub fn typed_path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let near = path.strip_prefix(here).unwrap_or(path).to_string_lossy();
    quoted(if near.is_empty() { "." } else { &near })
}

/// Runs `work`. If it takes a while and standard error is a terminal, shows that it is going on.
pub fn with_progress<R>(label: &'static str, work: impl FnOnce() -> R) -> R {
    if !io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        // Dropping the sender, also in a panic, ends the spinner.
        let (_working, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
            let spinner = ProgressBar::new_spinner().with_message(label);
            spinner.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            while finished.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                spinner.tick();
            }
            spinner.finish_and_clear();
        });
        work()
    })
}
