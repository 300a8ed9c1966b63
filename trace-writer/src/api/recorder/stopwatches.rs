//! The state of the process's timers. Those of wall time are numbered first, and then those of processor time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use trace_core::NameId;

use crate::api::region::Region;
use crate::output::names::{NameRequest, NameUse};
use crate::sys::time;
use crate::thread::guest::as_guest;
use crate::thread::naming;

pub const TIMERS_PER_CLOCK: usize = 64;

/// What to do with a timer. Two copies of the writer pass the numbers to each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimerAction {
    Clear = 0,
    Start = 1,
    Stop = 2,
    Read = 3,
}

const ACTIONS: [TimerAction; 4] =
    [TimerAction::Clear, TimerAction::Start, TimerAction::Stop, TimerAction::Read];

struct Stopwatch {
    /// The clock's reading at the start, plus 1; or 0 while the stopwatch is stopped.
    started: AtomicU64,
    total_ns: AtomicU64,
    /// For each action, the id of its name in the trace, or 0 until it has one. Reading's is that of the counter.
    name_ids: [AtomicU32; ACTIONS.len()],
}

static STOPWATCHES: [Stopwatch; 2 * TIMERS_PER_CLOCK] = [const {
    Stopwatch {
        started: AtomicU64::new(0),
        total_ns: AtomicU64::new(0),
        name_ids: [const { AtomicU32::new(0) }; ACTIONS.len()],
    }
}; 2 * TIMERS_PER_CLOCK];

/// Does a [`TimerAction`] to the timer with this number, and returns its total in nanoseconds.
pub extern "C" fn timer(number: u32, action: u32) -> u64 {
    let number = number as usize;
    let Some(stopwatch) = STOPWATCHES.get(number) else { return 0 };
    let action = ACTIONS.get(action as usize).copied().unwrap_or(TimerAction::Read);
    // An interval begins after its mark and ends before the next, so that it holds none of our time.
    match action {
        TimerAction::Clear => {
            stopwatch.started.store(0, Relaxed);
            stopwatch.total_ns.store(0, Relaxed);
        }
        TimerAction::Start => {
            region_for(number, action).mark();
            stopwatch.started.store(read_clock(number), Relaxed);
        }
        TimerAction::Stop => {
            let now = read_clock(number);
            let started = stopwatch.started.swap(0, Relaxed);
            if started != 0 {
                stopwatch.total_ns.fetch_add(now.saturating_sub(started), Relaxed);
            }
        }
        TimerAction::Read => {}
    }
    let total_ns = stopwatch.total_ns.load(Relaxed);
    if matches!(action, TimerAction::Clear | TimerAction::Stop) {
        region_for(number, action).mark();
        region_for(number, TimerAction::Read).counter(time::seconds_from_ns(total_ns));
    }
    total_ns
}

fn counts_wall_time(number: usize) -> bool {
    number < TIMERS_PER_CLOCK
}

/// The nanoseconds on a timer's clock, plus 1 so that no reading is 0.
fn read_clock(number: usize) -> u64 {
    1 + if counts_wall_time(number) { time::monotonic_ns() } else { time::process_cpu_ns() }
}

/// The name that an action on a timer has in the trace, such as `wall timer 3 start`.
fn region_for(number: usize, action: TimerAction) -> Region {
    let name_id = &STOPWATCHES[number].name_ids[action as usize];
    if name_id.load(Relaxed) == 0 {
        let clock = if counts_wall_time(number) { "wall" } else { "cpu" };
        let suffix = match action {
            TimerAction::Clear => " clear",
            TimerAction::Start => " start",
            TimerAction::Stop => " stop",
            TimerAction::Read => "",
        };
        let defined = as_guest(|guest| {
            let name = format!("{clock} timer {}{suffix}", number % TIMERS_PER_CLOCK);
            naming::define(guest, &NameRequest::user(name.as_bytes(), b"", 0), NameUse::Region)
        });
        name_id.store(defined.unwrap_or(NameId::NONE).0, Relaxed);
    }
    Region(NameId(name_id.load(Relaxed)))
}
