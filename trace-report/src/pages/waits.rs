//! Why a run was slow.

use trace_analysis::{Account, Accounting, Analysis, RankedFinding, Training};
use trace_core::read::Run;

use crate::page::{Block, Page, RowLimit};
use crate::table::Direction;
use crate::units::{count, duration};
use crate::{tables, wording};

/// The page opens with no more findings than this, unless all rows are asked for.
const FINDINGS_SHOWN: usize = 5;

/// What the page of an analysis needs to know of the command that asked for it.
#[derive(Clone, Copy)]
pub struct AnalysisPageOptions<'a> {
    /// The run, as it would be typed in a shell.
    pub typed_run: &'a str,
    /// How many rows each table shows.
    pub limit: RowLimit,
}

/// The accounting, the findings, the efficiency, any training summary, the waits and the critical path.
pub fn analysis<'a>(run: &'a Run, analysis: &'a Analysis, options: AnalysisPageOptions) -> Page<'a> {
    let mut page = Page::default();
    add_accounting(&mut page, &analysis.accounting);
    let findings = RankedFinding::list(&analysis.findings, &analysis.symptoms);
    add_findings(&mut page, &findings, options);
    if findings.is_empty() {
        page.line(wording::without_findings(&analysis.accounting));
        page.end_paragraph();
    }
    if let Some(efficiency) = &analysis.efficiency {
        page.line(wording::efficiency(efficiency));
        page.end_paragraph();
    }

    if let Some(training) = &analysis.training {
        add_training(&mut page, training, options.limit);
    }
    let waits = tables::waits_by_path(analysis);
    if !waits.is_empty() {
        page.top_rows(waits, options.limit, "places");
        page.end_paragraph();
    }

    if analysis.critical_path.is_empty() {
        return page;
    }
    let length = duration(analysis.critical_ns());
    page.line(format!("The critical path, the chain of work that sets the run's length, takes {length}:"));
    page.top_rows(tables::critical_path(run, analysis), options.limit, "places");
    page
}

/// What an analysis has not counted.
pub fn analysis_notes(run: &Run, analysis: &Analysis) -> Vec<String> {
    let mut notes = Vec::new();
    if analysis.unexplained_receives > 0 {
        let receives = count(analysis.unexplained_receives);
        notes.push(format!(
            "warning: {receives} receives have no send before them, and their waits are not counted"
        ));
    }
    if let Some(training) = analysis.training.as_ref().filter(|training| training.mismatched_collectives > 0)
    {
        let collectives = count(training.mismatched_collectives);
        notes.push(format!(
            "warning: the ranks' parts of {collectives} collectives do not fit together, and their waits are not counted; \
             the files may be of different steps or groups"
        ));
    }
    let mut collectives = analysis.training.iter().flat_map(|training| &training.collectives);
    if collectives.any(|collectives| collectives.group.is_empty()) {
        notes.push("the trace names no groups, so its collectives are taken to be among all ranks".into());
    }
    if run.processes().iter().any(|process| !process.finished && !process.communicators.is_empty()) {
        notes.push("some calls may not have returned; `rtrace stuck` says what they wait for".into());
    }
    notes
}

/// Adds each rank's figures, each step's straggler, and the collectives.
pub(crate) fn add_training<'a>(page: &mut Page<'a>, training: &'a Training, limit: RowLimit) {
    let steps = training.steps.chunk_by(|a, b| a.step == b.step).count() as u64;
    page.line(match steps {
        0 => "Training, from each rank's first work to its last:".into(),
        1 => "Training, in 1 step:".into(),
        _ => format!("Training, in {} steps, which --csv=steps lists:", count(steps)),
    });
    let ranks = tables::step_times(&training.ranks);
    let has_too_many = limit.shown_of(ranks.len()) < ranks.len();
    let ranks = if has_too_many { ranks.sorted_by("caused_wait_ns", Direction::Descending) } else { ranks };
    page.top_rows(ranks, limit, "ranks");
    page.end_paragraph();
    if let [overall, by_step @ ..] = &training.stragglers[..] {
        page.line(wording::straggler(overall));
        if by_step.len() > 1 {
            page.top_rows(
                tables::stragglers(by_step).sorted_by("all_wait_ns", Direction::Descending),
                limit,
                "steps",
            );
        }
        page.end_paragraph();
    }
    if !training.collectives.is_empty() {
        page.top_rows(tables::collectives(&training.collectives), limit, "rows");
        page.end_paragraph();
    }
}

fn add_findings(page: &mut Page, findings: &[RankedFinding], options: AnalysisPageOptions) {
    let shown = options.limit.capped_at(FINDINGS_SHOWN).shown_of(findings.len());
    for (number, &finding) in (1..).zip(&findings[..shown]) {
        page.push(Block::Numbered { number, lines: finding_lines(finding, options.typed_run) });
        page.end_paragraph();
    }
    if shown < findings.len() {
        page.note_left_out(findings.len() - shown, "findings");
        page.end_paragraph();
    }
}

/// A line for each sentence of a finding, one with the command that shows its longest wait, and one with the next step.
fn finding_lines(finding: RankedFinding, typed_run: &str) -> Vec<String> {
    let mut lines = wording::finding_sentences(finding);
    if let Some(waits) = finding.wait() {
        let length = duration(waits.worst.lost_ns);
        let command = tables::view_command(waits, typed_run);
        lines.push(format!("The worst is {length} on rank {}: {command}", waits.worst.rank));
    }
    lines.push(wording::next_step(finding, typed_run));
    lines
}

/// Adds the accounts that have any time, from the largest.
fn add_accounting<'a>(page: &mut Page<'a>, accounting: &'a Accounting) {
    if accounting.total_ns() == 0 {
        return;
    }
    page.line(wording::accounting_headline(accounting));
    let rows = (0..Account::ALL.len()).filter(|&row| accounting.ns(Account::ALL[row]) > 0);
    page.push(Block::Table(
        tables::accounting(accounting).with_rows(rows).sorted_by("ns", Direction::Descending),
    ));
    page.end_paragraph();
}
