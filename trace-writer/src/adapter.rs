//! What `librtrace` and the `rtrace` command build on. It is not part of the stable interface.

use std::ffi::CStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use trace_core::meta::{self, Definition};
use trace_core::ring::{enter_word, leave_word};
use trace_core::text::{name_from_bytes, run_tag};
use trace_core::{Category, Detail, LossCause, NameId};

pub use crate::config::{Config, Switch, escape, inherited_options, split_options};
pub use crate::cuda::search::{CUPTI_VARIABLE, driver_version, load_cupti};
pub use crate::cuda::{DRIVER as CUDA_DRIVER, regions as cuda_regions};
use crate::forward::Borrowed;
pub use crate::forward::{TABLE, Table, choose_recorder};
pub use crate::gate::is_paused;
pub use crate::identity::{
    OUTPUT_VARIABLE, QUIET_VARIABLE, RUN_VARIABLE, describe_thread, launcher_rank, launcher_size, run_id,
    thread_count,
};
use crate::launch::Launch;
use crate::names::{self, Wanted};
pub use crate::producer::{
    Entrance, Poll, as_guest, begin_poll, end_hidden, end_poll, expect_past, has_recorded, record_group,
    ticks, within_guest,
};
pub use crate::session::before_sudden_exit;
pub use crate::sys::fork::{ProcessLocal, WipedWords};
pub use crate::sys::guest::{Guest, lock, say, variable};
pub use crate::sys::library::Library;
pub use crate::sys::time::{cycle_counter_is_trusted, monotonic_ns, sync_with_real_time};
pub use crate::sys::{spawn, thread_id};
pub use crate::table::IdTable;
pub use crate::work::{Place, Work, begin_async, end_async, note};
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

/// A region of any category, with a source place.
pub fn region_with(name: &[u8], category: Category, file: &[u8], line: u32) -> Region {
    Region(names::id_of(&Wanted { name, file, line, category }))
}

/// The region with this name and category.
pub fn region_of(name: &[u8], category: Category) -> Region {
    region_with(name, category, b"", 0)
}

/// A region for time that rtrace takes from the program.
pub fn tracer_region(name: &str) -> Region {
    region_of(name.as_bytes(), Category::Tracer)
}

/// The name of a place in a function, from which something is called.
pub fn call_site(guest: &Guest, function: &[u8], file: &[u8], line: u32) -> NameId {
    names::place(guest, &Wanted { name: function, file, line, category: Category::User })
}

/// What events call a region.
#[inline]
pub fn name_of(region: Region) -> NameId {
    region.0
}

/// Enters a region at a reading of [`ticks`], since when the thread has recorded nothing.
pub fn start_at(region: Region, ticks: u64) {
    producer::record_past(enter_word(region.0), ticks);
}

/// Leaves one in the same way.
pub fn end_at(region: Region, ticks: u64) {
    producer::record_past(leave_word(region.0), ticks);
}

/// Writes a definition into the trace.
pub fn define(definition: &impl Definition) {
    within_guest(|guest| session::start(guest).map(|session| session.define(definition)));
}

/// Gives the process the rank that MPI says it has.
pub fn set_rank(rank: u32, world_size: u32) {
    within_guest(|guest| session::start(guest).map(|session| session.set_rank(rank, world_size)));
}

/// What a piece of advice is about.
#[derive(Clone, Copy, Debug)]
pub enum Topic {
    /// An MPI library that is left alone.
    Mpi,
    /// An OpenMP runtime that takes no tool.
    OpenMp,
}

impl Topic {
    /// Every topic.
    pub const ALL: [Self; 2] = [Self::Mpi, Self::OpenMp];
}

/// The file whose presence means that a process of this run has given this advice.
pub fn advice_marker(directory: &Path, run: &str, topic: Topic) -> PathBuf {
    directory.join(format!(".rtrace-{}-{topic:?}", run_tag(run)))
}

/// Says why something is not recorded: once in a job, and in the trace if there is one.
///
/// It is for programs under `rtrace record`, which removes the marker.
pub fn advise(topic: Topic, text: &str) {
    within_guest(|guest| {
        let launch = Launch::get(guest);
        let is_first = || File::create_new(advice_marker(&launch.directory, &launch.run, topic)).is_ok();
        if launcher_rank().unwrap_or(0) == 0 && is_first() {
            say(text);
            session::current().inspect(|session| session.define(&meta::Note { flags: 0, text: text.into() }));
        }
    });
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
