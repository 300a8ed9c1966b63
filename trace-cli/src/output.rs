//! Writing to the terminal. Users' text passes through here, and cannot act on it.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use trace_analysis::units::count;
pub use trace_analysis::units::{call_path, percent};
use trace_convert::Progress;
use trace_core::read::Run;
pub use trace_core::text::quoted;
use trace_core::text::{printable, printable_json};

/// Writes one line to standard error.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "rtrace: {}", printable(text));
}

/// Says what is wrong with a run, as far as the work so far has shown.
pub fn warn_of_problems(run: &Run) {
    warn(run.problems().into_iter().map(|problem| problem.text).collect());
}

pub fn warn(problems: Vec<String>) {
    const SHOWN: usize = 8;
    problems.iter().take(SHOWN).for_each(|problem| say(&format!("warning: {problem}")));
    if problems.len() > SHOWN {
        say(&format!("and {} more warnings, which `rtrace info` lists", problems.len() - SHOWN));
    }
}

pub fn json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(&format!("{value:#}")))
}

pub fn json_line(value: &serde_json::Value) -> String {
    printable_json(&value.to_string()).into()
}

/// Prints rows under a header. The last column is text; the others are aligned to the right.
pub fn table<'a>(header: impl IntoIterator<Item = &'a str>, rows: &[impl AsRef<[String]>]) -> io::Result<()> {
    let header: Vec<String> = header.into_iter().map(String::from).collect();
    let lines = || [&header[..]].into_iter().chain(rows.iter().map(AsRef::as_ref));
    let width = |column: usize| lines().map(|row| printable(&row[column]).chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..header.len() - 1).map(width).collect();
    let mut out = io::stdout().lock();
    for row in lines() {
        for (cell, width) in row.iter().zip(&widths) {
            write!(out, "{:>width$}  ", printable(cell))?;
        }
        writeln!(out, "{}", printable(&row[widths.len()]))?;
    }
    Ok(())
}

/// Says how many rows a table leaves out, if it leaves out any, and which flags show them.
pub fn more(rows: usize, what: &str, flags: &str) -> io::Result<()> {
    let what = if rows == 1 { what.trim_end_matches('s') } else { what };
    if rows == 0 {
        Ok(())
    } else {
        writeln!(io::stdout(), "and {} more {what}, which {flags} shows", count(rows as u64))
    }
}

/// A path as it would be typed here.
pub fn typed_path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let near = path.strip_prefix(here).unwrap_or(path).to_string_lossy();
    quoted(if near.is_empty() { "." } else { &near })
}

/// Runs `work`. If it takes a while and standard error is a terminal, shows that it is going on.
pub fn with_progress<R>(label: &'static str, work: impl FnOnce() -> R) -> R {
    watched(label, &Progress::default(), work)
}

/// The same for opening a run, with a bar while a file is imported.
pub fn with_imports<R>(work: impl FnOnce(&Progress) -> R) -> R {
    let progress = Progress::default();
    watched("opening", &progress, || work(&progress))
}

fn watched<R>(label: &'static str, progress: &Progress, work: impl FnOnce() -> R) -> R {
    if !io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        // Dropping the sender, also in a panic, ends the spinner.
        let (_working, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let shown = ProgressBar::new(1000).with_message(label);
            while finished.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let part = progress.part();
                let template = part
                    .map_or("{spinner} {msg} ({elapsed})", |_| "importing {bar:30} {percent}% ({elapsed})");
                shown.set_style(
                    ProgressStyle::with_template(template)
                        .unwrap_or_else(|_| ProgressStyle::default_spinner()),
                );
                shown.set_position((1000.0 * part.unwrap_or(0.0)) as u64);
                shown.tick();
            }
            shown.finish_and_clear();
        });
        work()
    })
}
