//! Timing one call on a file, and giving it a span or a count.
//!
//! A thread's first calls are spans, and after those one in every few milliseconds. Such a span is entered before its call.
//! Any other call gets a span only afterwards, if it has turned out to be slow.

use std::ffi::c_int;

use trace_core::files::{BYTES_KEY, FILE_KEY, OFFSET_KEY, Placement};
use trace_core::{Detail, Role};
use trace_writer::adapter;

use super::counts::{self, Tally};
use super::paths::File;
use crate::posix::clock::{self, Rate};
use crate::posix::process;
use crate::posix::span::{CallName, OpenCall, recording, text_id};
use crate::runtime::cached_name::CachedName;
use crate::runtime::thread_words::{RuntimeCall, with_thread_words};

/// A call that takes this long is a span in any case.
const SLOW_NS: u64 = 100_000;
/// A thread earns one span for a brief call in this time, and can save up so many.
const NS_PER_SPAN: u64 = 10_000_000;
const SAVED_SPANS: u64 = 256;

/// What a call has done.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub bytes: u64,
    pub is_sequential: bool,
    pub offset: Offset,
}

/// Where a call's data starts in its file.
#[derive(Clone, Copy, Default)]
pub enum Offset {
    #[default]
    Unknown,
    At(i64),
    /// It ends where this descriptor now stands. Only the kernel knows that, since others may share the position.
    BeforePositionOf(c_int),
}

/// A call that is under way.
pub struct Timing {
    start: u64,
    /// The thread's [`adapter::event_position`] at the start.
    position: u64,
}

impl Timing {
    #[inline(always)]
    pub fn start() -> Self {
        Self { position: adapter::event_position(), start: clock::now() }
    }

    /// Ends a call that has no span so far.
    #[inline(always)]
    pub fn finish(self, end: u64, name: &'static CallName, file: &'static File, outcome: Outcome) {
        let is_in_runtime = with_thread_words(|words| words.runtime_call.get() != RuntimeCall::NONE);
        let placement = if is_in_runtime { Placement::Elsewhere } else { Placement::Running };
        let call = tally(name, file, outcome, placement, self.start, end);
        if call.busy < clock::rough_ticks(SLOW_NS) {
            counts::count(call);
        } else {
            recording(|| self.finish_slow(call, outcome));
        }
    }

    /// Like [`Timing::finish`], for a call whose file is known only now. It is a span if the thread has one to spare.
    pub fn finish_late(self, end: u64, name: &'static CallName, file: &'static File) {
        let outcome = Outcome::default();
        if has_span_to_spare(end) && recording(|| self.can_be_span() && take_span(end)) {
            let call = tally(name, file, outcome, Placement::OwnSpan, self.start, end);
            recording(|| record_past_span(call, outcome));
        } else {
            self.finish(end, name, file, outcome);
        }
    }

    /// Counts a call whose time is not known, or is counted for another file.
    pub fn count_untimed(name: &'static CallName, file: &'static File, outcome: Outcome) {
        if is_counting() {
            let now = clock::now();
            counts::count(tally(name, file, outcome, Placement::Elsewhere, now, now));
        }
    }

    /// Whether the trace was there when the call began, and the thread has recorded nothing since.
    fn can_be_span(&self) -> bool {
        self.position == adapter::event_position() && adapter::has_recorded() && may_have_span()
    }

    #[cold]
    fn finish_slow(&self, call: Tally, outcome: Outcome) {
        if self.can_be_span() {
            record_past_span(call, outcome);
        } else {
            process::note_slow_call(Rate::so_far().ns_from_ticks(call.busy));
            counts::count(Tally { placement: Placement::Elsewhere, ..call });
        }
    }
}

#[inline(always)]
fn tally(
    name: &'static CallName,
    file: &'static File,
    outcome: Outcome,
    placement: Placement,
    start: u64,
    end: u64,
) -> Tally {
    let sequential = outcome.is_sequential.into();
    Tally {
        name,
        file,
        placement,
        calls: 1,
        sequential,
        bytes: outcome.bytes,
        busy: end.saturating_sub(start),
        start,
        end,
    }
}

