//! Our events as OTF2's.

mod operations;

use rustc_hash::FxHashMap;
use trace_analysis::base::{Ending, SpanBegin, SpanEnd, SpanVisitor};
use trace_core::read::Process;
use trace_core::{Detail, LocalNs, NameId, Open, Paradigm, Role, meta};

use super::chunks::{ChunkWriter, Fields};
use super::definitions::{CommRef, Definitions, TypedName};
use super::regions::collective_event_code;
use crate::export::arguments::{self, Argument, Value};
use crate::export::common::run_time;
use crate::otf2::{self, UNDEFINED, event, parameter, value};

/// The request of a blocking operation.
const BLOCKING: u64 = 0;

/// A send or a receive.
#[derive(Clone, Copy)]
struct MessageEvent {
    time: LocalNs,
    communicator: u32,
    peer: u32,
    tag: i64,
    bytes: u64,
    request: u64,
}

/// A collective that has begun. OTF2 has all its arguments at its end.
#[derive(Clone, Copy)]
struct PendingCollective {
    /// `None` if OTF2 has no events for the operation.
    code: Option<u8>,
    communicator: u32,
    root: i64,
    sent_bytes: u64,
    received_bytes: u64,
    request: u64,
}

/// What the locations of one process share.
pub struct ProcessState<'a> {
    pub process: &'a Process,
    /// The tick at which the run starts.
    origin: u64,
    /// The communicator of the messages that name none.
    world: &'a meta::Communicator,
    /// By a name, and whether it is used on a device.
    region_ids: FxHashMap<(NameId, bool), u32>,
    comm_refs: FxHashMap<u32, CommRef>,
    /// The nonblocking collectives that are under way, by their requests.
    collectives: FxHashMap<u64, PendingCollective>,
    /// The process's id in the archive, once it has one.
    pub location_group: u32,
    /// How many I/O and one-sided operations have begun.
    operations: u64,
    /// For each lock, how often it has been acquired after a wait.
    acquisitions: FxHashMap<NameId, u32>,
}

impl<'a> ProcessState<'a> {
    pub fn new(process: &'a Process, origin: u64, world: &'a meta::Communicator) -> Self {
        Self {
            process,
            origin,
            world,
            region_ids: FxHashMap::default(),
            comm_refs: FxHashMap::default(),
            collectives: FxHashMap::default(),
            location_group: 0,
            operations: 0,
            acquisitions: FxHashMap::default(),
        }
    }
}

struct OpenRegion {
    id: u32,
    name: NameId,
    start: LocalNs,
    /// The blocking collective that has begun in the region, and not ended.
    collective: Option<PendingCollective>,
    /// The attributes of a call whose own record may come and say the same. `None` for any other call.
    held_attributes: Option<Vec<Detail>>,
    /// What the call waits for.
    awaited: Option<NameId>,
    /// How many collectives of NCCL's or gloo's the region has had.
    group_collectives: usize,
}

/// Writes the events of one location.
pub struct EventWriter<'a, 'b> {
    state: &'a mut ProcessState<'b>,
    definitions: &'a mut Definitions,
    out: ChunkWriter,
    is_on_device: bool,
    open: Vec<OpenRegion>,
    /// The latest send, until another event follows. OTF2 cannot say that a send has failed, so one that is cancelled
    /// at once is left out.
    held_send: Option<MessageEvent>,
}

impl<'a, 'b> EventWriter<'a, 'b> {
    pub fn new(
        state: &'a mut ProcessState<'b>,
        definitions: &'a mut Definitions,
        out: ChunkWriter,
        is_on_device: bool,
    ) -> Self {
        Self { state, definitions, out, is_on_device, open: Vec::new(), held_send: None }
    }

    /// Writes what is held, and gives the file back.
    pub fn finish(mut self) -> ChunkWriter {
        self.release_attributes();
        self.release_send();
        self.out
    }

    pub fn enter(&mut self, time: LocalNs, name: NameId) {
        let definition = self.name(name);
        let id = *self
            .state
            .region_ids
            .entry((name, self.is_on_device))
            .or_insert_with(|| self.definitions.region_id(definition, self.is_on_device));
        let is_file_access = definition.meaning.paradigm == Paradigm::Posix
            && matches!(definition.meaning.role, Role::Read | Role::Write);
        let held_attributes = (is_file_access || definition.meaning.role == Role::OneSided).then(Vec::new);
        self.release_attributes();
        self.open.push(OpenRegion {
            id,
            name,
            start: time,
            collective: None,
            held_attributes,
            awaited: None,
            group_collectives: 0,
        });
        self.write(time, event::ENTER, |fields| fields.id(id));
    }

