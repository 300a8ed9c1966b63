//! Call paths as numbers, under names that mean the same in every process.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::Names;
use trace_core::{Category, NameId};

use crate::profile::RegionKind;

/// A path's number. It is higher than its parent's.
pub(crate) type Node = u32;
/// The empty path.
pub(crate) const ROOT: Node = 0;

/// How many children a [`Trie`] keeps at hand.
const LATEST: usize = 4096;

/// A tree whose branches are labelled with numbers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Trie {
    /// Each node's parent and label.
    branches: Vec<(Node, u32)>,
    /// It does not travel, so a trie that was received can be read and cannot grow.
    #[serde(skip)]
    children: FxHashMap<u64, Node>,
    /// The children that were last asked for, by a cheap hash. It spares nearly every call the map's search.
    #[serde(skip)]
    latest: Vec<(u64, Node)>,
}

impl Default for Trie {
    fn default() -> Self {
        Self { branches: vec![(ROOT, 0)], children: FxHashMap::default(), latest: Vec::new() }
    }
}

impl Trie {
    pub fn len(&self) -> usize {
        self.branches.len()
    }

    /// The parent of `node`, and the label between them.
    #[inline]
    pub fn branch(&self, node: Node) -> (Node, u32) {
        self.branches[node as usize]
    }

    /// Finds or makes a child.
    #[inline]
    pub fn child(&mut self, parent: Node, label: u32) -> Node {
        let key = u64::from(parent) << 32 | u64::from(label);
        let slot = parent.wrapping_mul(0x9e5).wrapping_add(label) as usize % LATEST;
        match self.latest.get(slot) {
            Some(&(known, node)) if known == key => node,
            _ => self.find(key, slot),
        }
    }

    #[cold]
    fn find(&mut self, key: u64, slot: usize) -> Node {
        let node = *self.children.entry(key).or_insert_with(|| {
            self.branches.push(((key >> 32) as Node, key as u32));
            self.branches.len() as Node - 1
        });
        self.latest.resize(LATEST, (u64::MAX, ROOT));
        self.latest[slot] = (key, node);
        node
    }
}

/// One step of a call path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The region.
    pub name: String,
    /// The function that made this MPI call, unless that is unknown or is the step before.
    pub caller: Option<String>,
    /// Where it ran.
    pub kind: RegionKind,
}

impl Frame {
    pub(crate) fn plain(name: &str, kind: RegionKind) -> Self {
        Self { name: name.into(), caller: None, kind }
    }

    /// What stands for a thread's time in no region.
    pub(crate) fn outside() -> Self {
        Self::plain("code outside any region", RegionKind::Host)
    }

    /// What tables call it.
    pub fn label(&self) -> String {
        match (&self.caller, self.kind) {
            (Some(caller), _) => format!("{} from {caller}", self.name),
            (None, RegionKind::Host) => self.name.clone(),
            (None, kind) => format!("{} [{}]", self.name, kind.label()),
        }
    }
}

/// Whether calls of this category are told apart by the function that makes them.
pub(crate) fn has_sites(category: Category) -> bool {
    matches!(category, Category::Mpi | Category::Io)
}

/// A set of names, and a tree of the paths that are made of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Paths {
    /// Each with the highest code among the categories that it has been given.
    frames: Vec<(Frame, u32)>,
    #[serde(skip)]
    numbers: FxHashMap<Frame, u32>,
    pub trie: Trie,
}

impl Paths {
    pub fn len(&self) -> usize {
        self.trie.len()
    }

    /// The label that stands for `frame`.
    pub fn number(&mut self, frame: &Frame, category: Category) -> u32 {
        if let Some(&number) = self.numbers.get(frame) {
            let known = &mut self.frames[number as usize].1;
            *known = (*known).max(category as u32);
            return number;
        }
        self.numbers.insert(frame.clone(), self.frames.len() as u32);
        self.frames.push((frame.clone(), category as u32));
        self.frames.len() as u32 - 1
    }

    pub fn child(&mut self, parent: Node, frame: &Frame, category: Category) -> Node {
        let number = self.number(frame, category);
        self.trie.child(parent, number)
    }

