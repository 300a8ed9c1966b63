//! Why a run was slow: its findings, waits, critical path and efficiency.

use trace_analysis::{
    Account, Accounting, Activity, Analysis, CauseState, Critical, Finding, PathWaits, RankedFinding,
};
use trace_core::read::Run;

use super::call_path::call_path_cell;
use super::training::training;
use crate::table::{Table, TableBuilder, Unit};
use crate::units::{percent, typed_time};
use crate::wording;

/// The whole analysis of `run` as one record. `typed_run` names the run as it would be typed in a shell.
pub fn analysis<'a>(run: &'a Run, analysis: &'a Analysis, typed_run: &'a str) -> Table<'a> {
    let mut record = TableBuilder::record(analysis);
    record.nested("findings", "Findings", findings(analysis, typed_run));
    record.nested("efficiency", "Efficiency", efficiency(analysis));
    record.nested("ranks", "Ranks", rank_times(analysis));
    record.nested("waits", "Waits", waits(analysis));
    record.column("critical_path_ns", "Critical path's length", Unit::Nanoseconds, Analysis::critical_ns);
    record.nested("critical_path", "Critical path", critical_path(run, analysis));
    record.column("workers", "Workers", Unit::Count, |analysis| analysis.accounting.workers);
    record.column("elapsed_ns", "Elapsed", Unit::Nanoseconds, |analysis| analysis.accounting.elapsed_ns);
    record.column("startup_ns", "Start-up", Unit::Nanoseconds, |analysis| analysis.accounting.startup_ns);
    record.nested("accounting", "Accounting", accounting(&analysis.accounting));
    record.nested("training", "Training", training(analysis.training.as_ref()));
    record.build()
}

/// A row for each account, in the order of [`Account::ALL`].
pub fn accounting(accounting: &Accounting) -> Table<'_> {
    let mut table = TableBuilder::of_items(Account::ALL);
    table.column("kind", "Kind", Unit::Text, |account| account.label());
    table.column("ns", "Time", Unit::Nanoseconds, |account| accounting.ns(account));
    table.derived("share", "Share", Unit::Share, |account| accounting.share(accounting.ns(account)));
    table.derived("words", "Went to", Unit::Text, |account| {
        wording::account(account, accounting.is_training).to_owned()
    });
    table.build().showing(&["ns", "share", "words"])
}

/// A row for each finding. `typed_run` names the run as it would be typed in a shell.
pub fn findings<'a>(analysis: &'a Analysis, typed_run: &'a str) -> Table<'a> {
    use RankedFinding::{Other, Wait};
    let mut table = TableBuilder::of_items(RankedFinding::list(&analysis.findings, &analysis.symptoms));
    table.column("kind", "Kind", Unit::Text, |finding| match finding {
        Wait(waits) => waits.kind.label(),
        Other(symptom) => symptom.kind.label(),
    });
    table.column("lost_ns", "Lost", Unit::Nanoseconds, |finding| match finding {
        Wait(waits) => waits.lost_ns,
        Other(symptom) => symptom.lost_ns,
    });
    table.column("share", "Share", Unit::Share, |finding| match finding {
        Wait(waits) => waits.share,
        Other(symptom) => symptom.share,
    });
    table.column("cause_rank", "Caused by", Unit::Rank, |finding| match finding {
        Wait(waits) => waits.cause_rank,
        Other(symptom) => symptom.rank,
    });
    table.column("region", "Region", Unit::Text, |finding| match finding {
        Wait(waits) => Some(&waits.region),
        Other(symptom) => symptom.kind.subject(),
    });
    table.column("region_ns", "Lost there", Unit::Nanoseconds, |finding| {
        finding.wait().map(|waits| waits.region_ns)
    });
    table.column("cause_path", "Caused in", Unit::CallPath, |finding| {
        call_path_cell(finding.wait().map_or(&[], |waits| &waits.path))
    });
    table.column("path", "In", Unit::CallPath, |finding| {
        call_path_cell(finding.wait().map_or(&[], |waits| &waits.waiting_path))
    });
    table
        .column("worst_rank", "Worst on", Unit::Rank, |finding| finding.wait().map(|waits| waits.worst.rank));
    table.column("worst_from_ns", "Worst from", Unit::Nanoseconds, |finding| {
        finding.wait().map(|waits| waits.worst.from)
    });
    table.column("worst_to_ns", "Worst to", Unit::Nanoseconds, |finding| {
        finding.wait().map(|waits| waits.worst.to)
    });
    table.column("view", "Command", Unit::Text, move |finding| {
        finding.wait().map(|waits| view_command(waits, typed_run))
    });
    table.column("text", "Finding", Unit::Text, wording::finding);
    table.column("cause_state", "Cause's state", Unit::Text, |finding| match finding {
        Wait(waits) => waits.cause_state.map(CauseState::label),
        Other(symptom) => symptom.kind.state().map(CauseState::label),
    });
    table.column("function", "Function", Unit::Text, |finding| finding.code().map(|code| &code.function));
    table.column("file", "File", Unit::Text, |finding| finding.code().map(|code| &code.file));
    table.column("line", "Line", Unit::Number, |finding| finding.code().map(|code| code.line));
    table.column("gain_ns", "Gain", Unit::Nanoseconds, RankedFinding::gain_ns);
    table.column("balanced_gain_ns", "Gain if shared", Unit::Nanoseconds, |finding| {
        finding.wait().and_then(|waits| waits.balanced_gain_ns)
    });
    table.column("next_step", "Next step", Unit::Text, move |finding| wording::next_step(finding, typed_run));
    table.column("cause_activity", "Cause in training", Unit::Text, |finding| {
        finding.wait().and_then(|waits| waits.cause_activity).map(Activity::label)
    });
    table.build()
}

