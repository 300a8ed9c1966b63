//! Copying the events of one track that are in the window.
//!
//! This reads chunks itself, and not through the span stream, since it seeks to the window and copies events as they
//! are. Its rule for gaps is the stream's: what is open before a gap ends there, and is entered again after it.

use std::collections::BTreeMap;

use trace_core::codec::builder::TrackBuilder;
use trace_core::codec::{Replay, Visitor};
use trace_core::read::{Track, TrackIndex};
use trace_core::{Detail, Event, LocalNs, NameId, Open, Span, meta};

use super::messages::{EndCounts, EndKey, Side};
use super::plan::ProcessPlan;
use super::window::visit_details;
use crate::sink::{ProcessSink, TrackInfo};

/// Copies the track at `index` in the run. `out` knows a name by its id in the run.
pub fn copy(plan: &ProcessPlan, index: TrackIndex, out: &mut ProcessSink<NameId>) {
    let track = &plan.process.tracks[index.track];
    // A thread with no events gets its track from its samples, if the piece has any.
    if track.sampled.is_some() && track.extent().is_none() {
        return;
    }
    let about = &track.meta;
    let info =
        TrackInfo { name: &about.name, kind: about.kind, device: about.device, system_id: about.system_id };
    let copier = TrackCopier {
        builder: out.begin_track(index.track, info),
        out,
        plan,
        index,
        from: plan.window.start,
        to: plan.window.end,
        copied_ends: EndCounts::default(),
        open: Vec::new(),
        is_last_interval_kept: false,
    };
    copier.copy(track);
}

struct TrackCopier<'a, 'b> {
    out: &'a mut ProcessSink<'b, NameId>,
    builder: TrackBuilder,
    plan: &'a ProcessPlan<'a>,
    index: TrackIndex,
    from: LocalNs,
    to: LocalNs,
    copied_ends: EndCounts,
    /// The open spans that have been copied, by their names in the piece.
    open: Vec<NameId>,
    /// Whether the latest interval was copied, and so whether its attributes are.
    is_last_interval_kept: bool,
}

/// A chunk that has been read up to the window's end.
struct ReadChunk {
    index: usize,
    replay: Replay,
}

impl TrackCopier<'_, '_> {
    fn copy(mut self, track: &Track) {
        let reaches_window = track.horizon() > self.from;
        if reaches_window {
            self.carry_counters(track);
        }
        let mut last: Option<ReadChunk> = None;
        for index in track.chunks_in(self.from, self.to) {
            let Some(mut replay) = track.replay(index) else { continue };
            if let Some(before) = &last
                && (before.index + 1 != index || !track.follows_on(index))
            {
                self.leave_down_to(0, track.chunks()[before.index].head.end.get());
            }
            // An interval that starts before the window may reach into it, so only enters and leaves are skipped.
            if track.is_nested() {
                track.advance(index, &mut replay, self.from, &mut ());
            }
            track.advance(index, &mut replay, self.to, &mut self);
            last = Some(ReadChunk { index, replay });
        }
        if reaches_window && let Some(last) = last {
            self.enter_missing(last.replay.stack());
            // What the run left unfinished stays so, unless the piece ends first.
            if self.to <= track.horizon() {
                self.leave_down_to(0, self.to);
            }
        }
        self.out.end_chunk(&mut self.builder);
    }

    /// A time of the process, clipped to the window, on the piece's clock.
    fn clipped_time(&self, time: LocalNs) -> LocalNs {
        self.plan.time_in_piece(time.max(self.from).min(self.to))
    }

    /// The piece's id of a name of the run.
    fn copy_name(&mut self, name: NameId) -> NameId {
        if name == NameId::NONE {
            return name;
        }
        // A call site's callers are copied first, since each must have a lower id than its callee.
        let mut caller = NameId::NONE;
        let mut uncopied = Vec::new();
        let mut id = name;
        for definition in self.plan.process.names().call_path(name) {
            if let Some(known) = self.out.known_name_id(&id) {
                caller = known;
                break;
            }
            uncopied.push((id, definition));
            id = definition.caller;
        }
        for (id, definition) in uncopied.into_iter().rev() {
            caller = self.out.name_id(id, || meta::Name { caller, ..definition.clone() });
        }
        caller
    }

    fn add(&mut self, time: LocalNs, event: Event) {
        let time = self.clipped_time(time);
        self.out.event(&mut self.builder, time, event);
    }

    fn copy_enter(&mut self, time: LocalNs, name: NameId) {
        let name = self.copy_name(name);
        self.open.push(name);
        self.add(time, Event::Enter(name));
    }

