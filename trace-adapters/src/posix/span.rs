//! The span of a wrapped call, which is open while the call is under way so that a hang shows it.

use std::ffi::c_int;

use trace_core::{Detail, Meaning, NameId, Paradigm, Role};
use trace_writer::{Region, adapter};

use super::clock;
use crate::runtime::cached_name::CachedName;
use crate::runtime::thread_words::with_thread_words;

/// One of the C library's calls, as traces name it.
pub struct CallName {
    text: &'static str,
    pub role: Role,
    id: CachedName,
}

impl CallName {
    pub const fn new(text: &'static str, role: Role) -> Self {
        Self { text, role, id: CachedName::new() }
    }

    /// The call's region. The first use begins the process's trace.
    pub fn region(&self) -> Region {
        self.id.region(|| adapter::region_of(self.text.as_bytes(), Meaning::new(Paradigm::Posix, self.role)))
    }
}

/// The id of a text that is no region's name, such as a key or a path.
pub fn text_id(cache: &CachedName, text: &[u8]) -> NameId {
    cache.id(|| adapter::within_guest(|guest| adapter::posix_text(guest, text)))
}

pub fn errno() -> c_int {
    // SAFETY: the C library gives the address of the calling thread's `errno`.
    unsafe { *libc::__errno_location() }
}

/// Runs `record`, which may make events, so that the program notices nothing of it.
pub fn recording<R>(record: impl FnOnce() -> R) -> R {
    let saved_errno = errno();
    let result = adapter::as_system_call(record);
    // SAFETY: the C library gives the address of the calling thread's `errno`.
    unsafe { *libc::__errno_location() = saved_errno };
    result
}

/// An open span. It is left when this is dropped, which a thread's cancellation does too.
pub struct OpenCall(Region);

impl OpenCall {
    /// Whether the calling thread can have such a span now. One in a signal handler that has interrupted another has none.
    #[inline]
    pub fn is_possible() -> bool {
        adapter::can_record() && with_thread_words(|words| words.open_call.get() == NameId::NONE)
    }

    /// Enters the region, and attaches `first_detail` to it. The caller is [`recording`].
    pub fn begin(region: Region, first_detail: Detail) -> Self {
        region.start();
        with_thread_words(|words| words.open_call.set(adapter::name_of(region)));
        adapter::detail(first_detail);
        clock::keep_trace_in_time();
        Self(region)
    }

    /// Whether the span has not been left by a jump, and is not the parent's in a child that a handler has forked.
    pub fn is_still_open(&self) -> bool {
        with_thread_words(|words| words.open_call.get() == adapter::name_of(self.0))
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        leave_open_call();
    }
}

/// Leaves the calling thread's open span, if it has one.
pub fn leave_open_call() {
    let name = with_thread_words(|words| words.open_call.take());
    if name != NameId::NONE && adapter::has_recorded() {
        recording(|| adapter::region_from_id(name.0.into()).end());
    }
}