    /// Leaves the innermost region, if any is open.
    pub fn leave(&mut self, time: LocalNs) {
        self.release_attributes();
        let Some(region) = self.open.pop() else { return };
        if let Some(lock) = region.awaited.filter(|_| self.name(region.name).meaning.role == Role::Lock) {
            self.write_acquisition(time, lock);
        }
        if let Some(collective) = region.collective {
            self.end_collective(time, collective);
        }
        self.write(time, event::LEAVE, |fields| fields.id(region.id));
    }

    pub fn write_detail(&mut self, time: LocalNs, detail: Detail) {
        if matches!(detail, Detail::AttributeInt { .. } | Detail::AttributeText { .. })
            && let Some(OpenRegion { held_attributes: Some(held), .. }) = self.open.last_mut()
        {
            held.push(detail);
            return;
        }
        match detail {
            Detail::FileCalls { .. } => self.write_file_calls(time, detail),
            Detail::OneSided { communicator, peer, sent_bytes, received_bytes } => {
                self.write_one_sided(time, communicator, peer, sent_bytes, received_bytes)
            }
            Detail::WaitsFor { object, .. } => self.write_wait(time, object),
            Detail::Send { communicator, peer, tag, bytes, request } => {
                self.release_send();
                self.held_send = Some(MessageEvent { time, communicator, peer, tag, bytes, request });
            }
            Detail::Receive { communicator, peer, tag, bytes, request } => {
                let kind = if request == BLOCKING { event::RECV } else { event::IRECV };
                self.write_message(kind, MessageEvent { time, communicator, peer, tag, bytes, request });
            }
            Detail::ReceivePosted { request, .. } => {
                self.write_request_event(time, event::IRECV_REQUEST, request)
            }
            Detail::RequestCancelled { request } => self.cancel_request(time, request),
            Detail::RequestCompleted { request } => self.complete_request(time, request),
            Detail::Collective {
                communicator, operation, root, sent_bytes, received_bytes, request, ..
            } => {
                let code = collective_event_code(self.name(operation).meaning);
                let collective =
                    PendingCollective { code, communicator, root, sent_bytes, received_bytes, request };
                self.begin_collective(time, collective);
            }
            Detail::IntervalCollective { .. } | Detail::CollectiveEnqueued { .. } => {
                self.write_group_collective(time, detail)
            }
            Detail::Counter { name, value } => self.write_float_metric(time, self.text(name), value),
            Detail::CounterInt { name, value } => {
                self.write_metric(time, self.text(name), value::INT64, value as u64)
            }
            Detail::Mark { name } => self.write_text_parameter(time, otf2::MARK, self.text(name)),
            Detail::AttributeInt { key, value } => self.write_int_parameter(time, self.text(key), value),
            // OTF2 has no parameters with fractions.
            Detail::AttributeFloat { key, value } => {
                self.write_text_parameter(time, self.text(key), &value.to_string())
            }
            Detail::AttributeText { key, value } => {
                self.write_text_parameter(time, self.text(key), self.text(value))
            }
            Detail::Repeat { calls, .. } => self.write_int_parameter(time, "calls", calls as i64),
            _ => {}
        }
    }

