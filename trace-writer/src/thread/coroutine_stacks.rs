//! The stacks of a process's coroutines, and the calls that are suspended on each.
//!
//! A stack's bounds are exact if an adapter saw its coroutine start. Otherwise they are inferred: a stack
//! begins around the first event on it, and grows with each event that comes near. A *copied* stack has no bounds:
//! its coroutine runs on the thread's own stack, from which its runtime copies it away at each switch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use trace_core::NameId;

use super::admission::SuspendedCalls;
use super::stack_id::StackId;
use crate::session::slow_path_flags;
use crate::sys::fork::ProcessLocal;
use crate::sys::lock::lock;

/// An inferred stack reaches this far below its deepest known event, and takes in events this much further out.
/// Twice this must fit in what a coroutine leaves unused, or its neighbour is taken for a part of it.
const REACH: usize = 4096;
/// An inferred stack reaches this far above its first event, since rtrace's own frames differ in size.
const HEADROOM: usize = 1024;

static STACKS: ProcessLocal<Mutex<Stacks>> = ProcessLocal::new();

/// Runs `act` on the process's stacks, unless there is no memory for them. The caller is a guest.
pub fn with_stacks<R>(act: impl FnOnce(&mut Stacks) -> R) -> Option<R> {
    let stacks = STACKS.get_or_init(Mutex::default)?;
    Some(act(&mut lock(stacks)))
}

/// Counts, by region, the process's calls that were suspended and have not been resumed.
pub fn count_suspended_calls() -> BTreeMap<NameId, u64> {
    if !slow_path_flags::has_coroutines() {
        return BTreeMap::new();
    }
    with_stacks(|stacks| stacks.unfinished_calls()).unwrap_or_default()
}

/// One coroutine's stack. Its lowest address is the key under which it is filed.
#[derive(Default)]
struct Stack {
    serial: u64,
    /// The address after the stack's highest.
    high: usize,
    is_exact: bool,
    /// The lowest address of the coroutine's stack that this one is an array on.
    host: Option<usize>,
    /// The [`Arrival::origin`] of the first call on the stack.
    origin: Option<u64>,
    /// Whether the stack's coroutine has saved a context that it may be resumed from at any time.
    has_saved: bool,
    suspended: SuspendedCalls,
}

/// The coroutine that a thread is running, whose calls are with the thread and not with its stack.
#[derive(Clone, Copy)]
pub struct CurrentCoroutine {
    pub stack: StackId,
    /// The coroutine's innermost open region.
    pub innermost: Option<NameId>,
}

/// An event whose stack is to be found.
pub struct Arrival<'a> {
    /// The event's stack pointer.
    pub position: usize,
    /// The region, if the event is an enter and its origin holds only while that region is open.
    pub enters: Option<NameId>,
    /// The region, if the event is a leave.
    pub leaves: Option<NameId>,
    /// For an enter, a number that comes again on one stack only when a new coroutine starts there.
    pub origin: Option<u64>,
    /// Says whether the caller's call is open, so that this one cannot be the first on its stack.
    pub has_open_caller: &'a dyn Fn() -> bool,
}

impl Arrival<'_> {
    /// An event of which only the stack pointer is known.
    pub fn at(position: usize) -> Self {
        Self { position, enters: None, leaves: None, origin: None, has_open_caller: &|| false }
    }
}

/// All the coroutines' stacks that a process is known to have.
#[derive(Default)]
pub struct Stacks {
    /// The stacks, by their lowest addresses. They overlap only where one is another's host.
    by_low: BTreeMap<usize, Stack>,
    /// The calls that are suspended on copied stacks, by those stacks' keys.
    copied: BTreeMap<usize, SuspendedCalls>,
    last_serial: u64,
    /// By region, how many calls were suspended on stacks that are gone.
    abandoned: BTreeMap<NameId, u64>,
}

impl Stacks {
    fn id(&self, low: usize) -> Option<StackId> {
        self.by_low.get(&low).map(|stack| StackId { low, serial: stack.serial })
    }

    fn get_mut(&mut self, id: StackId) -> Option<&mut Stack> {
        self.by_low.get_mut(&id.low).filter(|stack| stack.serial == id.serial)
    }

    /// The innermost stack that holds `position`.
    pub fn around(&self, position: usize) -> Option<StackId> {
        let (&(mut low), _) = self.nearest_below(position)?;
        loop {
            let stack = self.by_low.get(&low)?;
            if position < stack.high {
                return self.id(low);
            }
            low = stack.host?;
        }
    }

    /// The stack that `id` is an array on, if that is a coroutine's.
    pub fn host_of(&self, id: StackId) -> Option<StackId> {
        self.id(self.by_low.get(&id.low)?.host?)
    }

    pub fn bounds(&self, id: StackId) -> Range<usize> {
        let high = self.by_low.get(&id.low).map_or(id.low, |stack| stack.high);
        id.low..high
    }

    pub fn has_suspended_calls(&self, id: StackId) -> bool {
        self.by_low.get(&id.low).is_some_and(|stack| !stack.suspended.is_empty())
    }

    /// Notes whether the stack's coroutine has just saved a context, and says whether it ever has.
    pub fn note_saved(&mut self, id: StackId, has_saved: bool) -> bool {
        let Some(stack) = self.get_mut(id) else { return has_saved };
        stack.has_saved |= has_saved;
        stack.has_saved
    }

