//! Findings and parallel efficiency.

use trace_analysis::{
    Activity, CauseState, Efficiency, Finding, Frame, RankedFinding, Symptom, SymptomKind, WaitKind,
};
use trace_core::text::brief;

use super::symptoms;
use super::training::{AVOID_SYNCHRONISING, because_of};
use crate::units::{duration, percent};

/// A sentence gives this many characters of a name.
const NAME_CHARS: usize = 100;

/// All that is to be said of a finding but its next step, as one paragraph.
pub fn finding(finding: RankedFinding) -> String {
    finding_sentences(finding).join(" ")
}

/// What is wrong, what it costs, and what ending it would be worth.
pub fn finding_sentences(finding: RankedFinding) -> Vec<String> {
    let mut sentences = match finding {
        RankedFinding::Wait(waits) => sentences_of_waits(waits),
        RankedFinding::Other(symptom) => symptoms::sentences(symptom),
    };
    let gain = duration(finding.gain_ns());
    if finding.wait().is_some() && finding.gain_ns() == 0 {
        sentences.push("Some rank is never held up by it, so ending this alone may gain nothing.".into());
    } else if let Some(balanced_ns) = finding.wait().and_then(|waits| waits.balanced_gain_ns) {
        let balanced = duration(balanced_ns);
        sentences.push(format!(
            "The run would be about {gain} shorter without that work, or {balanced} if all shared it."
        ));
    } else if matches!(finding, RankedFinding::Other(Symptom { kind: SymptomKind::NoProcessor { .. }, .. })) {
        sentences.push(format!("With a free core for each worker, the run would be about {gain} shorter."));
    } else if matches!(finding, RankedFinding::Other(Symptom { kind: SymptomKind::UnevenWork { .. }, .. })) {
        sentences.push(format!("If all shared that work, the run would be about {gain} shorter."));
    } else if has_gain(finding) {
        sentences.push(format!("Without it, the run would be about {gain} shorter."));
    }
    sentences
}

/// Whether a finding's gain is an estimate of anything.
pub fn has_gain(finding: RankedFinding) -> bool {
    let RankedFinding::Other(symptom) = finding else { return true };
    let is_unjudged = matches!(
        symptom.kind,
        SymptomKind::Unexplained
            | SymptomKind::UnseenTraining
            | SymptomKind::OtherThreads { .. }
            | SymptomKind::UnmatchedCommunication { .. }
    );
    !is_unjudged && !symptom.kind.comes_first()
}

/// One sentence for several findings of one kind. `ranks` names those that cause them: `ranks 1-2`.
pub fn merged_waits(findings: &[&Finding], ranks: &str) -> String {
    let first = findings[0];
    let have_one_cause = findings.iter().all(|finding| because(finding) == because(first));
    let because = if have_one_cause { because(first) } else { "" };
    format!("Each of {ranks} {}{because}.", what_the_cause_does(first.kind))
}

/// What to do about a finding. `typed_run` names the run as it would be typed in a shell.
pub fn next_step(finding: RankedFinding, typed_run: &str) -> String {
    let waits = match finding {
        RankedFinding::Wait(waits) => waits,
        RankedFinding::Other(symptom) => return symptoms::next_step(symptom, typed_run),
    };
    let rank = waits.cause_rank;
    match waits.cause_activity {
        Some(Activity::Synchronising) => return AVOID_SYNCHRONISING.into(),
        Some(Activity::Launches) => {
            return "Do less on the host in each step, or launch the kernels as a graph.".into();
        }
        Some(Activity::DataLoading) => {
            return format!("Look at the data, the disk and the DataLoader's workers of rank {rank}.");
        }
        Some(Activity::LateStart) => {
            return "Record more steps: the first may be late because the profiler starts.".into();
        }
        _ => {}
    }
    match (waits.kind, waits.cause_state, &waits.slow_host) {
        (WaitKind::OpenMpBarrier, ..) => {
            "Share that work more evenly among the threads, as with a dynamic schedule.".into()
        }
        (WaitKind::OpenMpTasks, ..) => "Split the longest tasks, or wait for them later.".into(),
        (WaitKind::HostWaiting, ..) => {
            "Give the host work to do meanwhile, or make the device's work faster.".into()
        }
        (WaitKind::DeviceStarved, ..) => {
            "Launch the device's work earlier, or prepare it while the last runs.".into()
        }
        _ if waits.takes_turns => "Synchronise less often, or even out the work of each step.".into(),
        (.., Some(host)) => format!("Try another host than {host}, before you move work."),
        (_, Some(CauseState::Io), _) => {
            format!("`rtrace profile {typed_run} --io --ranks {rank}` has its files.")
        }
        (_, Some(CauseState::Blocked), _) => format!(
            "Look there for sleep, a pipe or a lock; `rtrace profile {typed_run} --locks --ranks {rank}` has the locks."
        ),
        (_, Some(CauseState::Preempted), _) => {
            format!("Check the binding of rank {rank}, and what else runs on its core.")
        }
        (_, Some(CauseState::Computing) | None, _) => {
            format!("Move work off rank {rank}; `rtrace profile {typed_run} --tree` compares the ranks.")
        }
    }
}

