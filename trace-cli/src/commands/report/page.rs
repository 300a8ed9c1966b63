//! Writing a report's page.

use std::path::Path;

use anyhow::{Context, Result};
use trace_report::document::Document;
use trace_report::render::html;

use crate::output;

/// How many of a page's warnings are also said on standard error.
const WARNINGS_SAID: usize = 8;

/// Writes `document` to `path`, and tells of its warnings.
pub fn write(document: &Document, path: &Path) -> Result<()> {
    for warning in document.warnings.iter().take(WARNINGS_SAID) {
        output::say(&format!("warning: {warning}"));
    }
    if document.warnings.len() > WARNINGS_SAID {
        output::say(&format!("and {} more warnings", document.warnings.len() - WARNINGS_SAID));
    }
    let page = html::page(document)?;
    output::save(path, page.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    output::say(&format!("wrote {}", output::typed_path(path)));
    Ok(())
}
