//! Cutting some ranks and some time out of a run.
//!
//! The piece has the run's corrected times, on one clock. Only the names that it uses are copied.

mod collectives;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_analysis::{Listing, Scope, messages};
use trace_core::builder::TrackBuilder;
use trace_core::chunk::Visitor;
use trace_core::read::{Process, Run, Track, TrackIndex};
use trace_core::{Detail, Event, LocalNs, NameId, Open, Span, TIME_LIMIT, meta};

use crate::Error;
use crate::export::{is_complete, origin};
use crate::sink::{ProcessSink, Sink};
use collectives::{Communicators, Operation};

/// How many sends, or receives, of whole messages there are on a track at a time, with a world rank and a tag.
type Ends = FxHashMap<(TrackIndex, LocalNs, bool, u32, i64), u32>;

/// The ends of the messages that lie wholly in the scope's time. Half a message would be matched with another.
fn whole_messages(run: &Run, scope: &Scope) -> Option<Ends> {
    let within = scope.from.or(scope.to).map(|_| scope.from.unwrap_or(0)..scope.to.unwrap_or(i64::MAX))?;
    let mut ends = Ends::default();
    for message in messages(run, &Listing { most: usize::MAX, within: Some(within), seed: 0 }).listed {
        for (own, other, is_send) in
            [(message.sent, message.received, true), (message.received, message.sent, false)]
        {
            *ends
                .entry((own.track, own.time, is_send, run.track(other.track).0.meta.rank, message.tag))
                .or_default() += 1;
        }
    }
    Some(ends)
}

/// The scope's time on a process's clock.
fn window(process: &Process, scope: &Scope) -> Range<LocalNs> {
    let local = |time| process.local_from_run(time);
    scope.from.map_or(0, local)..scope.to.map_or(TIME_LIMIT, local)
}

/// Gives `take` the details of a track that are within these times.
fn each_detail(track: &Track, within: Range<LocalNs>, take: impl FnMut(LocalNs, Detail)) {
    struct Details<F>(Range<LocalNs>, F);
    impl<F: FnMut(LocalNs, Detail)> Visitor for Details<F> {
        fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
            if self.0.contains(&time) {
                self.1(time, detail);
            }
        }
    }
    let (chunks, mut details) = (track.chunks_in(within.start, within.end), Details(within, take));
    chunks.filter(|&at| track.chunks()[at].has_details()).for_each(|at| track.visit_chunk(at, &mut details));
}

pub fn write(run: &Run, scope: &Scope, file: &File, dir: &Path) -> Result<(), Error> {
    let (sink, ends, origin) = (Sink::new(file, dir), whole_messages(run, scope), origin(run));
    let chosen: Vec<_> = run
        .processes()
        .iter()
        .enumerate()
        .filter(|(_, process)| scope.ranks.contains(process.meta.rank))
        .collect();
    let broken = &collectives::broken(&Vec::from_iter(chosen.iter().map(|(_, process)| *process)), scope);
    let write_process = |(slot, &(index, process)): (usize, &(usize, &Process))| {
        let started = origin.saturating_add_signed(process.run_from_local(process.meta.started));
        let mut out = sink.process(
            slot as u32,
            &meta::Process { clock: meta::Process::PIECE_CLOCK.into(), started, ..process.meta.clone() },
        );
        process.communicators.iter().for_each(|communicator| out.define(communicator));
        let (Range { start: from, end: to }, known) = (window(process, scope), &Communicators::of(process));
        for (number, track) in process.tracks.iter().enumerate() {
            let about = &track.meta;
            let built = out.track(number, &about.name, about.kind, about.device, about.system_id);
            let (index, ends, used) =
                (TrackIndex { process: index, track: number }, ends.as_ref(), Ends::default());
            let (open, is_kept) = (Vec::new(), false);
            let out = &mut out;
            Cutter { out, built, process, index, origin, from, to, ends, used, broken, known, open, is_kept }
                .copy(track);
        }
        out.finish(process.finished || to <= process.extent().map_or(0, |(_, end)| end));
    };
    // The first process's frame must be the file's first.
    chosen.iter().enumerate().take(1).for_each(write_process);
    chosen.par_iter().enumerate().skip(1).for_each(write_process);
    if !is_complete(run) {
        sink.note("this is cut from a run that was incomplete".into(), true);
    }
    sink.finish()
}

struct Cutter<'a, 'b> {
    out: &'a mut ProcessSink<'b, NameId>,
    built: TrackBuilder,
    process: &'a Process,
    index: TrackIndex,
    origin: LocalNs,
    from: LocalNs,
    to: LocalNs,
    ends: Option<&'a Ends>,
    used: Ends,
    broken: &'a FxHashSet<Operation>,
    known: &'a Communicators,
    /// The open spans that have been copied.
    open: Vec<NameId>,
    /// Whether the last interval was.
    is_kept: bool,
}

impl Cutter<'_, '_> {
    fn time(&self, local: LocalNs) -> LocalNs {
        self.origin.saturating_add_signed(self.process.run_from_local(local.max(self.from).min(self.to)))
    }

    fn name(&mut self, name: NameId) -> NameId {
        if name == NameId::NONE {
            name
        } else {
            self.out.name(name, || self.process.names().get(name).clone())
        }
    }

