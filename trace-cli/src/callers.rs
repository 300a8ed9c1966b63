//! `rtrace profile --callers`.

use std::io::{self, Write};

use serde_json::json;
use trace_analysis::Caller;
use trace_analysis::units::{count, duration};

use crate::output;

/// How many places a plain profile shows after its regions.
pub const BRIEFLY: usize = 10;

pub fn print_json(callers: &[Caller]) -> io::Result<()> {
    let callers = callers.iter().map(|Caller { region, function, file, line, calls, total_ns }| {
        json!({"name": region, "function": function, "file": file, "line": line, "calls": calls, "total_ns": total_ns})
    });
    output::json(&json!({"callers": callers.collect::<Vec<_>>()}))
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
    if shown < callers.len() {
        let more = count((callers.len() - shown) as u64);
        writeln!(io::stdout(), "and {more} more places, which --callers --top 0 shows")?;
    }
    Ok(())
}
