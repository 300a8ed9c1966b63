//! What each of a location's records becomes. A method that returns `None` has found its record to lack a field.

mod files;
mod open_calls;

use rustc_hash::FxHashMap;
use trace_core::files::{BYTES_KEY, FILE_KEY};
use trace_core::model::meaning::{Collective, Role};
use trace_core::{Category, Detail, Event, LocalNs, NameId, meta};

use self::open_calls::OpenCalls;
use super::contexts::{self, ContextStack, Step};
use super::definitions::{Definitions, MetricMember};
use super::local::{IdKind, LocalDefinitions};
use super::process::ProcessWriter;
use super::records::{Fields, RecordHandler};
use super::regions;
use super::track::{Awaited, TrackWriter};
use crate::import::naming::{has_root, plain_name};
use crate::otf2::{self, UNDEFINED, event, value};

/// Regions whose ids in the location are below this are found in a table, and others in a map.
const REGION_TABLE_LIMIT: usize = 1 << 16;
/// Roots from this one on are no ranks. They say that there is no root, or on which side of an intercommunicator it is.
const FIRST_SPECIAL_ROOT: u32 = UNDEFINED - 2;
/// The request of a blocking operation.
const BLOCKING: u64 = 0;

#[derive(Clone, Copy)]
struct Region {
    name: NameId,
    is_mpi: bool,
    is_blocking_receive: bool,
    /// The role of a call on a file or of a thread's wait, in the system's own library.
    system_call: Option<Role>,
}

/// The fields that a send and a receive both start with.
struct Envelope {
    communicator: u32,
    peer: u32,
    tag: i64,
    bytes: u64,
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
    /// By kind, how many records have no counterpart in rtrace.
    unshown: [u64; 256],
}

