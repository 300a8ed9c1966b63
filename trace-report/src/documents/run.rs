//! The report of one run.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;

use trace_analysis::base::is_only_watched;
use trace_analysis::health;
use trace_analysis::{
    Account, Accounting, Analysis, Caller, DeviceSummary, FileUse, FlatProfile, FunctionProfile, LockProfile,
    Stuck, Summary,
};
use trace_core::RunNs;
use trace_core::read::Run;

use super::accounts;
use super::findings::{finding_cards, findings_section};
use super::profiles::{self, TOP_ROWS};
use crate::document::{Document, FindingCard, KeyFigure, Part, PlainTimeline, Section, Tone, Verdict};
use crate::page::{Block, Page, RowLimit};
use crate::table::Direction;
use crate::units::{count, duration, percent};
use crate::wording::counted;
use crate::{pages, tables, wording};

/// How many rows the tables of waits and of the critical path show.
const WAIT_ROWS: RowLimit = RowLimit::Top(6);
/// How many problems of one kind are named.
const PROBLEMS_OF_A_KIND: usize = 2;
/// A run is in a bad way if its workers lose more than this share of their time.
const BAD_LOSS: f64 = 0.5;

/// The results of the analyses of one whole run.
#[allow(missing_docs, reason = "each field is the result of the analysis of its name")]
pub struct RunResults {
    pub summary: Summary,
    pub analysis: Analysis,
    pub flat: FlatProfile,
    pub functions: FunctionProfile,
    pub callers: Vec<Caller>,
    pub files: Vec<FileUse>,
    pub locks: LockProfile,
    pub devices: Vec<DeviceSummary>,
    /// Where the job stands, if the job may have hung.
    pub stuck: Option<Stuck>,
    /// The present on the run's axis, if the run is going on.
    pub now: Option<RunNs>,
}

/// A picture of a run's timeline.
pub enum Timeline {
    /// The viewer's picture.
    Drawn {
        /// The PNG file.
        png: Vec<u8>,
        /// How many tracks did not wholly fit.
        hidden_tracks: usize,
    },
    /// The picture that needs no viewer.
    Plain(PlainTimeline),
}

/// The report of `run`. `typed_run` names the run as it would be typed in a shell.
pub fn run<'a>(run: &'a Run, results: &'a RunResults, timeline: Timeline, typed_run: &str) -> Document<'a> {
    let RunResults { summary, analysis, flat, .. } = results;
    let cards = finding_cards(analysis, typed_run);
    let verdict = verdict(run, results, &cards);
    let sections = [
        hang(run, results, typed_run),
        accounting(analysis),
        Some(timeline_section(timeline, typed_run)),
        findings_section(cards, "Findings", typed_run),
        training(analysis, typed_run),
        Some(profiles::code(flat, &results.functions, typed_run)),
        waits(run, analysis, typed_run),
        profiles::mpi(flat, &results.callers, summary, typed_run),
        profiles::io(flat, &results.files, typed_run),
        profiles::locks(&results.locks, typed_run),
        profiles::devices(&results.devices, typed_run),
        Some(origin(run, summary, typed_run)),
    ];
    Document {
        kind: "Performance report",
        title: program_name(run).unwrap_or(last_component(typed_run)).into(),
        subtitles: subtitles(run, typed_run),
        verdict,
        key_figures: key_figures(analysis),
        warnings: warnings(run, summary, analysis),
        sections: sections.into_iter().flatten().collect(),
    }
}

/// The file name of the program that was recorded, if the trace has it.
pub(super) fn program_name(run: &Run) -> Option<&str> {
    command(run).first().map(|program| wording::file_name(program))
}

/// The last name in the path `typed_run`, if it is one plain path. Otherwise, all of it.
pub(super) fn last_component(typed_run: &str) -> &str {
    if typed_run.contains([' ', '\'']) {
        typed_run
    } else {
        wording::file_name(typed_run.trim_end_matches('/'))
    }
}

/// The command of the first process that has events of its own. A script may have started that process.
pub(super) fn command(run: &Run) -> &[String] {
    let processes = run.processes();
    let main = processes.iter().find(|process| process.has_own_events()).or(processes.first());
    main.map_or(&[], |process| &process.meta.command)
}

