//! Our events as OTF2's.

use rustc_hash::FxHashMap;
use trace_core::chunk::Visitor;
use trace_core::read::Process;
use trace_core::{Detail, LocalNs, NameId, Open, meta};

use super::chunks::{Chunks, Fields};
use super::definitions::{Definitions, collective_code};
use crate::export::pieces::run_time;
use crate::otf2::{self, UNDEFINED, event, value};

/// The code for a collective that makes a handle.
const MAKES_HANDLE: u8 = 17;

/// A communicator, a peer, a tag, a size and a request.
type Message = (u32, u32, i64, u64, u64);

/// What a process's locations share.
pub struct Shared<'a> {
    pub process: &'a Process,
    pub definitions: &'a mut Definitions,
    pub origin: u64,
    /// For messages that name no communicator.
    pub world: &'a meta::Communicator,
    pub regions: FxHashMap<(NameId, bool), u32>,
    pub comms: FxHashMap<u32, (u32, u32)>,
    /// By request, the nonblocking collectives that are under way.
    pub collectives: FxHashMap<u64, Detail>,
}

pub struct Events<'a, 'b> {
    pub shared: &'a mut Shared<'b>,
    pub out: Chunks,
    pub is_on_device: bool,
    /// The regions that are open, each with the blocking collective that it is.
    pub open: Vec<(u32, Option<Detail>)>,
    /// The latest send, until another event follows. OTF2 cannot say that one has failed, so that is left out.
    pub send: Option<(LocalNs, Message)>,
}

impl Shared<'_> {
    fn text(&mut self, name: NameId) -> u32 {
        self.definitions.string(&self.process.names().get(name).text)
    }

    fn comm(&mut self, id: u32) -> (u32, u32) {
        *self.comms.entry(id).or_insert_with(|| {
            self.definitions
                .comm(self.process.communicators.iter().find(|known| known.id == id).unwrap_or(self.world))
        })
    }

    /// The code of a collective. OTF2 has none for those of neighbourhoods, and `MPI_Init` is none to it.
    fn code(&self, operation: NameId) -> Option<u8> {
        let name = &self.process.names().get(operation).text;
        collective_code(name)
            .or((!name.contains("eighbor") && !name.starts_with("MPI_Init")).then_some(MAKES_HANDLE))
    }
}

impl Events<'_, '_> {
    fn event(&mut self, time: LocalNs, kind: u8, write: impl FnOnce(&mut Fields) -> &mut Fields) {
        self.release_send();
        self.out.event(self.shared.origin + run_time(self.shared.process, time), kind, write);
    }

    pub fn release_send(&mut self) {
        if let Some((time, message)) = self.send.take() {
            self.message(time, [event::SEND, event::ISEND], message);
        }
    }

    pub fn close(&mut self, time: LocalNs) {
        if let Some((region, collective)) = self.open.pop() {
            collective.into_iter().for_each(|part| self.end_collective(time, part));
            self.event(time, event::LEAVE, |it| it.id(region));
        }
    }

    fn end_collective(&mut self, time: LocalNs, part: Detail) {
        let Detail::Collective { communicator, operation, root, sent_bytes, received_bytes, request, .. } =
            part
        else {
            return;
        };
        let (code, (comm, first)) =
            (self.shared.code(operation).unwrap_or(MAKES_HANDLE), self.shared.comm(communicator));
        self.event(
            time,
            if request == 0 { event::COLLECTIVE_END } else { event::ICOLLECTIVE_COMPLETE },
            |it| {
                let it = it
                    .byte(code)
                    .id(comm)
                    .id(u32::try_from(root).unwrap_or(UNDEFINED).saturating_add(first))
                    .long(sent_bytes)
                    .long(received_bytes);
                if request == 0 { it } else { it.long(request - 1) }
            },
        );
    }

    fn message(&mut self, time: LocalNs, kinds: [u8; 2], (communicator, peer, tag, bytes, request): Message) {
        let (comm, first) = self.shared.comm(communicator);
        self.event(time, kinds[usize::from(request > 0)], |it| {
            let it = it.id(peer.saturating_add(first)).id(comm).id(tag as u32).long(bytes);
            if request == 0 { it } else { it.long(request - 1) }
        });
    }

