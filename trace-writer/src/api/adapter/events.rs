//! The events that only adapters record.

use trace_core::format::ring::{enter_word, leave_word};
use trace_core::{Detail, LossCause};

use crate::api::region::{Region, record_detail, region};
use crate::thread::grouped_events::record_past;

/// Enters a region at an earlier reading of the thread's clock, since when the thread has recorded nothing.
pub fn start_at(region: Region, ticks: u64) {
    record_past(enter_word(region.0), ticks);
}

/// Leaves a region at an earlier reading of the thread's clock, since when the thread has recorded nothing.
pub fn end_at(region: Region, ticks: u64) {
    record_past(leave_word(region.0), ticks);
}

/// Records a detail on the calling thread.
pub fn detail(detail: Detail) {
    record_detail(detail);
}

/// Attaches a text that need not be UTF-8 to the innermost open region.
pub fn attribute_text(key: Region, text: &[u8]) {
    record_detail(Detail::AttributeText { key: key.0, value: region(text).0 });
}

/// Says that so many regions, from `outermost` in, had no leave and are about to be given one.
pub fn missing_leaves(outermost: Region, count: u64) {
    record_detail(Detail::Loss { cause: LossCause::MissingLeave, count, name: outermost.0 });
}
