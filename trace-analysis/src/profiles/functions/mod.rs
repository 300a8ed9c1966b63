//! The sampled profile: time by function and by source line. Every time in it is an estimate.
//!
//! Samples are first counted by path, so that each distinct stack is looked at once. No event is read.

mod result;
mod sums;

use trace_core::read::{Cancel, Cancelled, Run};

use crate::base::Scope;
pub use result::{Counted, CounterTotal, FEW_SAMPLES, FunctionProfile, SampledFunction, SampledLine};
pub(super) use sums::FunctionSums;

/// The functions and lines of the samples that were taken in `scope`. A run without samples has none.
pub fn functions(run: &Run, scope: &Scope) -> Result<FunctionProfile, Cancelled> {
    Cancel::whole_or_cancelled(|| {
        FunctionSums::of(&scope.select_for_totals(run), !scope.has_window()).into_profile()
    })
}