    fn metric(&mut self, time: LocalNs, name: NameId, kind: u8, bits: u64) {
        let name = self.shared.text(name);
        let metric = self.shared.definitions.metrics.of((name, kind));
        self.event(time, event::METRIC, |it| it.id(metric).byte(1).byte(kind).long(bits));
    }

    fn parameter(&mut self, time: LocalNs, key: &str, value: Result<i64, &str>) {
        let definitions = &mut *self.shared.definitions;
        let (key, value) = (definitions.string(key), value.map_err(|text| definitions.string(text)));
        let parameter = definitions.parameters.of((key, value.is_ok().into()));
        match value {
            Ok(number) => self.event(time, event::PARAMETER_INT, |it| it.id(parameter).signed(number as u64)),
            Err(text) => self.event(time, event::PARAMETER_STRING, |it| it.id(parameter).id(text)),
        }
    }
}

impl Visitor for Events<'_, '_> {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        let Shared { regions, definitions, process, .. } = self.shared;
        let region = *regions
            .entry((name, self.is_on_device))
            .or_insert_with(|| definitions.region(process.names().get(name), self.is_on_device));
        self.open.push((region, None));
        self.event(time, event::ENTER, |it| it.id(region));
    }

    fn leave(&mut self, time: LocalNs, _: Open, _: &[Open]) {
        self.close(time);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        let process = self.shared.process;
        let text = |name| process.names().get(name).text.as_str();
        match detail {
            Detail::Send { communicator, peer, tag, bytes, request } => {
                self.release_send();
                self.send = Some((time, (communicator, peer, tag, bytes, request)));
            }
            Detail::RequestCancelled { request }
                if self.send.is_some_and(|(_, (.., own))| own == request) =>
            {
                self.send = None
            }
            Detail::Receive { communicator, peer, tag, bytes, request } => {
                self.message(time, [event::RECV, event::IRECV], (communicator, peer, tag, bytes, request))
            }
            Detail::ReceivePosted { request: request @ 1.., .. } => {
                self.event(time, event::IRECV_REQUEST, |it| it.long(request - 1))
            }
            Detail::RequestCancelled { request: request @ 1.. } => {
                self.event(time, event::CANCELLED, |it| it.long(request - 1))
            }
            Detail::RequestCompleted { request: 0 } => {
                self.open
                    .last_mut()
                    .and_then(|open| open.1.take())
                    .into_iter()
                    .for_each(|part| self.end_collective(time, part));
            }
            Detail::RequestCompleted { request } => match self.shared.collectives.remove(&request) {
                Some(Detail::Collective { operation, .. }) if self.shared.code(operation).is_none() => {}
                Some(part) => self.end_collective(time, part),
                None => self.event(time, event::ISEND_COMPLETE, |it| it.long(request - 1)),
            },
            Detail::Collective { operation, request, .. } => {
                self.shared.collectives.extend((request > 0).then_some((request, detail)));
                match (self.shared.code(operation), request) {
                    (None, _) => {}
                    (_, 1..) => self.event(time, event::ICOLLECTIVE_REQUEST, |it| it.long(request - 1)),
                    (_, 0) => {
                        self.event(time, event::COLLECTIVE_BEGIN, |it| it);
                        match self.open.last_mut() {
                            Some((_, own @ None)) => *own = Some(detail),
                            _ => self.end_collective(time, detail),
                        }
                    }
                }
            }
            Detail::Counter { name, value } => self.metric(time, name, value::DOUBLE, value.to_bits()),
            Detail::CounterInt { name, value } => self.metric(time, name, value::SIGNED, value as u64),
            Detail::Mark { name } => self.parameter(time, otf2::MARK, Err(text(name))),
            Detail::AttributeInt { key, value } => self.parameter(time, text(key), Ok(value)),
            Detail::AttributeFloat { key, value } => self.parameter(time, text(key), Err(&value.to_string())),
            Detail::AttributeText { key, value } => self.parameter(time, text(key), Err(text(value))),
            Detail::Repeat { calls, .. } => self.parameter(time, "calls", Ok(calls as i64)),
            _ => {}
        }
    }
}
