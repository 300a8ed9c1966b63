//! What a run holds, and its health.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::chunk::Visitor;
use trace_core::read::{Names, Run, TrackIndex};
use trace_core::{Category, Detail, LocalNs, LossCause, NameId, Open, TrackKind};

use crate::losses::{Flaw, Losses, throttling_sentence};
use crate::messages::{Listing, Message, messages};
use crate::units;

/// Past this many messages, only a sample is checked for any that goes backwards.
const MOST_CHECKED: usize = 1 << 21;

/// A whole run in figures. Sums saturate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The number of processes.
    pub processes: usize,
    /// The program's own events: not records of loss, nor the tracer's stalls.
    pub events: u64,
    /// The program's finished calls and its intervals.
    pub spans: u64,
    /// The program's calls that never end.
    pub unfinished: u64,
    /// The messages sent, and not cancelled.
    pub messages: u64,
    /// The bytes in those messages.
    pub message_bytes: u64,
    /// Sends and receives without a partner of the same communicator, source, destination and tag.
    pub unmatched_messages: u64,
    /// Messages between clocks that arrive before they are sent, even after correction.
    pub backward_messages: u64,
    /// How far any clock may be from the first: 0 if there is only one, and nothing if that is unknown.
    pub clock_error_ns: Option<u64>,
    /// Events that could not be recorded.
    pub dropped: u64,
    /// Calls that were only counted. They are not among `spans`.
    pub throttled: u64,
    /// Spans of [`Category::Tracer`]: the times that the tracer held the program up.
    pub stalls: u64,
    /// The length of those spans.
    pub stall_ns: u64,
    /// The time from the first event to the last.
    pub duration_ns: i64,
    /// Whether every process finished cleanly, and nothing is missing, dropped or cut.
    pub complete: bool,
    /// The run's problems, then a sentence for each kind of loss and one for unfinished calls.
    pub warnings: Vec<String>,
    /// Every track, in the run's order.
    pub tracks: Vec<TrackSummary>,
}

/// One track in figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackSummary {
    /// Where it is in the run.
    pub index: TrackIndex,
    /// Its process's rank.
    pub rank: u32,
    /// Its process's id.
    pub pid: u32,
    /// What it shows.
    pub kind: TrackKind,
    /// What users call it.
    pub name: String,
    /// Its part of [`Summary::spans`].
    pub spans: u64,
}

/// Sums up `run`. It reads every chunk, so it also finds those that are damaged.
pub fn summary(run: &Run) -> Summary {
    let chunks_of = |index| (0..run.track(index).1.chunks().len()).map(move |chunk| (index, chunk));
    let chunks: Vec<(TrackIndex, usize)> = run.track_indexes().flat_map(chunks_of).collect();
    let mut totals = chunks
        .par_iter()
        .fold(Totals::default, |mut totals, &(index, chunk)| {
            totals.add_chunk(run, index, chunk);
            totals
        })
        .reduce(Totals::default, Totals::merge);
    run.track_indexes().for_each(|index| totals.add_calls_without_events(run, index));

    let track_summary = |index| {
        let (process, track) = run.track(index);
        TrackSummary {
            index,
            rank: process.meta.rank,
            pid: process.meta.pid,
            kind: track.meta.kind,
            name: track.meta.name.clone(),
            spans: totals.spans.get(&index).copied().unwrap_or(0),
        }
    };
    // Its seed is not that of the sample which the clocks were fitted to.
    let is_in_doubt =
        run.clocks().len() > 1 || run.processes().iter().any(|process| process.meta.is_imported());
    let listing = Listing { most: if is_in_doubt { MOST_CHECKED } else { 0 }, within: None, seed: 1 };
    let messages = if totals.has_messages { messages(run, &listing) } else { Default::default() };
    let backward: Vec<&Message> =
        messages.listed.iter().filter(|message| lateness(run, message) > 0).collect();
    let problems = run.problems();
    let dropped = totals.losses.count(Flaw::Loss(LossCause::Dropped));
    Summary {
        processes: run.processes().len(),
        events: totals.events,
        spans: totals.spans.values().fold(0, |sum, &spans| sum.saturating_add(spans)),
        unfinished: totals.losses.count(Flaw::Unfinished),
        messages: messages.sent,
        message_bytes: messages.bytes,
        unmatched_messages: messages.unmatched,
        backward_messages: backward.len() as u64,
        clock_error_ns: run.clocks().iter().try_fold(0, |worst, clock| Some(clock.error_ns?.max(worst))),
        dropped,
        throttled: totals.throttled,
        stalls: totals.stalls,
        stall_ns: totals.stall_ns,
        duration_ns: run.duration(),
        complete: dropped == 0 && !problems.iter().any(|problem| problem.incomplete),
        warnings: problems
            .into_iter()
            .map(|problem| problem.text)
            .chain(backward_sentence(run, &backward, (messages.part < 1.0).then_some(messages.listed.len())))
            .chain(totals.losses.sentences(run))
            .chain(throttling_sentence(totals.throttled, &totals.throttled_regions))
            .collect(),
        tracks: run.track_indexes().map(track_summary).collect(),
    }
}

