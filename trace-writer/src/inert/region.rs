//! Regions that record nothing.

use std::marker::PhantomData;

/// A name. On this system nothing is recorded under it, and all names are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region(());

#[expect(missing_docs, reason = "each does nothing")]
impl Region {
    #[doc(hidden)]
    pub const NONE: Self = Self(());

    pub fn named(_name: &str) -> Self {
        Self::NONE
    }

    #[doc(hidden)]
    pub fn at(_name: &str, _file: &str, _line: u32) -> Self {
        Self::NONE
    }

    pub fn numbered(self, _number: i64) -> Self {
        self
    }

    pub fn scope(self) -> Scope {
        Scope { stays_on_its_thread: PhantomData }
    }

    pub fn start(self) {}

    pub fn end(self) {}

    pub fn mark(self) {}

    pub fn counter(self, _value: f64) {}
}

/// A guard that does nothing.
#[must_use = "the region ends when this is dropped"]
pub struct Scope {
    stays_on_its_thread: PhantomData<*const ()>,
}
