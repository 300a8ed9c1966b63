//! Asynchronous regions, which any thread may end.

use trace_core::Detail;

use super::enabled::ENABLED;
use super::recorder::{additions, recorder};
use super::region::Region;
use super::value::{Value, attribute_of};
use crate::buffer::slots::slots_of;
use crate::thread::forwarding::Borrowed;
use crate::thread::guest::within_guest;

/// A region that any thread may end, by dropping this. Such regions may overlap freely.
#[must_use = "the region ends when this is dropped"]
#[derive(Debug)]
pub struct AsyncScope(u64);

impl AsyncScope {
    /// Attaches `value` to this region, in place of any earlier value with that key.
    #[inline(always)]
    pub fn attribute(&self, key: Region, value: impl Value) {
        if ENABLED && self.0 != 0 {
            attach_to_async(self.0, &[attribute_of(key, &value)]);
        }
    }
}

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

/// Begins an asynchronous region with attributes.
pub fn begin_async_with(region: Region, attributes: &[Detail]) -> u64 {
    let handle = begin_async(region);
    if handle != 0 && !attributes.is_empty() {
        attach_to_async(handle, attributes);
    }
    handle
}

fn attach_to_async(handle: u64, attributes: &[Detail]) {
    if let Some(additions) = additions() {
        // Making the slots allocates.
        within_guest(|_| (additions.attach_to_async)(handle, Borrowed::new(&slots_of(0, attributes))));
    }
}