    pub fn parent(&self, node: Node) -> Node {
        self.trie.branch(node).0
    }

    /// The last step of any path but the empty one.
    pub fn frame(&self, node: Node) -> &Frame {
        &self.frames[self.trie.branch(node).1 as usize].0
    }

    pub fn category(&self, node: Node) -> Category {
        Category::from_code(self.frames[self.trie.branch(node).1 as usize].1)
    }

    /// Adds the paths of `other` that `keep` accepts, and returns the number here of each. It must accept
    /// the parent of any that it accepts.
    pub fn absorb_some(&mut self, other: &Self, keep: impl Fn(Node) -> bool) -> Vec<Node> {
        let mut numbers = vec![None; other.frames.len()];
        let mut nodes = vec![ROOT; other.len()];
        for node in (1..other.len() as Node).filter(|&node| keep(node)) {
            let (parent, label) = other.trie.branch(node);
            let number = *numbers[label as usize]
                .get_or_insert_with(|| self.number(other.frame(node), other.category(node)));
            nodes[node as usize] = self.trie.child(nodes[parent as usize], number);
        }
        nodes
    }

    pub fn absorb(&mut self, other: &Self) -> Vec<Node> {
        self.absorb_some(other, |_| true)
    }

    /// The children of each node.
    pub fn families(&self) -> Vec<Vec<Node>> {
        let mut children = vec![Vec::new(); self.len()];
        (1..self.len() as Node).for_each(|node| children[self.parent(node) as usize].push(node));
        children
    }

    /// The steps of a path, outermost first.
    pub fn frames_of(&self, node: Node) -> Vec<Frame> {
        let upward = std::iter::successors(Some(node), |&node| Some(self.parent(node)));
        let mut frames: Vec<_> =
            upward.take_while(|&node| node != ROOT).map(|node| self.frame(node).clone()).collect();
        frames.reverse();
        frames
    }
}

/// From one process's name ids to the labels of one [`Paths`].
pub(crate) struct Naming<'a> {
    pub names: &'a Names,
    /// By slot, for regions on a thread.
    plain: Vec<Option<u32>>,
    /// By region, call site and kind: the label, and that of the site as a region.
    others: FxHashMap<(NameId, NameId, RegionKind), (u32, u32)>,
}

impl<'a> Naming<'a> {
    pub fn new(names: &'a Names) -> Self {
        Self { names, plain: vec![None; names.all().len()], others: FxHashMap::default() }
    }

    /// The label of a region on a thread.
    #[inline]
    pub fn of_call(&mut self, paths: &mut Paths, name: NameId) -> u32 {
        *self.plain[self.names.slot(name)].get_or_insert_with(|| {
            let name = self.names.get(name);
            paths.number(&Frame::plain(&name.text, RegionKind::Host), name.category)
        })
    }

    /// The label of a call that is made from `site`, under `parent`.
    pub fn of_call_from(&mut self, paths: &mut Paths, parent: Node, name: NameId, site: NameId) -> u32 {
        let (label, caller) = self.other(paths, name, site, RegionKind::Host);
        let is_known = parent != ROOT && paths.trie.branch(parent).1 == caller;
        if is_known { self.of_call(paths, name) } else { label }
    }

    /// The label of an interval.
    pub fn of_work(&mut self, paths: &mut Paths, name: NameId, kind: RegionKind) -> u32 {
        self.other(paths, name, NameId::NONE, kind).0
    }

    fn other(&mut self, paths: &mut Paths, name: NameId, site: NameId, kind: RegionKind) -> (u32, u32) {
        *self.others.entry((name, site, kind)).or_insert_with(|| {
            let (name, caller) = (self.names.get(name), (site != NameId::NONE).then(|| self.names.get(site)));
            let frame = Frame { name: name.text.clone(), caller: caller.map(|site| site.text.clone()), kind };
            let as_region = |text| paths.number(&Frame::plain(text, kind), Category::User);
            let caller = frame.caller.as_deref().map_or(u32::MAX, as_region);
            (paths.number(&frame, name.category), caller)
        })
    }
}