    fn name(&self, name: NameId) -> &'b meta::Name {
        self.state.process.names().get(name)
    }

    fn text(&self, name: NameId) -> &'b str {
        &self.name(name).text
    }

    fn comm_ref(&mut self, id: u32) -> CommRef {
        let ProcessState { process, world, comm_refs, .. } = self.state;
        *comm_refs
            .entry(id)
            .or_insert_with(|| self.definitions.comm_ref(process.communicator(id).unwrap_or(world)))
    }

    fn write(&mut self, time: LocalNs, kind: u8, add_fields: impl FnOnce(&mut Fields)) {
        self.release_send();
        self.out.event(self.state.origin + run_time(self.state.process, time), kind, add_fields);
    }

    fn release_send(&mut self) {
        if let Some(send) = self.held_send.take() {
            self.write_message(if send.request == BLOCKING { event::SEND } else { event::ISEND }, send);
        }
    }

    fn write_message(&mut self, kind: u8, message: MessageEvent) {
        let comm = self.comm_ref(message.communicator);
        self.write(message.time, kind, |fields| {
            fields.id(message.peer.saturating_add(comm.peer_offset));
            fields.id(comm.id);
            fields.id(message.tag as u32);
            fields.varint(message.bytes);
            add_request(fields, message.request);
        });
    }

    /// Writes an event whose only field is a request. A blocking operation has no such event.
    fn write_request_event(&mut self, time: LocalNs, kind: u8, request: u64) {
        if request != BLOCKING {
            self.write(time, kind, |fields| add_request(fields, request));
        }
    }

    fn cancel_request(&mut self, time: LocalNs, request: u64) {
        if self.held_send.is_some_and(|send| send.request == request) {
            self.held_send = None;
        } else {
            self.write_request_event(time, event::CANCELLED, request);
        }
    }

    fn complete_request(&mut self, time: LocalNs, request: u64) {
        let collective = if request == BLOCKING {
            self.open.last_mut().and_then(|region| region.collective.take())
        } else {
            self.state.collectives.remove(&request)
        };
        match collective {
            Some(collective) => self.end_collective(time, collective),
            None => self.write_request_event(time, event::ISEND_COMPLETE, request),
        }
    }

    fn begin_collective(&mut self, time: LocalNs, collective: PendingCollective) {
        let request = collective.request;
        if request != BLOCKING {
            self.state.collectives.insert(request, collective);
        }
        if collective.code.is_none() {
            return;
        }
        if request != BLOCKING {
            self.write_request_event(time, event::ICOLLECTIVE_REQUEST, request);
            return;
        }
        self.write(time, event::COLLECTIVE_BEGIN, |_| {});
        match self.open.last_mut() {
            Some(region) if region.collective.is_none() => region.collective = Some(collective),
            // No region is free to end it later.
            _ => self.end_collective(time, collective),
        }
    }

    fn end_collective(&mut self, time: LocalNs, collective: PendingCollective) {
        let Some(code) = collective.code else { return };
        let comm = self.comm_ref(collective.communicator);
        let root = u32::try_from(collective.root).unwrap_or(UNDEFINED).saturating_add(comm.peer_offset);
        let kind =
            if collective.request == BLOCKING { event::COLLECTIVE_END } else { event::ICOLLECTIVE_COMPLETE };
        self.write(time, kind, |fields| {
            fields.byte(code);
            fields.id(comm.id);
            fields.id(root);
            fields.varint(collective.sent_bytes);
            fields.varint(collective.received_bytes);
            add_request(fields, collective.request);
        });
    }

    /// OTF2's collectives are MPI's, so one of NCCL's or gloo's becomes parameters of its region.
    fn write_group_collective(&mut self, time: LocalNs, detail: Detail) {
        let Some(region) = self.open.last_mut() else { return };
        region.group_collectives += 1;
        let number = region.group_collectives;
        for Argument { key, value } in arguments::of_group_collective(self.state.process, detail, number) {
            match value {
                Value::Int(value) => self.write_int_parameter(time, &key, value),
                Value::Float(value) => self.write_text_parameter(time, &key, &value.to_string()),
                Value::Text(text) => self.write_text_parameter(time, &key, &text),
            }
        }
    }

    pub fn write_float_metric(&mut self, time: LocalNs, name: &str, value: f64) {
        self.write_metric(time, name, value::DOUBLE, value.to_bits());
    }

    fn write_metric(&mut self, time: LocalNs, name: &str, value_type: u8, bits: u64) {
        let name = self.definitions.string_id(name);
        let metric = self.definitions.metrics.id_of(TypedName { name, value_type });
        self.write(time, event::METRIC, |fields| {
            fields.id(metric);
            fields.byte(1); // The number of values.
            fields.byte(value_type);
            fields.varint(bits);
        });
    }

    fn parameter_id(&mut self, key: &str, value_type: u8) -> u32 {
        let name = self.definitions.string_id(key);
        self.definitions.parameters.id_of(TypedName { name, value_type })
    }

    fn write_int_parameter(&mut self, time: LocalNs, key: &str, value: i64) {
        let parameter = self.parameter_id(key, parameter::INT64);
        self.write(time, event::PARAMETER_INT, |fields| {
            fields.id(parameter);
            fields.signed(value);
        });
    }

    fn write_text_parameter(&mut self, time: LocalNs, key: &str, value: &str) {
        let parameter = self.parameter_id(key, parameter::STRING);
        let string = self.definitions.string_id(value);
        self.write(time, event::PARAMETER_STRING, |fields| {
            fields.id(parameter);
            fields.id(string);
        });
    }
}

/// Adds the request of a nonblocking operation. Our requests count from 1, and OTF2's from 0.
fn add_request(fields: &mut Fields, request: u64) {
    if request != BLOCKING {
        fields.varint(request - 1);
    }
}

impl SpanVisitor for EventWriter<'_, '_> {
    fn begin(&mut self, span: SpanBegin) {
        self.enter(span.time, span.name);
    }

    /// An unfinished call has no leave.
    fn end(&mut self, span: SpanEnd) {
        if span.ending != Ending::Unfinished {
            self.leave(span.end);
        }
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        self.write_detail(time, detail);
    }
}
