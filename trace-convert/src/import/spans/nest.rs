//! One location's sorted items as the events of its tracks.
//!
//! A thread's spans become enters and leaves. One that overlaps another without nesting goes on an extra track.
//! The spans of any other location become intervals, which may overlap.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use trace_core::codec::builder::TrackBuilder;
use trace_core::model::meaning::Paradigm;
use trace_core::{Category, Detail, Event, NameId, TrackKind, meta};

use super::details::{PackedDetails, UnpackedDetail, unpack};
use super::item::{Item, NO_END, RegionClass, kind};
use super::layout::{Layout, Location};
use super::texts::Texts;
use crate::import::naming::{fill_in_runtime, plain_name};
use crate::sink::{ProcessSink, TrackInfo};

/// A thread's spans go on this many tracks at most. Any that fit on none become intervals.
const MAX_NESTED_TRACKS: usize = 32;

/// A process has a name for each text that it uses, and for each class that the text comes with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameKey {
    text: NameId,
    class: RegionClass,
}

type Out<'a> = ProcessSink<'a, NameKey>;

/// Turns the numbers of a file's texts into a process's names.
#[derive(Clone, Copy)]
struct Naming<'a> {
    texts: &'a Texts,
    device_runtime: Paradigm,
}

impl Naming<'_> {
    #[inline]
    fn id(self, out: &mut Out, text: NameId, class: RegionClass) -> NameId {
        out.name_id(NameKey { text, class }, || self.definition(text, class))
    }

    fn definition(self, text: NameId, class: RegionClass) -> meta::Name {
        let mut name = plain_name(self.texts.get(text), class.category());
        if class == RegionClass::POSIX {
            name.meaning.paradigm = Paradigm::Posix;
        }
        fill_in_runtime(&mut name, self.device_runtime);
        name
    }
}

struct OpenSpan {
    start: i64,
    end: i64,
    name: NameId,
    details_at_end: Vec<Detail>,
}

/// A track of enters and leaves.
struct NestedTrack {
    builder: TrackBuilder,
    stack: Vec<OpenSpan>,
}

/// How well a track's innermost span suits as a parent. The greatest is best: one that ends, and then the one that
/// starts last, and then the shortest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Tightness {
    has_end: bool,
    start: i64,
    end: Reverse<i64>,
}

impl NestedTrack {
    /// Leaves the spans that end by `time`.
    #[inline]
    fn leave_until(&mut self, out: &mut Out, layout: &Layout, time: i64) {
        while let Some(span) = self.stack.pop_if(|span| span.end <= time) {
            let end = layout.local_time(span.end);
            for detail in span.details_at_end {
                out.detail(&mut self.builder, end, detail);
            }
            out.event(&mut self.builder, end, Event::Leave(span.name));
        }
    }

    /// Whether something that lasts until `end` nests in what is open.
    #[inline]
    fn can_hold(&self, end: i64) -> bool {
        self.stack.last().is_none_or(|top| top.end >= end)
    }

    #[inline]
    fn tightness(&self) -> Option<Tightness> {
        let top = self.stack.last()?;
        Some(Tightness { has_end: top.end != NO_END, start: top.start, end: Reverse(top.end) })
    }
}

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
        if self.location.kind == TrackKind::Thread
            && let Some(track) = self.find_nested_track(out, item)
        {
            self.nest(out, track, item, words);
        } else {
            self.hold(out, item, words);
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
    fn find_nested_track(&mut self, out: &mut Out, item: &Item) -> Option<usize> {
        let is_span = item.kind == kind::SPAN;
        // A point at a span's very end is still in that span.
        let ended_by = if is_span { item.start } else { item.start - 1 };
        let end = if is_span { item.end } else { item.start };
        for track in &mut self.nested_tracks {
            track.leave_until(out, self.layout, ended_by);
        }
        let fitting = self.nested_tracks.iter().enumerate().filter(|(_, track)| track.can_hold(end));
        if let Some((index, _)) = fitting.max_by_key(|&(index, track)| (track.tightness(), Reverse(index))) {
            return Some(index);
        }
        if self.nested_tracks.len() >= MAX_NESTED_TRACKS && item.end != NO_END {
            self.overlaps += 1;
            return None;
        }
        let builder = self.begin_track(out, TrackKind::Thread, self.nested_tracks.is_empty());
        self.nested_tracks.push(NestedTrack { builder, stack: Vec::new() });
        Some(self.nested_tracks.len() - 1)
    }

    /// Writes an item's start on the nested track with this index.
    #[inline]
    fn nest(&mut self, out: &mut Out, index: usize, item: &Item, words: &[u64]) {
        let time = self.layout.local_time(item.start);
        let region = if item.kind == kind::SPAN { Some(self.region_of(out, item)) } else { None };
        let track = &mut self.nested_tracks[index];
        if index > 0 && track.stack.is_empty() {
            self.overlaps += 1;
        }
        let mut waiting_words: &[u64] = &[];
        if let Some(name) = region {
            out.event(&mut track.builder, time, Event::Enter(name));
            waiting_words = &self.for_next_span;
        }
        let mut details_at_end = Vec::new();
        for UnpackedDetail { detail, is_at_end } in unpack(words).chain(unpack(waiting_words)) {
            // The only name in a collective is that of its MPI operation.
            let category =
                if matches!(detail, Detail::Collective { .. }) { Category::Mpi } else { Category::User };
            let detail = detail.map_names(|text| self.naming.id(out, text, RegionClass::of(category)));
            if is_at_end {
                details_at_end.push(detail);
            } else {
                out.detail(&mut track.builder, time, detail);
            }
        }
        if let Some(name) = region {
            track.stack.push(OpenSpan { start: item.start, end: item.end, name, details_at_end });
            self.for_next_span.clear();
        }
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
                let detail = detail.map_names(|text| self.naming.id(out, text, RegionClass::USER));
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
