//! Asynchronous regions, which any thread may end.

use super::enabled::ENABLED;
use super::recorder::recorder;
use super::region::Region;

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
