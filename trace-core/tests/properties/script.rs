//! What a process reports, made up from a seed. `trace-analysis` tests with this file too.

use fastrand::Rng;
use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, LocalNs, LossCause, NameId, TrackKind, meta};

pub type Events = Vec<(LocalNs, Event)>;

/// One process. Names and tracks have the ids 1, 2, ... in order.
#[derive(Clone)]
pub struct Script {
    pub process: meta::Process,
    pub names: Vec<(String, Category)>,
    pub communicators: Vec<meta::Communicator>,
    pub tracks: Vec<(TrackKind, Events)>,
    pub chunk_events: usize,
}

/// The kinds of trace that are hard in different ways.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Empty,
    /// Balanced calls, a few deep.
    Calls,
    /// One descent, as deep as half the events.
    Deep,
    /// Many events in one nanosecond, and silences a million times longer.
    Bursty,
    Unfinished,
    /// Stray and missing leaves, and times that run backwards.
    Messy,
    /// Overlapping and unordered.
    Intervals,
}

impl Shape {
    pub const ALL: [Self; 7] =
        [Self::Empty, Self::Calls, Self::Deep, Self::Bursty, Self::Unfinished, Self::Messy, Self::Intervals];
}

/// How many names a new script has.
const NAMES: u32 = 12;

impl Script {
    /// A process with no tracks, and names in every category of the first release, as the golden files have them.
    pub fn new(chunk_events: usize) -> Self {
        let name = |index: usize| {
            (format!("region {index}"), Category::ALL[index % (Category::Tracer as usize + 1)])
        };
        Self {
            process: meta::Process { run: "run".into(), clock: "boot".into(), ..Default::default() },
            names: (0..NAMES as usize).map(name).collect(),
            communicators: Vec::new(),
            tracks: Vec::new(),
            chunk_events,
        }
    }

    /// A process with one track of each of `shapes`, each of about `events` events.
    pub fn random(rng: &mut Rng, shapes: &[Shape], events: usize, chunk_events: usize) -> Self {
        let mut script = Self::new(chunk_events);
        let start = [0, 1_000_000, 1 << 40, (1 << 61) - 5000][rng.usize(..4)];
        script.process.started = start;
        for &shape in shapes {
            let start = start + rng.u64(..2) * rng.u64(..3000);
            script.tracks.push(match shape {
                Shape::Empty => (TrackKind::Thread, Vec::new()),
                Shape::Intervals if rng.bool() => (TrackKind::Device, intervals(rng, start, events)),
                Shape::Intervals => (TrackKind::Async, intervals(rng, start, events)),
                _ => (TrackKind::Thread, calls(rng, shape, start, events)),
            });
        }
        script
    }

    /// The script's trace, with the tracks taking turns as threads would.
    pub fn bytes(&self) -> Vec<u8> {
        self.builder().finish().unwrap()
    }

    pub fn builder(&self) -> Builder<Vec<u8>> {
        let mut builder = Builder::new(Vec::new(), &self.process).with_chunk_events(self.chunk_events);
        for (text, category) in &self.names {
            builder.name(text, *category);
        }
        for communicator in &self.communicators {
            builder.define(communicator);
        }
        let ids: Vec<_> =
            (1..).zip(&self.tracks).map(|(id, (kind, _))| builder.track(&format!("t{id}"), *kind)).collect();
        for turn in 0..self.tracks.iter().map(|(_, events)| events.len()).max().unwrap_or(0) {
            for (&id, (_, events)) in ids.iter().zip(&self.tracks) {
                if let Some(&(time, event)) = events.get(turn) {
                    builder.event(id, time, event).unwrap();
                }
            }
        }
        builder
    }
}

fn any_name(rng: &mut Rng) -> NameId {
    NameId(rng.u32(1..=NAMES))
}

/// A number below `2^bits` whose length is uniform, so that small ones are common.
pub fn any_size(rng: &mut Rng, bits: u32) -> u64 {
    (rng.u64(..) >> (64 - bits)).checked_shr(rng.u32(..=bits)).unwrap_or(0)
}

