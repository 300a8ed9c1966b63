//! The decision on each event.

use std::cell::Cell;

use trace_core::format::ring::{enter_word, leave_word};
use trace_core::{Category, Detail, MAX_DEPTH, NameId};

use super::frame::{Fate, Frame};
use super::whereabouts::Whereabouts;
use crate::buffer::ThrottledCalls;
use crate::buffer::slots::{detail_kind_in, name_in};
use crate::config::Config;
use crate::output::names;

/// What a thread does with a region.
#[derive(Default)]
pub(super) enum Rule {
    /// The thread has not met the region yet.
    #[default]
    Unknown,
    /// Calls are recorded. Under throttling, these are the calls since the last review and their total length.
    Traced { calls: u64, ticks: u64 },
    /// The region has had enough calls, of this total length, to tell whether it is to be throttled.
    DueForReview { ticks: u64 },
    /// Calls are only counted.
    Throttled(ThrottledCalls),
    /// The filter leaves the region out.
    Excluded,
    /// The region is the tracer's own, which no filter or depth limit hides.
    Stall,
}

/// What to do with an event.
pub enum Verdict {
    Record {
        ticks: u64,
        word: u64,
    },
    /// Leave the event out, as the user asked.
    Skip,
    /// Record the leave of this inner region, and ask again.
    LeaveFirst(NameId),
    /// Count the event as dropped: it is nested too deep to be followed.
    Drop,
    /// Call [`Admission::prepare`], and ask again.
    Unprepared,
}

/// One thread's admission.
pub struct Admission {
    config: &'static Config,
    /// Whether the thread may never bypass admission.
    pub is_permanent: bool,
    pub whereabouts: Whereabouts,
    /// The regions that were entered through admission and are still open, outermost first.
    pub(super) frames: Vec<Frame>,
    /// How many of the frames are not recorded.
    pub(super) unrecorded_count: usize,
    /// Enters past [`MAX_DEPTH`] whose leaves are still to come.
    pub(super) too_deep: u64,
    /// Indexed by a name's id.
    pub(super) rules: Vec<Rule>,
}

impl Admission {
    /// `has_slow_clock` says that the hot path cannot read the thread's clock.
    pub fn new(config: &'static Config, has_slow_clock: bool) -> Self {
        Self {
            config,
            is_permanent: has_slow_clock || config.checks_every_event(),
            whereabouts: Whereabouts::default(),
            frames: Vec::new(),
            unrecorded_count: 0,
            too_deep: 0,
            rules: Vec::new(),
        }
    }

    /// Says whether the thread may bypass admission from now on. If so, the frames are forgotten, since their leaves
    /// will not come this way.
    #[inline(always)]
    pub fn try_retire(&mut self) -> bool {
        let may_bypass = !self.is_permanent && self.unrecorded_count == 0 && self.too_deep == 0;
        if may_bypass {
            self.frames.clear();
        }
        may_bypass
    }

    /// Whether `name` is the last region that was entered through admission, and has been open ever since.
    pub fn is_innermost(&self, name: NameId) -> bool {
        self.too_deep == 0
            && self.frames.last().is_some_and(|frame| frame.name == name && frame.earlier_ticks == 0)
    }

    /// How many regions that were entered through admission are open.
    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// The depth of the innermost frame, or 0 if there is none.
    #[inline(always)]
    pub(super) fn depth(&self) -> u32 {
        self.frames.last().map_or(0, |frame| frame.depth)
    }

