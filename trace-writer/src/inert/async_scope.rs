//! Asynchronous regions that record nothing.

use super::region::Region;
use super::value::Value;

/// A guard that does nothing, on any thread.
#[must_use = "the region ends when this is dropped"]
#[derive(Debug)]
pub struct AsyncScope(());

impl AsyncScope {
    /// Does nothing.
    pub fn attribute(&self, _key: Region, _value: impl Value) {}
}

impl Region {
    /// Does nothing.
    pub fn begin_async(self) -> AsyncScope {
        AsyncScope(())
    }
}
