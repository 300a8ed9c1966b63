//! `rtrace info`.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;
use trace_analysis::Summary;
use trace_analysis::units::{count, duration};
use trace_core::TrackKind;
use trace_core::read::Run;
use trace_core::text::{printable, run_tag};

use crate::{args, output};

const TRACKS_SHOWN: usize = 40;

pub fn run(args: &args::Info) -> Result<()> {
    let run = args.run.open()?;
    let summary = output::with_progress("reading events", || trace_analysis::summary(&run));
    Ok(if args.json { print_json(&summary) } else { print_text(&run, &summary) }?)
}

fn kind_label(kind: TrackKind) -> &'static str {
    if kind == TrackKind::Device { "device" } else { "thread" }
}

fn print_json(summary: &Summary) -> io::Result<()> {
    let tracks = summary.tracks.iter().map(|track| {
        json!({"rank": track.rank, "pid": track.pid, "kind": kind_label(track.kind), "name": track.name, "spans": track.spans})
    });
    output::json(&json!({
        "processes": summary.processes,
        "events": summary.events,
        "spans": summary.spans,
        "unfinished": summary.unfinished,
        "messages": summary.messages,
        "message_bytes": summary.message_bytes,
        "unmatched_messages": summary.unmatched_messages,
        "dropped": summary.dropped,
        "throttled": summary.throttled,
        "stalls": summary.stalls,
        "stall_ns": summary.stall_ns,
        "duration_ns": summary.duration_ns,
        "complete": summary.complete,
        "warnings": summary.warnings,
        "tracks": tracks.collect::<Vec<_>>(),
    }))
}

fn print_text(run: &Run, summary: &Summary) -> io::Result<()> {
    let line = |label: &str, value: String| writeln!(io::stdout(), "{label:<10} {}", printable(&value));
    if let Some(first) = run.processes().first().filter(|first| !first.meta.command.is_empty()) {
        let words: Vec<String> = first.meta.command.iter().map(|word| output::quoted(word)).collect();
        line("Command", words.join(" "))?;
        line("Run", format!("{} on {}", run_tag(&first.meta.run), first.meta.host))?;
    }
    line("Duration", duration(summary.duration_ns as u64))?;
    line("Processes", count(summary.processes as u64))?;
    let tables = run.processes().iter().any(|process| process.table_ns.is_some());
    line("Events", count(summary.events) + if tables { " (a time table has only totals)" } else { "" })?;
    line("Spans", format!("{} finished, {} unfinished", count(summary.spans), count(summary.unfinished)))?;
    if summary.messages + summary.unmatched_messages > 0 {
        let [sent, bytes, unmatched] =
            [summary.messages, summary.message_bytes, summary.unmatched_messages].map(count);
        line("Messages", format!("{sent} sent, {bytes} bytes, {unmatched} unmatched"))?;
    }
    if summary.stalls > 0 {
        line(
            "Stalls",
            format!(
                "{}, in which rtrace held threads up for {}",
                count(summary.stalls),
                duration(summary.stall_ns)
            ),
        )?;
    }
    line("Complete", if summary.complete { "yes" } else { "no" }.into())?;
    summary.warnings.iter().try_for_each(|warning| line("Warning", warning.clone()))?;
    writeln!(io::stdout())?;
    let rows: Vec<_> = (summary.tracks.iter().take(TRACKS_SHOWN))
        .map(|track| {
            let kind = kind_label(track.kind).into();
            [track.rank.to_string(), track.pid.to_string(), kind, count(track.spans), track.name.clone()]
        })
        .collect();
    output::table(["Rank", "Pid", "Kind", "Spans", "Track"], &rows)?;
    if summary.tracks.len() > TRACKS_SHOWN {
        writeln!(
            io::stdout(),
            "and {} more tracks, which --json lists",
            count((summary.tracks.len() - TRACKS_SHOWN) as u64)
        )?;
    }
    Ok(())
}