/// A signed number, which is often an extreme one.
fn any_signed(rng: &mut Rng) -> i64 {
    [-1, i64::MIN, i64::MAX, rng.i64(..)][rng.usize(..4)]
}

fn calls(rng: &mut Rng, shape: Shape, mut now: LocalNs, count: usize) -> Events {
    let mut events = Vec::new();
    let mut stack = Vec::new();
    let mut step = |rng: &mut Rng| {
        now += match shape {
            Shape::Bursty if rng.u8(..60) == 0 => any_size(rng, 34),
            Shape::Bursty => u64::from(rng.u8(..8) == 0),
            _ => any_size(rng, 11),
        };
        if shape == Shape::Messy && rng.u8(..12) == 0 { now.saturating_sub(rng.u64(..900)) } else { now }
    };
    while events.len() + stack.len() < count {
        let enters = if shape == Shape::Deep { 99 } else { 65 - 3 * stack.len().min(10) };
        let event = if rng.u8(..20) == 0 {
            let details = details(rng);
            Event::Detail(details[rng.usize(..details.len())])
        } else if shape == Shape::Messy && rng.u8(..10) == 0 {
            Event::Leave(any_name(rng))
        } else if stack.is_empty() || rng.usize(..100) < enters {
            stack.push(any_name(rng));
            Event::Enter(stack[stack.len() - 1])
        } else {
            Event::Leave(stack.pop().unwrap())
        };
        events.push((step(rng), event));
    }
    if shape == Shape::Unfinished {
        events.push((step(rng), Event::Enter(any_name(rng))));
    } else {
        events.extend(stack.into_iter().rev().map(|name| (step(rng), Event::Leave(name))));
    }
    events
}

fn intervals(rng: &mut Rng, mut now: LocalNs, count: usize) -> Events {
    let event = |_| {
        now += any_size(rng, 12);
        let bits = if rng.u8(..50) == 0 { 18 } else { 12 };
        let name = any_name(rng);
        let duration_ns = any_size(rng, bits);
        let detail = match rng.u8(..10) {
            0 => Detail::AttributeInt { key: name, value: rng.i64(..) },
            _ => Detail::Interval { name, duration_ns, lane: rng.u32(..), link: any_size(rng, 64) },
        };
        (now + any_size(rng, 15), Event::Detail(detail))
    };
    (0..count).map(event).collect()
}

/// One detail of every kind but the interval and those of stretches.
pub fn details(rng: &mut Rng) -> [Detail; 18] {
    let name = any_name(rng);
    let other = any_name(rng);
    let bytes = any_size(rng, 64);
    let more = any_size(rng, 64);
    let link = any_size(rng, 64);
    let request = any_size(rng, 64);
    let value = any_signed(rng);
    let root = any_signed(rng);
    let float = [0.5, f64::MIN_POSITIVE, f64::NEG_INFINITY, rng.f64() * 1e9][rng.usize(..4)];
    let communicator = rng.u32(..3);
    let peer = rng.u32(..3);
    let tag = rng.i64(..2);
    let cause = [LossCause::StrayLeave, LossCause::MissingLeave][rng.usize(..2)];
    [
        Detail::Mark { name },
        Detail::Counter { name, value: float },
        Detail::CounterInt { name, value },
        Detail::AttributeInt { key: name, value },
        Detail::AttributeFloat { key: name, value: float },
        Detail::AttributeText { key: name, value: other },
        Detail::LinkSource { link },
        Detail::LinkTarget { link },
        Detail::Send { communicator, peer, tag, bytes, request },
        Detail::Receive { communicator, peer, tag, bytes, request },
        Detail::ReceivePosted { communicator, peer: root, tag: value, request },
        Detail::RequestCompleted { request },
        Detail::RequestCancelled { request },
        Detail::Collective {
            communicator,
            operation: name,
            root,
            sent_bytes: bytes,
            received_bytes: more,
            request,
            sequence: link,
        },
        Detail::CallSite { name },
        Detail::Repeat { calls: bytes, busy_ns: more / 2, name, site: other },
        Detail::Unrecorded { communicator, peer, tag, sends: bytes, receives: more },
        Detail::Loss { cause, count: rng.u64(1..9), name },
    ]
}
