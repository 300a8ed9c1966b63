//! The filter that would leave out brief and frequent calls.

use trace_analysis::FilterSuggestion;

use crate::table::{Cell, Table, TableBuilder, Unit};

/// A suggested filter as one record.
pub fn filter_suggestion(suggestion: &FilterSuggestion) -> Table<'_> {
    let mut record = TableBuilder::record(suggestion);
    record.column("filter", "Filter", Unit::Text, |suggestion| &suggestion.filter);
    record.column("excluded", "Excluded", Unit::List, |suggestion| {
        Cell::list(suggestion.excluded.iter().map(|region| &region.name))
    });
    record.column("calls", "Calls", Unit::Count, |suggestion| suggestion.calls);
    record.column("calls_removed", "Calls removed", Unit::Count, |suggestion| suggestion.calls_removed);
    record.build()
}
