//! Regions, and the guards and call sites behind the macros.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use trace_core::ring::{enter_word, leave_word};
use trace_core::{Category, Detail, NameId};

use crate::names::{self, Wanted};
use crate::producer;

/// A name that is ready to be recorded. Equal names are the same region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region(pub(crate) NameId);

impl Region {
    /// The region with a name made at run time. This is a hash lookup; keep the result if it is hot.
    pub fn named(name: &str) -> Self {
        crate::adapter::region(name.as_bytes())
    }

    /// Enters it until the guard is dropped.
    #[inline]
    pub fn scope(self) -> Scope {
        self.start();
        Scope { region: self, same_thread: PhantomData }
    }

    /// Enters it.
    #[inline]
    pub fn start(self) {
        producer::record(enter_word(self.0));
    }

    /// Leaves it.
    #[inline]
    pub fn end(self) {
        producer::record(leave_word(self.0));
    }

    /// Records an instant with this name.
    #[inline]
    pub fn mark(self) {
        Detail::Mark { name: self.0 }.with_words(producer::record_detail);
    }

    /// Records the new value of the counter with this name.
    #[inline]
    pub fn counter(self, value: f64) {
        Detail::Counter { name: self.0, value }.with_words(producer::record_detail);
    }
}

/// Leaves its region when dropped.
#[must_use = "the region ends when this is dropped"]
pub struct Scope {
    region: Region,
    same_thread: PhantomData<*const ()>,
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        self.region.end();
    }
}

/// One use of a macro, which remembers its region.
pub struct Site {
    name: &'static str,
    file: &'static str,
    line: u32,
    id: AtomicU32,
}

impl Site {
    /// A site whose name is not defined yet.
    pub const fn new(name: &'static str, file: &'static str, line: u32) -> Self {
        Self { name, file, line, id: AtomicU32::new(0) }
    }

    /// Its region.
    #[inline]
    pub fn region(&self) -> Region {
        // Pairs with the store in `define`: the definition is in the file before the id is used.
        match self.id.load(Ordering::Acquire) {
            0 => self.define(),
            id => Region(NameId(id)),
        }
    }

    #[cold]
    fn define(&self) -> Region {
        let (name, file) = (self.name.as_bytes(), self.file.as_bytes());
        let id = names::id_of(&Wanted { name, file, line: self.line, category: Category::User });
        self.id.store(id.0, Ordering::Release);
        Region(id)
    }
}