/// Says who delays whom, by how much, and where the delay arises.
fn sentences_of_waits(finding: &Finding) -> Vec<String> {
    let who = match finding.other_cause_ranks {
        0 if finding.kind.is_within_teams() => format!("A thread of rank {}", finding.cause_rank),
        0 => format!("Rank {}", finding.cause_rank),
        others if finding.cause_activity.is_some() => format!("Each of {} ranks", others + 1),
        others => format!("Rank {}, and {others} more by turns,", finding.cause_rank),
    };
    let does = what_the_cause_does(finding.kind);
    let others_lose = match finding.kind {
        WaitKind::LateSender => "Receivers lose",
        WaitKind::LateReceiver => "Senders lose",
        WaitKind::Collective | WaitKind::OneSided => "The others lose",
        WaitKind::OpenMpBarrier | WaitKind::OpenMpTasks => "Threads lose",
        WaitKind::HostWaiting => "The host loses",
        WaitKind::DeviceStarved if finding.other_cause_ranks > 0 => "The devices lose",
        WaitKind::DeviceStarved => "The device loses",
    };
    let lost = duration(finding.lost_ns);
    let lost_share = whole_percent(finding.lost_ns, finding.available_ns);
    let whose = if finding.kind.is_within_teams() { "threads'" } else { "ranks'" };
    let waiting_share = whole_percent(finding.waiting_ns, finding.lost_ns);
    let preposition = if finding.kind == WaitKind::DeviceStarved { "before" } else { "in" };
    let waiting_place = end_of_path(&finding.waiting_path);
    let cause_share = whole_percent(finding.region_ns, finding.lost_ns);
    let cause_place = end_of_path(&finding.path);
    let because = because(finding);
    let mut sentences = vec![
        format!("{who} {does}{because}."),
        format!(
            "{others_lose} {lost} ({lost_share} of the {whose} time), {waiting_share} of it {preposition} {waiting_place}."
        ),
        format!("{cause_share} of the delay comes from {cause_place}."),
    ];
    if finding.hidden_ns > finding.lost_ns / 20 {
        sentences.insert(2, format!("They compute meanwhile for {} of it.", duration(finding.hidden_ns)));
    }
    sentences.extend(
        finding
            .cause_code
            .as_ref()
            .map(|code| format!("Its samples have the most extra time in {}.", symptoms::hot_code(code))),
    );
    sentences.extend(
        finding
            .slow_host
            .as_ref()
            .map(|host| format!("All ranks on {host} compute for longer, so that host may be slow.")),
    );
    sentences
}

fn what_the_cause_does(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::LateSender => "sends late",
        WaitKind::LateReceiver => "receives late",
        WaitKind::Collective => "comes late to collectives",
        WaitKind::OneSided => "holds up one-sided calls",
        WaitKind::OpenMpBarrier => "holds up OpenMP barriers",
        WaitKind::OpenMpTasks => "waits for long OpenMP tasks",
        WaitKind::HostWaiting => "waits for its device",
        WaitKind::DeviceStarved => "leaves a device without work",
    }
}

/// The end of a finding's first sentence, which says why its rank is late. It may be nothing.
fn because(finding: &Finding) -> &'static str {
    match finding.cause_state {
        Some(CauseState::Computing) => ", as it computes for longer than the others",
        Some(CauseState::Io) => ", as it spends longer on files than the others",
        Some(CauseState::Blocked) => ", as it sleeps or is blocked for longer than the others",
        Some(CauseState::Preempted) => ", as it lacks a processor for longer than the others",
        None if finding.kind == WaitKind::DeviceStarved => "",
        None if finding.takes_turns && finding.other_cause_ranks == 0 => {
            " in its turn, with no more to do than the others in all"
        }
        None => finding.cause_activity.map_or("", because_of),
    }
}

/// The three figures of parallel efficiency, as an equation.
pub fn efficiency(efficiency: &Efficiency) -> String {
    let parallel = percent(efficiency.parallel);
    let load_balance = percent(efficiency.load_balance);
    let communication = percent(efficiency.communication);
    format!(
        "Parallel efficiency {parallel} = load balance {load_balance} × communication efficiency {communication}"
    )
}

/// The last step of a path, and the one before it: `pack in solve`.
fn end_of_path(path: &[Frame]) -> String {
    let labels: Vec<_> = path.iter().rev().take(2).map(|frame| brief(&frame.label(), NAME_CHARS)).collect();
    labels.join(" in ")
}

fn whole_percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}
