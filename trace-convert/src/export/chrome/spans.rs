//! The events of one track.
//!
//! Perfetto reads all ends of one time before the begins of that time. A span of no length would then end its parent,
//! and never end itself. So a begin is held until the time moves on, and a span of no length is one complete event.

use std::io::{self, Write};

use trace_core::read::Track;
use trace_core::{TrackKind, meta};

use super::flows::{FlowWriter, write_binding};
use super::json::{EventWriter, phase};
use crate::export::arguments::Argument;
use crate::export::track_events::{Attachments, TrackEvent};

/// A span on a thread that may still turn out to have no length.
struct HeldBegin<'a> {
    name: &'a meta::Name,
    attached: Attachments<'a>,
}

pub struct TrackWriter<'a, 'w, W> {
    writer: &'w mut EventWriter<W>,
    flows: &'w mut FlowWriter,
    track: &'a Track,
    first_tid: u64,
    /// The open spans that have begun at `held_time`, outermost first.
    held: Vec<HeldBegin<'a>>,
    held_time: u64,
    async_spans: u64,
}

impl<'a, 'w, W: Write> TrackWriter<'a, 'w, W> {
    pub fn new(
        writer: &'w mut EventWriter<W>,
        flows: &'w mut FlowWriter,
        track: &'a Track,
        first_tid: u64,
    ) -> Self {
        Self { writer, flows, track, first_tid, held: Vec::new(), held_time: 0, async_spans: 0 }
    }

    pub fn write(&mut self, time: u64, event: TrackEvent<'a, '_>) -> io::Result<()> {
        self.writer.tid = self.first_tid;
        if time != self.held_time {
            self.release_begins()?;
            self.held_time = time;
        }
        match event {
            TrackEvent::Begin { name, attached } => {
                self.held.push(HeldBegin { name, attached: attached.clone() });
                Ok(())
            }
            TrackEvent::End { attached } => self.write_end(time, attached),
            TrackEvent::Interval { name, end, lane, attached }
                if self.track.meta.kind == TrackKind::Device =>
            {
                self.writer.tid += u64::from(lane);
                self.write_complete(name, time, end, attached)
            }
            TrackEvent::Interval { name, end, attached, .. } => self.write_async(name, time, end, attached),
            TrackEvent::Mark { name } => {
                self.writer.open_named_event(phase::THREAD_INSTANT, time, name)?;
                self.writer.close_event(&[])
            }
            TrackEvent::Counter { name, value } => {
                self.writer.open_named_event(phase::COUNTER, time, name)?;
                self.writer.close_event(&[Argument::new("value", value)])
            }
        }
    }

    /// Writes the begins that are held. A track needs this after its last event.
    pub fn release_begins(&mut self) -> io::Result<()> {
        for HeldBegin { name, attached } in self.held.drain(..) {
            self.writer.open_region_event(phase::BEGIN, self.held_time, name)?;
            write_binding(self.writer, &attached.arrows)?;
            self.writer.close_event(&attached.arguments)?;
            self.flows.write(self.writer, &attached.arrows)?;
        }
        Ok(())
    }

    fn write_end(&mut self, time: u64, at_end: &Attachments<'a>) -> io::Result<()> {
        if let Some(HeldBegin { name, mut attached }) = self.held.pop() {
            attached.arguments.extend_from_slice(&at_end.arguments);
            return self.write_complete(name, time, time, &attached);
        }
        self.writer.open_event(phase::END, time)?;
        self.writer.close_event(&at_end.arguments)
    }

    fn write_complete(
        &mut self,
        name: &meta::Name,
        start: u64,
        end: u64,
        attached: &Attachments,
    ) -> io::Result<()> {
        self.writer.open_region_event(phase::COMPLETE, start, name)?;
        self.writer.microseconds(r#","dur":"#, end.saturating_sub(start))?;
        write_binding(self.writer, &attached.arrows)?;
        self.writer.close_event(&attached.arguments)?;
        self.flows.write(self.writer, &attached.arrows)
    }

    fn write_async(
        &mut self,
        name: &meta::Name,
        start: u64,
        end: u64,
        attached: &Attachments,
    ) -> io::Result<()> {
        self.async_spans += 1;
        self.writer.open_async_event(phase::ASYNC_BEGIN, start, name, self.track, self.async_spans)?;
        write_binding(self.writer, &attached.arrows)?;
        self.writer.close_event(&attached.arguments)?;
        self.flows.write(self.writer, &attached.arrows)?;
        self.writer.open_async_event(phase::ASYNC_END, end, name, self.track, self.async_spans)?;
        self.writer.close_event(&[])
    }
}