/// The warnings of `rtrace info`, and the notes of `rtrace analyze`.
///
/// Every rank may have the same problem, so only the first few of a kind are named. They would crowd out all others.
pub(super) fn warnings(run: &Run, summary: &Summary, analysis: &Analysis) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut counts_by_kind = HashMap::new();
    let mut left_out = 0;
    // The first warnings are those of the problems, in their order.
    for (index, warning) in wording::warnings(run, summary).into_iter().enumerate() {
        if let Some(problem) = summary.problems.get(index) {
            let count = counts_by_kind.entry(discriminant(&problem.kind)).or_insert(0);
            *count += 1;
            if *count > PROBLEMS_OF_A_KIND {
                left_out += 1;
                continue;
            }
        }
        warnings.push(warning);
    }
    if left_out > 0 {
        warnings
            .push(format!("`rtrace info` lists {} of the kinds above", counted(left_out, "more warning")));
    }
    for note in pages::analysis_notes(run, analysis) {
        warnings.push(note.trim_start_matches("warning: ").into());
    }
    warnings
}

fn subtitles(run: &Run, typed_run: &str) -> Vec<String> {
    let ranks: BTreeSet<u32> = run.processes().iter().map(|process| process.meta.rank).collect();
    let mut hosts: BTreeSet<&str> =
        run.processes().iter().map(|process| process.meta.host.as_str()).collect();
    hosts.remove("");
    let mut subtitles = Vec::new();
    if program_name(run).is_some() || last_component(typed_run) != typed_run {
        subtitles.push(typed_run.into());
    }
    subtitles.push(counted(ranks.len() as u64, "rank"));
    if !hosts.is_empty() {
        subtitles.push(counted(hosts.len() as u64, "host"));
    }
    subtitles.push(format!("{} in all", duration(run.duration().max(0) as u64)));
    subtitles
}

/// A deadlock, a crash or another cause of a hang, or else the first finding, or else that there is none.
fn verdict(run: &Run, results: &RunResults, cards: &[FindingCard]) -> Verdict {
    let causes = results.stuck.as_ref().map(wording::verdicts).unwrap_or_default();
    let is_deadlock = results.stuck.as_ref().is_some_and(|stuck| !stuck.cycles.is_empty());
    let crash = health::crash(run).filter(|_| !is_deadlock).and_then(|death| wording::crash(run, &death));
    if let Some(headline) = crash.or(causes.into_iter().next()) {
        let details = vec!["The job had not finished. The figures below include its last waits.".into()];
        return Verdict { tone: Tone::Bad, headline, details };
    }
    let accounting = &results.analysis.accounting;
    let mut tone = tone_of(accounting);
    let mut details = Vec::new();
    if let Some(state) = wording::job_state(run) {
        details.push(format!("{state} The figures may be of a part of its work."));
        if tone == Tone::Good {
            tone = Tone::Fair;
        }
    }
    let Some(first) = cards.first() else {
        return Verdict { tone, headline: wording::without_findings(accounting), details };
    };
    details.extend(first.details.iter().cloned());
    Verdict { tone, headline: first.headline.clone(), details }
}

fn tone_of(accounting: &Accounting) -> Tone {
    if accounting.share(accounting.lost_ns()) > BAD_LOSS {
        Tone::Bad
    } else if accounting.is_well() && accounting.total_ns() > 0 {
        Tone::Good
    } else {
        Tone::Fair
    }
}

fn key_figures(analysis: &Analysis) -> Vec<KeyFigure> {
    let accounting = &analysis.accounting;
    if accounting.total_ns() == 0 {
        return Vec::new();
    }
    let startup = match accounting.startup_ns {
        0 => String::new(),
        ns => format!("after {} of start-up", duration(ns)),
    };
    let useful = accounting.share(accounting.ns(Account::Useful));
    let whose = format!("of the time of {}", counted(accounting.workers as u64, "worker"));
    let mut figures = vec![
        KeyFigure { label: "Elapsed", value: duration(accounting.elapsed_ns), remark: startup },
        KeyFigure { label: "Useful work", value: percent(useful), remark: whose },
    ];
    if analysis.symptoms.iter().any(|symptom| symptom.kind.comes_first()) {
        // The efficiency of a job that hangs says only how soon it was killed.
        let value = percent(accounting.share(accounting.ns(Account::Unfinished)));
        figures.push(KeyFigure {
            label: "In calls that never returned",
            value,
            remark: "of that time".into(),
        });
    } else if let Some(efficiency) = &analysis.efficiency {
        let mut add = |label, share, remark: &str| {
            figures.push(KeyFigure { label, value: percent(share), remark: remark.into() });
        };
        add("Parallel efficiency", efficiency.parallel, "the next two, multiplied");
        add("Load balance", efficiency.load_balance, "mean over busiest");
        add("Communication", efficiency.communication, "busiest over elapsed");
    }
    figures
}

