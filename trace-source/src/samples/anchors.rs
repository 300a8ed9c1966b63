//! Which frames of a deep stack a compact row shows.
//!
//! A row starts at the stack's *anchor*: the outermost frame under which most of the thread's samples fit into the
//! row. Stacks that share an anchor keep their common frames at one level, so those join into boxes. An anchor
//! depends on the whole thread, so it stays as the view moves.

use rustc_hash::{FxHashMap, FxHashSet};

use super::frames::FrameId;

/// The levels of a compact row.
pub const COMPACT_LEVELS: usize = 6;
/// At least this share of an anchor's samples fit into a compact row.
const MIN_FITTING_SHARE: f64 = 0.9;
/// A row shows at least this many callers of a stack's innermost frame, if it has so many.
const MIN_CALLERS: usize = 2;

/// The samples that have one frame.
#[derive(Default)]
struct Weight {
    all: u64,
    /// Those whose stacks, from that frame on, fit into a compact row.
    fitting: u64,
}

/// The frames of one thread that may be anchors.
pub(super) struct Anchors {
    frames: FxHashSet<FrameId>,
}

impl Anchors {
    /// Takes each stack of the thread, with the number of its samples.
    pub fn of(stacks: impl Iterator<Item = (Vec<FrameId>, u64)>) -> Self {
        let mut weights: FxHashMap<FrameId, Weight> = FxHashMap::default();
        for (stack, samples) in stacks {
            for (depth, &frame) in stack.iter().enumerate() {
                let weight = weights.entry(frame).or_default();
                weight.all += samples;
                if stack.len() - depth <= COMPACT_LEVELS {
                    weight.fitting += samples;
                }
            }
        }
        weights.retain(|_, weight| weight.fitting as f64 >= MIN_FITTING_SHARE * weight.all as f64);
        Self { frames: weights.into_keys().collect() }
    }

    /// The depth at which a stack's compact row starts.
    ///
    /// A rare branch off a deep trunk would be its own anchor, and lose its callers. So a stack whose anchor is among
    /// its last few frames, or which has none, shows its last frames.
    pub fn depth_in(&self, stack: &[FrameId]) -> usize {
        let last_frames = stack.len().saturating_sub(COMPACT_LEVELS);
        let anchor = stack.iter().position(|frame| self.frames.contains(frame));
        anchor.filter(|depth| stack.len() - depth > MIN_CALLERS).unwrap_or(last_frames)
    }
}
