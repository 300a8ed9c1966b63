//! Findings at a glance: those of one kind make one card.

use trace_analysis::{Finding, RankedFinding, Ranks, Symptom, SymptomKind, WaitKind};

use crate::wording;

/// The findings of one kind.
pub struct Card<'a> {
    /// A name of a few words, such as "Late sender".
    pub name: &'static str,
    /// What is wrong, in one sentence.
    pub headline: String,
    /// The ranks to look at, such as "ranks 1-2" or "most on rank 3". In a run of one rank, that is no news.
    pub ranks: String,
    /// An estimate of how much shorter the run would be without the largest cause, if the kind has one. The gains of several
    /// causes do not add up.
    pub gain_ns: Option<u64>,
    /// The smaller gain if the work that is the cause cannot be dropped, but is shared evenly.
    pub balanced_gain_ns: Option<u64>,
    /// The findings, from the largest gain. There is at least one.
    pub findings: Vec<RankedFinding<'a>>,
}

/// The cards, in the order of [`RankedFinding::list`].
pub fn cards<'a>(findings: &'a [Finding], symptoms: &'a [Symptom]) -> Vec<Card<'a>> {
    let mut groups: Vec<Vec<RankedFinding>> = Vec::new();
    for finding in RankedFinding::list(findings, symptoms) {
        match groups.iter_mut().find(|group| name_of(group[0]) == name_of(finding)) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups.into_iter().map(Card::of).collect()
}

impl<'a> Card<'a> {
    fn of(mut findings: Vec<RankedFinding<'a>>) -> Self {
        // The small waits of a kind have no cause to name, so they come after those that have.
        findings.sort_by_key(|finding| finding.wait().is_none());
        let leader = findings[0];
        let waits = Vec::from_iter(findings.iter().filter_map(|finding| finding.wait()));
        let (headline, ranks) = match (leader, &waits[..]) {
            (RankedFinding::Other(symptom), _) => (first_sentence(leader), ranks_of_symptom(symptom)),
            (_, [_]) => (first_sentence(leader), ranks_of_waits(&waits)),
            (RankedFinding::Wait(first), _) if dominates(first, &waits) => {
                (first_sentence(leader), format!("mostly {}", ranks_of_waits(&[first])))
            }
            _ => (wording::merged_waits(&waits, &ranks_of_waits(&waits)), ranks_of_waits(&waits)),
        };
        let gain_ns = wording::has_gain(leader).then(|| leader.gain_ns());
        let balanced_gain_ns = leader.wait().and_then(|waits| waits.balanced_gain_ns);
        Self { name: name_of(leader), headline, ranks, gain_ns, balanced_gain_ns, findings }
    }
}

/// Whether `first` has over two thirds of the time that all of `waits` lose.
fn dominates(first: &Finding, waits: &[&Finding]) -> bool {
    let all_ns = waits.iter().fold(0, |sum: u64, finding| sum.saturating_add(finding.lost_ns));
    first.lost_ns / 2 > all_ns / 3
}

fn first_sentence(finding: RankedFinding) -> String {
    wording::finding_sentences(finding).swap_remove(0)
}

fn ranks_of_waits(waits: &[&Finding]) -> String {
    let named = wording::ranks(&waits.iter().map(|finding| finding.cause_rank).collect());
    match waits.iter().map(|finding| finding.other_cause_ranks).sum() {
        0 => named,
        others => format!("{named}, with {}", wording::counted(others as u64, "other")),
    }
}

fn ranks_of_symptom(symptom: &Symptom) -> String {
    let only = |rank: u32| wording::ranks(&Ranks::from_iter([rank]));
    match &symptom.kind {
        SymptomKind::Deadlock { ranks } => wording::ranks(ranks),
        SymptomKind::NoProcessor { binding: Some(binding), .. } if binding.is_crowded() => {
            wording::ranks(&binding.ranks)
        }
        SymptomKind::UnmatchedCommunication { suspect: Some(rank) } => only(*rank),
        SymptomKind::Io { is_funnelled: true, .. } | SymptomKind::UnevenWork { .. } => only(symptom.rank),
        _ => format!("most on rank {}", symptom.rank),
    }
}

fn name_of(finding: RankedFinding) -> &'static str {
    let symptom = match finding {
        RankedFinding::Wait(waits) => return name_of_waits(waits.kind),
        RankedFinding::Other(symptom) => symptom,
    };
    match symptom.kind {
        SymptomKind::SmallWaits(kind) => name_of_waits(kind),
        SymptomKind::Deadlock { .. } => "Deadlock",
        SymptomKind::Hang => "Hang",
        SymptomKind::NoProcessor { .. } => "Lack of processors",
        SymptomKind::Lock { .. } => "Contended lock",
        SymptomKind::Barrier { .. } => "Uneven threads",
        SymptomKind::OtherThreads { .. } => "Waiting for threads",
        SymptomKind::Io { is_flood: true, .. } => "Small reads and writes",
        SymptomKind::Io { is_funnelled: true, .. } => "I/O on one rank",
        SymptomKind::Io { .. } => "Slow I/O",
        SymptomKind::SmallMessages { .. } => "Small messages",
        SymptomKind::UnevenWork { .. } => "Uneven work",
        SymptomKind::Transfer => "Slow transfers",
        SymptomKind::ExposedTransfer => "Exposed transfers",
        SymptomKind::UnmatchedCommunication { .. } => "Long communication",
        SymptomKind::DataLoading => "Waiting for data",
        SymptomKind::Synchronising => "Synchronising hosts",
        SymptomKind::KernelGaps => "Gaps between kernels",
        SymptomKind::Serial => "Serial code",
        SymptomKind::Idle => "Idle threads",
        SymptomKind::Runtime => "Time in runtimes",
        SymptomKind::Tracer => "Cost of tracing",
        SymptomKind::Unexplained | SymptomKind::UnseenTraining => "Time not covered",
        SymptomKind::HotFunction(_) => "Hot function",
    }
}

fn name_of_waits(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::LateSender => "Late sender",
        WaitKind::LateReceiver => "Late receiver",
        WaitKind::Collective => "Late to collectives",
        WaitKind::OneSided => "Held one-sided calls",
        WaitKind::OpenMpBarrier => "Uneven OpenMP",
        WaitKind::OpenMpTasks => "Long OpenMP tasks",
        WaitKind::HostWaiting => "Waits for devices",
        WaitKind::DeviceStarved => "Starved device",
    }
}
