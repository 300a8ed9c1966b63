//! Cycles among ranks that wait for each other.
//!
//! The graph has a node for each rank and for each thing that ranks lack, so a collective of thousands
//! has as many edges as members.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::blocked::Lack;

/// By rank: what it lacks, and whether any one of those things would let it go on.
pub type Needy = BTreeMap<u32, (Vec<Rc<Lack>>, bool)>;

/// A node waits for all of its targets, or for any one of them.
#[derive(Clone, Default)]
struct Needs {
    targets: Vec<usize>,
    any: bool,
}

/// For each node, whether it would still wait if all that wait for nothing went on and did their part.
fn trapped(graph: &[Needs]) -> Vec<bool> {
    let count = |needs: &Needs| if needs.any { needs.targets.len().min(1) } else { needs.targets.len() };
    let (mut left, mut waiters): (Vec<usize>, _) =
        (graph.iter().map(count).collect(), vec![Vec::new(); graph.len()]);
    for (node, needs) in graph.iter().enumerate() {
        needs.targets.iter().for_each(|&target| waiters[target].push(node));
    }
    let mut free: Vec<usize> = (0..graph.len()).filter(|&node| left[node] == 0).collect();
    while let Some(node) = free.pop() {
        for &waiter in &waiters[node] {
            free.extend((left[waiter] == 1).then_some(waiter));
            left[waiter] = left[waiter].saturating_sub(1);
        }
    }
    left.into_iter().map(|left| left > 0).collect()
}

/// Cycles that nothing can break, each from its lowest node. There is one if there is any, and no two meet.
fn cycles(graph: &[Needs]) -> Vec<Vec<usize>> {
    let (is_trapped, mut is_seen, mut cycles) = (trapped(graph), vec![false; graph.len()], Vec::new());
    for start in (0..graph.len()).filter(|&node| is_trapped[node]) {
        let (mut walk, mut node) = (Vec::new(), start);
        while !std::mem::replace(&mut is_seen[node], true) {
            walk.push(node);
            // A trapped node always has a trapped target.
            node = graph[node].targets.iter().copied().find(|&target| is_trapped[target]).unwrap_or(node);
        }
        if let Some(first) = walk.iter().position(|&earlier| earlier == node) {
            let mut cycle = walk.split_off(first);
            let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
            cycle.rotate_left(lowest);
            cycles.push(cycle);
        }
    }
    cycles
}

/// The cycles among these ranks.
pub fn among(needs: &Needy) -> Vec<Vec<u32>> {
    // The ranks that wait come first, then one node for all others, then the lacks.
    let ranks: Vec<u32> = needs.keys().copied().collect();
    let (mut graph, mut nodes) = (vec![Needs::default(); ranks.len() + 1], BTreeMap::new());
    for (index, (lacks, any)) in needs.values().enumerate() {
        let mut node_of = |lack: &Rc<Lack>| {
            *nodes.entry(Rc::as_ptr(lack)).or_insert_with(|| {
                let targets = lack.ranks.iter().map(|rank| ranks.binary_search(rank).unwrap_or(ranks.len()));
                graph.push(Needs { targets: targets.collect(), any: lack.any });
                graph.len() - 1
            })
        };
        let targets = lacks.iter().map(&mut node_of).collect();
        graph[index] = Needs { targets, any: *any };
    }
    let ranks_of =
        |cycle: Vec<usize>| cycle.into_iter().filter_map(|node| ranks.get(node).copied()).collect();
    cycles(&graph).into_iter().map(ranks_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_out_breaks_a_cycle_only_if_any_target_will_do() {
        let graph = |any| {
            let all = |targets: &[usize]| Needs { targets: targets.into(), any: false };
            [all(&[3]), all(&[2]), Needs { targets: vec![4, 3], any }, all(&[1]), all(&[])]
        };
        assert_eq!(cycles(&graph(false)), [[1, 2, 3]]);
        assert!(cycles(&graph(true)).is_empty());
    }
}
