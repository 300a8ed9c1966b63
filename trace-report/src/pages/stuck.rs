//! Where the ranks of a hung job are, and who waits for whom.

use trace_analysis::Stuck;
use trace_core::RunNs;

use crate::page::{Page, RowLimit};
use crate::{tables, wording};

/// The causes, the waits and the call stacks. `now` is the present on the run's axis, if the run is going on.
///
/// `caveat` says why the trace cannot tell who waits, if it cannot.
pub fn stuck(stuck: &Stuck, now: Option<RunNs>, caveat: Option<String>, limit: RowLimit) -> Page<'_> {
    let mut page = Page::default();
    let verdicts = wording::verdicts(stuck);
    let has_other_news =
        !stuck.threads.is_empty() || !stuck.group_waits.is_empty() || !stuck.kernels.is_empty();
    if verdicts.is_empty() && (!has_other_news || !stuck.waits.is_empty()) {
        page.line(caveat.unwrap_or_else(|| wording::verdict_without_cause(stuck).into()));
        page.end_paragraph();
    }
    add_sentences(&mut page, verdicts, limit, "causes");
    add_sentences(&mut page, stuck.waits.iter().map(wording::blocked).collect(), limit, "waits");
    let without_cause = stuck.group_waits.iter().filter(|wait| !wait.has_cause());
    add_sentences(&mut page, without_cause.map(wording::group_wait).collect(), limit, "collectives");
    add_sentences(&mut page, wording::unfinished_kernels(&stuck.kernels), limit, "kernels");
    let is_in_verdict = |index: &usize| stuck.thread_cycles.iter().any(|cycle| cycle.contains(index));
    let other_threads = (0..stuck.threads.len()).filter(|index| !is_in_verdict(index));
    let sentences = other_threads.map(|index| wording::blocked_thread(&stuck.threads[index])).collect();
    add_sentences(&mut page, sentences, limit, "threads");
    page.top_rows(tables::stack_groups(&stuck.groups, now), limit, "stacks");
    page
}

/// Adds a paragraph of the first few sentences, if there are any.
fn add_sentences(page: &mut Page, sentences: Vec<String>, limit: RowLimit, plural: &str) {
    if sentences.is_empty() {
        return;
    }
    let shown = limit.shown_of(sentences.len());
    let left_out = sentences.len() - shown;
    for sentence in sentences.into_iter().take(shown) {
        page.line(sentence);
    }
    page.note_left_out(left_out, plural);
    page.end_paragraph();
}
