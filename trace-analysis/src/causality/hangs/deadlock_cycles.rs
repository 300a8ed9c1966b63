//! Deadlock cycles among ranks that wait for each other.
//!
//! The wait-for graph has a node for each rank and for each need, so a collective of thousands has only as many edges
//! as members. A node waits for all of its targets or for any one of them, which makes it an AND-OR graph.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::waiting::RankNeeds;

#[derive(Clone, Default)]
struct WaitNode {
    targets: Vec<usize>,
    /// Whether one target is enough. Otherwise the node waits for all.
    is_freed_by_any: bool,
}

/// The deadlock cycles among these ranks, each from its lowest rank. There is one if there is any, and no two meet.
pub fn find(waiting: &BTreeMap<u32, RankNeeds>) -> Vec<Vec<u32>> {
    // The ranks that wait come first, then one node for all other ranks, then the needs.
    let ranks: Vec<u32> = waiting.keys().copied().collect();
    let other_ranks = ranks.len();
    let mut graph = vec![WaitNode::default(); other_ranks + 1];
    let mut nodes_by_need = BTreeMap::new();
    for (index, rank_needs) in waiting.values().enumerate() {
        graph[index].is_freed_by_any = rank_needs.is_freed_by_any;
        for need in &rank_needs.needs {
            let node = *nodes_by_need.entry(Rc::as_ptr(need)).or_insert_with(|| {
                let targets = need.ranks.iter().map(|rank| ranks.binary_search(rank).unwrap_or(other_ranks));
                graph.push(WaitNode { targets: targets.collect(), is_freed_by_any: need.is_met_by_any });
                graph.len() - 1
            });
            graph[index].targets.push(node);
        }
    }
    let ranks_of =
        |cycle: Vec<usize>| cycle.into_iter().filter_map(|node| ranks.get(node).copied()).collect();
    cycles(&graph).into_iter().map(ranks_of).collect()
}

/// The cycles among some threads, each of which waits for the one with this index, or for none of them.
pub fn among_threads(awaited: impl Iterator<Item = Option<usize>>) -> Vec<Vec<usize>> {
    let node =
        |target: Option<usize>| WaitNode { targets: target.into_iter().collect(), is_freed_by_any: false };
    cycles(&Vec::from_iter(awaited.map(node)))
}

/// For each node, whether it would still wait if all that wait for nothing went on and did their part.
fn deadlocked_nodes(graph: &[WaitNode]) -> Vec<bool> {
    let mut outstanding = Vec::new();
    let mut waiters = vec![Vec::new(); graph.len()];
    for (index, node) in graph.iter().enumerate() {
        outstanding.push(if node.is_freed_by_any { node.targets.len().min(1) } else { node.targets.len() });
        for &target in &node.targets {
            waiters[target].push(index);
        }
    }
    let mut freed: Vec<usize> = (0..graph.len()).filter(|&node| outstanding[node] == 0).collect();
    while let Some(node) = freed.pop() {
        for &waiter in &waiters[node] {
            if outstanding[waiter] == 1 {
                freed.push(waiter);
            }
            outstanding[waiter] = outstanding[waiter].saturating_sub(1);
        }
    }
    outstanding.into_iter().map(|count| count > 0).collect()
}

/// The cycles that nothing can break, each from its lowest node.
fn cycles(graph: &[WaitNode]) -> Vec<Vec<usize>> {
    let is_deadlocked = deadlocked_nodes(graph);
    let mut is_seen = vec![false; graph.len()];
    let mut cycles = Vec::new();
    for start in (0..graph.len()).filter(|&node| is_deadlocked[node]) {
        let mut walk = Vec::new();
        let mut node = start;
        while !is_seen[node] {
            is_seen[node] = true;
            walk.push(node);
            // A deadlocked node always has a deadlocked target.
            node = graph[node].targets.iter().copied().find(|&target| is_deadlocked[target]).unwrap_or(node);
        }
        // The walk has closed a cycle, unless it has run into an earlier walk.
        if let Some(first) = walk.iter().position(|&earlier| earlier == node) {
            let mut cycle = walk.split_off(first);
            let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
            cycle.rotate_left(lowest);
            cycles.push(cycle);
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_out_breaks_a_cycle_only_if_any_target_will_do() {
        let graph = |is_freed_by_any| {
            let all = |targets: &[usize]| WaitNode { targets: targets.into(), is_freed_by_any: false };
            [all(&[3]), all(&[2]), WaitNode { targets: vec![4, 3], is_freed_by_any }, all(&[1]), all(&[])]
        };
        assert_eq!(cycles(&graph(false)), [[1, 2, 3]]);
        assert!(cycles(&graph(true)).is_empty());
    }
}
