//! One location's sorted items as the events of its tracks.
//!
//! A thread's spans become enters and leaves. One that overlaps another without nesting goes on an extra track.
//! The spans of any other location become intervals, which may overlap.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use trace_core::codec::builder::TrackBuilder;
use trace_core::{Detail, NameId, TrackKind};

use super::details::{PackedDetails, UnpackedDetail, unpack};
use super::item::{Item, NO_END, RegionClass, kind};
use super::layout::{Layout, Location};
use super::names::{Naming, Out};
use super::nested_track::{NamedSpan, NestedTrack};
use super::texts::Texts;
use crate::sink::TrackInfo;

/// A thread's spans go on this many tracks at most. Any that fit on none become intervals.
const MAX_NESTED_TRACKS: usize = 32;

/// An interval or a point that is not written yet, since a flow may still end in it.
struct HeldItem {
    item: Item,
    words: Vec<u64>,
}

pub struct Nester<'a> {
    layout: &'a Layout,
    location: &'a Location,
    /// The location's number, which its first track has too.
    number: usize,
    /// The number of the next track that is no location's first.
    next_extra_track: &'a AtomicUsize,
    naming: Naming<'a>,
    nested_tracks: Vec<NestedTrack>,
    interval_track: Option<Box<TrackBuilder>>,
    held: Option<HeldItem>,
    /// The words of the details that wait for the next span.
    for_next_span: Vec<u64>,
    /// A buffer for the details at one item's start.
    details_at_start: Vec<Detail>,
    overlaps: u64,
}

impl<'a> Nester<'a> {
    pub fn new(
        layout: &'a Layout,
        number: usize,
        next_extra_track: &'a AtomicUsize,
        texts: &'a Texts,
    ) -> Self {
        Self {
            layout,
            location: &layout.locations[number],
            number,
            next_extra_track,
            naming: Naming { texts, device_runtime: layout.device_runtime },
            nested_tracks: Vec::new(),
            interval_track: None,
            held: None,
            for_next_span: Vec::new(),
            details_at_start: Vec::new(),
            overlaps: 0,
        }
    }

    /// Takes the location's next item, in sorted order.
    #[inline]
    pub fn add(&mut self, out: &mut Out, item: &Item, words: &[u64]) {
        if item.kind == kind::FOR_NEXT_SPAN {
            if self.for_next_span.len() < PackedDetails::MAX_WORDS {
                self.for_next_span.extend_from_slice(words);
            }
            return;
        }
        let mut item = *item;
        let mut extended = PackedDetails::default();
        if let Some(more) = self.layout.more_details.get(&item.order) {
            extended.words.extend_from_slice(words);
            for &detail in more {
                extended.add(detail);
            }
        }
        let words = if extended.is_empty() { words } else { &extended.words };
        if self.location.kind == TrackKind::Thread
            && let Some(track) = self.find_nested_track(out, &mut item)
        {
            self.nest(out, track, &item, words);
        } else {
            self.hold(out, &item, words);
        }
    }

    /// Ends all tracks, and returns how many spans did not nest.
    pub fn finish(mut self, out: &mut Out) -> u64 {
        self.write_held(out);
        for track in &mut self.nested_tracks {
            track.leave_until(out, self.layout, NO_END - 1);
            out.end_chunk(&mut track.builder);
        }
        if let Some(track) = &mut self.interval_track {
            out.end_chunk(track);
        }
        self.overlaps
    }

    fn begin_track(&self, out: &mut Out, kind: TrackKind, is_first: bool) -> TrackBuilder {
        let Location { ref name, device, system_id, .. } = *self.location;
        if is_first {
            return out.begin_track(self.number, TrackInfo { name, kind, device, system_id });
        }
        let number = self.next_extra_track.fetch_add(1, Ordering::Relaxed);
        let name = &format!("{name} (overlapping)");
        out.begin_track(number, TrackInfo { name, kind, device, system_id })
    }

    #[inline]
    fn region_of(&self, out: &mut Out, item: &Item) -> NameId {
        let has_own_class = item.class != RegionClass::USER;
        let class = if has_own_class { item.class } else { RegionClass::of(self.location.category) };
        self.naming.id(out, NameId(item.name), class)
    }

