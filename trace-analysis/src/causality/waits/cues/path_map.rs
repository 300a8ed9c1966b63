//! From a feed's own numbers for call paths to the replay's.
//!
//! The replay numbers a path when a cue first names it. So its numbers, and the ties that they break, are the same for any feeds.

use serde::{Deserialize, Serialize};

use crate::base::Frame;
use crate::base::paths::{Paths, RegionClass};
use crate::base::sync_events::PathRoles;
use crate::base::trie::{Branch, Node, ROOT};

/// The next frames and paths of a feed, in the order of their numbers.
#[derive(Default, Serialize, Deserialize)]
pub struct NewPaths {
    frames: Vec<Frame>,
    /// Each path but the empty one, with the class of its last step.
    branches: Vec<(Branch, RegionClass)>,
}

/// How many of its frames and paths a feed has reported.
#[derive(Default)]
pub struct ReportedPaths {
    frame_count: usize,
    path_count: usize,
}

impl ReportedPaths {
    pub fn news_of(&mut self, paths: &Paths) -> NewPaths {
        let frames = Vec::from_iter(paths.frames_from(self.frame_count).cloned());
        let nodes = paths.nodes().skip(self.path_count);
        let branches = Vec::from_iter(nodes.map(|node| (paths.trie.branch(node), paths.class(node))));
        self.frame_count += frames.len();
        self.path_count += branches.len();
        NewPaths { frames, branches }
    }
}

/// One feed's paths, as the replay knows them.
#[derive(Default)]
pub struct PathMap {
    all: NewPaths,
    /// By the feed's number, the replay's. A path that no cue has named yet has the root's.
    numbers: Vec<Node>,
}

impl PathMap {
    pub fn add(&mut self, new: NewPaths) {
        self.all.frames.extend(new.frames);
        self.all.branches.extend(new.branches);
        self.numbers.resize(self.all.branches.len() + 1, ROOT);
    }

    /// Replaces a number of the feed's by that in `roles`.
    #[inline]
    pub fn translate(&mut self, path: &mut Node, roles: &mut PathRoles) {
        if *path != ROOT && self.numbers[*path as usize] == ROOT {
            self.number_with_callers(*path, roles);
        }
        *path = self.numbers[*path as usize];
    }

    #[cold]
    fn number_with_callers(&mut self, path: Node, roles: &mut PathRoles) {
        let branch_of = |node: Node| self.all.branches[node as usize - 1];
        let mut unnumbered = Vec::new();
        let mut node = path;
        while node != ROOT && self.numbers[node as usize] == ROOT {
            unnumbered.push(node);
            node = branch_of(node).0.parent;
        }
        for node in unnumbered.into_iter().rev() {
            let (Branch { parent, label }, class) = branch_of(node);
            let label = roles.paths.label(&self.all.frames[label as usize], class);
            self.numbers[node as usize] = roles.child(self.numbers[parent as usize], label);
        }
    }
}
