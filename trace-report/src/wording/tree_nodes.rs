//! One call path's figures as a phrase.

use trace_analysis::TreeNode;
use trace_analysis::profiles::FEW_SAMPLES;

use crate::units::{count, duration, percent};

/// The inclusive figures of a path from the top down, which has this `share` of all time.
///
/// `34.2 ms (12.5%), 100 calls`, or `~1.20 s (~40.0%), 293 samples; exactly 310 ms in calls beneath`.
pub fn node_figures(node: &TreeNode, share: f64) -> String {
    let share = percent(share);
    if !node.is_sampled {
        return format!("{} ({share}), {} calls", duration(node.inclusive_ns.sum), count(node.calls.sum));
    }
    let mut text = match &node.estimate {
        Some(estimate) if estimate.samples.sum >= FEW_SAMPLES => {
            let time = duration(estimate.inclusive_ns.sum);
            format!("~{time} (~{share}), {} samples", count(estimate.samples.sum))
        }
        Some(estimate) => format!("too few samples ({})", estimate.samples.sum),
        None => "no samples".into(),
    };
    if node.exact_beneath_ns > 0 {
        text += &format!("; exactly {} in calls beneath", duration(node.exact_beneath_ns));
    }
    text
}
