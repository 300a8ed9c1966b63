//! What a run holds, and whether it is whole.

use std::collections::{BTreeMap, BTreeSet};

use trace_analysis::health::SamplingSummary;
use trace_analysis::{Ranks, Summary, TrackSummary};
use trace_core::meta::Exit;
use trace_core::read::problem::Problem;
use trace_core::read::{Process, Run};
use trace_core::text::{brief, quoted, run_tag, signal_name};

use crate::page::{Block, Page};
use crate::units::{count, duration, yes_or_no};
use crate::{tables, wording};

const TRACKS_SHOWN: usize = 40;

/// A list of ranks is cut after so many characters.
const LONGEST_RANK_LIST: usize = 60;

/// Where a run comes from, what it holds, how it ended, and its first few tracks.
pub fn summary<'a>(run: &Run, summary: &'a Summary) -> Page<'a> {
    let mut page = Page::default();
    add_origin(&mut page, run);
    add_contents(&mut page, run, summary);
    add_sampling(&mut page, &summary.sampling);
    if run.processes().iter().any(|process| process.exit.is_some()) {
        page.fact("Exits", exits_in_words(run));
    }
    page.fact("Complete", yes_or_no(summary.complete));
    add_warnings(&mut page, run, summary);
    page.end_paragraph();

    add_tracks(&mut page, &summary.tracks);
    page
}

/// Adds the first few tracks that are not dormant.
fn add_tracks<'a>(page: &mut Page<'a>, tracks: &'a [TrackSummary]) {
    let is_dormant = |row: usize| tracks[row].sampled.is_some_and(|thread| thread.is_dormant);
    let awake = tables::tracks(tracks).with_rows((0..tracks.len()).filter(|&row| !is_dormant(row)));
    let mut left_out = Vec::new();
    if awake.len() > TRACKS_SHOWN {
        left_out.push(wording::counted((awake.len() - TRACKS_SHOWN) as u64, "more track"));
    }
    if awake.len() < tracks.len() {
        left_out.push(wording::counted((tracks.len() - awake.len()) as u64, "thread") + " that only slept");
    }
    page.push(Block::Table(awake.truncated(TRACKS_SHOWN)));
    if !left_out.is_empty() {
        page.line(format!("and {}, which --json lists", left_out.join(" and ")));
    }
}

/// Adds the samples, the threads' states and the helpers, if the run was sampled.
fn add_sampling(page: &mut Page, sampling: &SamplingSummary) {
    if let Some(rate_hz) = sampling.period_ns.and_then(wording::rate_hz) {
        let samples = count(sampling.samples);
        let cut = count(sampling.cut_stacks);
        let lost = count(sampling.lost_samples);
        page.fact(
            "Samples",
            format!("{samples} at {} Hz; {cut} with a cut stack, {lost} lost", count(rate_hz)),
        );

        let running = duration(sampling.states.running_ns);
        let kernel = duration(sampling.kernel_ns);
        let preempted = duration(sampling.states.preempted_ns);
        page.fact("CPU", format!("{running} running, ~{kernel} of it in the kernel; {preempted} preempted"));
    }
    if !sampling.helpers.is_empty() {
        page.fact("Helpers", wording::helpers(&sampling.helpers));
    }
}

/// The outcome of verifying every byte of `run`. `summary` should not list the `damage` again.
pub fn verification(run: &Run, summary: &Summary, damage: &[Problem]) -> Page<'static> {
    let mut page = Page::default();
    page.fact("Processes", count(summary.processes as u64));
    page.fact("Events", count(summary.events));
    if summary.sampling.period_ns.is_some() {
        page.fact("Samples", count(summary.sampling.samples));
    }
    page.fact("Sound", yes_or_no(damage.is_empty()));
    page.fact("Complete", yes_or_no(summary.complete));
    for problem in damage {
        page.fact("Damage", problem.to_string());
    }
    add_warnings(&mut page, run, summary);
    page
}

fn add_warnings(page: &mut Page, run: &Run, summary: &Summary) {
    for warning in wording::warnings(run, summary) {
        page.fact("Warning", warning);
    }
}

