//! MPI's messages and collectives.

use trace_core::{Category, Collective, Detail, NameId};

use super::{BLOCKING, EventReader};
use crate::import::naming::{has_root, plain_name};
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;
use crate::import::otf2::track::Awaited;
use crate::otf2::{self, UNDEFINED, event};

/// Roots from this one on are no ranks. They say that there is no root, or on which side of an intercommunicator it is.
const FIRST_SPECIAL_ROOT: u32 = UNDEFINED - 2;

/// The fields that a send and a receive both start with.
struct Envelope {
    communicator: u32,
    peer: u32,
    tag: i64,
    bytes: u64,
}

impl EventReader<'_, '_> {
    /// Takes a record whose only field is a request.
    pub(super) fn take_request_event(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let request = take_request(fields)?;
        match kind {
            event::IRECV_REQUEST => {
                self.process.receive_balance += 1;
                self.add(Detail::ReceivePosted { communicator: 0, peer: -1, tag: -1, request });
            }
            event::CANCELLED => {
                self.process.receive_balance -= 1;
                self.add(Detail::RequestCancelled { request });
            }
            event::ICOLLECTIVE_REQUEST => self.begin_collective(request),
            _ => self.add(Detail::RequestCompleted { request }),
        }
        Some(())
    }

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

    pub(super) fn take_send(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let Envelope { communicator, peer, tag, bytes } = self.take_envelope(fields)?;
        let request = if kind == event::SEND { BLOCKING } else { take_request(fields)? };
        self.add(Detail::Send { communicator, peer, tag, bytes, request });
        Some(())
    }

    pub(super) fn take_receive(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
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

    pub(super) fn begin_collective(&mut self, request: u64) {
        self.collective_start = Some(self.now);
        self.track.reserve(self.now, Awaited::Collective { request });
    }

    pub(super) fn end_collective(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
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
}

/// OTF2's requests count from 0, and ours from 1.
fn take_request(fields: &mut Fields) -> Option<u64> {
    Some(fields.varint()?.wrapping_add(1).max(1))
}
