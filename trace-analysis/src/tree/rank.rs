//! One rank's call tree, summed over its processes and threads, and the other views of it.

use trace_core::Category;
use trace_core::read::Process;

use super::count;
use crate::paths::{Frame, Node, Paths, ROOT};
use crate::profile::RegionKind;
use crate::scope::Window;

/// What one rank did on one path. Sums saturate.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Values {
    pub calls: u64,
    pub unfinished: u64,
    pub inclusive: u64,
    pub exclusive: u64,
    pub device: u64,
    /// Until the tree is whole: how much of `inclusive` has been counted on other paths too.
    pub folded: u64,
}

impl Values {
    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.inclusive = self.inclusive.saturating_add(other.inclusive);
        self.exclusive = self.exclusive.saturating_add(other.exclusive);
        self.device = self.device.saturating_add(other.device);
        self.folded = self.folded.saturating_add(other.folded);
    }
}

#[derive(Default)]
pub struct RankTree {
    pub paths: Paths,
    pub values: Vec<Values>,
}

impl RankTree {
    pub fn at(&mut self, node: Node) -> &mut Values {
        self.values.resize(self.paths.len(), Values::default());
        &mut self.values[node as usize]
    }

    pub fn of(processes: &[(&Process, Window)]) -> Self {
        let mut tree = Self::default();
        for &(process, window) in processes {
            count::add_calls(&mut tree, process, window);
            count::add_work(&mut tree, process, window);
        }
        tree.at(ROOT);
        // Children come after their parents, so each is whole by the time that it is reached.
        let mut in_children = vec![0_u64; tree.paths.len()];
        for node in (1..tree.paths.len()).rev() {
            let (values, parent) = (&mut tree.values[node], tree.paths.parent(node as Node) as usize);
            values.inclusive = values.inclusive.saturating_sub(std::mem::take(&mut values.folded));
            values.exclusive = values.inclusive.saturating_sub(in_children[node]);
            if tree.paths.frame(node as Node).kind == RegionKind::Host {
                in_children[parent] = in_children[parent].saturating_add(values.inclusive);
            }
            tree.values[parent].device = tree.values[parent].device.saturating_add(tree.values[node].device);
        }
        tree
    }

    /// For each path, whether anything happened on it or under it.
    pub fn used(&self) -> Vec<bool> {
        let mut used: Vec<bool> = self.values.iter().map(|values| *values != Values::default()).collect();
        (1..used.len()).rev().for_each(|node| used[self.paths.parent(node as Node) as usize] |= used[node]);
        used
    }

    /// Each region, with its callers under it and theirs under them, in `levels` levels.
    ///
    /// A path has the figures of its first region, in the calls that came that way. One that is within
    /// another such call adds no inclusive time.
    pub fn bottom_up(&self, levels: usize) -> Self {
        let (mut up, used, families) = (Self::default(), self.used(), self.paths.families());
        // For each node here, the labels there of its region and of its caller.
        let mut labels = vec![[None; 2]];
        for node in 1..self.paths.len() as Node {
            let (frame, is_used) = (self.paths.frame(node), used[node as usize]);
            let mut label = |name: &str, category| up.paths.number(&Frame::plain(name, frame.kind), category);
            let caller = frame.caller.as_ref().filter(|_| is_used).map(|name| label(name, Category::User));
            labels.push([is_used.then(|| label(&frame.name, self.paths.category(node))), caller]);
        }
        // How many calls that are open in the walk count for each node there.
        let mut open: Vec<u32> = Vec::new();
        let mut walk: Vec<_> = families[ROOT as usize].iter().map(|&node| (node, false)).collect();
        while let Some((node, is_leaving)) = walk.pop() {
            let values = self.values[node as usize];
            let callers = std::iter::successors(Some(node), |&node| Some(self.paths.parent(node)));
            let chain = callers.take_while(|&node| node != ROOT).flat_map(|node| labels[node as usize]);
            let mut at = ROOT;
            for label in chain.flatten().take(if used[node as usize] { levels } else { 0 }) {
                at = up.paths.trie.child(at, label);
                open.resize(up.paths.len(), 0);
                let open = &mut open[at as usize];
                if is_leaving {
                    *open -= 1;
                } else {
                    up.at(at).add(&if *open == 0 {
                        values
                    } else {
                        Values { inclusive: 0, device: 0, ..values }
                    });
                    *open += 1;
                }
            }
            if !is_leaving {
                walk.push((node, true));
                walk.extend(families[node as usize].iter().map(|&child| (child, false)));
            }
        }
        up.at(ROOT);
        up
    }
}
