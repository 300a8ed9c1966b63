//! One track of enters and leaves, and mending the crossings that are no real overlaps.
//!
//! Two things make spans of one thread cross. A format's rounding puts one end just beyond another. And an annotation of
//! PyTorch's begins within the Python frames that open it, and ends within those that close it. Those frames give way.

use std::cmp::Reverse;

use trace_core::codec::builder::TrackBuilder;
use trace_core::{Detail, Event, NameId};

use super::item::{Item, NO_END, RegionClass};
use super::layout::Layout;
use super::names::Out;

/// The Python frames that close an annotation take no longer than this to do so. A longer frame has other work to do.
const LONGEST_CLOSING_NS: i64 = 10_000_000;

/// A span whose name and details are the process's.
pub struct NamedSpan {
    pub start: i64,
    pub end: i64,
    pub name: NameId,
    pub is_python: bool,
    pub details_at_end: Vec<Detail>,
}

/// A Python frame that outlasts the span around its start, and so begins only when that ends.
struct Postponed {
    span: NamedSpan,
    details_at_start: Vec<Detail>,
}

struct OpenSpan {
    span: NamedSpan,
    /// Outermost first.
    postponed: Vec<Postponed>,
}

/// How well a track's innermost span suits as a parent. The greatest is best: one that ends, and then the one that
/// starts last, and then the shortest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Tightness {
    has_end: bool,
    start: i64,
    end: Reverse<i64>,
}

/// A track of enters and leaves.
pub struct NestedTrack {
    pub builder: TrackBuilder,
    stack: Vec<OpenSpan>,
}

impl NestedTrack {
    pub fn new(builder: TrackBuilder) -> Self {
        Self { builder, stack: Vec::new() }
    }

    #[inline]
    pub fn is_in_span(&self) -> bool {
        !self.stack.is_empty()
    }

    /// Whether something that lasts until `end` nests in what is open.
    #[inline]
    pub fn can_hold(&self, end: i64) -> bool {
        self.stack.last().is_none_or(|top| top.span.end >= end)
    }

    #[inline]
    pub fn tightness(&self) -> Option<Tightness> {
        let top = &self.stack.last()?.span;
        Some(Tightness { has_end: top.end != NO_END, start: top.start, end: Reverse(top.end) })
    }

    /// Enters a span that the track [can hold](Self::can_hold), or postpones a Python frame that it cannot.
    #[inline]
    pub fn enter(&mut self, out: &mut Out, layout: &Layout, span: NamedSpan, details_at_start: &[Detail]) {
        if let Some(top) = self.stack.last_mut()
            && top.span.end < span.end
        {
            top.postponed.push(Postponed { span, details_at_start: details_at_start.into() });
            return;
        }
        let time = layout.local_time(span.start);
        out.event(&mut self.builder, time, Event::Enter(span.name));
        for &detail in details_at_start {
            out.detail(&mut self.builder, time, detail);
        }
        self.stack.push(OpenSpan { span, postponed: Vec::new() });
    }

    /// Leaves the spans that end by `time`.
    #[inline]
    pub fn leave_until(&mut self, out: &mut Out, layout: &Layout, time: i64) {
        while let Some(OpenSpan { span, postponed }) = self.stack.pop_if(|top| top.span.end <= time) {
            let end = layout.local_time(span.end);
            for detail in span.details_at_end {
                out.detail(&mut self.builder, end, detail);
            }
            out.event(&mut self.builder, end, Event::Leave(span.name));
            for frame in postponed {
                self.enter(out, layout, NamedSpan { start: span.end, ..frame.span }, &frame.details_at_start);
            }
        }
    }

    /// Whether `item` is a Python frame that must wait for the end of the innermost span.
    #[inline]
    pub fn postpones(&self, item: &Item) -> bool {
        let is_crossed = |top: &OpenSpan| !top.span.is_python && top.span.end < item.end;
        item.class == RegionClass::PYTHON && self.stack.last().is_some_and(is_crossed)
    }

    /// Mends a crossing between `item` and the open spans, if it is no real overlap.
    #[inline]
    pub fn make_room_for(&mut self, out: &mut Out, layout: &Layout, item: &mut Item) {
        let Some(top) = self.stack.last() else { return };
        if top.span.end < item.end {
            self.mend_crossing(out, layout, item);
        } else if item.class == RegionClass::PYTHON
            && !top.postponed.is_empty()
            && top.span.end - item.start <= LONGEST_CLOSING_NS
        {
            // The frame's caller is postponed, and PyTorch counts their time as the annotation's own.
            item.end = item.start;
        }
    }

    #[cold]
    fn mend_crossing(&mut self, out: &mut Out, layout: &Layout, item: &mut Item) {
        let is_rounding = |overlap: i64, length: i64| overlap <= layout.rounding_ns && overlap <= length / 2;
        let gives_way = |open: &&OpenSpan| {
            let is_python_around_other = open.span.is_python && item.class != RegionClass::PYTHON;
            let overlap = open.span.end.saturating_sub(item.start);
            let ends_about_then = is_rounding(overlap, open.span.end.saturating_sub(open.span.start));
            open.span.end < item.end && (is_python_around_other || ends_about_then)
        };
        let kept = self.stack.len() - self.stack.iter().rev().take_while(gives_way).count();
        let parent_end = self.stack[..kept].last().map_or(NO_END, |parent| parent.span.end);
        if parent_end < item.end {
            if !is_rounding(item.end.saturating_sub(parent_end), item.end.saturating_sub(item.start)) {
                return;
            }
            item.end = parent_end;
        }
        for open in &mut self.stack[kept..] {
            open.span.end = item.start;
        }
        self.leave_until(out, layout, item.start);
    }
}
