//! Calling contexts as enters and leaves.
//!
//! An event names a whole call path. Its unwind distance is one more than the number of innermost calls that are new.
//! So a caller is entered when a path first shows it, and left when one no longer does.

use super::definitions::Definitions;
use crate::otf2::UNDEFINED;

/// A longer path is a cycle of parents.
const MAX_DEPTH: usize = 1 << 12;
/// The unwind distance of an event whose innermost call is new, and no other.
const ONE_NEW_CALL: u32 = 2;

/// What happens to the region with this id. A caller has no events of its own.
pub enum Step {
    Enter(u32),
    Leave(u32),
    EnterCaller(u32),
    LeaveCaller(u32),
}

struct OpenRegion {
    region: u32,
    /// Whether the region is known only as a caller.
    is_caller: bool,
}

/// One location's open regions.
#[derive(Default)]
pub struct ContextStack {
    open: Vec<OpenRegion>,
}

/// The regions of a context, from the outermost. There is at least one.
pub fn path_of(definitions: &Definitions, context: u32) -> Vec<u32> {
    let mut path = Vec::new();
    let mut next = definitions.contexts.get(&context);
    while let Some(node) = next
        && path.len() < MAX_DEPTH
    {
        path.push(node.region);
        next = definitions.contexts.get(&node.parent);
    }
    if path.is_empty() {
        path.push(UNDEFINED);
    }
    path.reverse();
    path
}

impl ContextStack {
    /// How many of the outermost open regions `path` starts with.
    fn common_depth(&self, path: &[u32]) -> usize {
        self.open.iter().zip(path).take_while(|(open, region)| open.region == **region).count()
    }

    /// Leaves the callers that have returned. A region that had an enter of its own waits for its leave.
    pub fn unwind(&mut self, path: &[u32], unwind_distance: u32) -> Vec<Step> {
        let new_calls = unwind_distance.saturating_sub(1) as usize;
        let still_open = self.common_depth(path).min(path.len().saturating_sub(new_calls));
        let innermost_entered = self.open.iter().rposition(|open| !open.is_caller);
        let kept = still_open.max(innermost_entered.map_or(0, |index| index + 1));
        self.open.drain(kept..).rev().map(|open| Step::LeaveCaller(open.region)).collect()
    }

    /// Enters the last region of `path`, after those of its callers that are not open.
    pub fn enter(&mut self, path: &[u32], unwind_distance: u32) -> Vec<Step> {
        let mut steps = self.unwind(path, unwind_distance.max(ONE_NEW_CALL));
        let Some((&region, callers)) = path.split_last() else { return steps };
        if self.common_depth(callers) == self.open.len() {
            for &caller in &callers[self.open.len()..] {
                steps.push(Step::EnterCaller(caller));
                self.open.push(OpenRegion { region: caller, is_caller: true });
            }
        }
        steps.push(Step::Enter(region));
        self.open.push(OpenRegion { region, is_caller: false });
        steps
    }

    /// Leaves `region`, after the callers that are open within it.
    pub fn leave(&mut self, region: u32) -> Vec<Step> {
        let mut steps = Vec::new();
        if let Some(index) = self.open.iter().rposition(|open| open.region == region) {
            for inner in self.open[index + 1..].iter().rev() {
                if inner.is_caller {
                    steps.push(Step::LeaveCaller(inner.region));
                }
            }
            self.open.truncate(index);
        }
        steps.push(Step::Leave(region));
        steps
    }
}
