//! The sampled time in each function and on each source line.

use trace_analysis::{FunctionProfile, ThreadTime};

use crate::page::{Block, Page, RowLimit};
use crate::{tables, wording};

/// A whole profile shows no more functions than this, unless all rows are asked for.
const MOST_IN_PROFILE: usize = 15;
/// A whole profile shows this many functions even if their samples are too few.
const FEWEST_IN_PROFILE: usize = 5;

/// The functions alone. `time` is of the same scope.
pub fn functions<'a>(profile: &'a FunctionProfile, time: &ThreadTime, limit: RowLimit) -> Page<'a> {
    let mut page = opening(profile, time, limit);
    if !profile.functions.is_empty() {
        page.top_rows(tables::functions(profile, time.awake_ns()), limit, "functions");
        page.lines(wording::cut_stacks(profile));
    }
    page
}

/// The lines that were running in any sample. `time` is of the same scope.
pub fn lines<'a>(profile: &'a FunctionProfile, time: &ThreadTime, limit: RowLimit) -> Page<'a> {
    let mut page = opening(profile, time, limit);
    let running = profile.lines.iter().take_while(|line| line.self_ns > 0).count();
    if running > 0 {
        page.top_rows(tables::lines(profile, time.awake_ns()).truncated(running), limit, "lines");
        page.lines(wording::missing_lines(profile));
    }
    page
}

/// Why JSON or CSV has no functions and no lines, if the run was not sampled.
pub fn functions_notes(profile: &FunctionProfile) -> Vec<String> {
    if profile.is_sampled() { Vec::new() } else { vec![wording::sampling_basis(profile)] }
}

/// Adds the helpers by program if they are most of the job, as in a script of small tools. Returns whether it has.
pub(super) fn add_dominant_helpers<'a>(
    page: &mut Page<'a>,
    profile: &'a FunctionProfile,
    limit: RowLimit,
) -> bool {
    let Some(sentence) = wording::helpers_dominate(profile) else { return false };
    page.line(sentence);
    let programs = tables::helpers(&profile.helpers).showing(&["running_ns", "processes", "program"]);
    page.top_rows(programs, limit.capped_at(MOST_IN_PROFILE), "programs");
    page.end_paragraph();
    true
}

fn opening<'a>(profile: &'a FunctionProfile, time: &ThreadTime, limit: RowLimit) -> Page<'a> {
    let mut page = Page::default();
    add_dominant_helpers(&mut page, profile, limit);
    if profile.is_sampled() {
        page.line(wording::all_thread_time(time));
        page.lines(wording::dormant_threads(time));
    }
    page.line(wording::sampling_basis(profile));
    page
}

/// Adds the hottest functions, as a part of a whole profile.
pub(super) fn add_hottest<'a>(
    page: &mut Page<'a>,
    profile: &'a FunctionProfile,
    time: &ThreadTime,
    limit: RowLimit,
) {
    page.line(wording::sampling_basis(profile));
    let rows = &profile.functions;
    if rows.is_empty() {
        return;
    }
    let reliable = rows.iter().take_while(|row| !profile.has_too_few_samples(row.self_ns)).count();
    let running = rows.iter().take_while(|row| row.self_ns > 0).count();
    let worth_showing = reliable.clamp(FEWEST_IN_PROFILE, MOST_IN_PROFILE).min(running.max(1));
    let shown = limit.capped_at(worth_showing).shown_of(rows.len());
    page.push(Block::Table(tables::functions(profile, time.awake_ns()).truncated(shown)));
    page.note_left_out_with_flags(rows.len() - shown, "functions", "--functions --top 0");
    page.lines(wording::cut_stacks(profile));
}
