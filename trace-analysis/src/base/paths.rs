//! Call paths as numbers, under names that mean the same in every process.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::meta::Name;
use trace_core::{Category, Meaning};

use super::frame::{Frame, RegionKind};
use super::trie::{Node, ROOT, Trie};

/// What a name's definition says of its region. If the definitions of one text differ, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RegionClass {
    pub category: Category,
    pub meaning: Meaning,
}

impl RegionClass {
    /// The program's own code. It is the least class, so any definition overrides it.
    pub const USER: Self = Self { category: Category::User, meaning: Meaning::USER };

    pub fn of(name: &Name) -> Self {
        Self { category: name.category, meaning: name.meaning }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct LabelledFrame {
    frame: Frame,
    class: RegionClass,
}

/// A set of frames, each with a number that is its *label*, and a tree of the paths that are made of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Paths {
    /// By label.
    frames: Vec<LabelledFrame>,
    #[serde(skip)]
    labels: FxHashMap<Frame, u32>,
    pub trie: Trie,
}

impl Paths {
    /// The number of paths, with the empty one.
    pub fn len(&self) -> usize {
        self.trie.len()
    }

    /// Every path but the empty one. Each comes after its parent.
    pub fn nodes(&self) -> std::ops::Range<Node> {
        1..self.len() as Node
    }

    /// Finds or makes the label of `frame`.
    pub fn label(&mut self, frame: &Frame, class: RegionClass) -> u32 {
        if let Some(&label) = self.labels.get(frame) {
            let known = &mut self.frames[label as usize];
            known.class = known.class.max(class);
            return label;
        }
        let label = self.frames.len() as u32;
        self.labels.insert(frame.clone(), label);
        self.frames.push(LabelledFrame { frame: frame.clone(), class });
        label
    }

    /// Finds or makes the path that goes on from `parent` to `frame`.
    pub fn child(&mut self, parent: Node, frame: &Frame, class: RegionClass) -> Node {
        let label = self.label(frame, class);
        self.trie.child(parent, label)
    }

    pub fn parent(&self, node: Node) -> Node {
        self.trie.branch(node).parent
    }

    /// The last step of any path but the empty one.
    pub fn frame(&self, node: Node) -> &Frame {
        &self.frames[self.trie.branch(node).label as usize].frame
    }

    /// The class of the last step of any path but the empty one.
    pub fn class(&self, node: Node) -> RegionClass {
        self.frames[self.trie.branch(node).label as usize].class
    }

    /// The frames from the label `first` on.
    pub fn frames_from(&self, first: usize) -> impl Iterator<Item = &Frame> {
        self.frames[first..].iter().map(|labelled| &labelled.frame)
    }

    /// The class of `frame`, which is the program's own code unless a definition has said otherwise.
    pub fn class_of(&self, frame: &Frame) -> RegionClass {
        self.labels.get(frame).map_or(RegionClass::USER, |&label| self.frames[label as usize].class)
    }

    /// Adds all paths of `other`, and returns the number here of each.
    pub fn absorb(&mut self, other: &Self) -> Vec<Node> {
        self.absorb_some(other, |_| true)
    }

    /// Adds the paths of `other` that `keep` accepts, and returns the number here of each. The others get [`ROOT`].
    /// `keep` must accept the parent of any path that it accepts.
    pub fn absorb_some(&mut self, other: &Self, keep: impl Fn(Node) -> bool) -> Vec<Node> {
        let mut labels_here = vec![None; other.frames.len()];
        let mut nodes_here = vec![ROOT; other.len()];
        for node in other.nodes().filter(|&node| keep(node)) {
            let branch = other.trie.branch(node);
            let label = *labels_here[branch.label as usize]
                .get_or_insert_with(|| self.label(other.frame(node), other.class(node)));
            nodes_here[node as usize] = self.trie.child(nodes_here[branch.parent as usize], label);
        }
        nodes_here
    }

    /// The children of each node.
    pub fn children_by_node(&self) -> Vec<Vec<Node>> {
        let mut children = vec![Vec::new(); self.len()];
        for node in self.nodes() {
            children[self.parent(node) as usize].push(node);
        }
        children
    }

    /// `node` and then the paths above it, without the empty one.
    pub fn upward_from(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&node| Some(self.parent(node))).take_while(|&node| node != ROOT)
    }

    /// The steps of a path, outermost first. One step stands for the middle of a very deep path: a recursion has a
    /// path for each level, which would otherwise take memory by the square of its depth.
    pub fn frames_of(&self, node: Node) -> Vec<Frame> {
        const STEPS_AT_EACH_END: usize = 50;
        let mut nodes: Vec<Node> = self.upward_from(node).collect();
        nodes.reverse();
        let frame_of = |&node: &Node| self.frame(node).clone();
        let left_out = nodes.len().saturating_sub(2 * STEPS_AT_EACH_END);
        if left_out < 2 {
            return nodes.iter().map(frame_of).collect();
        }
        let mut frames: Vec<Frame> = nodes[..STEPS_AT_EACH_END].iter().map(frame_of).collect();
        frames.push(Frame::plain(&format!("[{left_out} more calls]"), RegionKind::Host));
        frames.extend(nodes[STEPS_AT_EACH_END + left_out..].iter().map(frame_of));
        frames
    }
}
