//! A thread's puts, gets and atomic operations.

use trace_core::Detail;
use trace_core::files::BYTES_KEY;

use super::EventReader;
use super::attributes::unsigned_attribute;
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;
use crate::otf2::event;

impl EventReader<'_, '_> {
    pub(super) fn take_one_sided(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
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
        // Score-P has windows for Kokkos's copies too.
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
