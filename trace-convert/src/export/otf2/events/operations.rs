//! The records of reads and writes, of one-sided calls, and of locks.

use trace_core::files::{OFFSET_KEY, Placement};
use trace_core::{Detail, LocalNs, NameId, Role};

use super::EventWriter;
use crate::export::otf2::definitions::{IoHandle, TypedName};
use crate::otf2::{self, event, io, paradigm, value};

impl EventWriter<'_, '_> {
    /// Takes the attributes that the innermost region has held back. It holds no more after that.
    fn take_held_attributes(&mut self) -> Vec<Detail> {
        self.open.last_mut().and_then(|region| region.held_attributes.take()).unwrap_or_default()
    }

    /// Writes the attributes that the innermost region has held back, as parameters.
    pub(super) fn release_attributes(&mut self) {
        let start = self.open.last().map_or(0, |region| region.start);
        for attribute in self.take_held_attributes() {
            self.write_detail(start, attribute);
        }
    }

    /// The number that ties an operation's end to its start.
    fn next_operation(&mut self) -> u64 {
        self.state.operations += 1;
        self.state.operations
    }

    /// Gives the next event these attributes. Each is a name, a type, and a number or the id of a string.
    fn set_attributes(&mut self, attributes: &[(&str, u8, u64)]) {
        self.release_send();
        self.out.attributes.id(attributes.len() as u32);
        for &(name, value_type, value) in attributes {
            let name = self.definitions.string_id(name);
            self.out.attributes.id(self.definitions.attributes.id_of(TypedName { name, value_type }));
            self.out.attributes.byte(value_type);
            self.out.attributes.varint(value);
        }
    }

    /// Writes one operation for a read or a write, or for all that were counted together. OTF2 has none for the other calls.
    pub(super) fn write_file_calls(&mut self, time: LocalNs, detail: Detail) {
        const NO_FLAGS: u32 = 0;
        let Detail::FileCalls { name, file, calls, bytes, busy_ns, sequential, placement, .. } = detail
        else {
            return;
        };
        let mode = match self.name(name).meaning.role {
            Role::Read => io::READ,
            Role::Write => io::WRITE,
            _ => return,
        };
        let mut attributes = vec![(io::SEQUENTIAL, value::UINT64, sequential.into())];
        let mut start = time;
        if placement == Placement::OwnSpan {
            start = self.open.last().map_or(time, |region| region.start);
            for attribute in self.take_held_attributes() {
                if let Detail::AttributeInt { key, value: offset } = attribute
                    && self.text(key) == OFFSET_KEY
                {
                    attributes.push((io::OFFSET, value::UINT64, offset as u64));
                }
            }
        } else {
            attributes.push((io::CALL, value::STRING, self.definitions.string_id(self.text(name)).into()));
            attributes.push((io::CALLS, value::UINT64, calls.into()));
            attributes.push((io::PLACEMENT, value::UINT64, placement as u64));
        }
        attributes.push((io::BUSY_NS, value::UINT64, busy_ns));

        let path = self.definitions.string_id(self.text(file));
        let file = self.definitions.files.id_of(path);
        let handle =
            self.definitions.io_handles.id_of(IoHandle { file, location_group: self.state.location_group });
        let operation = self.next_operation();
        self.set_attributes(&attributes);
        self.write(start, event::IO_BEGIN, |fields| {
            fields.id(handle);
            fields.byte(mode);
            fields.id(NO_FLAGS);
            fields.varint(bytes);
            fields.varint(operation);
        });
        self.write(time, event::IO_COMPLETE, |fields| {
            fields.id(handle);
            fields.varint(bytes);
            fields.varint(operation);
        });
    }

    /// A trace does not say when a one-sided operation completes, so it is written as complete at once.
    pub(super) fn write_one_sided(
        &mut self,
        time: LocalNs,
        communicator: u32,
        peer: u32,
        sent_bytes: u64,
        received_bytes: u64,
    ) {
        const FETCH_AND_ACCUMULATE: u8 = 7;
        self.take_held_attributes();
        let comm = self.comm_ref(communicator);
        let window = self.definitions.windows.id_of(comm.id);
        let operation = self.next_operation();
        let kind = match (sent_bytes, received_bytes) {
            (_, 0) => event::PUT,
            (0, _) => event::GET,
            _ => event::ATOMIC,
        };
        self.write(time, kind, |fields| {
            fields.id(window);
            fields.id(peer.saturating_add(comm.peer_offset));
            if kind == event::ATOMIC {
                fields.byte(FETCH_AND_ACCUMULATE);
                fields.varint(sent_bytes);
                fields.varint(received_bytes);
            } else {
                fields.varint(sent_bytes.max(received_bytes));
            }
            fields.varint(operation);
        });
        self.write(time, event::ONE_SIDED_COMPLETE, |fields| {
            fields.id(window);
            fields.varint(operation);
        });
    }

    /// Names what the innermost region waits for, the first time.
    pub(super) fn write_wait(&mut self, time: LocalNs, object: NameId) {
        if self.open.last_mut().is_some_and(|region| region.awaited.replace(object).is_none()) {
            self.write_text_parameter(time, otf2::WAITS_FOR, self.text(object));
        }
    }

    /// A trace has no releases, and only the acquisitions that had to wait. They are numbered thread by thread.
    pub(super) fn write_acquisition(&mut self, time: LocalNs, lock: NameId) {
        let count = self.state.acquisitions.entry(lock).or_default();
        *count = count.saturating_add(1);
        let order = *count;
        self.write(time, event::ACQUIRE_LOCK, |fields| {
            fields.byte(paradigm::PTHREAD);
            fields.id(lock.0);
            fields.id(order);
        });
    }
}
