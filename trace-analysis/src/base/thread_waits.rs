//! A thread's waits for a lock, at a barrier of the C library's, or for work.

use trace_core::read::{Names, Process, Track};
use trace_core::{Category, Detail, LocalNs, Meaning, NameId, Open, Paradigm, Role};

use super::spans::{Ending, SpanEnd, SpanStream, SpanVisitor};

/// OpenMP has a span for every entry into a critical section. One that is briefer than this has found the section free.
const BRIEFEST_OPENMP_WAIT_NS: u64 = 1000;

/// One wait.
#[derive(Clone, Copy)]
pub struct ThreadWait {
    /// The call that waits.
    pub call: NameId,
    /// What is waited for. Where the trace does not say, as for OpenMP, the call stands for that.
    pub object: NameId,
    /// The system's id of the thread that woke the waiter, or else last held the object. It is 0 if neither is known.
    pub awaited_thread: u64,
    pub start: LocalNs,
    pub end: LocalNs,
    pub ending: Ending,
    /// Whether this is an entry into a critical section that was free, and so no wait.
    pub was_free: bool,
}

/// Whether a region is such a wait.
fn is_thread_wait(meaning: Meaning) -> bool {
    meaning.role == Role::Lock || matches!(meaning.category(), Category::Lock | Category::Idle)
}

/// Whether any thread of `process` may have such a wait.
pub fn may_have_thread_waits(process: &Process) -> bool {
    let names = process.names();
    (names.has_paradigm(Paradigm::Posix) || names.has_paradigm(Paradigm::OpenMp))
        && names.all().iter().any(|name| is_thread_wait(name.meaning))
}

/// Gives `visit` the waits in those chunks of `track` that `is_wanted` accepts.
pub fn for_each_wait(track: &Track, is_wanted: impl Fn(usize) -> bool, mut visit: impl FnMut(ThreadWait)) {
    for_each_wait_or_entry(track, is_wanted, |wait| {
        if !wait.was_free {
            visit(wait);
        }
    });
}

/// Like [`for_each_wait`], with the entries into critical sections that were free.
pub fn for_each_wait_or_entry(
    track: &Track,
    is_wanted: impl Fn(usize) -> bool,
    visit: impl FnMut(ThreadWait),
) {
    if track.is_nested() {
        let last_seen = track.sampled.as_ref().map_or(0, |thread| thread.summary.end);
        let mut finder = WaitFinder { names: track.names(), last_seen, described: None, visit };
        SpanStream::new(track).read_some(&mut finder, is_wanted);
    }
}

/// What the details of the span at `depth` have said so far.
#[derive(Clone, Copy)]
struct Description {
    depth: usize,
    object: NameId,
    awaited_thread: u64,
}

struct WaitFinder<'a, F> {
    names: &'a Names,
    /// The end of what the sampler saw of the thread, or 0.
    last_seen: LocalNs,
    described: Option<Description>,
    visit: F,
}

impl<F: FnMut(ThreadWait)> SpanVisitor for WaitFinder<'_, F> {
    #[inline]
    fn end(&mut self, span: SpanEnd) {
        let described = self.described.take_if(|described| described.depth >= span.depth);
        let meaning = self.names.get(span.name).meaning;
        // A process that was killed while all its threads waited has no later event.
        let end = if span.ending == Ending::Unfinished { span.end.max(self.last_seen) } else { span.end };
        let was_free = meaning.paradigm == Paradigm::OpenMp
            && span.ending == Ending::Left
            && end - span.start < BRIEFEST_OPENMP_WAIT_NS;
        if !is_thread_wait(meaning) {
            return;
        }
        (self.visit)(ThreadWait {
            call: span.name,
            object: described.map_or(span.name, |described| described.object),
            awaited_thread: described.map_or(0, |described| described.awaited_thread),
            start: span.start,
            end,
            ending: span.ending,
            was_free,
        });
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        let Some(depth) = stack.len().checked_sub(1) else { return };
        match (detail, &mut self.described) {
            (Detail::WaitsFor { object, holder }, described) => {
                *described = Some(Description { depth, object, awaited_thread: holder });
            }
            (Detail::Woken { by }, Some(described)) => described.awaited_thread = by,
            _ => {}
        }
    }
}
