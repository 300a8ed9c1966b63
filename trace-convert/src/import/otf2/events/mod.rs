//! What each of a location's records becomes. A method that returns `None` has found its record to lack a field.

mod attributes;
mod calls;
mod files;
mod marks;
mod metrics;
mod mpi;
mod one_sided;
mod open_calls;
mod streams;
mod waits;

use rustc_hash::FxHashMap;
use trace_core::{Detail, Event, LocalNs, NameId, Role};

use self::open_calls::OpenCalls;
use super::contexts::ContextStack;
use super::copies::CopyId;
use super::definitions::Definitions;
use super::launches::Links;
use super::local::LocalDefinitions;
use super::process::ProcessWriter;
use super::records::{Fields, RecordHandler};
use super::track::{OpenInterval, TrackWriter};
use crate::otf2::event;

/// The request of a blocking operation.
const BLOCKING: u64 = 0;

#[derive(Clone, Copy)]
struct Region {
    name: NameId,
    is_mpi: bool,
    is_blocking_receive: bool,
    /// The role of a call on a file or of a thread's wait, in the system's own library.
    system_call: Option<Role>,
    /// Whether the region is a kernel, or a call that launches work.
    may_have_link: bool,
}

/// Takes the event records of one location.
pub struct EventReader<'a, 'b> {
    process: &'a mut ProcessWriter<'b>,
    local: LocalDefinitions,
    is_on_device: bool,
    track: TrackWriter,
    now: LocalNs,
    /// Indexed by the location's own ids.
    region_table: Vec<Option<Region>>,
    /// By the archive's ids.
    regions: FxHashMap<u32, Region>,
    contexts: ContextStack,
    /// The MPI call that was entered last, until any other region is entered or any is left.
    mpi_call: Option<NameId>,
    /// When the latest collective began, until one ends.
    collective_start: Option<LocalNs>,
    /// The attributes of the next event.
    attributes: Vec<Detail>,
    system_calls: OpenCalls,
    /// Whether the innermost region waits for something that has not been named yet.
    awaits_name: bool,
    links: Links,
    /// The copies that are under way on a stream.
    copies: FxHashMap<CopyId, OpenInterval>,
    /// By kind, how many records have no counterpart in rtrace.
    unshown: [u64; 256],
}

impl<'a, 'b> EventReader<'a, 'b> {
    pub fn new(
        process: &'a mut ProcessWriter<'b>,
        local: LocalDefinitions,
        track: TrackWriter,
        links: Links,
        is_on_device: bool,
    ) -> Self {
        Self {
            process,
            local,
            is_on_device,
            track,
            now: 0,
            region_table: Vec::new(),
            regions: FxHashMap::default(),
            contexts: ContextStack::default(),
            mpi_call: None,
            collective_start: None,
            attributes: Vec::new(),
            system_calls: OpenCalls::default(),
            awaits_name: false,
            links,
            copies: FxHashMap::default(),
            unshown: [0; 256],
        }
    }

    /// Ends the track, and adds to the process's report.
    pub fn finish(mut self) {
        let last_steps = self.contexts.unwind(&[], 0);
        self.take_steps(last_steps);
        let unpaired = self.track.finish(self.process);
        let report = &mut self.process.report;
        report.unpaired += unpaired + self.copies.len() as u64;
        for (kind, count) in (0..=u8::MAX).zip(self.unshown) {
            if count > 0 {
                report.unshown.add(event::family(kind), count);
            }
        }
    }

