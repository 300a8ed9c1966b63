//! What `librtrace` and the `rtrace` command build on. It is not part of the stable interface.

use std::sync::atomic::Ordering::Relaxed;

use trace_core::{Category, NameId};

pub use crate::forward::{TABLE, Table, claim_process};
pub use crate::identity::{
    OUTPUT_VARIABLE, QUIET_VARIABLE, RUN_VARIABLE, launcher_rank, launcher_size, run_id,
};
use crate::names::{self, Wanted};
pub use crate::producer::{as_guest, has_recorded};
pub use crate::sys::fork::{ProcessLocal, WipedWords};
pub use crate::sys::guest::{Guest, lock};
pub use crate::table::IdTable;
use crate::{Region, forward, producer, session, thread};

/// The region with this name, which need not be UTF-8.
#[inline]
pub fn region(name: &[u8]) -> Region {
    Region(names::id_of(&Wanted { name, file: b"", line: 0, category: Category::User }))
}

/// The same, from inside [`as_guest`], with the file that holds the code.
pub fn region_in(guest: &Guest, name: &[u8], file: &[u8]) -> Region {
    Region(names::define(guest, &Wanted { name, file, line: 0, category: Category::User }))
}

/// A region for time that rtrace takes from the program.
pub fn tracer_region(name: &str) -> Region {
    Region(names::id_of(&Wanted::tracer(name)))
}

/// A region as a number, for an [`IdTable`].
pub fn id_from_region(region: Region) -> u64 {
    region.0.0.into()
}

/// The reverse of [`id_from_region`].
#[inline]
pub fn region_from_id(id: u64) -> Region {
    Region(NameId(id as u32))
}

/// Says that the program's allocator may record while it holds its lock. From now on, only
/// [`start_writer`] starts the background thread.
pub fn allocator_records() {
    session::ALLOCATOR_RECORDS.store(true, Relaxed);
}

/// Starts the background thread, on a thread that is known to be outside the allocator.
pub fn start_writer(guest: &Guest) {
    producer::with_thread(guest, true, |thread| thread.session().start_writer());
}

/// Names the calling thread's track, with a name that need not be UTF-8.
pub fn thread_name(name: &[u8]) {
    as_guest(|guest| match forward::host(guest) {
        Some(host) => host.thread_name(name),
        None => thread::rename(guest, name),
    });
}
