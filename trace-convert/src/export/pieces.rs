//! A track as spans that carry their own arguments, which is how other formats have them.

use std::io;

use trace_analysis::{Listing, Message, messages};
use trace_core::chunk::Visitor;
use trace_core::read::{Process, Run, Track};
use trace_core::{Detail, Field, LocalNs, NameId, Open, meta};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Int(i64),
    Float(f64),
    Text(&'a str),
}

/// What is attached to one end of a span.
#[derive(Default)]
pub struct Extras<'a> {
    pub args: Vec<(&'a str, Value<'a>)>,
    /// Links of which it is the source, and the target.
    pub causes: Vec<u64>,
    pub caused_by: Vec<u64>,
}

pub enum Piece<'a, 'b> {
    Begin(&'a meta::Name, &'b Extras<'a>),
    End(&'b Extras<'a>),
    /// With its end and its lane.
    Interval(&'a meta::Name, u64, u32, &'b Extras<'a>),
    Mark(&'a str),
    Counter(&'a str, Value<'a>),
}

/// A time on the run's axis.
pub fn run_time(process: &Process, time: LocalNs) -> u64 {
    process.run_from_local(time).max(0) as u64
}

/// Every message, in the order of sending.
pub fn all_messages(run: &Run) -> Vec<Message> {
    let mut listed = messages(run, &Listing { most: usize::MAX, ..Listing::default() }).listed;
    listed.sort_by_cached_key(|message| {
        (message.sent.time_in(run), message.sent.track, message.received.time, message.lot)
    });
    listed
}

/// Gives the pieces of a track to `take`, each with its time on the run's axis. An unfinished span has no end.
pub fn each<'a>(
    process: &'a Process,
    track: &'a Track,
    take: impl FnMut(u64, Piece<'a, '_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut walk = Walk { process, take, outcome: Ok(()), held: None, open: Vec::new(), now: 0 };
    for chunk in 0..track.chunks().len() {
        let Some(mut replay) = track.replay(chunk) else { continue };
        // Where chunks are lost, what was open ends, and what is open after them begins.
        if track.is_nested() && (!track.follows_on(chunk) || walk.open.len() != replay.stack().len()) {
            (0..walk.open.len()).for_each(|_| walk.end(walk.now));
            replay
                .stack()
                .iter()
                .for_each(|open| walk.enter(track.chunks()[chunk].head.start.get(), open.name, &[]));
        }
        track.advance(chunk, &mut replay, LocalNs::MAX, &mut walk);
        std::mem::replace(&mut walk.outcome, Ok(()))?;
    }
    walk.release();
    walk.outcome
}

struct Held<'a> {
    time: LocalNs,
    name: NameId,
    /// If it is an interval: its length and its lane.
    interval: Option<(u64, u32)>,
    extras: Extras<'a>,
}

struct Walk<'a, F> {
    process: &'a Process,
    take: F,
    outcome: io::Result<()>,
    /// The latest begin or interval, until something other than its details follows.
    held: Option<Held<'a>>,
    /// For each open span, the details that came after that.
    open: Vec<Extras<'a>>,
    now: LocalNs,
}

impl<'a, F: FnMut(u64, Piece<'a, '_>) -> io::Result<()>> Walk<'a, F> {
    fn give(&mut self, time: LocalNs, piece: Piece<'a, '_>) {
        if self.outcome.is_ok() {
            self.outcome = (self.take)(run_time(self.process, time), piece);
        }
    }

    fn release(&mut self) {
        let Some(Held { time, name, interval, extras }) = self.held.take() else { return };
        let name = self.process.names().get(name);
        let piece = interval.map_or(Piece::Begin(name, &extras), |(ns, lane)| {
            Piece::Interval(name, run_time(self.process, time + ns), lane, &extras)
        });
        self.give(time, piece);
    }

    fn end(&mut self, time: LocalNs) {
        self.release();
        if let Some(extras) = self.open.pop() {
            self.give(time, Piece::End(&extras));
        }
    }
}

impl<'a, F: FnMut(u64, Piece<'a, '_>) -> io::Result<()>> Visitor for Walk<'a, F> {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.release();
        self.open.push(Extras::default());
        (self.held, self.now) = (Some(Held { time, name, interval: None, extras: Extras::default() }), time);
    }

    fn leave(&mut self, time: LocalNs, _: Open, _: &[Open]) {
        self.end(time);
        self.now = time;
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        let text = |name| self.process.names().get(name).text.as_str();
        let point = match detail {
            Detail::Mark { name } => Some(Piece::Mark(text(name))),
            Detail::Counter { name, value } => Some(Piece::Counter(text(name), Value::Float(value))),
            Detail::CounterInt { name, value } => Some(Piece::Counter(text(name), Value::Int(value))),
            _ => None,
        };
        self.now = time;
        if let Some(point) = point {
            self.release();
            return self.give(time, point);
        } else if let Detail::Interval { name, duration_ns, lane, link } = detail {
            self.release();
            let extras =
                Extras { caused_by: Vec::from_iter((link != 0).then_some(link)), ..Extras::default() };
            return self.held = Some(Held { time, name, interval: Some((duration_ns, lane)), extras });
        }
        let Some(extras) = self.held.as_mut().map(|held| &mut held.extras).or(self.open.last_mut()) else {
            return;
        };
        let wanted: &[&str] = match detail {
            Detail::AttributeInt { key, value } => return extras.args.push((text(key), Value::Int(value))),
            Detail::AttributeFloat { key, value } => {
                return extras.args.push((text(key), Value::Float(value)));
            }
            Detail::AttributeText { key, value } => {
                return extras.args.push((text(key), Value::Text(text(value))));
            }
            Detail::CallSite { name } => return extras.args.push(("caller", Value::Text(text(name)))),
            Detail::LinkSource { link } => return extras.causes.push(link),
            Detail::LinkTarget { link } => return extras.caused_by.push(link),
            Detail::Send { .. } | Detail::Receive { .. } => &["peer", "tag", "bytes"],
            Detail::Collective { .. } => &["root", "sent_bytes", "received_bytes"],
            Detail::Repeat { .. } => &["calls"],
            _ => return,
        };
        // A call that has several messages shows its first. All have their arrows.
        if extras.args.iter().all(|(key, _)| *key != wanted[0]) {
            extras.args.extend(
                detail.fields().into_iter().filter(|(key, _)| wanted.contains(key)).filter_map(
                    |(key, field)| match field {
                        Field::Unsigned(value) => Some((key, Value::Int(value.try_into().ok()?))),
                        Field::Signed(value) => Some((key, Value::Int(value))),
                        _ => None,
                    },
                ),
            );
        }
    }
}