    /// Adds the stack of a coroutine that is starting. Those that were in its memory are gone.
    pub fn add_exact(&mut self, bounds: Range<usize>) {
        while let Some((&low, stack)) = self.by_low.range(bounds.clone()).next() {
            self.remove(StackId { low, serial: stack.serial });
        }
        let mut host = None;
        while let Some(id) = self.around(bounds.start) {
            if self.get_mut(id).is_some_and(|stack| stack.is_exact && stack.high >= bounds.end) {
                host = Some(id.low);
                break;
            }
            self.remove(id);
        }
        self.insert(bounds.start, Stack { high: bounds.end, is_exact: true, host, ..Stack::default() });
    }

    /// Files a new stack, and gives it its serial number.
    fn insert(&mut self, low: usize, stack: Stack) -> StackId {
        self.last_serial += 1;
        let serial = self.last_serial;
        self.by_low.insert(low, Stack { serial, ..stack });
        StackId { low, serial }
    }

    /// Forgets a stack. Any calls on it never finish.
    pub fn remove(&mut self, id: StackId) {
        if id.copied_key().is_some() {
            let suspended = self.take_calls(id);
            self.abandon(&suspended);
        } else if self.get_mut(id).is_some()
            && let Some(stack) = self.by_low.remove(&id.low)
        {
            self.abandon(&stack.suspended);
        }
    }

    fn abandon(&mut self, suspended: &SuspendedCalls) {
        for name in suspended.recorded() {
            *self.abandoned.entry(name).or_default() += 1;
        }
    }

    /// Keeps the calls of the coroutine that has been running on this stack.
    pub fn put_calls(&mut self, id: StackId, suspended: SuspendedCalls) {
        if let Some(key) = id.copied_key() {
            if !suspended.is_empty() {
                self.copied.insert(key, suspended);
            }
            return;
        }
        match self.get_mut(id) {
            // Nothing is lost with an empty inferred stack, and its memory may be put to any use.
            Some(stack) if !stack.is_exact && suspended.is_empty() => self.remove(id),
            Some(stack) => stack.suspended = suspended,
            None => self.abandon(&suspended),
        }
    }

    /// The calls of the coroutine that is about to run on this stack.
    pub fn take_calls(&mut self, id: StackId) -> SuspendedCalls {
        if let Some(key) = id.copied_key() {
            return self.copied.remove(&key).unwrap_or_default();
        }
        self.get_mut(id).map(|stack| std::mem::take(&mut stack.suspended)).unwrap_or_default()
    }

    /// Whether the event starts a new coroutine on an inferred stack, whose last one never returned.
    pub fn is_reused(&self, id: StackId, arrival: &Arrival) -> bool {
        let Some(stack) = self.by_low.get(&id.low) else { return false };
        let is_still_open = arrival.enters.is_none() || arrival.enters == stack.suspended.outermost();
        stack.origin.is_some() && stack.origin == arrival.origin && is_still_open
    }

    /// The stack of an event that is on no known one: a neighbour that grows to hold it, or else a new one.
    pub fn infer(&mut self, arrival: &Arrival, current: Option<CurrentCoroutine>) -> StackId {
        let reach = self.free_addresses_around(arrival.position);
        let neighbour = self.neighbour_to_grow(arrival, current);
        let Some((old_low, mut stack)) = neighbour.and_then(|low| self.by_low.remove_entry(&low)) else {
            return self
                .insert(reach.start, Stack { high: reach.end, origin: arrival.origin, ..Stack::default() });
        };
        stack.high = stack.high.max(reach.end);
        let id = StackId { low: old_low.min(reach.start), serial: stack.serial };
        self.by_low.insert(id.low, stack);
        id
    }

    fn nearest_below(&self, position: usize) -> Option<(&usize, &Stack)> {
        self.by_low.range(..=position).next_back()
    }

    fn nearest_above(&self, position: usize) -> Option<(&usize, &Stack)> {
        self.by_low.range(position + 1..).next()
    }

    /// The addresses that an event at `position` claims for its stack, short of any other stack's.
    fn free_addresses_around(&self, position: usize) -> Range<usize> {
        let floor = self.nearest_below(position).map_or(0, |(_, stack)| stack.high);
        let ceiling = self.nearest_above(position).map_or(usize::MAX, |(&low, _)| low);
        let low = position.saturating_sub(REACH).max(floor);
        let high = (position + HEADROOM).min(ceiling);
        low..high
    }

    /// The lowest address of the inferred stack beside `arrival` that the event belongs to, if there is one.
    fn neighbour_to_grow(&self, arrival: &Arrival, current: Option<CurrentCoroutine>) -> Option<usize> {
        let position = arrival.position;
        let leaves_innermost_of = |stack: &Stack| {
            let innermost = match current {
                Some(current) if current.stack.serial == stack.serial => current.innermost,
                _ => stack.suspended.innermost(),
            };
            arrival.leaves.is_some() && arrival.leaves == innermost
        };
        let below = self.nearest_below(position).filter(|(_, stack)| !stack.is_exact);
        let above = self.nearest_above(position).filter(|(_, stack)| !stack.is_exact);
        // An exit hook may be called with its function's frame already gone, however large that was.
        if let Some((&low, stack)) = below
            && leaves_innermost_of(stack)
        {
            return Some(low);
        }
        if let Some((&low, stack)) = above
            && (low - position <= REACH || leaves_innermost_of(stack) || (arrival.has_open_caller)())
        {
            return Some(low);
        }
        let (&low, stack) = below?;
        (position - stack.high <= HEADROOM).then_some(low)
    }

    /// By region, the calls that are suspended now or were abandoned.
    fn unfinished_calls(&self) -> BTreeMap<NameId, u64> {
        let mut counts = self.abandoned.clone();
        let suspended = self.by_low.values().map(|stack| &stack.suspended).chain(self.copied.values());
        for name in suspended.flat_map(SuspendedCalls::recorded) {
            *counts.entry(name).or_default() += 1;
        }
        counts
    }
}
