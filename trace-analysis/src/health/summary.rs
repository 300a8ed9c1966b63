//! A whole run in figures.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::problem::Problem;
use trace_core::read::{Cancel, Cancelled, Run, TrackIndex};
use trace_core::{LossCause, RunNs, TrackKind};

use super::counts::Counts;
use super::exits::{Death, first_to_die};
use super::flaws::{Flaw, FlawKind};
use super::sampling::{SamplingSummary, ThreadStates, count_samples};
use crate::base::missing_work::MissingWork;
use crate::base::remembered::remembered;
use crate::base::sums::{between, total};
use crate::comms::{Listing, Messages, messages};

/// Past this many messages, only a subset is checked for any that goes backwards.
const MAX_CHECKED_MESSAGES: usize = 1 << 21;
/// Picks another subset than the one that the clocks were fitted to.
const CHECK_SEED: u64 = 1;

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
    /// The bytes in `messages`.
    pub message_bytes: u64,
    /// The bytes that ranks gave to collectives.
    pub collective_bytes: u64,
    /// The bytes that one-sided calls put, got or accumulated.
    pub one_sided_bytes: u64,
    /// The sends and receives without a partner of the same communicator, source, destination and tag.
    pub unmatched_messages: u64,
    /// The messages between clocks that arrive before they are sent, even after correction.
    pub backward_messages: u64,
    /// Of `backward_messages`, the one that arrives earliest.
    pub worst_backward_message: Option<BackwardMessage>,
    /// If only a subset of the messages was checked for going backwards, its size.
    pub checked_subset: Option<u64>,
    /// How far any clock may be from the first: 0 if there is only one, and `None` if that is unknown.
    pub clock_error_ns: Option<u64>,
    /// The events that could not be recorded.
    pub dropped: u64,
    /// The launches of kernels and graphs whose work is not in the trace.
    pub launches_without_work: u64,
    /// The calls that were only counted. They are not among `spans`.
    pub throttled: u64,
    /// The regions that have such calls.
    pub throttled_regions: BTreeSet<String>,
    /// The times that the tracer held the program up.
    pub stalls: u64,
    /// The sum of the stalls' lengths.
    pub stall_ns: u64,
    /// The time from the first event or state to the last.
    pub duration_ns: i64,
    /// Whether every process finished cleanly, and nothing is missing, dropped or cut.
    pub complete: bool,
    /// What is wrong with the run's files, ranks and clocks.
    pub problems: Vec<Problem>,
    /// What is wrong with the run's events, for each kind of flaw that occurs.
    pub flaws: Vec<Flaw>,
    /// See [`first_to_die`].
    pub first_death: Option<Death>,
    /// What the sampler recorded.
    pub sampling: Box<SamplingSummary>,
    /// Every track, in the run's order.
    pub tracks: Vec<TrackSummary>,
}

/// A message that arrives before it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackwardMessage {
    /// The rank that sent the message.
    pub from_rank: u32,
    /// The rank that received the message.
    pub to_rank: u32,
    /// When the message was sent.
    pub sent: RunNs,
    /// How long before that it arrived.
    pub early_ns: u64,
}

/// One track in figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackSummary {
    /// Where the track is in the run.
    pub index: TrackIndex,
    /// The rank of the track's process.
    pub rank: u32,
    /// The id of the track's process.
    pub pid: u32,
    /// What the track shows.
    pub kind: TrackKind,
    /// What users call the track.
    pub name: String,
    /// The track's part of [`Summary::spans`].
    pub spans: u64,
    /// The thread's states and samples, if the sampler followed it.
    pub sampled: Option<ThreadStates>,
}

/// Sums up `run`. That reads every chunk, so it also finds those that are damaged.
pub fn summary(run: &Run) -> Result<Summary, Cancelled> {
    remembered(run, &("summary", run.problems()), || read_summary(run))
}

fn read_summary(run: &Run) -> Result<Summary, Cancelled> {
    let counts = Cancel::whole_or_cancelled(|| Counts::of(run))?;
    let (sampling, sampled_threads) = Cancel::whole_or_cancelled(|| count_samples(run))?;
    let describe_track = |index| track_summary(run, index, &counts, sampled_threads.get(&index).copied());
    let tracks = run.track_indexes().map(describe_track).collect();
    let messages = if counts.has_messages {
        messages_to_check(run)?
    } else {
        Messages { part: 1.0, ..Messages::default() }
    };
    let backward = backward_messages(run, &messages);
    let problems = run.problems();
    let dropped = counts.flaws.count(FlawKind::Loss(LossCause::Dropped));
    let launches_without_work = Cancel::whole_or_cancelled(|| {
        run.processes().par_iter().map(|process| MissingWork::of(process).launches.len() as u64).sum()
    })?;
    Ok(Summary {
        processes: run.processes().len(),
        events: counts.events,
        spans: total(counts.spans.values().copied()),
        unfinished: counts.flaws.count(FlawKind::Unfinished),
        messages: messages.sent,
        message_bytes: messages.bytes,
        collective_bytes: counts.collective_bytes,
        one_sided_bytes: counts.one_sided_bytes,
        unmatched_messages: messages.unmatched,
        backward_messages: backward.len() as u64,
        worst_backward_message: backward.into_iter().max_by_key(|message| message.early_ns),
        checked_subset: (messages.part < 1.0).then_some(messages.listed.len() as u64),
        clock_error_ns: worst_clock_error(run),
        dropped,
        launches_without_work,
        throttled: counts.throttled,
        stalls: counts.stalls,
        stall_ns: counts.stall_ns,
        duration_ns: run.duration(),
        complete: dropped == 0 && launches_without_work == 0 && !problems.iter().any(Problem::is_incomplete),
        problems,
        flaws: counts.flaws.list(),
        first_death: first_to_die(run),
        sampling: Box::new(sampling),
        tracks,
        throttled_regions: counts.throttled_regions,
    })
}

/// Counts all messages, and lists some if the run's times are in doubt.
fn messages_to_check(run: &Run) -> Result<Messages, Cancelled> {
    let is_in_doubt =
        run.clocks().len() > 1 || run.processes().iter().any(|process| process.meta.is_imported());
    let most = if is_in_doubt { MAX_CHECKED_MESSAGES } else { 0 };
    messages(run, &Listing { most, within: None, seed: CHECK_SEED })
}

fn backward_messages(run: &Run, messages: &Messages) -> Vec<BackwardMessage> {
    let rank_of = |track: TrackIndex| run.processes()[track.process].meta.rank;
    let mut backward = Vec::new();
    for message in &messages.listed {
        let sent = message.sent.time_in(run);
        let early_ns = between(message.received.time_in(run), sent);
        if early_ns > 0 {
            let from_rank = rank_of(message.sent.track);
            let to_rank = rank_of(message.received.track);
            backward.push(BackwardMessage { from_rank, to_rank, sent, early_ns });
        }
    }
    backward
}

fn worst_clock_error(run: &Run) -> Option<u64> {
    let mut worst = 0;
    for clock in run.clocks() {
        worst = clock.error_ns?.max(worst);
    }
    Some(worst)
}

fn track_summary(
    run: &Run,
    index: TrackIndex,
    counts: &Counts,
    sampled: Option<ThreadStates>,
) -> TrackSummary {
    let (process, track) = run.track(index);
    TrackSummary {
        index,
        rank: process.meta.rank,
        pid: process.meta.pid,
        kind: track.meta.kind,
        name: track.meta.name.clone(),
        spans: counts.spans.get(&index).copied().unwrap_or(0),
        sampled,
    }
}
