//! Arrows, in the two forms that the format has.
//!
//! Spans that carry one `bind_id` are joined exactly, also asynchronous ones. But a span has only one such id, and its
//! source must begin first. Flow events are of their own, and bind to whichever span of a thread is innermost at their
//! time. Launches take the first form where they can, and all else takes the second.

use std::cmp::Ordering;
use std::io::{self, Write};

use rustc_hash::FxHashSet;
use trace_core::TrackKind;

use super::json::{EventWriter, phase};
use crate::export::arrows::{Arrow, SpanArrows};

/// Perfetto numbers the flows of flow events from 0, and mixes those numbers with the values of `bind_id`.
const FIRST_BIND_ID: u64 = 1 << 40;

/// Whether an arrow is written as its spans' `bind_id`.
fn is_bound(arrow: &Arrow) -> bool {
    match arrow.target_kind {
        TrackKind::Thread => false,
        TrackKind::Device => arrow.source_start < arrow.target_start,
        // A flow event cannot end in an asynchronous span.
        TrackKind::Async => true,
    }
}

/// Adds its `bind_id` to the open event of a span, if the span has one.
pub fn write_binding(writer: &mut EventWriter<impl Write>, arrows: &SpanArrows) -> io::Result<()> {
    for (key, arrows) in [("flow_out", &arrows.outgoing), ("flow_in", &arrows.incoming)] {
        if let Some(arrow) = arrows.iter().find(|arrow| is_bound(arrow)) {
            write!(writer.out, r#","bind_id":"{:#x}","{key}":true"#, FIRST_BIND_ID + arrow.source_id)?;
        }
    }
    Ok(())
}

/// Writes a flow event of the category `kind`.
pub fn write_flow_event(
    writer: &mut EventWriter<impl Write>,
    phase: &str,
    time: u64,
    kind: &str,
    id: u64,
) -> io::Result<()> {
    writer.open_event(phase, time)?;
    write!(writer.out, r#","cat":"{kind}","name":"{kind}","id":{id}}}"#)
}

/// Writes the arrows that no `bind_id` stands for.
#[derive(Default)]
pub struct FlowWriter {
    /// The arrows whose two events have one time, and of which one has been written.
    half_written: FxHashSet<u64>,
}

impl FlowWriter {
    /// Writes the flow events of the span whose event has just been written.
    pub fn write(&mut self, writer: &mut EventWriter<impl Write>, arrows: &SpanArrows) -> io::Result<()> {
        for arrow in arrows.incoming.iter().filter(|arrow| !is_bound(arrow)) {
            self.write_end(writer, arrow.id, time_in_target(arrow), arrow.source_start)?;
        }
        for arrow in arrows.outgoing.iter().filter(|arrow| !is_bound(arrow)) {
            self.write_end(writer, arrow.id, arrow.source_start, time_in_target(arrow))?;
        }
        Ok(())
    }

    /// Perfetto drops a flow that ends before it starts, so the end that it reads first is the start.
    fn write_end(
        &mut self,
        writer: &mut EventWriter<impl Write>,
        id: u64,
        time: u64,
        other_time: u64,
    ) -> io::Result<()> {
        let comes_first = match time.cmp(&other_time) {
            Ordering::Less => true,
            Ordering::Equal => self.half_written.insert(id),
            Ordering::Greater => false,
        };
        write_flow_event(
            writer,
            if comes_first { phase::FLOW_START } else { phase::FLOW_END },
            time,
            "launch",
            id,
        )
    }
}

/// The target's start if that is after the source's, and otherwise the target's last nanosecond.
fn time_in_target(arrow: &Arrow) -> u64 {
    if arrow.source_start < arrow.target_start {
        arrow.target_start
    } else {
        arrow.target_start.max(arrow.target_end.saturating_sub(1))
    }
}
