//! A name that is defined on first use and remembered.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use trace_core::NameId;
use trace_writer::Region;
use trace_writer::adapter;

/// The id of a name, once it has one. After the first use, reading it costs one load.
pub struct CachedName(AtomicU32);

impl CachedName {
    pub const fn new() -> Self {
        Self(AtomicU32::new(NameId::NONE.0))
    }

    /// The remembered id, or else the one that `define` gives. A failure is not remembered.
    #[inline(always)]
    pub fn id(&self, define: impl FnOnce() -> Option<NameId>) -> NameId {
        match NameId(self.0.load(Acquire)) {
            NameId::NONE => self.define(define),
            known => known,
        }
    }

    /// The remembered region, or else the one that `define` gives.
    #[inline(always)]
    pub fn region(&self, define: impl FnOnce() -> Region) -> Region {
        let id = self.id(|| Some(adapter::name_of(define())));
        adapter::region_from_id(id.0.into())
    }

    #[cold]
    #[inline(never)]
    fn define(&self, define: impl FnOnce() -> Option<NameId>) -> NameId {
        if adapter::is_out_of_memory() {
            return NameId::NONE;
        }
        let name = define().unwrap_or(NameId::NONE);
        // Pairs with the load in `id`: the definition is in the file before any thread uses the id.
        self.0.store(name.0, Release);
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_defined_until_that_succeeds_and_then_never_again() {
        let name = CachedName::new();
        assert_eq!(name.id(|| None), NameId::NONE);
        assert_eq!(name.id(|| Some(NameId(7))), NameId(7));
        assert_eq!(name.id(|| unreachable!()), NameId(7));
    }
}
