//! Matching the parts of NCCL's and gloo's collectives, each of which is an interval on a device or beside a thread.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use trace_core::meta::{Communicator, Name};
use trace_core::read::{Cancel, Cancelled, Process, Run, TrackIndex};
use trace_core::text::mix;
use trace_core::{Collective, Detail, Paradigm, RunNs, Span};

use super::messages::{Listing, Message, MessageEnd};
use crate::base::addresses::Addresses;
use crate::base::details::{Interval, for_each_detail};
use crate::base::subset::Subset;

/// Devices' clocks may put one member's start this long after the end of another that waited for it.
const MAX_SKEW_NS: RunNs = 50_000;

/// One member's part in a collective.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub track: TrackIndex,
    pub span: Span,
    pub start: RunNs,
    pub end: RunNs,
    /// The device, unless the part is gloo's and so the whole process's.
    pub device: Option<u32>,
    /// The part's wait counts from here. Until then, another part on its device is waiting too.
    pub counted_from: RunNs,
    /// The operation that this member performs.
    pub name: &'a Name,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// One collective of the whole run.
pub struct GroupCollective<'a> {
    /// The communicator's number in the run.
    pub number: u32,
    pub communicator: &'a Communicator,
    pub sequence: u64,
    /// The parts that the run has, by their starts. There is at least one.
    pub parts: Vec<Part<'a>>,
}

impl<'a> GroupCollective<'a> {
    pub fn operation(&self) -> Option<Collective> {
        self.parts[0].name.meaning.collective
    }

    /// Whether no member can end its part before all have begun theirs.
    pub fn needs_everyone(&self) -> bool {
        use Collective::{Allgather, Allreduce, Barrier, ReduceScatter};
        matches!(self.operation(), Some(Allreduce | Allgather | ReduceScatter | Barrier))
    }

    pub fn has_one_operation(&self) -> bool {
        self.parts.iter().all(|part| part.name.meaning.collective == self.operation())
    }

    /// Whether the parts can be those of one collective.
    fn is_possible(&self) -> bool {
        let ends_too_soon = |part: &Part| part.end.saturating_add(MAX_SKEW_NS) < self.last_start();
        self.has_one_operation() && !(self.needs_everyone() && self.parts.iter().any(ends_too_soon))
    }

    pub fn last_start(&self) -> RunNs {
        self.parts[self.parts.len() - 1].start
    }

    /// The last part to begin while `part` ran, which is the one that it waited for.
    pub fn awaited_by(&self, part: &Part) -> Option<&Part<'a>> {
        let limit = if self.needs_everyone() { part.end.saturating_add(MAX_SKEW_NS) } else { part.end };
        let begun = &self.parts[..self.parts.partition_point(|other| other.start <= limit)];
        begun.last().filter(|last| last.start > part.start && last.track != part.track)
    }

    /// The time that counts as the wait of `part`.
    pub fn wait_of(&self, part: &Part) -> Range<RunNs> {
        let end = self.awaited_by(part).map_or(part.start, |awaited| awaited.start.min(part.end));
        part.counted_from.min(end)..end
    }

    /// Whether the run has every member's part, so that the rest of the time is known to be no wait.
    pub fn is_whole(&self) -> bool {
        let members = self.communicator.members.len();
        self.parts.len() >= if members == 0 { 2 } else { members }
    }
}

/// A run's collectives of NCCL's and gloo's.
#[derive(Default)]
pub struct GroupCollectives<'a> {
    /// By communicator and sequence.
    pub all: Vec<GroupCollective<'a>>,
    /// How many are left out, since their parts do not fit together.
    pub mismatched: u64,
}

impl<'a> GroupCollectives<'a> {
    /// The collectives of a run whose clocks are fitted.
    pub fn of(run: &'a Run) -> Result<Self, Cancelled> {
        let mut all = by_sequence(run)?;
        let count = all.len();
        all.retain(GroupCollective::is_possible);
        count_each_moment_once(&mut all);
        Ok(Self { mismatched: (count - all.len()) as u64, all })
    }
}

/// Several collectives of one device may be under way at a time, as DDP's buckets are.
fn count_each_moment_once(all: &mut [GroupCollective]) {
    let mut places = Vec::new();
    for (index, collective) in all.iter().enumerate() {
        places.extend(collective.parts.iter().enumerate().map(|(place, part)| (part.start, index, place)));
    }
    places.sort_unstable();
    let mut waits_until = BTreeMap::new();
    for (start, index, place) in places {
        let part = all[index].parts[place];
        let until = waits_until.entry((part.track.process, part.device)).or_insert(start);
        all[index].parts[place].counted_from = start.max(*until);
        *until = all[index].wait_of(&part).end.max(*until);
    }
}