/// Whether the calling thread's calls on files count now.
#[inline(always)]
pub fn is_counting() -> bool {
    !adapter::is_paused() && counts::admits_thread()
}

/// Makes a call on a file, and records it. `outcome_of` is given the call's result.
#[inline(always)]
pub fn measure(
    name: &'static CallName,
    file: &'static File,
    call: impl FnOnce() -> usize,
    outcome_of: impl FnOnce(usize) -> Outcome,
) -> usize {
    if !is_counting() {
        let result = call();
        outcome_of(result);
        return result;
    }
    let mut timing = Timing::start();
    let mut span = None;
    if has_span_to_spare(timing.start) {
        span = recording(|| begin_span(name, file, timing.start));
        timing = Timing::start();
    }
    let result = call();
    let end = clock::now();
    let outcome = outcome_of(result);
    match span {
        Some(span) => recording(|| {
            end_span(span, tally(name, file, outcome, Placement::OwnSpan, timing.start, end), outcome)
        }),
        None => timing.finish(end, name, file, outcome),
    }
    result
}

#[inline(always)]
fn has_span_to_spare(now: u64) -> bool {
    with_thread_words(|words| words.spans_used_until.get() <= now)
}

/// Uses up one of the thread's spans for brief calls, and says whether the thread has a track to put it in.
fn take_span(now: u64) -> bool {
    let ticks_per_span = clock::rough_ticks(NS_PER_SPAN);
    let is_traced = process::records_files() && process::takes_track();
    // Without a track, the question is not asked again for a while.
    let earliest = if is_traced { now.saturating_sub(SAVED_SPANS * ticks_per_span) } else { now };
    with_thread_words(|words| {
        words.spans_used_until.set(words.spans_used_until.get().max(earliest) + ticks_per_span)
    });
    is_traced
}

/// Spans within a runtime's other calls would split its time, and end its polling loops.
fn may_have_span() -> bool {
    OpenCall::is_possible() && !with_thread_words(|words| words.runtime_call.get().hides_files())
}

#[cold]
fn begin_span(name: &'static CallName, file: &'static File, now: u64) -> Option<OpenCall> {
    if !may_have_span() || !take_span(now) {
        return None;
    }
    let region = name.region();
    Some(OpenCall::begin(region, file_attribute(file)))
}

#[cold]
fn end_span(span: OpenCall, call: Tally, outcome: Outcome) {
    if span.is_still_open() {
        describe(call, outcome);
    } else {
        counts::count(Tally { placement: Placement::Elsewhere, ..call });
    }
}

/// Records a span for a call that is over, and before whose start the thread recorded its last event.
fn record_past_span(call: Tally, outcome: Outcome) {
    let region = call.name.region();
    let attribute = file_attribute(call.file);
    adapter::start_at(region, call.start);
    adapter::detail(attribute);
    describe(Tally { placement: Placement::OwnSpan, ..call }, outcome);
    region.end();
    clock::keep_trace_in_time();
}

fn file_attribute(file: &File) -> Detail {
    static KEY: CachedName = CachedName::new();
    Detail::AttributeText { key: text_id(&KEY, FILE_KEY.as_bytes()), value: file.name() }
}

/// Attaches what a call has done to its open span.
fn describe(call: Tally, outcome: Outcome) {
    static OFFSET: CachedName = CachedName::new();
    static BYTES: CachedName = CachedName::new();
    let offset = match outcome.offset {
        Offset::Unknown => -1,
        Offset::At(offset) => offset,
        Offset::BeforePositionOf(descriptor) => {
            // SAFETY: the call takes only numbers, and moves nothing.
            let position = unsafe { libc::lseek(descriptor, 0, libc::SEEK_CUR) };
            position - call.bytes as i64
        }
    };
    if offset >= 0 {
        adapter::detail(Detail::AttributeInt { key: text_id(&OFFSET, OFFSET_KEY.as_bytes()), value: offset });
    }
    if call.name.role != Role::FileMetadata {
        adapter::detail(Detail::AttributeInt {
            key: text_id(&BYTES, BYTES_KEY.as_bytes()),
            value: call.bytes as i64,
        });
    }
    call.record(Rate::so_far());
}
