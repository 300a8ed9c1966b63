//! Regions, and the guard that leaves one.

use trace_core::format::ring::{enter_word, leave_word};
use trace_core::{Detail, Meaning, NameId};

use super::enabled::ENABLED;
use crate::output::names::{self, NameRequest};
use crate::thread::skipped_scope::SkippedScope;
use crate::thread::{coroutines, naming, record};

/// A name that is ready to be recorded. Equal names are the same region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Region(pub(crate) NameId);

impl Region {
    #[doc(hidden)]
    pub const NONE: Self = Self(NameId::NONE);

    /// The region with a name made at run time. This is a hash lookup; keep the result if it is hot.
    #[inline(always)]
    pub fn named(name: &str) -> Self {
        Self::at(name, "", 0)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn at(name: &str, file: &str, line: u32) -> Self {
        if ENABLED { region_at(name.as_bytes(), || file.as_bytes(), line) } else { Self::NONE }
    }

    /// The region with this one's name, an underscore and `number`.
    #[inline(always)]
    pub fn numbered(self, number: i64) -> Self {
        if ENABLED { Self(naming::numbered(self.0, number)) } else { self }
    }

    /// Enters the region until the guard is dropped. The guard must not be held across an `await`.
    #[inline(always)]
    pub fn scope(self) -> Scope {
        self.start();
        Scope { region: self, skipped: None }
    }

    /// Enters the region.
    #[inline(always)]
    pub fn start(self) {
        if ENABLED {
            record::record(enter_word(self.0));
        }
    }

    /// Leaves the region.
    #[inline(always)]
    pub fn end(self) {
        if ENABLED {
            record::record(leave_word(self.0));
        }
    }

    /// Records an instant with this name.
    #[inline(always)]
    pub fn mark(self) {
        record_detail(Detail::Mark { name: self.0 });
    }

    /// Records the new value of the counter with this name.
    #[inline(always)]
    pub fn counter(self, value: f64) {
        record_detail(Detail::Counter { name: self.0, value });
    }
}

/// The region with this name, which need not be UTF-8.
#[inline]
pub fn region(name: &[u8]) -> Region {
    region_at(name, || b"", 0)
}

/// The region with this name, which need not be UTF-8. If the name is new, it gets this source location.
#[inline]
pub fn region_at<'a>(name: &[u8], file: impl FnOnce() -> &'a [u8], line: u32) -> Region {
    if let Some(id) = names::find(name, Meaning::USER) {
        return Region(id);
    }
    coroutines::look_for_coroutine();
    Region(naming::id_of(&NameRequest::user(name, file(), line)))
}

/// A region for time that rtrace takes from the program.
pub fn tracer_region(name: &str) -> Region {
    Region(naming::id_of(&NameRequest::tracer(name)))
}

/// Records a detail on the calling thread.
#[cfg(not(debug_assertions))]
#[inline(always)]
pub(super) fn record_detail(detail: Detail) {
    if ENABLED {
        detail.with_words(record::record_detail);
    }
}

/// Records a detail on the calling thread.
///
/// Unoptimised, [`Detail::with_words`] would take most of the stack that an event may use.
#[cfg(debug_assertions)]
#[inline(always)]
pub(super) fn record_detail(detail: Detail) {
    if ENABLED {
        let mut words = [0; Detail::MAX_WORDS];
        let (kind, len) = detail.copy_words(&mut words);
        record::record_detail(kind, &words[..len]);
    }
}

/// Leaves its region when dropped.
#[must_use = "the region ends when this is dropped"]
#[cfg_attr(feature = "disable", expect(dead_code))]
pub struct Scope {
    pub(super) region: Region,
    /// The scope's state if its call site has skipped it. The pointer in that type keeps every scope on its thread.
    pub(super) skipped: Option<SkippedScope>,
}

#[cfg(not(feature = "disable"))]
impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        match &self.skipped {
            None => self.region.end(),
            Some(skipped) => skipped.end(),
        }
    }
}
