//! Asynchronous regions, which any thread may end.

use trace_core::Detail;

use super::enabled::ENABLED;
use super::recorder::{is_recorder, recorder};
use super::region::Region;
use crate::session;
use crate::sys::lock::lock;
use crate::thread::guest::within_guest;

/// A region that any thread may end, by dropping this. Such regions may overlap freely.
#[must_use = "the region ends when this is dropped"]
#[derive(Debug)]
pub struct AsyncScope(#[cfg_attr(feature = "disable", allow(dead_code))] u64);

impl Region {
    /// Begins the region as an asynchronous one.
    #[inline(always)]
    pub fn begin_async(self) -> AsyncScope {
        AsyncScope(if ENABLED { begin_async(self) } else { 0 })
    }
}

#[cfg(not(feature = "disable"))]
impl Drop for AsyncScope {
    fn drop(&mut self) {
        end_async(self.0);
    }
}

/// Begins an asynchronous region, and returns its handle, or 0 if it is not recorded.
pub fn begin_async(Region(name): Region) -> u64 {
    (recorder().begin_async)(name.0)
}

/// Ends the asynchronous region with this handle. Any other number is ignored.
pub fn end_async(handle: u64) {
    if handle != 0 {
        (recorder().end_async)(handle);
    }
}

/// Begins an asynchronous region with attributes. A copy of the writer that forwards can pass on only the region.
pub fn begin_async_with(region: Region, attributes: &[Detail]) -> u64 {
    let handle = begin_async(region);
    if !attributes.is_empty()
        && is_recorder()
        && let Some(session) = session::current()
    {
        within_guest(|_| lock(&session.recording.queues).attach_to_async(handle, attributes));
    }
    handle
}