/// Adds the command that was recorded, and where it ran.
fn add_origin(page: &mut Page, run: &Run) {
    let Some(first) = run.processes().first() else { return };
    let meta = &first.meta;
    if !meta.command.is_empty() {
        let words: Vec<String> = meta.command.iter().map(|word| quoted(word)).collect();
        page.fact("Command", words.join(" "));
    }
    let hosts: BTreeSet<&str> = run.processes().iter().map(|process| process.meta.host.as_str()).collect();
    let other_hosts = if hosts.len() > 1 { format!(" and {} more", hosts.len() - 1) } else { String::new() };
    if !meta.is_imported() {
        page.fact("Run", format!("{} on {}{other_hosts}", run_tag(&meta.run), meta.host));
    } else if !meta.host.is_empty() {
        page.fact("Host", format!("{}{other_hosts}", meta.host));
    }
}

/// Adds the run's length, and how much it holds of each thing.
fn add_contents(page: &mut Page, run: &Run, summary: &Summary) {
    page.fact("Duration", duration(summary.duration_ns as u64));
    page.fact("Processes", count(summary.processes as u64));

    let has_time_table = run.processes().iter().any(|process| process.table_ns.is_some());
    let remark = if has_time_table { " (a time table has only totals)" } else { "" };
    page.fact("Events", count(summary.events) + remark);
    page.fact(
        "Spans",
        format!("{} finished, {} unfinished", count(summary.spans), count(summary.unfinished)),
    );

    if summary.messages + summary.unmatched_messages > 0 {
        let sent = count(summary.messages);
        let bytes = count(summary.message_bytes);
        let unmatched = count(summary.unmatched_messages);
        page.fact("Messages", format!("{sent} sent, {bytes} bytes, {unmatched} unmatched"));
    }
    if summary.collective_bytes > 0 {
        page.fact("Collective", format!("{} bytes given", count(summary.collective_bytes)));
    }
    if summary.one_sided_bytes > 0 {
        page.fact("One-sided", format!("{} bytes", count(summary.one_sided_bytes)));
    }
    if summary.processes > 1 && !has_time_table {
        page.fact("Clocks", clocks_in_words(run, summary));
    }
    if summary.stalls > 0 {
        let stalls = count(summary.stalls);
        let length = duration(summary.stall_ns);
        page.fact("Stalls", format!("{stalls}, in which rtrace held threads up for {length}"));
    }
}

fn clocks_in_words(run: &Run, summary: &Summary) -> String {
    let clocks = run.clocks();
    if clocks.len() == 1 {
        let is_imported = run.processes().iter().any(|process| process.meta.is_imported());
        let words =
            if is_imported { "one, as the file has it" } else { "one, which all processes share exactly" };
        return words.into();
    }
    let Some(error_ns) = summary.clock_error_ns else {
        return format!("{}, not all of them aligned", clocks.len());
    };
    let largest_offset_ns = clocks.iter().map(|clock| clock.offset_ns.unsigned_abs()).max().unwrap_or(0);
    let largest_drift_ppm = clocks.iter().map(|clock| clock.drift_ppm.abs()).fold(0.0, f64::max);
    format!(
        "{}, each within {} of the first after corrections of up to {} and {largest_drift_ppm:.1} ppm; \
         {} messages go backwards",
        clocks.len(),
        duration(error_ns),
        duration(largest_offset_ns),
        count(summary.backward_messages)
    )
}

/// Each way in which processes ended. If there are several, each comes with its ranks.
fn exits_in_words(run: &Run) -> String {
    let mut ranks_by_ending: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
    for process in run.processes() {
        ranks_by_ending.entry(ending_in_words(process)).or_default().insert(process.meta.rank);
    }
    let is_unanimous = ranks_by_ending.len() == 1;
    let mut clauses = Vec::new();
    for (ending, ranks) in ranks_by_ending {
        if is_unanimous {
            clauses.push(ending);
        } else {
            let ranks = wording::ranks(&Ranks::from_iter(ranks));
            clauses.push(format!("{ending} in {}", brief(&ranks, LONGEST_RANK_LIST)));
        }
    }
    clauses.join("; ")
}

fn ending_in_words(process: &Process) -> String {
    match process.exit {
        Some(Exit { signal: 0, status, .. }) => format!("status {status}"),
        Some(Exit { signal, .. }) => signal_name(signal),
        None if process.running => "still running".into(),
        None => "unknown".into(),
    }
}