    fn copy_detail(&mut self, time: LocalNs, detail: Detail) {
        let detail = detail.map_names(|name| self.copy_name(name));
        self.add(time, Event::Detail(detail));
    }

    /// Leaves copied spans until `depth` of them are open.
    fn leave_down_to(&mut self, depth: usize, time: LocalNs) {
        while self.open.len() > depth
            && let Some(name) = self.open.pop()
        {
            self.add(time, Event::Leave(name));
        }
    }

    /// Enters the spans of `stack` that began before the piece, or in a chunk that is lost.
    fn enter_missing(&mut self, stack: &[Open]) {
        for open in stack.iter().skip(self.open.len()) {
            self.copy_enter(open.start, open.name);
        }
    }

    /// Starts each counter at the value that it has when the piece starts.
    fn carry_counters(&mut self, track: &Track) {
        let mut latest_by_name = BTreeMap::new();
        visit_details(track, 0..self.from + 1, |time, detail| {
            if let Detail::Counter { name, .. } | Detail::CounterInt { name, .. } = detail
                && latest_by_name.get(&name.0).is_none_or(|&(latest_time, _)| latest_time <= time)
            {
                latest_by_name.insert(name.0, (time, detail));
            }
        });
        for (time, counter) in latest_by_name.into_values() {
            // A value at the very start is in the window, and is copied with the other events.
            if time < self.from {
                self.copy_detail(self.from, counter);
            }
        }
    }

    /// Whether a send or a receive belongs in the piece. If so, it is counted as copied.
    fn keep_message_end(
        &mut self,
        time: LocalNs,
        side: Side,
        communicator: u32,
        peer: u32,
        tag: i64,
    ) -> bool {
        let Some(whole_messages) = &self.plan.run.whole_messages else { return true };
        let world_rank = match self.plan.process.communicator(communicator) {
            Some(known) => known.peers().get(peer as usize).unwrap_or(u32::MAX),
            None => peer,
        };
        let key = EndKey { track: self.index, time, side, peer: world_rank, tag };
        let Some(&whole) = whole_messages.get(&key) else { return false };
        let copied = self.copied_ends.entry(key).or_default();
        *copied += 1;
        *copied <= whole
    }

    /// The detail as the piece has it, or `None` if the piece leaves it out.
    fn clip_detail(&mut self, time: LocalNs, mut detail: Detail, stack: &[Open]) -> Option<Detail> {
        let is_in_window = (self.from..self.to).contains(&time);
        let has_all_time = self.plan.run.whole_messages.is_none();
        let is_kept = match detail {
            Detail::Interval { name, ref mut duration_ns, .. } => {
                let span = Span { depth: 0, start: time, end: time + *duration_ns, name, finished: true };
                *duration_ns = self.clipped_time(span.end).saturating_sub(self.clipped_time(span.start));
                self.is_last_interval_kept = span.touches(self.from, self.to);
                self.is_last_interval_kept
            }
            Detail::Send { communicator, peer, tag, .. } => {
                self.keep_message_end(time, Side::Send, communicator, peer, tag)
            }
            Detail::Receive { communicator, peer, tag, .. } => {
                self.keep_message_end(time, Side::Receive, communicator, peer, tag)
            }
            Detail::Collective { communicator, sequence, .. }
            | Detail::CollectiveEnqueued { communicator, sequence, .. } => {
                is_in_window && !self.plan.is_broken(communicator, sequence)
            }
            Detail::IntervalCollective { communicator, sequence, .. } => {
                self.is_last_interval_kept && !self.plan.is_broken(communicator, sequence)
            }
            // With no envelope, a posted receive takes no place in the order unless its message is in the piece.
            Detail::ReceivePosted { ref mut peer, ref mut tag, .. } if !has_all_time => {
                *peer = -1;
                *tag = -1;
                is_in_window
            }
            Detail::Unrecorded { .. } | Detail::ReceiveLetGo { .. } => has_all_time,
            _ if detail.annotates() && stack.is_empty() => self.is_last_interval_kept,
            _ => is_in_window,
        };
        is_kept.then_some(detail)
    }
}

impl Visitor for TrackCopier<'_, '_> {
    fn enter(&mut self, time: LocalNs, name: NameId, stack: &[Open]) {
        self.enter_missing(stack);
        self.copy_enter(time, name);
    }

    fn leave(&mut self, time: LocalNs, _: Open, stack: &[Open]) {
        // A span that only ends where the piece starts is no part of the piece.
        if time > self.from {
            self.enter_missing(stack);
        }
        self.leave_down_to(stack.len() - 1, time);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        if let Some(detail) = self.clip_detail(time, detail, stack) {
            self.enter_missing(stack);
            self.copy_detail(time, detail);
        }
    }
}