    /// Decides on the event with this slot's word. It neither allocates nor locks.
    ///
    /// Unoptimised, this function and its parts keep frames of their own, since an event may use little stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn admit(
        &mut self,
        word: u64,
        paused: bool,
        skip_word: &Cell<u64>,
        now: impl Fn() -> u64,
    ) -> Verdict {
        let name = name_in(word);
        if word == enter_word(name) {
            return self.admit_enter(name, paused, skip_word, now);
        }
        if word == leave_word(name) {
            return self.admit_leave(name, skip_word, now);
        }
        let detail = Detail::blank(detail_kind_in(word));
        let is_skipped = if detail.is_some_and(|detail| detail.annotates()) {
            // What describes a region shares its fate.
            is_innermost_scope_skipped(skip_word.get())
                || self.frames.last().is_some_and(|frame| !frame.is_recorded())
        } else {
            paused && !detail.is_some_and(|detail| detail.passes_pause())
        };
        if is_skipped { Verdict::Skip } else { Verdict::Record { ticks: now(), word } }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn admit_enter(
        &mut self,
        name: NameId,
        paused: bool,
        skip_word: &Cell<u64>,
        now: impl Fn() -> u64,
    ) -> Verdict {
        if self.frames.len() >= MAX_DEPTH {
            self.too_deep += 1;
            return Verdict::Drop;
        }
        if self.frames.len() == self.frames.capacity() {
            return Verdict::Unprepared;
        }
        let outer_depth = self.depth();
        let (fate, depth) = match self.rules.get(name.0 as usize) {
            _ if paused => (Fate::Skipped, outer_depth),
            None | Some(Rule::Unknown | Rule::DueForReview { .. }) => return Verdict::Unprepared,
            Some(Rule::Stall) => (Fate::Recorded, outer_depth),
            _ if self.config.depth.is_some_and(|limit| outer_depth >= limit) => (Fate::Skipped, outer_depth),
            Some(Rule::Excluded) => (Fate::Skipped, outer_depth),
            Some(Rule::Throttled(_)) => (Fate::Counted, outer_depth + 1),
            Some(Rule::Traced { .. }) => (Fate::Recorded, outer_depth + 1),
        };
        let is_recorded = fate == Fate::Recorded;
        let entered_ticks = if is_recorded { now() } else { 0 };
        let outer_skip_word = skip_word.get();
        self.frames.push(Frame { name, fate, depth, entered_ticks, earlier_ticks: 0, outer_skip_word });
        skip_word.set(skip_word_inside_frame(outer_skip_word));
        self.unrecorded_count += usize::from(!is_recorded);
        if is_recorded {
            Verdict::Record { ticks: entered_ticks, word: enter_word(name) }
        } else {
            Verdict::Skip
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn admit_leave(&mut self, name: NameId, skip_word: &Cell<u64>, now: impl Fn() -> u64) -> Verdict {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return Verdict::Drop;
        }
        let Some(frame) = self.frames.pop_if(|frame| frame.name == name) else {
            return self.admit_outer_leave(name, skip_word, now());
        };
        self.close(&frame, skip_word);
        if !frame.is_recorded() {
            return Verdict::Skip;
        }
        let ticks = now();
        self.count_towards_throttling(name, ticks.saturating_sub(frame.entered_ticks));
        Verdict::Record { ticks, word: leave_word(name) }
    }

    /// Decides on a leave that does not name the innermost region. The regions inside it end here too.
    #[cold]
    fn admit_outer_leave(&mut self, name: NameId, skip_word: &Cell<u64>, ticks: u64) -> Verdict {
        let record = Verdict::Record { ticks, word: leave_word(name) };
        let Some(level) = self.frames.iter().rposition(|frame| frame.name == name) else {
            // The leave is stray, or its region was entered before admission was needed. The encoder knows which.
            return record;
        };
        // If the region was recorded, its leave makes the encoder close the others.
        let is_recorded = self.frames[level].is_recorded();
        while self.frames.len() > level
            && let Some(frame) = self.frames.pop()
        {
            self.close(&frame, skip_word);
            if frame.is_recorded() && !is_recorded {
                return Verdict::LeaveFirst(frame.name);
            }
        }
        if is_recorded { record } else { Verdict::Skip }
    }

    /// Counts a recorded call that took so many ticks.
    #[inline(always)]
    pub(super) fn count_towards_throttling(&mut self, name: NameId, length: u64) {
        if let Some(throttle) = &self.config.throttle
            && let Some(rule) = self.rules.get_mut(name.0 as usize)
            && let Rule::Traced { calls, ticks } = rule
        {
            *calls += 1;
            *ticks = ticks.saturating_add(length);
            if *calls == throttle.calls {
                *rule = Rule::DueForReview { ticks: *ticks };
            }
        }
    }

    /// Accounts for a frame that has been taken off.
    #[inline(always)]
    pub(super) fn close(&mut self, frame: &Frame, skip_word: &Cell<u64>) {
        skip_word.set(frame.outer_skip_word);
        if frame.fate == Fate::Counted
            && let Some(Rule::Throttled(calls)) = self.rules.get(frame.name.0 as usize)
        {
            calls.add_one();
        }
        self.unrecorded_count -= usize::from(!frame.is_recorded());
    }

    /// The rule for a region. This may allocate.
    pub(super) fn rule_mut(&mut self, name: NameId) -> &mut Rule {
        let index = name.0 as usize;
        if self.rules.len() <= index {
            self.rules.resize_with(index + 1, Rule::default);
        }
        &mut self.rules[index]
    }

    /// Does what [`Admission::admit`] could not for an enter of `name`: makes room for its frame, and settles its
    /// rule. If that throttles the region, the count of its calls is returned.
    pub fn prepare(
        &mut self,
        name: NameId,
        ns_from_ticks: impl FnOnce(u64) -> u64,
    ) -> Option<ThrottledCalls> {
        self.frames.reserve(1);
        let config = self.config;
        let rule = self.rule_mut(name);
        match *rule {
            Rule::Unknown => *rule = first_rule(name, config),
            Rule::DueForReview { ticks } => {
                if let Some(throttle) = config.throttle
                    && ns_from_ticks(ticks) / throttle.calls < throttle.mean_ns
                {
                    let calls = ThrottledCalls::default();
                    *rule = Rule::Throttled(calls.clone());
                    return Some(calls);
                }
                *rule = Rule::Traced { calls: 0, ticks: 0 };
            }
            _ => {}
        }
        None
    }
}

/// The rule for a region that a thread meets for the first time.
fn first_rule(id: NameId, config: &Config) -> Rule {
    if names::get(id).is_some_and(|name| name.category == Category::Tracer) {
        Rule::Stall
    } else if names::is_excluded(id, &config.filter) {
        Rule::Excluded
    } else {
        Rule::Traced { calls: 0, ticks: 0 }
    }
}

/// Whether a skipped scope is open inside the innermost frame. The skip word's low half counts such scopes.
#[inline(always)]
fn is_innermost_scope_skipped(skip_word: u64) -> bool {
    skip_word as u32 != 0
}

/// The skip word inside a new frame. Its high half counts the frames that are inside any skipped scope.
#[inline(always)]
fn skip_word_inside_frame(outer: u64) -> u64 {
    if outer == 0 { 0 } else { ((outer >> 32) + 1) << 32 }
}
