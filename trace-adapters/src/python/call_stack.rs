//! Each thread's open Python calls, so that a call is left just as it was entered.

use std::collections::BTreeMap;

use trace_writer::Region;
use trace_writer::adapter::{self, PerThread};

use super::forks;

/// A call that has been entered and not left.
struct Call {
    /// The address of the function's code.
    code: usize,
    /// [`Region::NONE`] if the call is not recorded.
    region: Region,
    /// The value of [`forks::depth`] in the process that entered the call.
    fork_depth: u32,
    /// Whether library calls inside this call are left out.
    folds: bool,
}

impl Call {
    /// Whether this process's trace has the call's enter. A forked child starts with no open regions.
    #[inline(always)]
    fn is_recorded(&self) -> bool {
        self.region != Region::NONE && self.fork_depth == forks::depth()
    }
}

/// The calls of the thread, or of the greenlet that it is running.
static STACK: PerThread<Vec<Call>> = PerThread::new();
/// The calls of the thread's other greenlets, by those greenlets' addresses.
static SUSPENDED: PerThread<BTreeMap<usize, Vec<Call>>> = PerThread::new();

/// Sets the open calls aside as those of the greenlet at `origin`, and takes up those of the one at `target`.
///
/// A target that `is_new` has no calls, even if a greenlet that was at its address has left some.
pub fn switch(origin: usize, target: usize, is_new: bool) {
    STACK.with(|calls| {
        SUSPENDED.with(|suspended| {
            if calls.is_empty() && suspended.is_empty() {
                return;
            }
            adapter::as_guest(|_| {
                let mut resumed = suspended.remove(&target).unwrap_or_default();
                if is_new {
                    resumed.clear();
                }
                let left = std::mem::replace(calls, resumed);
                if !left.is_empty() {
                    suspended.insert(origin, left);
                }
            });
        })
    });
}

/// Whether the innermost call folds the library calls inside it.
#[inline(always)]
pub fn is_folding() -> bool {
    STACK.with(|calls| calls.last().is_some_and(|call| call.folds)) == Some(true)
}

/// Enters a call of the function whose code is at this address.
#[inline(always)]
pub fn push(code: usize, region: Region, folds: bool) {
    STACK.with(|calls| {
        if calls.len() == calls.capacity() && !grow(calls) {
            return;
        }
        calls.push(Call { code, region, fork_depth: forks::depth(), folds });
        if region != Region::NONE {
            region.start();
        }
    });
}

#[cold]
fn grow(calls: &mut Vec<Call>) -> bool {
    adapter::as_guest(|_| calls.try_reserve(1).is_ok()) == Some(true)
}

/// Leaves the innermost call of the function whose code is at this address. One that began before recording has none.
#[inline(always)]
pub fn pop(code: usize) {
    STACK.with(|calls| {
        let Some(level) = calls.iter().rposition(|call| call.code == code) else { return };
        if level + 1 < calls.len() {
            cut_short(calls, level + 1);
        }
        if let Some(call) = calls.pop()
            && call.is_recorded()
        {
            call.region.end();
        }
    });
}

/// Ends all of the thread's calls, whose returns will not be heard of. Says whether there were any.
pub fn abandon() -> bool {
    let had_calls = STACK.with(|calls| {
        let had_calls = !calls.is_empty();
        cut_short(calls, 0);
        had_calls
    });
    had_calls == Some(true)
}

/// Ends the calls from `level` in, and says in the trace that their leaves were missing.
#[cold]
fn cut_short(calls: &mut Vec<Call>, level: usize) {
    let recorded = || calls[level..].iter().filter(|call| call.is_recorded());
    if let Some(outermost) = recorded().next() {
        adapter::missing_leaves(outermost.region, recorded().count() as u64);
    }
    for call in recorded().rev() {
        call.region.end();
    }
    calls.truncate(level);
}