/// What `rtrace stuck` says, if the job may have hung.
fn hang<'a>(run: &Run, results: &'a RunResults, typed_run: &str) -> Option<Section<'a>> {
    let stuck = results.stuck.as_ref()?;
    let mut caveat = None;
    if is_only_watched(run) && stuck.threads.is_empty() {
        caveat = Some(wording::waits_are_unknown(typed_run));
    }
    let page = pages::stuck(stuck, results.now, caveat, TOP_ROWS);
    let parts = vec![Part::Page(page), Part::Command(format!("rtrace stuck {typed_run}"))];
    Some(Section { id: "stuck", title: "Where the job stands", parts })
}

fn accounting(analysis: &Analysis) -> Option<Section<'_>> {
    let accounting = &analysis.accounting;
    if accounting.total_ns() == 0 {
        return None;
    }
    let mut parts = vec![Part::Text(wording::accounting_headline(accounting))];
    parts.extend(accounts::bar_and_table(accounting));
    Some(Section { id: "accounting", title: "Where the time went", parts })
}

fn timeline_section<'a>(timeline: Timeline, typed_run: &str) -> Section<'a> {
    let mut parts = Vec::new();
    match timeline {
        Timeline::Drawn { png, hidden_tracks } => {
            parts.push(Part::Png(png));
            if hidden_tracks > 0 {
                let tracks = count(hidden_tracks as u64);
                parts.push(Part::Text(format!("Tracks that the picture cuts off or leaves out: {tracks}.")));
            }
        }
        Timeline::Plain(plain) if plain.rows.is_empty() => {
            parts.push(Part::Text("No track has any time to draw.".into()));
        }
        Timeline::Plain(plain) => {
            let text = format!(
                "A cell is {} wide, and shows what one of its row's tracks does at one instant. Any start-up is left out.",
                duration(plain.column_ns)
            );
            parts.push(Part::PlainTimeline(plain));
            parts.push(Part::Text(text));
        }
    }
    parts.push(Part::Command(format!("rtrace view {typed_run}")));
    Section { id: "timeline", title: "Timeline", parts }
}

fn training<'a>(analysis: &'a Analysis, typed_run: &str) -> Option<Section<'a>> {
    let mut page = Page::default();
    pages::add_training(&mut page, analysis.training.as_ref()?, TOP_ROWS);
    let parts = vec![Part::Page(page), Part::Command(format!("rtrace analyze {typed_run}"))];
    Some(Section { id: "training", title: "Training", parts })
}

/// The waits by place and by rank, and the critical path.
fn waits<'a>(run: &'a Run, analysis: &'a Analysis, typed_run: &str) -> Option<Section<'a>> {
    let top_of = |table, plural| {
        let mut page = Page::default();
        page.top_rows(table, WAIT_ROWS, plural);
        Part::Page(page)
    };
    let waits = tables::waits_by_path(analysis);
    if waits.is_empty() {
        return None;
    }
    let mut parts = vec![top_of(waits, "places")];
    if analysis.ranks.len() > 1 {
        let ranks = tables::rank_times(analysis).sorted_by("caused_ns", Direction::Descending);
        let shown = TOP_ROWS.shown_of(ranks.len());
        let mut page = Page::default();
        page.push(Block::Table(ranks.truncated(shown)));
        page.note_left_out_with_flags(analysis.ranks.len() - shown, "ranks", "--csv=ranks");
        parts.push(Part::Heading("The ranks that cause most waiting"));
        parts.push(Part::Page(page));
    }
    if !analysis.critical_path.is_empty() {
        let length = duration(analysis.critical_ns());
        parts.push(Part::Heading("The critical path"));
        parts.push(Part::Text(format!("The chain of work that sets the run's length takes {length}.")));
        parts.push(top_of(tables::critical_path(run, analysis), "places"));
    }
    parts.push(Part::Command(format!("rtrace analyze {typed_run}")));
    Some(Section { id: "waits", title: "Waits", parts })
}

/// The facts of `rtrace info`, but for its warnings.
fn origin<'a>(run: &Run, summary: &Summary, typed_run: &str) -> Section<'a> {
    let mut facts = Page::default();
    for block in pages::summary(run, summary).blocks() {
        if let Block::Fact { label, value } = block
            && *label != "Warning"
        {
            facts.fact(label, value);
        }
    }
    let parts = vec![Part::Page(facts), Part::Command(format!("rtrace info {typed_run}"))];
    Section { id: "run", title: "The run", parts }
}