/// Whether `process` is in a group of NCCL's or gloo's.
pub fn is_in_group(process: &Process) -> bool {
    process.communicators.iter().any(|communicator| communicator.paradigm != Paradigm::Mpi)
}

/// The parts that have the same communicator and sequence, whatever their times.
pub fn by_sequence(run: &Run) -> Result<Vec<GroupCollective<'_>>, Cancelled> {
    if !run.processes().iter().any(is_in_group) {
        return Ok(Vec::new());
    }
    let addresses = Addresses::of(run);
    let holds_parts = |index: &TrackIndex| {
        let (process, track) = run.track(*index);
        is_in_group(process) && !track.is_nested()
    };
    let tracks: Vec<TrackIndex> = run.track_indexes().filter(holds_parts).collect();
    let of_track = |&index: &TrackIndex| lone_parts(run, index, &addresses[index.process]);
    let found: Vec<GroupCollective> =
        Cancel::whole_or_cancelled(|| tracks.par_iter().flat_map_iter(of_track).collect())?;
    let mut joined = BTreeMap::<(u32, u64), GroupCollective>::new();
    for lone in found {
        match joined.get_mut(&(lone.number, lone.sequence)) {
            Some(known) => known.parts.extend(lone.parts),
            None => drop(joined.insert((lone.number, lone.sequence), lone)),
        }
    }
    let mut all: Vec<GroupCollective> = joined.into_values().collect();
    for collective in &mut all {
        collective.parts.sort_by_key(|part| part.start);
    }
    Ok(all)
}

/// Each part on one track, as a collective of its own.
fn lone_parts<'a>(run: &'a Run, index: TrackIndex, addresses: &Addresses<'a>) -> Vec<GroupCollective<'a>> {
    let (process, track) = run.track(index);
    let mut found = Vec::new();
    for chunk in 0..track.chunks().len() {
        let mut latest = None;
        for_each_detail(track, chunk, |time, detail, _| {
            latest = Interval::of(time, detail).or(latest);
            if let Detail::IntervalCollective {
                communicator,
                operation,
                sent_bytes,
                received_bytes,
                sequence,
                ..
            } = detail
                && let Some(Interval { span, .. }) = latest
                && let Some(known) = addresses.communicator(communicator)
            {
                let start = process.run_from_local(span.start);
                let end = process.run_from_local(span.end);
                let name = process.names().get(operation);
                let device = (known.definition.paradigm == Paradigm::Nccl).then_some(track.meta.device);
                let parts = vec![Part {
                    track: index,
                    span,
                    start,
                    end,
                    device,
                    counted_from: start,
                    name,
                    sent_bytes,
                    received_bytes,
                }];
                found.push(GroupCollective {
                    number: known.number,
                    communicator: known.definition,
                    sequence,
                    parts,
                });
            }
        });
    }
    found
}

/// An arrow to the end of each part of a collective, from the start of the part that it waited for. The second result
/// says about what part of those that `listing` asks for are there.
pub fn collective_arrows(run: &Run, listing: &Listing) -> Result<(Vec<Message>, f64), Cancelled> {
    let mut arrows = Subset::new(listing.most);
    let end_at = |part: &Part, time| MessageEnd { track: part.track, time, depth: part.span.depth };
    for collective in GroupCollectives::of(run)?.all {
        // A collective's arrows are kept or left out together.
        let lot = mix(mix(collective.number.into()) ^ collective.sequence);
        for part in &collective.parts {
            let Some(awaited) = collective.awaited_by(part) else { continue };
            if listing
                .within
                .as_ref()
                .is_none_or(|within| awaited.start < within.end && part.end >= within.start)
            {
                let sent = end_at(awaited, awaited.span.start);
                let received = end_at(part, part.span.end);
                let tag = collective.sequence as i64;
                arrows.offer(lot, Message { sent, received, bytes: awaited.sent_bytes, tag, lot });
            }
        }
    }
    let part = arrows.kept_part();
    Ok((arrows.into_items().into_iter().map(|hashed| hashed.item).collect(), part))
}
