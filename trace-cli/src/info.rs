//! `rtrace info`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;
use trace_analysis::Summary;
use trace_analysis::units::{count, duration};
use trace_core::TrackKind;
use trace_core::read::{Clock, Process, Run};
use trace_core::text::{printable, run_tag};

use crate::{args, output};

const TRACKS_SHOWN: usize = 40;

pub fn run(args: &args::Info) -> Result<()> {
    let run = args.run.open()?;
    let summary = output::with_progress("reading events", || trace_analysis::summary(&run));
    Ok(if args.json { print_json(&run, &summary) } else { print_text(&run, &summary) }?)
}

fn kind_label(kind: TrackKind) -> &'static str {
    if kind == TrackKind::Device { "device" } else { "thread" }
}

/// Each clock, with the first process on it.
fn clocks(run: &Run) -> impl Iterator<Item = (&Clock, &Process)> {
    let mut seen = 0;
    // Clocks are numbered in the order of their first processes.
    let is_first = move |process: &&Process| (process.clock == seen).then(|| seen += 1).is_some();
    run.processes().iter().filter(is_first).map(|process| (&run.clocks()[process.clock], process))
}

fn print_json(run: &Run, summary: &Summary) -> io::Result<()> {
    let clocks = clocks(run).map(|(clock, Process { meta, .. })| {
        json!({"rank": meta.rank, "host": meta.host, "offset_ns": clock.offset_ns, "drift_ppm": clock.drift_ppm, "error_ns": clock.error_ns})
    });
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
        "backward_messages": summary.backward_messages,
        "clock_error_ns": summary.clock_error_ns,
        "clocks": clocks.collect::<Vec<_>>(),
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

fn clocks_sentence(run: &Run, summary: &Summary) -> String {
    let all = run.clocks();
    let offset = all.iter().map(|clock| clock.offset_ns.unsigned_abs()).max().unwrap_or(0);
    let drift = all.iter().map(|clock| clock.drift_ppm.abs()).fold(0.0, f64::max);
    match (all.len(), summary.clock_error_ns) {
        (1, _) if run.processes().iter().any(|process| process.meta.is_imported()) => {
            "one, as the file has it".into()
        }
        (1, _) => "one, which all processes share exactly".into(),
        (clocks, None) => format!("{clocks}, not all of them aligned"),
        (clocks, Some(error)) => format!(
            "{clocks}, each within {} of the first after corrections of up to {} and {drift:.1} ppm; {} messages go backwards",
            duration(error),
            duration(offset),
            count(summary.backward_messages)
        ),
    }
}

fn print_text(run: &Run, summary: &Summary) -> io::Result<()> {
    let line = |label: &str, value: String| writeln!(io::stdout(), "{label:<10} {}", printable(&value));
    if let Some(first) = run.processes().first().filter(|first| !first.meta.command.is_empty()) {
        let words: Vec<String> = first.meta.command.iter().map(|word| output::quoted(word)).collect();
        line("Command", words.join(" "))?;
    }
    let hosts: BTreeSet<&str> = run.processes().iter().map(|process| process.meta.host.as_str()).collect();
    let others = if hosts.len() > 1 { format!(" and {} more", hosts.len() - 1) } else { String::new() };
    match run.processes().first().map(|first| &first.meta) {
        Some(meta) if !meta.is_imported() => {
            line("Run", format!("{} on {}{others}", run_tag(&meta.run), meta.host))?
        }
        Some(meta) if !meta.host.is_empty() => line("Host", format!("{}{others}", meta.host))?,
        _ => {}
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
    if summary.processes > 1 && !tables {
        line("Clocks", clocks_sentence(run, summary))?;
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
            let pid = if track.pid == 0 { String::new() } else { track.pid.to_string() };
            [track.rank.to_string(), pid, kind, count(track.spans), track.name.clone()]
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