/// The command that shows a finding's longest wait.
pub(crate) fn view_command(finding: &Finding, typed_run: &str) -> String {
    let evidence = finding.evidence();
    let from = typed_time(evidence.from.unwrap_or(0) as u64);
    let to = typed_time(evidence.to.unwrap_or(0) as u64);
    format!("rtrace view {typed_run} --from {from} --to {to} --ranks {}", evidence.ranks)
}

/// The run's efficiency as a record, which is empty for a run with one worker.
pub fn efficiency(analysis: &Analysis) -> Table<'_> {
    let mut record = TableBuilder::optional_record(analysis.efficiency.as_ref());
    record.column("workers", "Workers", Unit::Count, |figures| figures.workers);
    record.column("elapsed_ns", "Elapsed", Unit::Nanoseconds, |figures| figures.elapsed_ns);
    record.column("load_balance", "Load balance", Unit::Share, |figures| figures.load_balance);
    record.column("communication_efficiency", "Communication", Unit::Share, |figures| figures.communication);
    record.column("parallel_efficiency", "Parallel efficiency", Unit::Share, |figures| figures.parallel);
    record.build()
}

/// A row for each rank, with its part in the run's work and waits.
pub fn rank_times(analysis: &Analysis) -> Table<'_> {
    let mut table = TableBuilder::of_items(&analysis.ranks);
    table.column("rank", "Rank", Unit::Rank, |(&rank, _)| rank);
    table.column("useful_ns", "Useful", Unit::Nanoseconds, |(_, times)| times.useful_ns);
    table.column("waited_ns", "Waited", Unit::Nanoseconds, |(_, times)| times.waited_ns);
    table.column("caused_ns", "Caused", Unit::Nanoseconds, |(_, times)| times.caused_ns);
    table.column("critical_ns", "Critical", Unit::Nanoseconds, |(_, times)| times.critical_ns);
    table.build()
}

/// A row for each kind of wait, waiting call path and cause.
pub fn waits(analysis: &Analysis) -> Table<'_> {
    let path = |index: usize| call_path_cell(&analysis.paths.frames(index));

    let mut table = TableBuilder::of_slice(&analysis.charges);
    table.column("kind", "Wait", Unit::Text, |charge| charge.kind.label());
    table.column("lost_ns", "Lost", Unit::Nanoseconds, |charge| charge.lost_ns);
    table.column("path", "In", Unit::CallPath, move |charge| path(charge.path));
    table.column("cause_rank", "Caused by", Unit::Rank, |charge| charge.cause_rank);
    table.column("cause_path", "Caused in", Unit::CallPath, move |charge| path(charge.cause_path));
    table.build()
}

/// A row for each kind of wait and waiting call path, summed over their causes.
pub fn waits_by_path(analysis: &Analysis) -> Table<'_> {
    let mut table = TableBuilder::of_items(analysis.waits_by_path());
    table.column("lost_ns", "Lost", Unit::Nanoseconds, |waits| waits.lost_ns);
    table.derived("wait", "Wait", Unit::Text, |waits| waits.kind.label().replace('_', " "));
    table.derived("main_cause", "Caused most by", Unit::Text, main_cause);
    table.column("path", "In", Unit::CallPath, |waits| call_path_cell(&analysis.paths.frames(waits.path)));
    table.build()
}

fn main_cause(waits: PathWaits) -> String {
    let share = waits.main_cause_ns as f64 / waits.lost_ns as f64;
    format!("rank {} ({})", waits.main_cause_rank, percent(share))
}

/// A row for each track and call path that the critical path goes through.
pub fn critical_path<'a>(run: &'a Run, analysis: &'a Analysis) -> Table<'a> {
    let whole_ns = analysis.critical_ns();
    let rank = |part: &Critical| {
        let (process, _) = run.track(part.track);
        process.meta.rank
    };
    let track_name = |part: &Critical| {
        let (_, track) = run.track(part.track);
        &track.meta.name
    };

    let mut table = TableBuilder::of_slice(&analysis.critical_path);
    table.column("time_ns", "Time", Unit::Nanoseconds, |part| part.ns);
    table.derived("share", "Share", Unit::Share, move |part| part.ns as f64 / whole_ns as f64);
    table.column("rank", "Rank", Unit::Rank, rank);
    table.column("track", "Track", Unit::Text, track_name);
    table.column("path", "In", Unit::CallPath, |part| call_path_cell(&analysis.paths.frames(part.path)));
    table.build()
}
