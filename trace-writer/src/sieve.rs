//! Deciding, event by event, what a thread records: filters, the depth limit, throttling and pauses.
//!
//! A thread goes through its sieve only while one of these needs it. The sieve remembers what it
//! decided for each open region, so a leave is recorded if and only if its enter was.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use trace_core::ring::{enter_word, leave_word};
use trace_core::{Category, Detail, MAX_DEPTH, NameId};

use crate::config::Config;
use crate::names;

/// How many calls of a throttled region a thread has finished. Only that thread writes it.
pub type Count = Arc<AtomicU64>;

/// What a thread does with a region.
#[derive(Default)]
enum Rule {
    #[default]
    Unknown,
    Traced {
        calls: u64,
        ticks: u64,
    },
    /// It has had enough calls to tell whether it is to be throttled.
    Due {
        ticks: u64,
    },
    Throttled(Count),
    Excluded,
    /// The tracer's own, which no option hides.
    Stall,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Recorded,
    Counted,
    Hidden,
}

struct Frame {
    name: NameId,
    fate: Fate,
    /// The levels of the program's regions up to here, hidden ones aside.
    depth: u32,
    ticks: u64,
    /// The thread's word of hidden scopes when it was entered: see `producer/hiding.rs`.
    hidden: u64,
}

pub enum Verdict {
    Record {
        ticks: u64,
        word: u64,
    },
    Skip,
    /// Record the leave of this inner region, and ask again.
    LeaveFirst(NameId),
    /// The event is nested too deep to be followed.
    Drop,
    /// Call [`Sieve::prepare`], and ask again.
    Unprepared,
}

pub struct Sieve {
    config: &'static Config,
    /// Whether the thread may never bypass it.
    pub always: bool,
    /// The regions that were entered through the sieve and are still open.
    frames: Vec<Frame>,
    /// How many of them were not recorded.
    unrecorded: usize,
    /// Enters past [`MAX_DEPTH`] whose leaves are still to come.
    too_deep: u64,
    /// By name's id.
    rules: Vec<Rule>,
}

impl Sieve {
    pub fn new(config: &'static Config, always: bool) -> Self {
        Self {
            config,
            always: always || config.sieves(),
            frames: Vec::new(),
            unrecorded: 0,
            too_deep: 0,
            rules: Vec::new(),
        }
    }

    /// Whether the thread may bypass it from now on, as far as it is concerned. If so, it forgets
    /// the open regions, whose leaves it will not see.
    #[inline(always)]
    pub fn retire(&mut self) -> bool {
        let done = !self.always && self.unrecorded == 0 && self.too_deep == 0;
        if done {
            self.frames.clear();
        }
        done
    }

    /// Whether `name` is the last region that was entered through it, and is still open.
    pub fn is_innermost(&self, name: NameId) -> bool {
        self.too_deep == 0 && self.frames.last().is_some_and(|frame| frame.name == name)
    }

    /// The innermost region and its level, if it was entered while the word of hidden scopes was past `hidden`.
    pub fn innermost_past(&self, hidden: u64) -> Option<(NameId, usize)> {
        self.frames.last().filter(|frame| frame.hidden > hidden).map(|frame| (frame.name, self.frames.len()))
    }

    /// Decides on the event with this slot's word. It neither allocates nor locks.
    #[inline(always)]
    pub fn admit(&mut self, word: u64, paused: bool, hidden: &Cell<u64>, now: impl Fn() -> u64) -> Verdict {
        let name = NameId(word as u32);
        if word == enter_word(name) {
            return self.enter(name, paused, hidden, now);
        }
        if word == leave_word(name) {
            return self.leave(name, hidden, now);
        }
        // What describes a region shares its fate.
        let detail = Detail::from_words((word >> 32) as u32 - 1, &[]);
        let skipped = if detail.is_some_and(|detail| detail.annotates()) {
            hidden.get() as u32 != 0 || self.frames.last().is_some_and(|frame| frame.fate != Fate::Recorded)
        } else {
            paused && !detail.is_some_and(|detail| detail.is_about_messages())
        };
        if skipped { Verdict::Skip } else { Verdict::Record { ticks: now(), word } }
    }

