//! The waits that cost most, in sentences.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_core::text::brief;

use super::lanes::Charges;
use super::{Finding, WaitKind};
use crate::paths::{Frame, Node, ROOT};
use crate::profile::add;
use crate::steps::Atlas;
use crate::units::duration;

/// A kind's waits that no single rank causes enough of are a finding at so many times the threshold.
const SCATTERED: f64 = 5.0;
/// A sentence gives this many characters of a name.
const NAME_LENGTH: usize = 100;

/// Time by path.
type Shares = BTreeMap<Node, u64>;

/// Some waits of one kind.
#[derive(Default)]
struct Group {
    lost_ns: u64,
    waiting: Shares,
    causing: Shares,
}

impl Group {
    fn add(&mut self, waiting: Node, causing: Node, ns: u64) {
        add(&mut self.lost_ns, ns);
        add(self.waiting.entry(waiting).or_default(), ns);
        add(self.causing.entry(causing).or_default(), ns);
    }
}

/// The path that best stands for `shares`, with the time on and under it: the heaviest at the top, and then
/// any child that has more than half.
fn main_path(atlas: &Atlas, shares: &Shares) -> (Node, u64) {
    let (mut sums, mut heaviest) = (shares.clone(), BTreeMap::<Node, (u64, Node)>::new());
    let outside = sums.remove(&ROOT).unwrap_or(0);
    // A child's number is higher than its parent's.
    while let Some((node, ns)) = sums.pop_last().filter(|&(node, _)| node != ROOT) {
        let parent = atlas.shown_parent(node);
        add(sums.entry(parent).or_default(), ns);
        let best = heaviest.entry(parent).or_default();
        *best = (*best).max((ns, node));
    }
    let mut at = heaviest.get(&ROOT).copied().filter(|top| top.0 >= outside).unwrap_or((outside, ROOT));
    while let Some(&child) = heaviest.get(&at.1).filter(|child| at.1 != ROOT && child.0 > at.0 / 2) {
        at = child;
    }
    (at.1, at.0)
}

/// The last step of a path, and the one before it.
fn place(path: &[Frame]) -> String {
    let labels: Vec<_> = path.iter().rev().take(2).map(|frame| brief(&frame.label(), NAME_LENGTH)).collect();
    labels.join(" in ")
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `cause` is the rank that causes most of the group, and `others` how many more cause any.
fn finding(
    atlas: &Atlas,
    charges: &Charges,
    kind: WaitKind,
    (cause_rank, others): (u32, usize),
    group: &Group,
    whole: u64,
) -> Finding {
    let Group { lost_ns, ref waiting, ref causing } = *group;
    let (node, region_ns) = main_path(atlas, causing);
    let path = atlas.frames_of(node);
    let (&waiter, &waiter_ns) = waiting.iter().max_by_key(|(_, ns)| **ns).unwrap_or((&ROOT, &0));
    let waiting_path = atlas.frames_of(waiter);

    let who = match others {
        0 => format!("Rank {cause_rank}"),
        _ => format!("Rank {cause_rank}, and {others} more by turns,"),
    };
    let (what, losers, base) = match kind {
        WaitKind::LateSender => ("sends late", "Receivers lose", "ranks'"),
        WaitKind::LateReceiver => ("receives late", "Senders lose", "ranks'"),
        WaitKind::Collective => ("comes late to collectives", "The others lose", "ranks'"),
        WaitKind::OpenMpBarrier => ("holds up OpenMP barriers", "Threads lose", "threads'"),
        WaitKind::HostWaiting => ("waits for its device", "The host loses", "ranks'"),
        WaitKind::DeviceStarved => ("leaves a device without work", "The device loses", "ranks'"),
    };
    let text = format!(
        "{who} {what}. {losers} {} ({} of the {base} time), {} of it {} {}. {} of the delay comes from {}.",
        duration(lost_ns),
        percent(lost_ns, whole),
        percent(waiter_ns, lost_ns),
        if kind == WaitKind::DeviceStarved { "before" } else { "in" },
        place(&waiting_path),
        percent(region_ns, lost_ns),
        place(&path),
    );
    let region = path.last().map(|frame| frame.name.clone()).unwrap_or_default();
    let worst = charges.worst.get(&(kind, cause_rank)).copied().unwrap_or_default();
    Finding {
        kind,
        lost_ns,
        share: lost_ns as f64 / whole.max(1) as f64,
        cause_rank,
        region,
        path,
        region_ns,
        waiting_path,
        worst,
        text,
    }
}

/// The findings, costliest first. `times` gives, for a kind, the least that is a finding and the time of which
/// it is a share.
pub fn of(atlas: &Atlas, charges: &Charges, times: impl Fn(WaitKind) -> (f64, u64)) -> Vec<Finding> {
    let mut groups = BTreeMap::<WaitKind, BTreeMap<u32, Group>>::new();
    for (&(kind, waiting, rank, causing), &ns) in &charges.lost {
        groups.entry(kind).or_default().entry(rank).or_default().add(waiting, causing, ns);
    }
    let mut findings = Vec::new();
    for (kind, ranks) in groups {
        let ((least, whole), mut rest) = (times(kind), Group::default());
        let (large, small): (BTreeMap<_, _>, BTreeMap<_, _>) =
            ranks.into_iter().partition(|(_, group)| group.lost_ns as f64 >= least);
        findings.extend(
            large.iter().map(|(&rank, group)| finding(atlas, charges, kind, (rank, 0), group, whole)),
        );
        for (&(_, waiting, _, causing), &ns) in
            charges.lost.iter().filter(|(key, _)| key.0 == kind && small.contains_key(&key.2))
        {
            rest.add(waiting, causing, ns);
        }
        if let Some((&rank, _)) = small.iter().min_by_key(|(_, group)| Reverse(group.lost_ns))
            && rest.lost_ns as f64 >= SCATTERED * least
        {
            findings.push(finding(atlas, charges, kind, (rank, small.len() - 1), &rest, whole));
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.lost_ns));
    findings
}
