//! Keeping out of ThreadSanitizer's sight.
//!
//! The sanitizer sees our calls of `memcpy` and the like, but not our locks, and so would take them for races.

use std::ffi::{c_char, c_int};

type Annotation = Option<unsafe extern "C" fn(file: *const c_char, line: c_int)>;

/// The annotations that begin ignoring a thread, or those that end it.
#[repr(C)]
struct Annotations {
    of_accesses: Annotation,
    of_synchronisation: Annotation,
}

/// Functions of the sanitizer's runtime, which are null in a program without it.
#[repr(C)]
struct Runtime {
    initialize: Option<unsafe extern "C" fn()>,
    begin_ignoring: Annotations,
    end_ignoring: Annotations,
}

// Stable Rust has no weak references, and `dlsym` would allocate for each name that it does not find.
std::arch::global_asm!(
    ".weak __tsan_init",
    ".weak AnnotateIgnoreWritesBegin, AnnotateIgnoreSyncBegin, AnnotateIgnoreWritesEnd, AnnotateIgnoreSyncEnd",
    ".pushsection .data.rel.ro.rtrace_sanitizer, \"aw\"",
    ".weak rtrace_sanitizer",
    ".hidden rtrace_sanitizer",
    ".balign 8",
    "rtrace_sanitizer:",
    ".quad __tsan_init",
    ".quad AnnotateIgnoreWritesBegin, AnnotateIgnoreSyncBegin",
    ".quad AnnotateIgnoreWritesEnd, AnnotateIgnoreSyncEnd",
    ".popsection",
);

// SAFETY: the words above have this layout, and the loader fills them in before any code runs.
unsafe extern "C" {
    #[link_name = "rtrace_sanitizer"]
    safe static RUNTIME: Runtime;
}

/// Whether the program was built with ThreadSanitizer.
#[inline]
pub fn checks_threads() -> bool {
    RUNTIME.initialize.is_some()
}

/// While this lives, the sanitizer ignores what its thread reads, writes and synchronises with.
pub struct Unwatched(());

impl Unwatched {
    #[inline]
    pub fn begin() -> Self {
        if checks_threads() {
            annotate(&RUNTIME.begin_ignoring);
        }
        Self(())
    }
}

impl Drop for Unwatched {
    #[inline]
    fn drop(&mut self) {
        if checks_threads() {
            annotate(&RUNTIME.end_ignoring);
        }
    }
}

#[cold]
fn annotate(annotations: &Annotations) {
    for annotation in [annotations.of_accesses, annotations.of_synchronisation] {
        let Some(annotation) = annotation else { continue };
        // SAFETY: the file's name is a C string, and `Unwatched` pairs each beginning with its end.
        unsafe { annotation(c"rtrace".as_ptr(), 0) };
    }
}
