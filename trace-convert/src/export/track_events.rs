//! A track as Chrome's and Perfetto's formats have it: begins and ends that carry their own arguments.
//!
//! rtrace has a span's details as events after its enter. So a begin is held until something other than a detail
//! follows. Details that come later go with the span's end.

use std::io;

use trace_analysis::base::{Ending, SpanBegin, SpanEnd, SpanStream, SpanVisitor};
use trace_core::read::Process;
use trace_core::{Detail, Field, LocalNs, NameId, Open, Span, meta};

use super::arguments::{self, Argument, Value};
use super::arrows::{Arrows, SpanArrows, SpanKey};
use super::common::run_time;

/// The key of the argument that names the lock which a span waits for.
const WAITS_FOR_KEY: &str = "waits for";

/// What is attached to one end of a span.
#[derive(Clone, Default)]
pub struct Attachments<'a> {
    pub arguments: Vec<Argument<'a>>,
    /// A span's arrows are all at its begin.
    pub arrows: SpanArrows,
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

/// Gives the events of the track with this index to `take`, each after its time on the run's axis. An unfinished span
/// has no end.
pub fn visit<'a>(
    process: &'a Process,
    track: usize,
    arrows: &mut Arrows,
    take: impl FnMut(u64, TrackEvent<'a, '_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut gatherer =
        Gatherer { process, track, arrows, take, outcome: Ok(()), held: None, open: Vec::new() };
    let mut stream = SpanStream::new(&process.tracks[track]);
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
    /// How many collectives of NCCL's or gloo's an interval has had.
    collectives: usize,
}

#[derive(Default)]
struct OpenSpan<'a> {
    /// The details that came after the span's begin was released.
    for_end: Attachments<'a>,
    /// How many collectives of NCCL's or gloo's the span has had.
    collectives: usize,
}

struct Gatherer<'a, 'r, F> {
    process: &'a Process,
    track: usize,
    arrows: &'r mut Arrows,
    take: F,
    /// The first failure of `take`, after which it is not called again.
    outcome: io::Result<()>,
    held: Option<Held<'a>>,
    open: Vec<OpenSpan<'a>>,
}

impl<'a, F: FnMut(u64, TrackEvent<'a, '_>) -> io::Result<()>> Gatherer<'a, '_, F> {
    fn emit(&mut self, time: LocalNs, event: TrackEvent<'a, '_>) {
        if self.outcome.is_ok() {
            self.outcome = (self.take)(run_time(self.process, time), event);
        }
    }

    /// Releases the span that is held, and holds this one.
    fn hold(&mut self, time: LocalNs, key: SpanKey, interval: Option<Span>) {
        self.release_held();
        let attached = Attachments { arguments: Vec::new(), arrows: self.arrows.take(&key) };
        self.held = Some(Held { time, name: key.name, interval, attached, collectives: 0 });
    }

    /// Attaches a detail to the span that is held, or else to the end of the innermost.
    fn attach(&mut self, detail: Detail) {
        let (attached, collectives) = match (&mut self.held, self.open.last_mut()) {
            (Some(held), Some(open)) => (&mut held.attached, &mut open.collectives),
            (Some(held), None) => (&mut held.attached, &mut held.collectives),
            (None, Some(open)) => (&mut open.for_end, &mut open.collectives),
            (None, None) => return,
        };
        if matches!(detail, Detail::IntervalCollective { .. } | Detail::CollectiveEnqueued { .. }) {
            *collectives += 1;
            attached.arguments.extend(arguments::of_group_collective(self.process, detail, *collectives));
        } else {
            attached.add(self.process, detail);
        }
    }

    fn release_held(&mut self) {
        let Some(Held { time, name, interval, ref attached, .. }) = self.held.take() else { return };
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

impl<'a, F: FnMut(u64, TrackEvent<'a, '_>) -> io::Result<()>> SpanVisitor for Gatherer<'a, '_, F> {
    fn begin(&mut self, span: SpanBegin) {
        let key =
            SpanKey { track: self.track, depth: span.depth as u32, start: span.entered, name: span.name };
        self.hold(span.time, key, None);
        self.open.push(OpenSpan::default());
    }

    fn end(&mut self, span: SpanEnd) {
        self.release_held();
        let attached = self.open.pop().unwrap_or_default().for_end;
        if span.ending != Ending::Unfinished {
            self.emit(span.end, TrackEvent::End { attached: &attached });
        }
    }

    fn interval(&mut self, span: Span, _link: u64) {
        let key = SpanKey { track: self.track, depth: span.depth, start: span.start, name: span.name };
        self.hold(span.start, key, Some(span));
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
                self.attach(detail);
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
            Detail::AttributeText { key, value } => {
                self.add_argument(text(key), Value::Text(text(value).into()))
            }
            Detail::CallSite { name } => self.add_argument("caller", Value::Text(text(name).into())),
            Detail::Send { .. } | Detail::Receive { .. } => {
                self.add_fields(detail, &["peer", "tag", "bytes"])
            }
            Detail::Collective { .. } => self.add_fields(detail, &["root", "sent_bytes", "received_bytes"]),
            Detail::WaitsFor { object, .. }
                if !self.arguments.iter().any(|known| known.key == WAITS_FOR_KEY) =>
            {
                self.add_argument(WAITS_FOR_KEY, Value::Text(text(object).into()))
            }
            Detail::Repeat { .. } => self.add_fields(detail, &["calls"]),
            _ => {}
        }
    }

    fn add_argument(&mut self, key: &'a str, value: Value<'a>) {
        self.arguments.push(Argument::new(key, value));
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