impl<'a, 'b> EventReader<'a, 'b> {
    pub fn new(
        process: &'a mut ProcessWriter<'b>,
        local: LocalDefinitions,
        track: TrackWriter,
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
            unshown: [0; 256],
        }
    }

    /// Ends the track, and adds to the process's report.
    pub fn finish(mut self) {
        let last_steps = self.contexts.unwind(&[], 0);
        self.take_steps(last_steps);
        let unpaired = self.track.finish(self.process);
        let report = &mut self.process.report;
        report.unpaired += unpaired;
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
            event::IRECV_REQUEST => {
                let request = take_request(fields)?;
                self.process.receive_balance += 1;
                self.add(Detail::ReceivePosted { communicator: 0, peer: -1, tag: -1, request });
            }
            event::ISEND_COMPLETE => self.add(Detail::RequestCompleted { request: take_request(fields)? }),
            event::CANCELLED => {
                let request = take_request(fields)?;
                self.process.receive_balance -= 1;
                self.add(Detail::RequestCancelled { request });
            }
            event::COLLECTIVE_BEGIN => self.begin_collective(BLOCKING),
            event::ICOLLECTIVE_REQUEST => self.begin_collective(take_request(fields)?),
            event::COLLECTIVE_END | event::ICOLLECTIVE_COMPLETE => self.end_collective(kind, fields)?,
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

    /// Most of an archive is times, and enters and leaves of regions that are known and are neither MPI's nor the system's.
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
            let Some(&Some(Region { name, is_mpi: false, system_call: None, .. })) =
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

/// Regions and calling contexts.
impl EventReader<'_, '_> {
    /// The region that has this id in the location.
    #[inline(always)]
    fn local_region(&mut self, own_id: u32) -> Region {
        let index = own_id as usize;
        if let Some(&Some(region)) = self.region_table.get(index) {
            return region;
        }
        let region = self.global_region(self.local.global_id(IdKind::Region, own_id));
        if index < REGION_TABLE_LIMIT {
            if index >= self.region_table.len() {
                self.region_table.resize(index + 1, None);
            }
            self.region_table[index] = Some(region);
        }
        region
    }

    /// The region that has this id in the archive.
    #[inline(never)]
    fn global_region(&mut self, id: u32) -> Region {
        let definitions = self.definitions();
        *self.regions.entry(id).or_insert_with(|| {
            let name = regions::name_of(definitions, id, self.is_on_device);
            let is_mpi = name.category == Category::Mpi;
            let is_blocking_receive = is_blocking_receive(&name);
            let system_call = name.meaning.is_system_call().then_some(name.meaning.role);
            Region { name: self.process.name_id(name), is_mpi, is_blocking_receive, system_call }
        })
    }

    #[inline(always)]
    fn enter(&mut self, region: Region) {
        self.track.add(self.process, self.now, Event::Enter(region.name));
        self.mpi_call = if region.is_mpi { Some(region.name) } else { None };
        if let Some(role) = region.system_call {
            self.system_calls.enter(region.name, role, self.now);
            self.awaits_name = matches!(role, Role::Lock | Role::Barrier | Role::Idle);
        }
        if region.is_blocking_receive {
            self.track.reserve(self.now, Awaited::BlockingReceive);
        }
        self.add_attributes();
    }

    #[inline(always)]
    fn leave(&mut self, region: Region) {
        self.add_attributes();
        if region.is_mpi {
            self.track.give_up(Awaited::BlockingReceive);
            self.track.give_up(Awaited::Collective { request: BLOCKING });
        }
        if region.system_call.is_some() {
            self.leave_system_call();
            self.awaits_name = false;
        }
        self.mpi_call = None;
        self.track.add(self.process, self.now, Event::Leave(region.name));
    }

    fn take_context(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let context = self.local.global_id(IdKind::Context, fields.id()?);
        let path = contexts::path_of(self.definitions(), context);
        let innermost = *path.last()?;
        let steps = match kind {
            event::CONTEXT_ENTER => self.contexts.enter(&path, fields.id()?),
            event::CONTEXT_LEAVE => self.contexts.leave(innermost),
            _ => self.contexts.unwind(&path, fields.id()?),
        };
        self.take_steps(steps);
        if kind == event::CONTEXT_SAMPLE {
            let name = self.global_region(innermost).name;
            self.process.report.samples += 1;
            self.add(Detail::Mark { name });
        }
        Some(())
    }

    fn take_steps(&mut self, steps: Vec<Step>) {
        for step in steps {
            let (Step::Enter(id) | Step::Leave(id) | Step::EnterCaller(id) | Step::LeaveCaller(id)) = step;
            let region = self.global_region(id);
            match step {
                Step::Enter(_) => self.enter(region),
                Step::Leave(_) => self.leave(region),
                Step::EnterCaller(_) => {
                    self.process.report.callers += 1;
                    self.track.add(self.process, self.now, Event::Enter(region.name));
                }
                Step::LeaveCaller(_) => self.track.add(self.process, self.now, Event::Leave(region.name)),
            }
        }
    }
}

/// MPI's messages and collectives.
impl EventReader<'_, '_> {
    fn take_envelope(&mut self, fields: &mut Fields) -> Option<Envelope> {
        let peer = fields.id()?;
        let communicator = self.process.communicator(self.local.global_id(IdKind::Comm, fields.id()?));
        let tag = fields.id()? as i32;
        let bytes = fields.varint()?;
        Some(Envelope {
            communicator: communicator.id,
            peer: communicator.peer(peer),
            tag: tag.into(),
            bytes,
        })
    }

    fn take_send(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let Envelope { communicator, peer, tag, bytes } = self.take_envelope(fields)?;
        let request = if kind == event::SEND { BLOCKING } else { take_request(fields)? };
        self.add(Detail::Send { communicator, peer, tag, bytes, request });
        Some(())
    }

    fn take_receive(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let Envelope { communicator, peer, tag, bytes } = self.take_envelope(fields)?;
        let request = if kind == event::RECV { BLOCKING } else { take_request(fields)? };
        if request == BLOCKING {
            let posted = Detail::ReceivePosted { communicator, peer: peer.into(), tag, request };
            self.track.fill(Awaited::BlockingReceive, posted);
        } else {
            self.process.receive_balance -= 1;
        }
        self.add(Detail::Receive { communicator, peer, tag, bytes, request });
        Some(())
    }

    fn begin_collective(&mut self, request: u64) {
        self.collective_start = Some(self.now);
        self.track.reserve(self.now, Awaited::Collective { request });
    }

    fn end_collective(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let code = fields.byte()?;
        let communicator = self.local.global_id(IdKind::Comm, fields.id()?);
        let root = fields.id()?;
        let sent_bytes = fields.varint()?;
        let received_bytes = fields.varint()?;
        let request = if kind == event::COLLECTIVE_END { BLOCKING } else { take_request(fields)? };
        let (collective, mpi_name) = otf2::COLLECTIVES
            .get(usize::from(code))
            .copied()
            .unwrap_or((Collective::CommCreate, "Comm_create"));

        let start = self.collective_start.take().unwrap_or(self.now).min(self.now);
        let waits_for_all =
            collective == Collective::Barrier || (collective == Collective::Allreduce && sent_bytes > 0);
        if request == BLOCKING && waits_for_all {
            self.process.add_synchronisation(communicator, start, self.now);
        }

        let is_rooted = has_root(collective) && root < FIRST_SPECIAL_ROOT;
        let root = if is_rooted { self.process.communicator(communicator).peer(root).into() } else { -1 };
        let operation = self.operation_name(mpi_name, request);
        let part = Detail::Collective {
            communicator,
            operation,
            root,
            sent_bytes,
            received_bytes,
            request,
            sequence: 0,
        };
        if !self.track.fill(Awaited::Collective { request }, part) {
            self.add(part);
        }
        self.add(Detail::RequestCompleted { request });
        Some(())
    }

    /// The name of the collective that ends now. A blocking one ends within its own call.
    fn operation_name(&mut self, mpi_name: &str, request: u64) -> NameId {
        let text = match (request, self.mpi_call) {
            (BLOCKING, Some(call)) => return call,
            (BLOCKING, None) => format!("MPI_{mpi_name}"),
            _ => format!("MPI_I{}", mpi_name.to_ascii_lowercase()),
        };
        self.process.name_id(plain_name(&text, Category::Mpi))
    }

    fn take_one_sided(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let window = self.local.global_id(IdKind::Window, fields.id()?);
        let target = fields.id()?;
        let (sent_bytes, received_bytes) = match kind {
            event::PUT => (fields.varint()?, 0),
            event::GET => (0, fields.varint()?),
            _ => {
                let _operation = fields.byte()?;
                (fields.varint()?, fields.varint()?)
            }
        };
        for (key, value) in [("target", target.into()), (BYTES_KEY, sent_bytes.max(received_bytes))] {
            let key = self.process.text_id(key);
            self.add(unsigned_attribute(key, value));
        }
        // Score-P has windows for a device's memory too.
        if self.mpi_call.is_some()
            && let Some(&comm) = self.definitions().window_comms.get(&window)
        {
            let communicator = self.process.communicator(comm);
            let detail = Detail::OneSided {
                communicator: communicator.id,
                peer: communicator.peer(target),
                sent_bytes,
                received_bytes,
            };
            self.add(detail);
        }
        Some(())
    }
}

/// Threads' waits.
impl EventReader<'_, '_> {
    fn system_wait_is_innermost(&self) -> bool {
        matches!(self.system_calls.innermost_role(), Some(Role::Lock | Role::Barrier | Role::Idle))
    }

    fn name_wait(&mut self, object: NameId) {
        if std::mem::take(&mut self.awaits_name) {
            self.add(Detail::WaitsFor { object, holder: 0 });
        }
    }

    fn take_acquisition(&mut self, fields: &mut Fields) -> Option<()> {
        let _paradigm = fields.byte()?;
        let lock = fields.id()?;
        if self.awaits_name {
            let object = self.process.text_id(&format!("lock {lock}"));
            self.name_wait(object);
        }
        Some(())
    }
}

/// Attributes, parameters, metrics and marks.
impl EventReader<'_, '_> {
    #[inline(always)]
    fn add_attributes(&mut self) {
        if !self.attributes.is_empty() {
            for attribute in std::mem::take(&mut self.attributes) {
                self.add(attribute);
            }
        }
    }

    /// The id of the name that is one of the location's strings.
    fn local_string_id(&mut self, own_id: u32) -> NameId {
        self.process.string_id(self.local.global_id(IdKind::String, own_id))
    }

    fn take_attributes(&mut self, fields: &mut Fields) -> Option<()> {
        for _ in 0..fields.id()? {
            let id = self.local.global_id(IdKind::Attribute, fields.id()?);
            let value_type = fields.byte()?;
            let name = self.definitions().attribute_names.get(&id).copied().unwrap_or(UNDEFINED);
            let key = self.process.string_id(name);
            let integer = |value: i64| Detail::AttributeInt { key, value };
            let attribute = match value_type {
                value::UINT8 => integer(fields.byte()?.into()),
                value::UINT16 => integer(u16::from_le_bytes(fields.bytes()?).into()),
                value::UINT32 => integer(fields.id()?.into()),
                value::UINT64 => unsigned_attribute(key, fields.varint()?),
                value::INT8 => integer((fields.byte()? as i8).into()),
                value::INT16 => integer(i16::from_le_bytes(fields.bytes()?).into()),
                value::INT32 => integer((fields.id()? as i32).into()),
                value::INT64 => integer(fields.varint()? as i64),
                value::FLOAT => {
                    Detail::AttributeFloat { key, value: f32::from_le_bytes(fields.bytes()?).into() }
                }
                value::DOUBLE => Detail::AttributeFloat { key, value: f64::from_bits(fields.fixed()?) },
                value::STRING => Detail::AttributeText { key, value: self.local_string_id(fields.id()?) },
                // The value refers to another kind of definition, and is left out.
                _ => {
                    fields.varint()?;
                    continue;
                }
            };
            self.attributes.push(attribute);
        }
        Some(())
    }

    fn take_parameter(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let definitions = self.definitions();
        let id = self.local.global_id(IdKind::Parameter, fields.id()?);
        let name = definitions.parameter_names.get(&id).copied().unwrap_or(UNDEFINED);
        let key = self.process.string_id(name);
        let value = fields.varint()?;
        let detail = match kind {
            event::PARAMETER_INT => Detail::AttributeInt { key, value: value as i64 },
            event::PARAMETER_UNSIGNED => unsigned_attribute(key, value),
            _ if definitions.string(name) == otf2::MARK => {
                Detail::Mark { name: self.local_string_id(value as u32) }
            }
            _ if definitions.string(name) == otf2::WAITS_FOR && self.awaits_name => {
                let object = self.local_string_id(value as u32);
                self.name_wait(object);
                return Some(());
            }
            _ => Detail::AttributeText { key, value: self.local_string_id(value as u32) },
        };
        if let Detail::AttributeText { value: file, .. } = detail
            && definitions.string(name) == FILE_KEY
        {
            self.system_calls.note_file(file);
        }
        self.add(detail);
        Some(())
    }

    /// Each value of a metric is a counter of its own.
    fn take_metric(&mut self, fields: &mut Fields) -> Option<()> {
        let definitions = self.definitions();
        let metric = self.local.global_id(IdKind::Metric, fields.id()?);
        let class = definitions.metric_instances.get(&metric).map_or(metric, |instance| instance.class);
        let member_ids = definitions.metric_classes.get(&class).map_or(&[][..], Vec::as_slice);
        for index in 0..usize::from(fields.byte()?) {
            let value_type = fields.byte()?;
            let bits = fields.varint()?;
            let member = member_ids.get(index).and_then(|&id| definitions.metric_members.get(&(id as u32)));
            let counter = match member {
                Some(&MetricMember { name, scale }) => {
                    counter(self.process.counter_id(metric, name), value_type, bits, scale)
                }
                None => {
                    let name = self.process.text_id(&format!("(undefined metric {metric}, value {index})"));
                    counter(name, value_type, bits, 1.0)
                }
            };
            self.add(counter);
        }
        Some(())
    }

    /// Gives the process its command line.
    fn take_program_begin(&mut self, fields: &mut Fields) -> Option<()> {
        let program = fields.varint()?;
        let argument_count = fields.varint()?;
        let arguments = fields.varints(argument_count)?;
        let mut command = Vec::new();
        for word in std::iter::once(program).chain(arguments) {
            let string = self.local.global_id(IdKind::String, word as u32);
            command.push(self.definitions().string(string).to_owned());
        }
        self.process.about.command = command;
        self.process.out.define(&self.process.about);
        self.add_mark("program begin");
        Some(())
    }

    fn add_mark(&mut self, text: &str) {
        let name = self.process.text_id(text);
        self.add(Detail::Mark { name });
    }
}

/// OTF2's requests count from 0, and ours from 1.
fn take_request(fields: &mut Fields) -> Option<u64> {
    Some(fields.varint()?.wrapping_add(1).max(1))
}

fn is_blocking_receive(name: &meta::Name) -> bool {
    // A role covers all forms of a call. The others have an `_i`, as `MPI_Irecv` and `MPI_Recv_init` do.
    matches!(name.meaning.role, Role::Receive | Role::SendReceive)
        && !name.text.to_ascii_lowercase().contains("_i")
}

/// An attribute that is exact if it fits a signed integer.
fn unsigned_attribute(key: NameId, value: u64) -> Detail {
    match i64::try_from(value) {
        Ok(value) => Detail::AttributeInt { key, value },
        Err(_) => Detail::AttributeFloat { key, value: value as f64 },
    }
}

/// A counter that is exact if its value is an integer that fits and needs no scaling.
fn counter(name: NameId, value_type: u8, bits: u64, scale: f64) -> Detail {
    if value_type == value::DOUBLE {
        return Detail::Counter { name, value: f64::from_bits(bits) * scale };
    }
    let is_signed = value_type == value::INT64;
    if scale == 1.0 && (is_signed || i64::try_from(bits).is_ok()) {
        return Detail::CounterInt { name, value: bits as i64 };
    }
    let unscaled = if is_signed { bits as i64 as f64 } else { bits as f64 };
    Detail::Counter { name, value: unscaled * scale }
}