    fn add(&mut self, time: LocalNs, event: Event) {
        let time = self.time(time);
        self.out.event(&mut self.built, time, event);
    }

    fn close_to(&mut self, depth: usize, time: LocalNs) {
        for name in self.open.split_off(depth.min(self.open.len())).into_iter().rev() {
            self.add(time, Event::Leave(name));
        }
    }

    /// Enters the spans of `stack` that began before the piece, or in a chunk that is lost.
    fn catch_up(&mut self, stack: &[Open]) {
        for open in stack.iter().skip(self.open.len()) {
            let name = self.name(open.name);
            self.open.push(name);
            self.add(open.start, Event::Enter(name));
        }
    }

    /// Starts each counter at the value that it has when the piece starts.
    fn carry_counters(&mut self, track: &Track) {
        let mut latest = BTreeMap::new();
        each_detail(track, 0..self.from + 1, |time, detail| {
            if let Detail::Counter { name, .. } | Detail::CounterInt { name, .. } = detail
                && latest.get(&name.0).is_none_or(|&(before, _)| before <= time)
            {
                latest.insert(name.0, (time, detail));
            }
        });
        for (time, detail) in latest.into_values() {
            if time < self.from {
                let detail = detail.map_names(|name| self.name(name));
                self.add(self.from, Event::Detail(detail));
            }
        }
    }

    fn copy(mut self, track: &Track) {
        if track.horizon() > self.from {
            self.carry_counters(track);
        }
        let mut last = None::<(usize, _)>;
        for chunk in track.chunks_in(self.from, self.to) {
            let Some(mut replay) = track.replay(chunk) else { continue };
            if let Some((before, _)) =
                last.filter(|&(before, _)| before + 1 != chunk || !track.follows_on(chunk))
            {
                self.close_to(0, track.chunks()[before].head.end.get());
            }
            if track.is_nested() {
                track.advance(chunk, &mut replay, self.from, &mut ());
            }
            track.advance(chunk, &mut replay, self.to, &mut self);
            last = Some((chunk, replay));
        }
        if let Some((_, replay)) = last.filter(|_| track.horizon() > self.from) {
            self.catch_up(replay.stack());
            // What the run left unfinished stays so, unless the piece ends first.
            if self.to <= track.horizon() {
                self.close_to(0, self.to);
            }
        }
        self.out.end_chunk(&mut self.built);
    }

    /// Whether a send or a receive belongs in the piece.
    fn keeps(&mut self, time: LocalNs, is_send: bool, (communicator, peer, tag): (u32, u32, i64)) -> bool {
        let Some(ends) = self.ends else { return true };
        let known = self.process.communicators.iter().find(|known| known.id == communicator);
        let peer = known.map_or(Some(peer), |known| known.peers().get(peer as usize).copied());
        let key = (self.index, time, is_send, peer.unwrap_or(u32::MAX), tag);
        ends.get(&key).is_some_and(|&whole| {
            let used = self.used.entry(key).or_default();
            *used += 1;
            *used <= whole
        })
    }
}

impl Visitor for Cutter<'_, '_> {
    fn enter(&mut self, start: LocalNs, name: NameId, stack: &[Open]) {
        self.catch_up(stack);
        let name = self.name(name);
        self.open.push(name);
        self.add(start, Event::Enter(name));
    }

    fn leave(&mut self, time: LocalNs, _: Open, stack: &[Open]) {
        // A span that only ends where the piece starts is no part of it.
        if time > self.from {
            self.catch_up(stack);
        }
        self.close_to(stack.len() - 1, time);
    }

    fn detail(&mut self, time: LocalNs, mut detail: Detail, stack: &[Open]) {
        let is_within = (self.from..self.to).contains(&time);
        let is_kept = match &mut detail {
            Detail::Interval { name, duration_ns, .. } => {
                let span =
                    Span { depth: 0, start: time, end: time + *duration_ns, name: *name, finished: true };
                *duration_ns = self.time(span.end).saturating_sub(self.time(time));
                self.is_kept = span.touches(self.from, self.to);
                self.is_kept
            }
            &mut Detail::Send { communicator, peer, tag, .. } => {
                self.keeps(time, true, (communicator, peer, tag))
            }
            &mut Detail::Receive { communicator, peer, tag, .. } => {
                self.keeps(time, false, (communicator, peer, tag))
            }
            &mut Detail::Collective { communicator, sequence, .. } => {
                is_within && !self.broken.contains(&self.known.operation(communicator, sequence))
            }
            // So it takes no place in the order unless its message is in the piece.
            Detail::ReceivePosted { peer, tag, .. } if self.ends.is_some() => {
                (*peer, *tag) = (-1, -1);
                is_within
            }
            Detail::Unrecorded { .. } => self.ends.is_none(),
            other if other.annotates() && stack.is_empty() => self.is_kept,
            _ => is_within,
        };
        if is_kept {
            self.catch_up(stack);
            let detail = detail.map_names(|name| self.name(name));
            self.add(time, Event::Detail(detail));
        } else if is_within && self.process.extent().is_some_and(|(_, last)| last == time) {
            // Unfinished spans last until their process's last event, so one that means nothing takes its place.
            self.add(time, Event::Detail(Detail::RequestCompleted { request: 0 }));
        }
    }
}
