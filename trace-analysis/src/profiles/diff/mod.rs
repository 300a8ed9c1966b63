//! What changed between two runs, by call path.
//!
//! `compare` sets the runs' regions side by side. If both have samples, `sampled` does so with their frames, each with
//! its `sampling_error`.

mod compare;
mod sampled;
mod sampling_error;

pub use compare::{Change, Diff, Means, Regression, ScalingLoss, diff, diff_of};
pub use sampled::{SampledChange, SampledDiff, SampledMeans};
