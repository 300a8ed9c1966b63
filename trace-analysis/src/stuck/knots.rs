//! Cycles among ranks that wait for each other.
//!
//! The graph has a node for each rank and for each thing that ranks lack, so a collective of thousands
//! has as many edges as members.

/// A node waits for all of its targets, or for any one of them.
#[derive(Clone, Default)]
pub struct Needs {
    pub targets: Vec<usize>,
    pub any: bool,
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
pub fn cycles(graph: &[Needs]) -> Vec<Vec<usize>> {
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
