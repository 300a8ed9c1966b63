//! Where all thread time went, the time in each region, and the places from which MPI is called.

use trace_analysis::{Caller, FunctionProfile, ThreadTime, TimeKind};

use super::functions::{add_dominant_helpers, add_hottest};
use crate::page::{Block, Page, RowLimit};
use crate::table::{Direction, Table};
use crate::{tables, wording};

/// A profile ends with no more call sites than this, unless all rows are asked for.
const CALLERS_AFTER_REGIONS: usize = 10;

/// All thread time by kind, the hottest functions, the top of `regions`, and then the first few `callers`.
///
/// `regions` is a [`tables::regions_with_shares`] in any order.
pub fn profile<'a>(
    time: &'a ThreadTime,
    sampled: &'a FunctionProfile,
    regions: Table<'a>,
    callers: &'a [Caller],
    limit: RowLimit,
) -> Page<'a> {
    let mut page = Page::default();
    let opens_with_helpers = add_dominant_helpers(&mut page, sampled, limit);
    add_time_by_kind(&mut page, time);
    page.lines(wording::preemption_in_calls(time, sampled));
    if !opens_with_helpers {
        page.lines(wording::busy_helpers(sampled));
    }
    if sampled.is_sampled() {
        page.end_paragraph();
        add_hottest(&mut page, sampled, time, limit);
    }
    if !regions.is_empty() {
        page.end_paragraph();
        page.top_rows(regions, limit, "regions");
    }
    if !callers.is_empty() {
        page.end_paragraph();
        page.lines(time.has_let_go.then(|| "In the last stretch that is kept:".to_owned()));
        add_callers(&mut page, callers, limit.capped_at(CALLERS_AFTER_REGIONS));
    }
    page
}

/// The places from which MPI is called, and then their call paths if the trace has those.
pub fn callers(callers: &[Caller], limit: RowLimit) -> Page<'_> {
    let mut page = Page::default();
    add_callers(&mut page, callers, limit);
    let has_paths = callers.iter().flat_map(|caller| &caller.paths).any(|path| path.sites.len() > 1);
    if has_paths {
        page.end_paragraph();
        page.top_rows(tables::caller_paths(callers), limit, "paths");
    }
    page
}

fn add_callers<'a>(page: &mut Page<'a>, callers: &'a [Caller], limit: RowLimit) {
    let shown = limit.shown_of(callers.len());
    page.push(Block::Table(tables::callers(&callers[..shown])));
    page.note_left_out_with_flags(callers.len() - shown, "places", "--callers --top 0");
}

fn add_time_by_kind<'a>(page: &mut Page<'a>, time: &'a ThreadTime) {
    if time.total_ns() == 0 {
        page.line("No thread has any time here.");
        return;
    }
    page.line(wording::all_thread_time(time));
    let occurring = (0..TimeKind::ALL.len()).filter(|&row| time.awake_ns_of(TimeKind::ALL[row]) > 0);
    page.push(Block::Table(
        tables::time_by_kind(time).with_rows(occurring).sorted_by("awake_ns", Direction::Descending),
    ));
    page.lines(wording::further_profiles(time));
    page.lines(wording::dormant_threads(time));
    page.lines(wording::unseen_time(time));
}