    #[inline(always)]
    fn enter(&mut self, name: NameId, paused: bool, hidden: &Cell<u64>, now: impl Fn() -> u64) -> Verdict {
        if self.frames.len() == MAX_DEPTH {
            self.too_deep += 1;
            return Verdict::Drop;
        }
        let outer = self.frames.last().map_or(0, |frame| frame.depth);
        let (fate, depth) = match self.rules.get(name.0 as usize) {
            _ if self.frames.len() == self.frames.capacity() => return Verdict::Unprepared,
            _ if paused => (Fate::Hidden, outer),
            None | Some(Rule::Unknown | Rule::Due { .. }) => return Verdict::Unprepared,
            Some(Rule::Stall) => (Fate::Recorded, outer),
            _ if self.config.depth.is_some_and(|limit| outer >= limit) => (Fate::Hidden, outer),
            Some(Rule::Excluded) => (Fate::Hidden, outer),
            Some(Rule::Throttled(_)) => (Fate::Counted, outer + 1),
            Some(Rule::Traced { .. }) => (Fate::Recorded, outer + 1),
        };
        let ticks = if fate == Fate::Recorded { now() } else { 0 };
        self.frames.push(Frame { name, fate, depth, ticks, hidden: hidden.get() });
        hidden.update(|word| if word == 0 { 0 } else { ((word >> 32) + 1) << 32 });
        self.unrecorded += usize::from(fate != Fate::Recorded);
        if fate == Fate::Recorded { Verdict::Record { ticks, word: enter_word(name) } } else { Verdict::Skip }
    }

    #[inline(always)]
    fn leave(&mut self, name: NameId, hidden: &Cell<u64>, now: impl Fn() -> u64) -> Verdict {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return Verdict::Drop;
        }
        let innermost = self.frames.pop_if(|frame| frame.name == name);
        let frame = match innermost {
            Some(frame) if self.close(&frame, hidden) => frame,
            Some(_) => return Verdict::Skip,
            None => return self.close_up_to(name, hidden, now()),
        };
        let left = now();
        if let Some(throttle) = &self.config.throttle
            && let Some(rule) = self.rules.get_mut(name.0 as usize)
            && let Rule::Traced { calls, ticks } = rule
        {
            (*calls, *ticks) = (*calls + 1, ticks.saturating_add(left.saturating_sub(frame.ticks)));
            if *calls == throttle.calls {
                *rule = Rule::Due { ticks: *ticks };
            }
        }
        Verdict::Record { ticks: left, word: leave_word(name) }
    }

    /// Accounts for a frame that has been taken off, and says whether it was recorded.
    #[inline(always)]
    fn close(&mut self, frame: &Frame, hidden: &Cell<u64>) -> bool {
        hidden.set(frame.hidden);
        if frame.fate == Fate::Counted
            && let Some(Rule::Throttled(count)) = self.rules.get(frame.name.0 as usize)
        {
            count.store(count.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        }
        self.unrecorded -= usize::from(frame.fate != Fate::Recorded);
        frame.fate == Fate::Recorded
    }

    /// Handles a leave that does not name the innermost region. Those inside it end here too.
    #[cold]
    fn close_up_to(&mut self, name: NameId, hidden: &Cell<u64>, ticks: u64) -> Verdict {
        let record = Verdict::Record { ticks, word: leave_word(name) };
        let Some(level) = self.frames.iter().rposition(|frame| frame.name == name) else {
            // It is stray, or was entered before the sieve was needed. The encoder knows which.
            return record;
        };
        // If it was recorded, its leave makes the encoder close the others.
        let recorded = self.frames[level].fate == Fate::Recorded;
        while self.frames.len() > level
            && let Some(frame) = self.frames.pop()
        {
            if self.close(&frame, hidden) && !recorded {
                return Verdict::LeaveFirst(frame.name);
            }
        }
        if recorded { record } else { Verdict::Skip }
    }

    /// Does what [`Sieve::admit`] could not for an enter of `name`. If that throttles the region, it
    /// returns its count.
    pub fn prepare(&mut self, name: NameId, ns_from_ticks: impl FnOnce(u64) -> u64) -> Option<Count> {
        self.frames.reserve(1);
        let slot = name.0 as usize;
        self.rules.resize_with(self.rules.len().max(slot + 1), Rule::default);
        let traced = Rule::Traced { calls: 0, ticks: 0 };
        self.rules[slot] = match (&self.rules[slot], names::get(name), self.config.throttle) {
            (Rule::Unknown, Some(name), _) if name.category == Category::Tracer => Rule::Stall,
            (Rule::Unknown, Some(name), _) if !self.config.filter.admits(&name.text) => Rule::Excluded,
            (&Rule::Due { ticks }, _, Some(rule)) if ns_from_ticks(ticks) / rule.calls < rule.mean_ns => {
                Rule::Throttled(Count::default())
            }
            (Rule::Unknown | Rule::Due { .. }, ..) => traced,
            _ => return None,
        };
        if let Rule::Throttled(count) = &self.rules[slot] { Some(count.clone()) } else { None }
    }
}
