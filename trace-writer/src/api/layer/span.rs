//! What the layer keeps with one span, and records as the span is entered, exited and closed.

use trace_core::LocalNs;

use super::fields::Fields;
use super::span_names::SpanName;
use crate::api::control::is_recording;
use crate::api::recorder::additions;
use crate::api::region::{Region, record_detail};
use crate::buffer::slots::slots_of;
use crate::sys::time::monotonic_ns;
use crate::thread::forwarding::Borrowed;

/// How far the span is from being an asynchronous region, which lasts from its first entry to its last exit.
#[derive(Clone, Copy)]
enum Whole {
    NotEntered,
    /// The span has been entered once, at this time, and may yet turn out to need no asynchronous region.
    EnteredAt(LocalNs),
    /// The asynchronous region has this handle.
    Begun(u64),
    /// The span was first entered in a pause, or is filtered out.
    Unrecorded,
}

pub struct RecordedSpan {
    name: &'static SpanName,
    fields: Fields,
    whole: Whole,
    last_exit: LocalNs,
}

impl RecordedSpan {
    pub fn new(name: &'static SpanName, fields: Fields) -> Self {
        Self { name, fields, whole: Whole::NotEntered, last_exit: 0 }
    }

    pub fn update(&mut self, fields: Fields) {
        self.fields.update(fields);
    }

    pub fn enter(&mut self) {
        self.whole = match self.whole {
            Whole::NotEntered if !is_recording() => Whole::Unrecorded,
            Whole::NotEntered => match self.name.whole() {
                Some(region) => begin(region, monotonic_ns()),
                None => Whole::EnteredAt(monotonic_ns()),
            },
            Whole::EnteredAt(start) => begin(self.name.whole_of_reentered(), start),
            Whole::Unrecorded => {
                // Later entries may be recorded, and must not pass for whole spans.
                self.name.whole_of_reentered();
                Whole::Unrecorded
            }
            begun @ Whole::Begun(_) => begun,
        };
        self.name.entry.start();
    }

    pub fn exit(&mut self) {
        let is_in_pause = matches!(self.whole, Whole::Unrecorded) && !is_recording();
        // Fields are attached last, so that those recorded inside the span are there.
        if self.name.whole().is_none() && !is_in_pause {
            for attribute in self.fields.attributes() {
                record_detail(attribute);
            }
        }
        self.name.entry.end();
        self.last_exit = monotonic_ns();
    }

    pub fn close(&mut self) {
        // Another span may have split the name since this one's only entry.
        if let Whole::EnteredAt(start) = self.whole
            && let Some(region) = self.name.whole_of_entered_once()
        {
            self.whole = begin(region, start);
        }
        if let Whole::Begun(handle) = self.whole
            && let Some(additions) = additions()
        {
            let attributes = slots_of(0, &Vec::from_iter(self.fields.attributes()));
            (additions.end_async_at)(handle, self.last_exit, Borrowed::new(&attributes));
        }
        self.whole = Whole::Unrecorded;
    }
}

fn begin(Region(name): Region, start: LocalNs) -> Whole {
    match additions().map(|additions| (additions.begin_async_at)(name.0, start)) {
        None | Some(0) => Whole::Unrecorded,
        Some(handle) => Whole::Begun(handle),
    }
}
