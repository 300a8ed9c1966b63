//! The arrows within one process, as the viewer draws them: from a call to its work, and from one call to another.
//!
//! A link may have several targets, lack one of its ends, or be used again. Perfetto joins all spans that have one flow
//! id in a chain, so an export gives each arrow an id of its own.

use std::io;

use rustc_hash::FxHashMap;
use trace_analysis::lookup::{Launch, flows, launches};
use trace_core::read::Process;
use trace_core::{LocalNs, NameId, TrackKind};

use super::common::run_time;

/// An arrow, with its times on the run's axis.
#[derive(Clone, Copy)]
pub struct Arrow {
    /// No other arrow of the run has this id.
    pub id: u64,
    /// The id of the first arrow from the same call.
    pub source_id: u64,
    pub target_kind: TrackKind,
    pub source_start: u64,
    pub target_start: u64,
    pub target_end: u64,
}

/// The arrows that start and end at one span.
#[derive(Clone, Default)]
pub struct SpanArrows {
    pub outgoing: Vec<Arrow>,
    pub incoming: Vec<Arrow>,
}

/// What a span is known by in its process.
#[derive(PartialEq, Eq, Hash)]
pub struct SpanKey {
    /// An index in [`Process::tracks`].
    pub track: usize,
    /// The span's level or lane.
    pub depth: u32,
    pub start: LocalNs,
    pub name: NameId,
}

/// The arrows of the spans that are still to be written.
#[derive(Default)]
pub struct Arrows {
    by_span: FxHashMap<SpanKey, SpanArrows>,
    /// How many arrows all processes so far have.
    count: u64,
}

impl Arrows {
    /// Turns to the next process.
    pub fn begin_process(&mut self, process: &Process) -> io::Result<()> {
        self.by_span.clear();
        let launches = launches(process).map_err(io::Error::other)?;
        let flows = flows(process).map_err(io::Error::other)?;
        for launch in launches.into_iter().chain(flows) {
            self.add(process, launch);
        }
        Ok(())
    }

    /// Takes a span's arrows out, so that no other span gets them.
    pub fn take(&mut self, span: &SpanKey) -> SpanArrows {
        self.by_span.remove(span).unwrap_or_default()
    }

    fn add(&mut self, process: &Process, Launch { thread, depth, call, queue, work }: Launch) {
        self.count += 1;
        let source = SpanKey { track: thread, depth, start: call.start, name: call.name };
        let outgoing = &mut self.by_span.entry(source).or_default().outgoing;
        let arrow = Arrow {
            id: self.count,
            source_id: outgoing.first().map_or(self.count, |first| first.id),
            target_kind: process.tracks[queue].meta.kind,
            source_start: run_time(process, call.start),
            target_start: run_time(process, work.start),
            target_end: run_time(process, work.end),
        };
        outgoing.push(arrow);
        let target = SpanKey { track: queue, depth: work.depth, start: work.start, name: work.name };
        self.by_span.entry(target).or_default().incoming.push(arrow);
    }
}
