//! One location's sorted items as the events of a track.

use std::sync::atomic::{AtomicUsize, Ordering};

use trace_core::builder::TrackBuilder;
use trace_core::{Category, Detail, Event, NameId, TrackKind};

use super::{Item, Layout, Location, OPEN, Out, Texts, Words, kind};
use crate::sink::plain_name;

/// A thread's spans go on this many tracks at most. Any that fit on none become intervals.
const LANES: usize = 32;

struct Span {
    start: i64,
    end: i64,
    name: NameId,
    /// Its details at the end.
    last: Vec<Detail>,
}

struct Lane {
    track: TrackBuilder,
    stack: Vec<Span>,
}

pub struct Nester<'a> {
    layout: &'a Layout,
    location: &'a Location,
    /// The location's, which its first track has too.
    number: usize,
    /// The number of the next track that is no location's first.
    tracks: &'a AtomicUsize,
    texts: &'a Texts,
    lanes: Vec<Lane>,
    intervals: Option<Box<TrackBuilder>>,
    /// The latest interval, which a flow may still end in, and its details.
    held: Option<(Item, Vec<u64>)>,
    for_next: Vec<u64>,
    overlaps: u64,
}

#[inline]
fn name(out: &mut Out, texts: &Texts, text: NameId, category: Category) -> NameId {
    out.name((text, category), || plain_name(texts.get(text), category))
}

impl Lane {
    /// Leaves the spans that end by `time`.
    #[inline]
    fn close(&mut self, out: &mut Out, layout: &Layout, time: i64) {
        while let Some(span) = self.stack.pop_if(|span| span.end <= time) {
            let end = layout.time(span.end);
            span.last.into_iter().for_each(|detail| out.detail(&mut self.track, end, detail));
            out.event(&mut self.track, end, Event::Leave(span.name));
        }
    }
}

impl<'a> Nester<'a> {
    pub fn new(layout: &'a Layout, number: usize, tracks: &'a AtomicUsize, texts: &'a Texts) -> Self {
        Self {
            layout,
            location: &layout.locations[number],
            number,
            tracks,
            texts,
            lanes: Vec::new(),
            intervals: None,
            held: None,
            for_next: Vec::new(),
            overlaps: 0,
        }
    }

    fn track(&self, out: &mut Out, kind: TrackKind, is_first: bool) -> TrackBuilder {
        let Location { name, device, system_id, .. } = self.location;
        if is_first {
            out.track(self.number, name, kind, *device, *system_id)
        } else {
            let number = self.tracks.fetch_add(1, Ordering::Relaxed);
            out.track(number, &format!("{name} (overlapping)"), kind, *device, *system_id)
        }
    }

    #[inline]
    fn region(&self, out: &mut Out, item: &Item) -> NameId {
        let category = if item.category == 0 {
            self.location.category
        } else {
            Category::from_code(item.category.into())
        };
        name(out, self.texts, NameId(item.name), category)
    }

    #[inline]
    pub fn add(&mut self, out: &mut Out, item: &Item, words: &[u64]) {
        if item.kind == kind::FOR_NEXT {
            self.for_next.extend(words.iter().take(if self.for_next.len() < Words::MOST {
                words.len()
            } else {
                0
            }));
        } else if self.location.kind != TrackKind::Thread || !self.nest(out, item, words) {
            self.add_interval(out, item, words);
        }
    }

