//! The waits for each lock, and for work.

use trace_analysis::LockProfile;

use crate::page::{Page, RowLimit};
use crate::{tables, wording};

/// No more waits for work than this follow the locks, unless all rows are asked for.
const WAITS_FOR_WORK: usize = 10;

/// The top of the locks, and then of the objects on which threads waited for work.
pub fn locks(profile: &LockProfile, limit: RowLimit) -> Page<'_> {
    let mut page = Page::default();
    if profile.contended.is_empty() {
        page.line(wording::NO_LOCKS);
    } else {
        page.top_rows(tables::locks(&profile.contended), limit, "locks");
    }
    if !profile.idle.is_empty() {
        page.end_paragraph();
        page.line("Threads also waited for work, or for other threads to end. That is idle time, and no contention:");
        page.top_rows(tables::waits_for_work(&profile.idle), limit.capped_at(WAITS_FOR_WORK), "objects");
    }
    page
}
