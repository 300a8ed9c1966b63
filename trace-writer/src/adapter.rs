//! What `librtrace` and the `rtrace` command build on. It is not part of the stable interface.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::text::name_from_bytes;
use trace_core::{Category, Detail, LossCause, NameId};

pub use crate::config::{Config, Switch, escape, glob_for, inherited_options, split_options};
pub use crate::cuda::search::{CUPTI_VARIABLE, driver_version, load_cupti};
pub use crate::cuda::{DRIVER as CUDA_DRIVER, regions as cuda_regions};
use crate::forward::Borrowed;
pub use crate::forward::{TABLE, Table, choose_recorder};
pub use crate::gate::is_paused;
pub use crate::identity::{
    OUTPUT_VARIABLE, QUIET_VARIABLE, RUN_VARIABLE, describe_thread, launcher_rank, launcher_size, run_id,
};
use crate::launch::Launch;
use crate::names::{self, Wanted};
pub use crate::producer::{as_guest, has_recorded, within_guest};
pub use crate::session::before_sudden_exit;
pub use crate::sys::fork::{ProcessLocal, WipedWords};
pub use crate::sys::guest::{Guest, lock, say};
pub use crate::sys::library::Library;
pub use crate::sys::time::{cycle_counter_is_trusted, monotonic_ns, sync_with_real_time};
pub use crate::sys::{spawn, thread_id};
pub use crate::table::IdTable;
pub use crate::work::{Place, Work, begin_async, end_async, note, region_of};
use crate::{Region, forward, producer, region, session, timers};

/// The region with this name, which need not be UTF-8.
#[inline]
pub fn region(name: &[u8]) -> Region {
    region_at(name, || b"", 0)
}

/// The same, with the source place that it gets if it is new.
#[inline]
pub fn region_at<'a>(name: &[u8], file: impl FnOnce() -> &'a [u8], line: u32) -> Region {
    Region(
        names::known(name)
            .unwrap_or_else(|| names::id_of(&Wanted { name, file: file(), line, category: Category::User })),
    )
}

/// The same, from inside [`as_guest`].
pub fn region_in(guest: &Guest, name: &[u8], file: &[u8], line: u32) -> Region {
    Region(names::define(guest, &Wanted { name, file, line, category: Category::User }))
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
pub fn start_writer() {
    if std::ptr::eq(forward::recorder(), &TABLE) {
        producer::with_thread(true, |thread| thread.session().start_writer());
    }
}

/// Names the calling thread's track, with a name that need not be UTF-8.
pub fn thread_name(name: &[u8]) {
    (forward::recorder().thread_name)(Borrowed::new(name));
}

/// [`crate::last_time`], for a name that need not be UTF-8.
pub fn last_time(name: &[u8]) -> f64 {
    timers::seconds((forward::recorder().last_ns)(Borrowed::new(name)))
}

/// [`crate::prefix`], for C.
pub fn prefix() -> &'static CStr {
    forward::recorder().prefix()
}

/// Attaches a text that need not be UTF-8 to the innermost open region.
pub fn attribute_text(key: Region, text: &[u8]) {
    region::record(Detail::AttributeText { key: key.0, value: region(text).0 });
}

/// Says that so many regions, from `outermost` in, had no leave and are about to be given one.
pub fn missing_leaves(outermost: Region, count: u64) {
    region::record(Detail::Loss { cause: LossCause::MissingLeave, count, name: outermost.0 });
}

/// Names the track of the thread with this id, now or when it gets one.
pub fn name_thread(system_id: u64, name: &[u8]) {
    (forward::recorder().name_thread)(system_id, Borrowed::new(name));
}

/// Records a detail on the calling thread.
pub fn detail(detail: Detail) {
    region::record(detail);
}

/// The process's options.
pub fn config() -> Option<&'static Config> {
    within_guest(|guest| &Launch::get(guest).config)
}

/// Whether the filter leaves out a region with this name.
pub fn is_excluded(guest: &Guest, name: &[u8]) -> bool {
    !Launch::get(guest).config.filter.admits(&name_from_bytes(name))
}

/// The name of a region, if there is such a region.
pub fn text_of(region: Region) -> Option<&'static str> {
    names::get(region.0).map(|name| name.text.as_str())
}

/// Says that the system has refused the library memory. Recording stops, so as to need little more.
pub fn out_of_memory() {
    session::OUT_OF_MEMORY.store(true, Relaxed);
}