/// By how much a message was sent after it arrived.
fn lateness(run: &Run, message: &Message) -> i64 {
    message.sent.time_in(run).saturating_sub(message.received.time_in(run))
}

fn backward_sentence(run: &Run, backward: &[&Message], sample: Option<usize>) -> Option<String> {
    let worst = backward.iter().max_by_key(|message| lateness(run, message))?;
    let [from, to] = [worst.sent, worst.received].map(|end| run.track(end.track).0.meta.rank);
    Some(format!(
        "messages that arrive before they are sent, even after the clocks are corrected: {}{}. The worst is {} early, from rank {from} to rank {to} at {}",
        units::count(backward.len() as u64),
        sample.map(|sample| format!(" in a sample of {}", units::count(sample as u64))).unwrap_or_default(),
        units::duration(lateness(run, worst) as u64),
        units::exact(worst.sent.time_in(run).max(0) as u64),
    ))
}

/// The figures of some chunks.
#[derive(Default)]
struct Totals {
    events: u64,
    spans: HashMap<TrackIndex, u64>,
    has_messages: bool,
    stalls: u64,
    stall_ns: u64,
    throttled: u64,
    throttled_regions: BTreeSet<String>,
    losses: Losses,
}

impl Totals {
    fn add_chunk(&mut self, run: &Run, index: TrackIndex, chunk: usize) {
        let (_, track) = run.track(index);
        let Some(mut replay) = track.replay(chunk) else { return };
        let names = track.names();
        let mut counter = Counter { totals: self, index, names, events: 0, spans: 0 };
        track.advance(chunk, &mut replay, LocalNs::MAX, &mut counter);
        let Counter { events, spans, .. } = counter;
        self.events += events;
        *self.spans.entry(index).or_default() += spans;
        if chunk + 1 == track.chunks().len() {
            // Innermost first: that is the call to name, the one in which the thread stopped.
            for open in replay.stack().iter().rev() {
                match names.category(open.name) {
                    Category::Tracer => self.stall(track.horizon() - open.start),
                    _ => self.losses.add(Flaw::Unfinished, index, 1, open.name),
                }
            }
        }
    }

    fn add_calls_without_events(&mut self, run: &Run, index: TrackIndex) {
        let track = run.track(index).1;
        for totals in &track.totals {
            if track.names().category(totals.name) == Category::Tracer {
                self.stalls = self.stalls.saturating_add(totals.calls);
                self.stall_ns = self.stall_ns.saturating_add(totals.total_ns);
                continue;
            }
            let spans = self.spans.entry(index).or_default();
            *spans = spans.saturating_add(totals.timed_calls());
            self.throttled = self.throttled.saturating_add(totals.throttled);
            if totals.throttled > 0 {
                self.throttled_regions.insert(track.names().get(totals.name).text.clone());
            }
            self.losses.add(Flaw::Unfinished, index, totals.unfinished, totals.name);
        }
    }

    #[cold]
    fn stall(&mut self, ns: u64) {
        self.stalls += 1;
        self.stall_ns = self.stall_ns.saturating_add(ns);
    }

    fn merge(mut self, later: Self) -> Self {
        self.events += later.events;
        later.spans.into_iter().for_each(|(index, spans)| *self.spans.entry(index).or_default() += spans);
        self.has_messages |= later.has_messages;
        self.stalls += later.stalls;
        self.stall_ns = self.stall_ns.saturating_add(later.stall_ns);
        self.losses.merge(later.losses);
        self
    }
}

/// Counts one chunk.
struct Counter<'a> {
    totals: &'a mut Totals,
    index: TrackIndex,
    names: &'a Names,
    events: u64,
    spans: u64,
}

impl Counter<'_> {
    /// Counts the event that completes a span.
    #[inline]
    fn span(&mut self, name: NameId, ns: u64) {
        if self.names.category(name) == Category::Tracer {
            self.totals.stall(ns);
        } else {
            self.events += 1;
            self.spans += 1;
        }
    }
}

impl Visitor for Counter<'_> {
    #[inline]
    fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
        self.events += u64::from(self.names.category(name) != Category::Tracer);
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.span(open.name, time - open.start);
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        let totals = &mut *self.totals;
        match detail {
            Detail::Interval { name, duration_ns, .. } => return self.span(name, duration_ns),
            Detail::Mark { name } if self.names.category(name) == Category::Tracer => return,
            Detail::Loss { cause, count, name } => {
                return totals.losses.add(Flaw::Loss(cause), self.index, count, name);
            }
            _ => totals.has_messages |= detail.is_about_messages(),
        }
        self.events += 1;
    }
}
