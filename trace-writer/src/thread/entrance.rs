//! What a call site caches, so that it can skip its scope without a call into the writer.

use std::ptr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::NameId;

use crate::session::slow_path_flags::{self, PAUSED};

static NEVER_SKIP: AtomicU8 = AtomicU8::new(0);
static ALWAYS_SKIP: AtomicU8 = AtomicU8::new(PAUSED);

/// What a call site needs in order to enter its scope or to skip it.
///
/// Two copies of the writer pass these to each other, so the layout never changes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entrance {
    /// The scope is skipped while the lowest bit of this byte is set.
    pub skip: &'static AtomicU8,
    /// Where each thread's skip word is from its thread pointer, or 0 if only this copy of the writer can tell.
    pub word_offset: isize,
    /// The scope's region, unless the scope is always skipped.
    pub name: NameId,
}

impl Entrance {
    /// The entrance that a site gets when its own cannot be made just now.
    pub(crate) fn failed() -> Self {
        Self::never_skipped(NameId::NONE)
    }

    /// An entrance whose site always calls into the writer, where admission decides.
    pub(super) fn never_skipped(name: NameId) -> Self {
        Self { skip: &NEVER_SKIP, word_offset: 0, name }
    }

    pub(super) fn skipped_while_paused(name: NameId, word_offset: isize) -> Self {
        Self { skip: slow_path_flags::byte(), word_offset, name }
    }

    pub(super) fn always_skipped(word_offset: isize) -> Self {
        Self { skip: &ALWAYS_SKIP, word_offset, name: NameId::NONE }
    }

    /// Whether the call site may cache this entrance. False if defining its name failed.
    pub fn is_cacheable(&self) -> bool {
        self.name != NameId::NONE || ptr::eq(self.skip, &ALWAYS_SKIP)
    }

    /// Whether a scope that begins now is to be skipped.
    #[inline(always)]
    pub(crate) fn is_skipped(&self) -> bool {
        self.skip.load(Relaxed) & PAUSED != 0
    }
}
