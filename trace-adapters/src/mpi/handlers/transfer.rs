//! One-sided transfers, and reads and writes of files.

use trace_core::Detail;
use trace_core::files::BYTES_KEY;
use trace_writer::adapter;

use crate::mpi::abi::SUCCESS;
use crate::mpi::events::record_detail;
use crate::mpi::invocation::Invocation;
use crate::mpi::table::{CallKind, Parameter};

fn record_attribute(key: &[u8], value: i64) {
    record_detail(Detail::AttributeInt { key: adapter::name_of(adapter::region(key)), value });
}

impl Invocation<'_> {
    /// Records which way so many bytes went between this rank and the call's target.
    fn record_one_sided(&self, kind: CallKind, bytes: u64) {
        let arguments = self.arguments();
        let Some(communicator) = self.shared_communicator() else { return };
        record_detail(Detail::OneSided {
            communicator: communicator.id,
            peer: arguments.int(Parameter::Peer) as u32,
            sent_bytes: if kind == CallKind::Get { 0 } else { bytes },
            received_bytes: if kind == CallKind::Put { 0 } else { bytes },
        });
    }

    /// Records a transfer with its target and its size. A read has the size that it turns out to have.
    #[inline(never)]
    pub(super) fn transfer(&self, kind: CallKind) -> i32 {
        let mpi = self.mpi();
        let arguments = self.arguments();
        self.with_status(|status| {
            self.enter(if arguments.has(Parameter::File) { self.part_in_meeting() } else { None });
            let target = arguments.has(Parameter::Peer).then(|| arguments.int(Parameter::Peer));
            let goes_nowhere = target == Some(mpi.abi.proc_null);
            if !goes_nowhere && let Some(target) = target {
                record_attribute(b"target", target.into());
            }
            let error = self.call();
            if error == SUCCESS && arguments.has(Parameter::Type) && !goes_nowhere {
                let count =
                    if arguments.has(Parameter::Count) { arguments.count(Parameter::Count) } else { 1 };
                // SAFETY: the call has succeeded with this datatype.
                let mut bytes = unsafe { mpi.bytes(count, arguments.handle(Parameter::Type)) };
                if arguments.has(Parameter::Status) {
                    bytes = bytes.min(status.read().bytes);
                }
                record_attribute(BYTES_KEY.as_bytes(), bytes.min(i64::MAX as u64) as i64);
                if arguments.has(Parameter::Window) {
                    self.record_one_sided(kind, bytes);
                }
            }
            self.leave();
            error
        })
    }
}
