//! `rtrace profile --callers`.

use std::io;

use serde_json::json;
use trace_analysis::Caller;
use trace_analysis::units::{count, duration};

use crate::args::Format;
use crate::{output, records};

/// How many places a plain profile shows after its regions.
pub const BRIEFLY: usize = 10;

pub fn print(callers: &[Caller], top: usize, format: &Format) -> io::Result<()> {
    let rows = callers.iter().map(|Caller { region, function, file, line, calls, total_ns }| {
        json!({"name": region, "function": function, "file": file, "line": line, "calls": calls, "total_ns": total_ns})
    });
    match format {
        Format { json: true, .. } => output::json(&json!({"callers": rows.collect::<Vec<_>>()})),
        Format { csv: true, .. } => records::csv(rows),
        _ => print_table(callers, top),
    }
}

/// Prints the first `top` places, or all if that is 0.
pub fn print_table(callers: &[Caller], top: usize) -> io::Result<()> {
    let shown = if top == 0 { callers.len() } else { top.min(callers.len()) };
    let row = |caller: &Caller| {
        let file = caller.file.rsplit('/').next().unwrap_or_default();
        let place = if caller.line > 0 { format!(" ({file}:{})", caller.line) } else { String::new() };
        [
            duration(caller.total_ns),
            count(caller.calls),
            caller.region.clone(),
            caller.function.clone() + &place,
        ]
    };
    output::table(
        ["Time", "Calls", "Call", "Called from"],
        &callers[..shown].iter().map(row).collect::<Vec<_>>(),
    )?;
    output::more(callers.len() - shown, "places", "--callers --top 0")
}
