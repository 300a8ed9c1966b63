//! The call paths that an analysis refers to. They stay a tree, since their steps would take far more memory.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use serde::{Deserialize, Serialize};

use crate::base::Frame;
use crate::base::sync_events::PathRoles;
use crate::base::trie::Node;

/// Call paths by index.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PathList {
    roles: Arc<PathRoles>,
    nodes: Vec<Node>,
}

impl PathList {
    /// The steps of the path with this index, from the outermost.
    pub fn frames(&self, index: usize) -> Vec<Frame> {
        self.roles.frames_of(self.nodes[index])
    }

    /// The steps of each path.
    pub fn iter(&self) -> impl Iterator<Item = Vec<Frame>> {
        (0..self.nodes.len()).map(|index| self.frames(index))
    }
}

impl fmt::Debug for PathList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// Gives each path its index in a [`PathList`].
#[derive(Default)]
pub struct PathNumbers {
    indexes: FxHashMap<Node, usize>,
    nodes: Vec<Node>,
}

impl PathNumbers {
    pub fn index_of(&mut self, node: Node) -> usize {
        *self.indexes.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub fn into_list(self, roles: PathRoles) -> PathList {
        PathList { roles: Arc::new(roles), nodes: self.nodes }
    }
}
