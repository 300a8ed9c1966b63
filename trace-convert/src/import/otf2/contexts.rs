//! Calling contexts as enters and leaves.
//!
//! An event names a whole call path, and says by its unwind distance how many of the innermost calls are new.
//! So a caller is entered when a path first shows it, and left when one no longer does.

use super::definitions::Definitions;
use crate::otf2::UNDEFINED;

/// A longer path is a cycle of parents.
const DEEPEST: usize = 1 << 12;

/// What happens to the region with this id.
pub enum Step {
    Enter(u32),
    Leave(u32),
    EnterCaller(u32),
    LeaveCaller(u32),
}

/// One location's open regions, each with whether it is known only as a caller.
#[derive(Default)]
pub struct Contexts(Vec<(u32, bool)>);

/// The regions of a context, from the outermost. There is at least one.
pub fn path_of(definitions: &Definitions, context: u32) -> Vec<u32> {
    let own = definitions.contexts.get(&context).unwrap_or(&(UNDEFINED, UNDEFINED));
    let nodes = std::iter::successors(Some(own), |(_, parent)| definitions.contexts.get(parent));
    let mut path = Vec::from_iter(nodes.take(DEEPEST).map(|node| node.0));
    path.reverse();
    path
}

impl Contexts {
    fn shared_with(&self, path: &[u32]) -> usize {
        self.0.iter().zip(path).take_while(|(open, region)| open.0 == **region).count()
    }

    /// Leaves the callers that have returned. A region that had an enter of its own waits for its leave.
    pub fn unwind(&mut self, path: &[u32], distance: u32) -> Vec<Step> {
        let kept = self.shared_with(path).min(path.len().saturating_sub(distance.saturating_sub(1) as usize));
        let entered = self.0.iter().rposition(|open| !open.1).map_or(0, |at| at + 1);
        self.0.drain(kept.max(entered)..).rev().map(|open| Step::LeaveCaller(open.0)).collect()
    }

    pub fn enter(&mut self, path: &[u32], distance: u32) -> Vec<Step> {
        let mut steps = self.unwind(path, distance.max(2));
        let Some((&region, callers)) = path.split_last() else { return steps };
        if self.shared_with(callers) == self.0.len() {
            let new = &callers[self.0.len()..];
            steps.extend(new.iter().map(|&caller| Step::EnterCaller(caller)));
            self.0.extend(new.iter().map(|&caller| (caller, true)));
        }
        self.0.push((region, false));
        steps.push(Step::Enter(region));
        steps
    }

    pub fn leave(&mut self, region: u32) -> Vec<Step> {
        let at = self.0.iter().rposition(|open| open.0 == region).unwrap_or(self.0.len());
        let callers = self.0.drain(at..).skip(1).rev().filter(|open| open.1);
        callers.map(|open| Step::LeaveCaller(open.0)).chain([Step::Leave(region)]).collect()
    }
}
