//! Windows and files. Each has a communicator of its own in the trace, on which the calls of all its ranks are collectives.

use std::ptr;
use std::sync::Mutex;

use trace_core::Detail;
use trace_writer::adapter::{self, IdTable};

use crate::mpi::communicators::{Communicator, NO_ROOT, NewCommunicator, Traffic};
use crate::mpi::invocation::Invocation;
use crate::mpi::table::Parameter;

/// No call of the program's makes a communicator with this tag, so those of windows and files are counted apart.
const TAG_OF_SHARED: i32 = -1;

/// From a handle to the address of its boxed [`Communicator`].
static WINDOWS: IdTable = IdTable::new();
static FILES: IdTable = IdTable::new();
/// Held while writing to either table.
static WRITING: Mutex<()> = Mutex::new(());

impl Invocation<'_> {
    /// The table for what the call is on, and the handle of that.
    fn shared_handle(&self) -> (&'static IdTable, u64) {
        let arguments = self.arguments();
        if arguments.has(Parameter::File) || arguments.has(Parameter::ChangedFile) {
            (&FILES, arguments.file())
        } else {
            (&WINDOWS, arguments.window())
        }
    }

    /// The communicator of the call's window or file, if a recorded call has made that.
    pub(super) fn shared_communicator(&self) -> Option<&Communicator> {
        let (table, handle) = self.shared_handle();
        let address = table.get(Some(handle).filter(|&handle| handle != 0)?)?;
        // SAFETY: the box is freed only along with its window or file, which a correct program is not using then.
        Some(unsafe { &*ptr::with_exposed_provenance(address as usize) })
    }

    /// The call's part in a collective of all who share its window or file.
    pub(super) fn part_in_meeting(&self) -> Option<Detail> {
        Some(self.shared_communicator()?.next_collective(self.name(), NO_ROOT, Traffic::default()))
    }

    /// Records the making of a window or the opening of a file.
    #[inline(never)]
    pub(super) fn share(&self) -> i32 {
        let handle = self.arguments().communicator();
        // A file that one rank has to itself holds up no other.
        let is_window = self.arguments().has(Parameter::ChangedWindow);
        let communicator = self.communicator().filter(|parent| is_window || parent.size > 1).map(|parent| {
            let made_by = if is_window { "a window" } else { "a file" }.into();
            NewCommunicator { handle, model: handle, parent: Some(parent), tag: TAG_OF_SHARED, made_by }
                .define(self.mpi())
        });
        let part = communicator
            .as_ref()
            .map(|shared| shared.next_collective(self.name(), NO_ROOT, Traffic::default()));
        self.in_any_form(part, || {
            let (table, handle) = self.shared_handle();
            if let Some(communicator) = communicator
                && handle != 0
            {
                let _writing = adapter::lock(&WRITING);
                table.set(handle, Box::into_raw(Box::new(communicator)).expose_provenance() as u64);
            }
        })
    }

    #[inline(never)]
    pub(super) fn meet(&self) -> i32 {
        self.in_any_form(self.part_in_meeting(), || {})
    }

    /// Records the freeing of a window or the closing of a file. Once the call is made, another thread may get its handle.
    #[inline(never)]
    pub(super) fn release(&self) -> i32 {
        let part = self.part_in_meeting();
        if part.is_some() {
            let (table, handle) = self.shared_handle();
            let _writing = adapter::lock(&WRITING);
            if let Some(address) = table.get(handle) {
                table.set(handle, 0);
                // SAFETY: the address came from `Box::into_raw`, is no longer in the table, and is in use by no call.
                drop(unsafe {
                    Box::<Communicator>::from_raw(ptr::with_exposed_provenance_mut(address as usize))
                });
            }
        }
        self.in_any_form(part, || {})
    }
}
