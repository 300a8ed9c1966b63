//! The reasons for a suggested filter. The filter itself is for a shell to read, so it has no page.

use trace_analysis::FilterSuggestion;
use trace_core::text::quoted;

use crate::units::{count, duration};

/// The reasons for a filter name no more regions than this.
const REGIONS_NAMED: usize = 10;

/// The reasons for a filter, or for having none.
pub fn filter_suggestion_notes(suggestion: &FilterSuggestion) -> Vec<String> {
    if suggestion.excluded.is_empty() {
        return vec!["no region is brief and frequent enough to be worth leaving out".into()];
    }
    let share_of_calls = |calls: u64| format!("{:.1}%", 100.0 * calls as f64 / suggestion.calls as f64);
    let mut notes = Vec::new();
    for region in suggestion.excluded.iter().take(REGIONS_NAMED) {
        let share = share_of_calls(region.traced_calls());
        let mean = duration(region.mean_ns().unwrap_or(0));
        notes.push(format!("{share:>6} of calls, {mean:>7} each: {}", quoted(&region.name)));
    }
    notes.push(format!(
        "this value for RTRACE leaves out {} of {} calls ({}):",
        count(suggestion.calls_removed),
        count(suggestion.calls),
        share_of_calls(suggestion.calls_removed)
    ));
    notes
}