    /// Leaves what has ended before `item`, and returns the track with the innermost span that holds the item. That
    /// may be a new track. `None` if the location has too many already.
    #[inline]
    fn find_nested_track(&mut self, out: &mut Out, item: &mut Item) -> Option<usize> {
        let is_span = item.kind == kind::SPAN;
        // A point at a span's very end is still in that span.
        let ended_by = if is_span { item.start } else { item.start - 1 };
        for track in &mut self.nested_tracks {
            track.leave_until(out, self.layout, ended_by);
        }
        if is_span && let Some(first) = self.nested_tracks.first_mut() {
            if first.postpones(item) {
                return Some(0);
            }
            first.make_room_for(out, self.layout, item);
        }
        let end = if is_span { item.end } else { item.start };
        let fitting = self.nested_tracks.iter().enumerate().filter(|(_, track)| track.can_hold(end));
        if let Some((index, _)) = fitting.max_by_key(|&(index, track)| (track.tightness(), Reverse(index))) {
            return Some(index);
        }
        if self.nested_tracks.len() >= MAX_NESTED_TRACKS && item.end != NO_END {
            self.overlaps += 1;
            return None;
        }
        let builder = self.begin_track(out, TrackKind::Thread, self.nested_tracks.is_empty());
        self.nested_tracks.push(NestedTrack::new(builder));
        Some(self.nested_tracks.len() - 1)
    }

    /// Writes an item's start on the nested track with this index.
    #[inline]
    fn nest(&mut self, out: &mut Out, index: usize, item: &Item, words: &[u64]) {
        let region = if item.kind == kind::SPAN { Some(self.region_of(out, item)) } else { None };
        let track = &mut self.nested_tracks[index];
        if index > 0 && !track.is_in_span() {
            self.overlaps += 1;
        }
        let waiting_words: &[u64] = if region.is_some() { &self.for_next_span } else { &[] };
        let mut details_at_end = Vec::new();
        self.details_at_start.clear();
        for UnpackedDetail { detail, is_at_end } in unpack(words).chain(unpack(waiting_words)) {
            let details = if is_at_end { &mut details_at_end } else { &mut self.details_at_start };
            details.push(self.naming.detail(out, detail));
        }
        let Some(name) = region else {
            for &detail in &self.details_at_start {
                out.detail(&mut track.builder, self.layout.local_time(item.start), detail);
            }
            return;
        };
        let is_python = item.class == RegionClass::PYTHON;
        let span = NamedSpan { start: item.start, end: item.end, name, is_python, details_at_end };
        track.enter(out, self.layout, span, &self.details_at_start);
        self.for_next_span.clear();
    }

    /// Takes an item for the track of intervals. The end of a flow joins the interval that it lies in.
    fn hold(&mut self, out: &mut Out, item: &Item, words: &[u64]) {
        if item.kind == kind::POINT && has_only_links(words) {
            if let Some(held) = &mut self.held
                && held.item.end >= item.start
                && held.words.len() < PackedDetails::MAX_WORDS
            {
                held.words.extend_from_slice(words);
            }
            return;
        }
        let mut buffer = self.write_held(out);
        buffer.extend_from_slice(words);
        if item.kind == kind::SPAN {
            buffer.append(&mut self.for_next_span);
        }
        self.held = Some(HeldItem { item: *item, words: buffer });
    }

    /// Writes the held item, and returns its emptied buffer for the next.
    fn write_held(&mut self, out: &mut Out) -> Vec<u64> {
        let Some(HeldItem { item, mut words }) = self.held.take() else { return Vec::new() };
        let mut track = match self.interval_track.take() {
            Some(track) => track,
            None if self.location.kind == TrackKind::Thread => {
                Box::new(self.begin_track(out, TrackKind::Async, false))
            }
            None => Box::new(self.begin_track(out, self.location.kind, true)),
        };
        let time = self.layout.local_time(item.start);
        // An interval holds its first link itself.
        let mut own_link = 0;
        if item.kind == kind::SPAN {
            own_link = first_link_target(&words).unwrap_or(0);
            // An interval cannot be unfinished.
            let duration_ns = if item.end == NO_END { 0 } else { item.end.abs_diff(item.start) };
            let name = self.region_of(out, &item);
            out.detail(&mut track, time, Detail::Interval { name, duration_ns, lane: 0, link: own_link });
        }
        for UnpackedDetail { detail, .. } in unpack(&words) {
            if !matches!(detail, Detail::LinkTarget { link } if link == own_link) {
                let detail = self.naming.detail(out, detail);
                out.detail(&mut track, time, detail);
            }
        }
        self.interval_track = Some(track);
        words.clear();
        words
    }
}

fn has_only_links(words: &[u64]) -> bool {
    unpack(words).all(|one| matches!(one.detail, Detail::LinkSource { .. } | Detail::LinkTarget { .. }))
}

fn first_link_target(words: &[u64]) -> Option<u64> {
    unpack(words).find_map(|one| match one.detail {
        Detail::LinkTarget { link } => Some(link),
        _ => None,
    })
}
