//! Who waits for whom, as a graph that is small enough to draw at any number of ranks.
//!
//! Ranks that wait in the same calls, and are waited for in the same, are one node.

use std::collections::{BTreeMap, BTreeSet};

use trace_analysis::{Ranks, Stuck};
use trace_report::wording;

/// A graph has at most so many nodes. The last but the causes then stands for all the rest.
const MAX_NODES: usize = 7;

/// What a node has to do with the hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The node is in a deadlock.
    InCycle,
    Waiting,
    /// The node is waited for, and itself waits for no one.
    Cause,
}

#[derive(Debug, PartialEq)]
pub struct Node {
    pub title: String,
    /// The call in which the node waits, or nothing.
    pub call: String,
    pub part: Part,
    pub ranks: Ranks,
}

#[derive(Debug, Default, PartialEq)]
pub struct WaitGraph {
    /// From left to right: the cycles in their order, the others that wait, and then the causes.
    pub nodes: Vec<Node>,
    /// The index of a node that waits, and that of one which it waits for.
    pub edges: BTreeSet<(usize, usize)>,
}

/// A rank, or a named thread of one.
type Member = (u32, Option<String>);

/// Some members that wait in one call for some others.
struct Wait {
    waiting: Vec<Member>,
    call: String,
    awaited: Vec<Member>,
}

/// The indexes of the waits that a member is in, and of those that are for it.
type Signature = (Vec<usize>, Vec<usize>);

/// The members that have one signature.
struct Class {
    part: Part,
    /// The first place that any of the members has in the cycles.
    place: usize,
    members: Vec<Member>,
    call: String,
}

impl WaitGraph {
    pub fn of(stuck: &Stuck) -> Self {
        let waits = waits_of(stuck);
        let mut classes = classes_of(&waits, &cycle_members(stuck));
        merge_surplus(&mut classes);
        let mut node_of = BTreeMap::new();
        for (index, class) in classes.iter().enumerate() {
            node_of.extend(class.members.iter().map(|member| (member, index)));
        }
        let mut edges = BTreeSet::new();
        for wait in &waits {
            let nodes_of =
                |members: &[Member]| BTreeSet::from_iter(members.iter().map(|member| node_of[member]));
            let awaited = nodes_of(&wait.awaited);
            for from in nodes_of(&wait.waiting) {
                edges.extend(awaited.iter().map(|&to| (from, to)));
            }
        }
        Self { nodes: classes.iter().map(Class::to_node).collect(), edges }
    }
}

fn waits_of(stuck: &Stuck) -> Vec<Wait> {
    let members = |ranks: &[u32]| Vec::from_iter(ranks.iter().map(|&rank| (rank, None)));
    let mut waits = Vec::new();
    for blocked in &stuck.waits {
        waits.push(Wait {
            waiting: members(&blocked.ranks),
            call: blocked.call.name.clone(),
            awaited: members(&blocked.awaited),
        });
    }
    for wait in stuck.group_waits.iter().filter(|wait| wait.has_cause() && wait.has_world_ranks) {
        let absent = wait.absent.iter().map(|absent| &absent.members);
        let awaited =
            absent.chain(wait.substitutes.iter().map(|other| &other.ranks)).flat_map(|ranks| members(ranks));
        waits.push(Wait {
            waiting: members(&wait.callers),
            call: wait.operation.clone(),
            awaited: awaited.collect(),
        });
    }
    for blocked in stuck.threads.iter().filter(|blocked| blocked.holder.is_some()) {
        waits.push(Wait {
            waiting: vec![(blocked.rank, Some(blocked.thread.clone()))],
            call: blocked.call.clone(),
            awaited: vec![(blocked.rank, blocked.holder.clone())],
        });
    }
    waits
}

/// The place of each member that is in a deadlock, counted through all cycles.
fn cycle_members(stuck: &Stuck) -> BTreeMap<Member, usize> {
    let ranks = stuck.cycles.iter().chain(&stuck.possible_cycles).flatten().map(|&rank| (rank, None));
    let threads = stuck.thread_cycles.iter().flatten().filter_map(|&index| stuck.threads.get(index));
    ranks.chain(threads.map(|blocked| (blocked.rank, Some(blocked.thread.clone())))).zip(0..).collect()
}