    /// Puts an item in the innermost span that holds it, and says whether it found a place.
    #[inline]
    fn nest(&mut self, out: &mut Out, item: &Item, words: &[u64]) -> bool {
        let (is_span, texts) = (item.kind == kind::SPAN, self.texts);
        // A point at a span's very end is still in it.
        let (closed, end) = if is_span { (item.start, item.end) } else { (item.start - 1, item.start) };
        self.lanes.iter_mut().for_each(|lane| lane.close(out, self.layout, closed));
        let fitting = self
            .lanes
            .iter()
            .enumerate()
            .filter(|(_, lane)| lane.stack.last().is_none_or(|top| top.end >= end));
        let depth = |lane: &Lane| lane.stack.last().map(|top| (top.end != OPEN, top.start, -top.end));
        let index = match fitting.max_by_key(|&(index, lane)| (depth(lane), !index)) {
            Some((index, _)) => index,
            None if self.lanes.len() >= LANES && item.end != OPEN => {
                self.overlaps += 1;
                return false;
            }
            None => {
                let track = self.track(out, TrackKind::Thread, self.lanes.is_empty());
                self.lanes.push(Lane { track, stack: Vec::new() });
                self.lanes.len() - 1
            }
        };
        let (time, region) = (self.layout.time(item.start), is_span.then(|| self.region(out, item)));
        let lane = &mut self.lanes[index];
        self.overlaps += u64::from(index > 0 && lane.stack.is_empty());
        let mut last = Vec::new();
        region.into_iter().for_each(|name| out.event(&mut lane.track, time, Event::Enter(name)));
        for (detail, is_last) in
            Words::read(words).chain(Words::read(if is_span { &self.for_next } else { &[] }))
        {
            let category =
                if matches!(detail, Detail::Collective { .. }) { Category::Mpi } else { Category::User };
            let detail = detail.map_names(|text| name(out, texts, text, category));
            if is_last { last.push(detail) } else { out.detail(&mut lane.track, time, detail) }
        }
        if let Some(name) = region {
            lane.stack.push(Span { start: item.start, end: item.end, name, last });
            self.for_next.clear();
        }
        true
    }

    fn add_interval(&mut self, out: &mut Out, item: &Item, words: &[u64]) {
        let is_link = || {
            Words::read(words)
                .all(|(detail, _)| matches!(detail, Detail::LinkSource { .. } | Detail::LinkTarget { .. }))
        };
        if item.kind == kind::POINT && is_link() {
            if let Some((_, own)) =
                self.held.as_mut().filter(|(held, own)| held.end >= item.start && own.len() < Words::MOST)
            {
                own.extend_from_slice(words);
            }
            return;
        }
        let mut own = self.release(out);
        own.extend_from_slice(words);
        if item.kind == kind::SPAN {
            own.append(&mut self.for_next);
        }
        self.held = Some((*item, own));
    }

    /// Writes what is held, and returns its emptied buffer.
    fn release(&mut self, out: &mut Out) -> Vec<u64> {
        let Some((item, mut words)) = self.held.take() else { return Vec::new() };
        let is_own = self.location.kind != TrackKind::Thread;
        let mut track = self.intervals.take().unwrap_or_else(|| {
            self.track(out, if is_own { self.location.kind } else { TrackKind::Async }, is_own).into()
        });
        let (time, mut link) = (self.layout.time(item.start), 0);
        let details = || Words::read(&words).map(|(detail, _)| detail);
        if item.kind == kind::SPAN {
            link = details()
                .find_map(|detail| if let Detail::LinkTarget { link } = detail { Some(link) } else { None })
                .unwrap_or(0);
            // An interval cannot be unfinished.
            let duration_ns = if item.end == OPEN { 0 } else { item.end.abs_diff(item.start) };
            let name = self.region(out, &item);
            out.detail(&mut track, time, Detail::Interval { name, duration_ns, lane: 0, link });
        }
        for detail in
            details().filter(|detail| !matches!(*detail, Detail::LinkTarget { link: own } if own == link))
        {
            let detail = detail.map_names(|text| name(out, self.texts, text, Category::User));
            out.detail(&mut track, time, detail);
        }
        self.intervals = Some(track);
        words.clear();
        words
    }

    /// Returns how many spans did not nest.
    pub fn finish(mut self, out: &mut Out) -> u64 {
        self.release(out);
        for lane in &mut self.lanes {
            lane.close(out, self.layout, OPEN - 1);
            out.end_chunk(&mut lane.track);
        }
        self.intervals.iter_mut().for_each(|track| out.end_chunk(track));
        self.overlaps
    }
}
