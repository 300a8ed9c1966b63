//! Finding where a call into a runtime came from, without the search passing for the program's own time.

use trace_writer::adapter::{self, Guest};

use super::cache::with_modules;
use super::modules::CodeLocation;

/// The name of the span that shows a slow search.
pub const READING_SYMBOLS: &str = "rtrace: reading symbols";
/// A search that takes longer than this gets a span.
const WORTH_SHOWING_NS: u64 = 100_000;

/// What `describe` makes of the location of the call that returns to `return_address`.
#[cold]
pub fn locate_call<R>(return_address: u64, describe: impl FnOnce(&Guest, CodeLocation) -> R) -> Option<R> {
    showing_stall(|guest| {
        // The return address may be on the next line, or in the next function.
        let within_call = return_address.saturating_sub(1);
        let location = with_modules(guest, |modules| modules.locate(within_call))?;
        Some(describe(guest, location))
    })
}

/// Runs a search as a guest, and records a span for it if it is slow.
#[cold]
pub fn showing_stall<R>(search: impl FnOnce(&Guest) -> Option<R>) -> Option<R> {
    adapter::expect_past();
    let start_ticks = adapter::ticks();
    let start_ns = adapter::monotonic_ns();
    let found = adapter::as_guest(search);
    if start_ticks != 0 && adapter::monotonic_ns() - start_ns > WORTH_SHOWING_NS {
        let stall = adapter::tracer_region(READING_SYMBOLS);
        adapter::start_at(stall, start_ticks);
        stall.end();
    }
    found.flatten()
}
