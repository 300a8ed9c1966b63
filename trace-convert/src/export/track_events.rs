//! A track as Chrome's and Perfetto's formats have it: begins and ends that carry their own arguments.
//!
//! rtrace has a span's details as events after its enter. So a begin is held until something other than a detail
//! follows. Details that come later go with the span's end.

use std::io;

use trace_analysis::base::{Ending, SpanBegin, SpanEnd, SpanStream, SpanVisitor};
use trace_core::read::{Process, Track};
use trace_core::{Detail, Field, LocalNs, NameId, Open, Span, meta};

use super::common::run_time;

/// The key of the argument that names the lock which a span waits for.
const WAITS_FOR_KEY: &str = "waits for";

/// The value of an argument or a counter.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Int(i64),
    Float(f64),
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub key: &'a str,
    pub value: Value<'a>,
}

/// What is attached to one end of a span.
#[derive(Default)]
pub struct Attachments<'a> {
    pub arguments: Vec<Argument<'a>>,
    /// The links that start here.
    pub links_out: Vec<u64>,
    /// The links that end here.
    pub links_in: Vec<u64>,
}

/// Texts live as long as the process, `'a`. Attachments live only for one call, `'b`.
pub enum TrackEvent<'a, 'b> {
    Begin {
        name: &'a meta::Name,
        attached: &'b Attachments<'a>,
    },
    End {
        attached: &'b Attachments<'a>,
    },
    /// `end` is on the run's axis.
    Interval {
        name: &'a meta::Name,
        end: u64,
        lane: u32,
        attached: &'b Attachments<'a>,
    },
    Mark {
        name: &'a str,
    },
    Counter {
        name: &'a str,
        value: Value<'a>,
    },
}

/// Gives the events of a track to `take`, each after its time on the run's axis. An unfinished span has no end.
pub fn visit<'a>(
    process: &'a Process,
    track: &'a Track,
    take: impl FnMut(u64, TrackEvent<'a, '_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut gatherer = Gatherer { process, take, outcome: Ok(()), held: None, for_ends: Vec::new() };
    let mut stream = SpanStream::new(track);
    while gatherer.outcome.is_ok() && stream.read_chunk(&mut gatherer).map_err(io::Error::other)? {}
    gatherer.release_held();
    gatherer.outcome
}

/// A begin or an interval whose details may still follow.
struct Held<'a> {
    time: LocalNs,
    name: NameId,
    /// The whole interval, if this is one.
    interval: Option<Span>,
    attached: Attachments<'a>,
}

struct Gatherer<'a, F> {
    process: &'a Process,
    take: F,
    /// The first failure of `take`, after which it is not called again.
    outcome: io::Result<()>,
    held: Option<Held<'a>>,
    /// For each open span, the details that came after its begin was released.
    for_ends: Vec<Attachments<'a>>,
}

impl<'a, F: FnMut(u64, TrackEvent<'a, '_>) -> io::Result<()>> Gatherer<'a, F> {
    fn emit(&mut self, time: LocalNs, event: TrackEvent<'a, '_>) {
        if self.outcome.is_ok() {
            self.outcome = (self.take)(run_time(self.process, time), event);
        }
    }

    fn release_held(&mut self) {
        let Some(Held { time, name, interval, ref attached }) = self.held.take() else { return };
        let name = self.process.names().get(name);
        let event = match interval {
            None => TrackEvent::Begin { name, attached },
            Some(span) => TrackEvent::Interval {
                name,
                end: run_time(self.process, span.end),
                lane: span.depth,
                attached,
            },
        };
        self.emit(time, event);
    }
}

impl<'a, F: FnMut(u64, TrackEvent<'a, '_>) -> io::Result<()>> SpanVisitor for Gatherer<'a, F> {
    fn begin(&mut self, span: SpanBegin) {
        self.release_held();
        self.for_ends.push(Attachments::default());
        self.held =
            Some(Held { time: span.time, name: span.name, interval: None, attached: Attachments::default() });
    }

    fn end(&mut self, span: SpanEnd) {
        self.release_held();
        let attached = self.for_ends.pop().unwrap_or_default();
        if span.ending != Ending::Unfinished {
            self.emit(span.end, TrackEvent::End { attached: &attached });
        }
    }

    fn interval(&mut self, span: Span, link: u64) {
        self.release_held();
        let mut attached = Attachments::default();
        if link != 0 {
            attached.links_in.push(link);
        }
        self.held = Some(Held { time: span.start, name: span.name, interval: Some(span), attached });
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        let process = self.process;
        let point = match detail {
            Detail::Mark { name } => TrackEvent::Mark { name: text_of(process, name) },
            Detail::Counter { name, value } => {
                TrackEvent::Counter { name: text_of(process, name), value: Value::Float(value) }
            }
            Detail::CounterInt { name, value } => {
                TrackEvent::Counter { name: text_of(process, name), value: Value::Int(value) }
            }
            _ => {
                if let Some(held) = &mut self.held {
                    held.attached.add(process, detail);
                } else if let Some(attached) = self.for_ends.last_mut() {
                    attached.add(process, detail);
                }
                return;
            }
        };
        self.release_held();
        self.emit(time, point);
    }
}

fn text_of(process: &Process, name: NameId) -> &str {
    &process.names().get(name).text
}

impl<'a> Attachments<'a> {
    fn add(&mut self, process: &'a Process, detail: Detail) {
        let text = |name| text_of(process, name);
        match detail {
            Detail::AttributeInt { key, value } => self.add_argument(text(key), Value::Int(value)),
            Detail::AttributeFloat { key, value } => self.add_argument(text(key), Value::Float(value)),
            Detail::AttributeText { key, value } => self.add_argument(text(key), Value::Text(text(value))),
            Detail::CallSite { name } => self.add_argument("caller", Value::Text(text(name))),
            Detail::LinkSource { link } => self.links_out.push(link),
            Detail::LinkTarget { link } => self.links_in.push(link),
            Detail::Send { .. } | Detail::Receive { .. } => {
                self.add_fields(detail, &["peer", "tag", "bytes"])
            }
            Detail::Collective { .. } => self.add_fields(detail, &["root", "sent_bytes", "received_bytes"]),
            Detail::WaitsFor { object, .. }
                if !self.arguments.iter().any(|known| known.key == WAITS_FOR_KEY) =>
            {
                self.add_argument(WAITS_FOR_KEY, Value::Text(text(object)))
            }
            Detail::Repeat { .. } => self.add_fields(detail, &["calls"]),
            _ => {}
        }
    }

    fn add_argument(&mut self, key: &'a str, value: Value<'a>) {
        self.arguments.push(Argument { key, value });
    }

    /// Adds the detail's integer fields that have these keys, unless the first key is there already. So a call that
    /// has several messages shows its first. All have their arrows.
    fn add_fields(&mut self, detail: Detail, keys: &[&str]) {
        if self.arguments.iter().any(|argument| argument.key == keys[0]) {
            return;
        }
        for (key, field) in detail.fields() {
            let value = match field {
                Field::Unsigned(value) => i64::try_from(value).ok(),
                Field::Signed(value) => Some(value),
                _ => None,
            };
            if let Some(value) = value
                && keys.contains(&key)
            {
                self.add_argument(key, Value::Int(value));
            }
        }
    }
}
