//! All that a run holds, read by a plain loop over its events.

use trace_core::codec::Visitor;
use trace_core::read::{Process, Run};
use trace_core::{Detail, LocalNs, NameId, Open, RunNs, TrackKind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub rank: u32,
    /// The code of its track's kind.
    pub kind: u8,
    pub start: RunNs,
    pub end: RunNs,
    /// The names around the span and its own, with slashes between them.
    pub path: String,
}

/// All that a run holds, with times on its axis.
#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    /// The finished spans, sorted.
    pub spans: Vec<Span>,
    /// Each mark, counter or attribute after its span's name, such as `solve: size=4`. Sorted.
    pub notes: Vec<String>,
}

struct TrackReader<'a> {
    process: &'a Process,
    kind: TrackKind,
    contents: &'a mut Contents,
    latest_interval: NameId,
}

impl TrackReader<'_> {
    fn text(&self, name: NameId) -> &str {
        &self.process.names().get(name).text
    }

    fn add_span(&mut self, start: LocalNs, end: LocalNs, path: String) {
        self.contents.spans.push(Span {
            rank: self.process.meta.rank,
            kind: self.kind as u8,
            start: self.process.run_from_local(start),
            end: self.process.run_from_local(end),
            path,
        });
    }
}

impl Visitor for TrackReader<'_> {
    fn leave(&mut self, time: LocalNs, open: Open, stack: &[Open]) {
        let names: Vec<&str> = stack.iter().map(|open| self.text(open.name)).collect();
        self.add_span(open.start, time, names.join("/"));
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        let owner = stack.last().map_or(self.latest_interval, |open| open.name);
        let owner = if owner == NameId::NONE { "" } else { self.text(owner) };
        let note = match detail {
            Detail::Interval { name, duration_ns, .. } => {
                self.latest_interval = name;
                self.add_span(time, time + duration_ns, self.text(name).into());
                return;
            }
            Detail::Mark { name } => format!("{owner}: {}", self.text(name)),
            Detail::Counter { name, value } => format!("{} is {value}", self.text(name)),
            Detail::CounterInt { name, value } => format!("{} is {value}", self.text(name)),
            Detail::AttributeInt { key, value } => format!("{owner}: {}={value}", self.text(key)),
            Detail::AttributeFloat { key, value } => format!("{owner}: {}={value:?}", self.text(key)),
            Detail::AttributeText { key, value } => {
                format!("{owner}: {}='{}'", self.text(key), self.text(value))
            }
            _ => return,
        };
        self.contents.notes.push(note);
    }
}

pub fn contents(run: &Run) -> Contents {
    let mut contents = Contents::default();
    for process in run.processes() {
        for track in &process.tracks {
            let kind = track.meta.kind;
            track.visit(&mut TrackReader {
                process,
                kind,
                contents: &mut contents,
                latest_interval: NameId::NONE,
            });
        }
    }
    contents.spans.sort();
    contents.notes.sort();
    contents
}

/// Each finished span as its path, its start and its end, in the order of their starts.
pub fn timeline(run: &Run) -> Vec<String> {
    let mut spans = contents(run).spans;
    spans.sort_by_key(|span| (span.start, -span.end, span.path.len()));
    spans.iter().map(|span| format!("{} {}-{}", span.path, span.start, span.end)).collect()
}

/// `spans`, sorted and moved so that the first starts at 0.
pub fn from_zero(mut spans: Vec<Span>) -> Vec<Span> {
    let first_start = spans.iter().map(|span| span.start).min().unwrap_or(0);
    for span in &mut spans {
        span.start -= first_start;
        span.end -= first_start;
    }
    spans.sort();
    spans
}

/// Compares two long lists, and shows only where they first differ.
#[track_caller]
pub fn assert_same(found: &[Span], wanted: &[Span], what: &str) {
    for index in 0..found.len().max(wanted.len()) {
        assert_eq!(found.get(index), wanted.get(index), "{what}");
    }
}
