//! Showing that long work is going on, if standard error is a terminal.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use trace_source::Progress;

/// The time between redraws. Work that takes less shows nothing.
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const BAR_STEPS: u64 = 1000;
const SPINNER_TEMPLATE: &str = "{spinner} {msg} ({elapsed})";
const IMPORT_TEMPLATE: &str = "importing {bar:30} {percent}% ({elapsed})";

/// Runs `work`, and shows a spinner with `label` if that takes a while.
pub fn with_progress<R>(label: &'static str, work: impl FnOnce() -> R) -> R {
    run_watched(label, &Progress::default(), work)
}

/// Runs `open`, which opens a run. Shows a bar while it imports a file, and a spinner otherwise.
pub fn with_import_progress<R>(open: impl FnOnce(&Progress) -> R) -> R {
    let progress = Progress::default();
    run_watched("opening", &progress, || open(&progress))
}

fn run_watched<R>(label: &'static str, progress: &Progress, work: impl FnOnce() -> R) -> R {
    if !io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        // Dropping the sender, also in a panic, ends the spinner.
        let (_sender, receiver) = mpsc::channel();
        scope.spawn(move || draw_until_disconnected(label, progress, &receiver));
        work()
    })
}

fn draw_until_disconnected(label: &'static str, progress: &Progress, receiver: &Receiver<()>) {
    let bar = ProgressBar::new(BAR_STEPS).with_message(label);
    while receiver.recv_timeout(REDRAW_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let imported_part = progress.part();
        let template = if imported_part.is_some() { IMPORT_TEMPLATE } else { SPINNER_TEMPLATE };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
        bar.set_style(style);
        bar.set_position((BAR_STEPS as f32 * imported_part.unwrap_or(0.0)) as u64);
        bar.tick();
    }
    bar.finish_and_clear();
}
