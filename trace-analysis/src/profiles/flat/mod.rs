//! The flat profile: time per region, and all thread time by kind.
//!
//! Each chunk adds the inclusive and exclusive time that it accounts for, so the chunks of one thread are spread over
//! all cores. A call is counted once: by the chunk that leaves it, or by the last chunk of the window. The same pass
//! over the events gives the time by kind.

mod count;
mod let_go;
mod meter;
mod mixed_slices;
mod parts;
mod regions;
mod sums;
mod tally;
mod thread_time;

use trace_core::read::{Cancel, Cancelled, Run};

use crate::base::Scope;
pub use sums::FlatProfile;
pub(super) use sums::FlatSums;
pub(crate) use sums::time_of_thread;
pub use tally::RegionProfile;
pub use thread_time::{ThreadTime, TimeKind};

/// Where all thread time in `scope` went, and the regions as [`profile`] gives them.
pub fn flat_profile(run: &Run, scope: &Scope) -> Result<FlatProfile, Cancelled> {
    Cancel::whole_or_cancelled(|| {
        FlatSums::of(&scope.select_for_totals(run), !scope.has_window()).into_profile()
    })
}

/// Every region in `scope`, by exclusive time from the most, then by name.
///
/// A span counts if it touches the scope's window, with its times clipped to that window. Damaged chunks are left
/// out, and appear in [`Run::problems`] afterwards. Calls that have no events have no place in time, so they count
/// only if the scope has no window.
pub fn profile(run: &Run, scope: &Scope) -> Result<Vec<RegionProfile>, Cancelled> {
    Ok(flat_profile(run, scope)?.regions)
}