/// The classes, from left to right.
fn classes_of(waits: &[Wait], cycle_members: &BTreeMap<Member, usize>) -> Vec<Class> {
    let mut signatures = BTreeMap::<&Member, Signature>::new();
    for (index, wait) in waits.iter().enumerate() {
        for member in &wait.waiting {
            signatures.entry(member).or_default().0.push(index);
        }
        for member in &wait.awaited {
            signatures.entry(member).or_default().1.push(index);
        }
    }
    let mut by_signature = BTreeMap::<Signature, Vec<Member>>::new();
    for (member, signature) in signatures {
        by_signature.entry(signature).or_default().push(member.clone());
    }
    let mut classes = Vec::new();
    for ((own_waits, _), members) in by_signature {
        let place = members.iter().filter_map(|member| cycle_members.get(member)).min();
        let part = match (place, own_waits.is_empty()) {
            (Some(_), _) => Part::InCycle,
            (None, false) => Part::Waiting,
            (None, true) => Part::Cause,
        };
        let call = own_waits.first().map(|&index| waits[index].call.clone()).unwrap_or_default();
        classes.push(Class { part, place: place.copied().unwrap_or(0), members, call });
    }
    classes.sort_by(|one, other| {
        (one.part, one.place, &one.members[0]).cmp(&(other.part, other.place, &other.members[0]))
    });
    classes
}

/// Leaves at most [`MAX_NODES`] classes. The causes keep two of those, or more if the others need fewer.
fn merge_surplus(classes: &mut Vec<Class>) {
    let mut causes = classes.split_off(classes.partition_point(|class| class.part != Part::Cause));
    merge_last(&mut causes, MAX_NODES.saturating_sub(classes.len()).max(2));
    merge_last(classes, MAX_NODES - causes.len());
    classes.append(&mut causes);
}

/// Merges the last of `classes` into one, so that there are at most `most`.
fn merge_last(classes: &mut Vec<Class>, most: usize) {
    if classes.len() <= most {
        return;
    }
    let surplus = classes.split_off(most);
    let last = &mut classes[most - 1];
    for mut class in surplus {
        last.members.append(&mut class.members);
        if class.call != last.call {
            last.call = "several calls".into();
        }
    }
}

impl Class {
    fn to_node(&self) -> Node {
        let ranks = Ranks::from_iter(self.members.iter().map(|&(rank, _)| rank));
        let title = match &self.members[..] {
            [(_, Some(thread))] => thread.clone(),
            members if members.iter().all(|(_, thread)| thread.is_some()) => {
                format!("{} threads", members.len())
            }
            _ => wording::ranks(&ranks),
        };
        Node { title, call: self.call.clone(), part: self.part, ranks }
    }
}

#[cfg(test)]
mod tests {
    use trace_analysis::{AwaitedAction, Blocked, Frame, RegionKind};

    use super::*;

    fn blocked(ranks: impl IntoIterator<Item = u32>, awaited: u32) -> Blocked {
        Blocked {
            ranks: ranks.into_iter().collect(),
            call: Frame { name: "MPI_Recv".into(), caller: None, kind: RegionKind::Host },
            awaited: vec![awaited],
            any: false,
            action: AwaitedAction::ActOnWindow,
        }
    }

    fn titles(graph: &WaitGraph) -> Vec<&str> {
        graph.nodes.iter().map(|node| node.title.as_str()).collect()
    }

    #[test]
    fn ranks_that_wait_alike_are_one_node_and_the_cause_comes_last() {
        let graph = WaitGraph::of(&Stuck { waits: vec![blocked(1..4096, 0)], ..Stuck::default() });
        assert_eq!(titles(&graph), ["ranks 1-4095", "rank 0"]);
        assert_eq!(graph.edges, BTreeSet::from([(0, 1)]));
        assert_eq!(graph.nodes[1].part, Part::Cause);
    }

    #[test]
    fn a_long_cycle_is_drawn_in_its_order_and_stays_closed() {
        let cycle = Vec::from_iter([0].into_iter().chain((1..1000).rev()));
        let waits = (0..1000).map(|rank| blocked([rank], (rank + 999) % 1000)).collect();
        let graph = WaitGraph::of(&Stuck { waits, cycles: vec![cycle], ..Stuck::default() });
        assert_eq!(
            titles(&graph),
            ["rank 0", "rank 999", "rank 998", "rank 997", "rank 996", "rank 995", "ranks 1-994"]
        );
        let around = (0..7).map(|node| (node, (node + 1) % 7));
        assert_eq!(graph.edges, around.chain([(6, 6)]).collect());
    }
}
