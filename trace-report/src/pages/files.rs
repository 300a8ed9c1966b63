//! What was done to each file.

use trace_analysis::FileUse;

use crate::page::{Block, Page, RowLimit};
use crate::{tables, wording};

/// The totals, the top of the files, and the sizes of all reads and writes.
pub fn files(files: &[FileUse], limit: RowLimit) -> Page<'_> {
    let mut page = Page::default();
    if files.is_empty() {
        page.line(wording::NO_FILES);
        return page;
    }
    page.line(wording::file_totals(files));
    page.end_paragraph();
    page.top_rows(tables::files(files), limit, "files");
    let sizes = tables::access_sizes(&FileUse::sum_of(files));
    if !sizes.is_empty() {
        page.end_paragraph();
        page.push(Block::Table(sizes));
    }
    page
}