    fn definitions(&self) -> &'b Definitions {
        &self.process.archive.definitions
    }

    fn add(&mut self, detail: Detail) {
        self.track.add(self.process, self.now, Event::Detail(detail));
    }

    /// Takes any record but a time, an enter, a leave or a list of attributes.
    #[inline(never)]
    fn take_other(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        let fields = &mut fields;
        match kind {
            event::SEND | event::ISEND => self.take_send(kind, fields)?,
            event::RECV | event::IRECV => self.take_receive(kind, fields)?,
            event::IRECV_REQUEST | event::ISEND_COMPLETE | event::CANCELLED | event::ICOLLECTIVE_REQUEST => {
                self.take_request_event(kind, fields)?
            }
            event::COLLECTIVE_BEGIN => self.begin_collective(BLOCKING),
            event::COLLECTIVE_END | event::ICOLLECTIVE_COMPLETE => self.end_collective(kind, fields)?,
            event::PUT | event::GET if self.is_on_device => self.begin_copy(kind, fields)?,
            event::ONE_SIDED_COMPLETE | event::ONE_SIDED_COMPLETE_NONBLOCKING if self.is_on_device => {
                self.complete_copy(fields)?
            }
            event::PUT | event::GET | event::ATOMIC => self.take_one_sided(kind, fields)?,
            event::ONE_SIDED_COMPLETE => {}
            event::IO_BEGIN => self.begin_operation(fields)?,
            event::IO_COMPLETE => self.complete_operation(fields)?,
            event::IO_CREATE_HANDLE | event::IO_DESTROY_HANDLE | event::IO_SEEK => {
                self.take_handle_event(kind, fields)?
            }
            event::ACQUIRE_LOCK if self.system_wait_is_innermost() => self.take_acquisition(fields)?,
            event::METRIC => self.take_metric(fields)?,
            event::PARAMETER_STRING | event::PARAMETER_INT | event::PARAMETER_UNSIGNED => {
                self.take_parameter(kind, fields)?;
            }
            event::CONTEXT_ENTER | event::CONTEXT_LEAVE | event::CONTEXT_SAMPLE => {
                self.take_context(kind, fields)?
            }
            event::FLUSH => self.add_mark("buffer flush"),
            event::MEASUREMENT => {
                const ON: u8 = 1;
                self.add_mark(if fields.byte()? == ON { "measurement on" } else { "measurement off" });
            }
            event::PROGRAM_BEGIN => self.take_program_begin(fields)?,
            event::PROGRAM_END => self.add_mark("program end"),
            _ => {
                self.unshown[usize::from(kind)] += 1;
                self.attributes.clear();
            }
        }
        Some(())
    }
}

impl RecordHandler for EventReader<'_, '_> {
    const IS_FOR_EVENTS: bool = true;

    #[inline(always)]
    fn take(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            event::TIME => self.now = self.local.time(fields.fixed()?),
            event::ENTER => {
                let region = self.local_region(fields.id()?);
                self.enter(region);
            }
            event::LEAVE => {
                let region = self.local_region(fields.id()?);
                self.leave(region);
            }
            event::ATTRIBUTES => {
                // A list that cannot be read to its end is no damage: its types may be newer than this reader.
                let _ = self.take_attributes(&mut fields);
            }
            _ => {
                self.take_other(kind, fields)?;
                self.add_attributes();
            }
        }
        Some(())
    }

    /// Most of an archive is times, and enters and leaves of known regions that need nothing more.
    #[inline(never)]
    fn take_quickly(&mut self, records: &mut &[u8]) {
        if !self.attributes.is_empty() {
            return;
        }
        let Some(builder) = self.track.direct() else { return };
        let mut rest = *records;
        let mut now = self.now;
        loop {
            if let [event::TIME, after @ ..] = rest
                && let Some((tick, after)) = after.split_first_chunk()
            {
                now = self.local.time(u64::from_le_bytes(*tick));
                rest = after;
            }
            // The region's id is a varint of up to two bytes. Two are read whatever its length, and then masked.
            let [kind @ (event::ENTER | event::LEAVE), id_len @ 0..=2, low, high, ..] = *rest else { break };
            let id_mask = (1 << (8 * id_len)) - 1;
            let id = usize::from(u16::from_le_bytes([low, high])) & id_mask;
            let Some(&Some(Region { name, is_mpi: false, system_call: None, may_have_link: false, .. })) =
                self.region_table.get(id)
            else {
                break;
            };
            let event = if kind == event::ENTER { Event::Enter(name) } else { Event::Leave(name) };
            self.process.out.event(builder, now, event);
            self.mpi_call = None;
            rest = &rest[2 + usize::from(id_len)..];
        }
        *records = rest;
        self.now = now;
    }
}
