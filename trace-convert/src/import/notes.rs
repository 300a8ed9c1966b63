//! The sentences that an import stores for users, about what it could not carry over.

use std::collections::BTreeMap;

use trace_report::units::count;

use crate::sink::Sink;

/// Tells users how many things `what` is true of, if it is true of any. No events are lost by that.
pub fn note_count(sink: &Sink, number: u64, what: &str) {
    if number > 0 {
        sink.note(format!("{what}: {}", count(number)));
    }
}

/// Tells users how many things are missing from the import, if any are.
pub fn note_lost_count(sink: &Sink, number: u64, what: &str) {
    if number > 0 {
        sink.note_loss(format!("{what}: {}", count(number)));
    }
}

/// Tells users that one of our own exports lacks events, where no unfinished process says so.
pub fn note_incomplete_export(sink: &Sink) {
    sink.note_loss("this is written from a run that was incomplete".into());
}

/// How many records there are of each kind that has no counterpart in rtrace.
#[derive(Default)]
pub struct Unshown {
    counts: BTreeMap<String, u64>,
}

impl Unshown {
    pub fn add(&mut self, kind: impl Into<String>, records: u64) {
        if records > 0 {
            *self.counts.entry(kind.into()).or_default() += records;
        }
    }

    pub fn absorb(&mut self, more: Self) {
        for (kind, records) in more.counts {
            self.add(kind, records);
        }
    }

    /// Tells users of these records, if there are any.
    pub fn note(&self, sink: &Sink) {
        if self.counts.is_empty() {
            return;
        }
        let kinds: Vec<String> =
            self.counts.iter().map(|(kind, &records)| format!("{kind} ({})", count(records))).collect();
        sink.note(format!("kinds of record that rtrace does not show: {}", kinds.join(", ")));
    }
}
