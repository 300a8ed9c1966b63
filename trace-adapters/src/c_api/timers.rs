//! Clocks and numbered timers.

use std::ffi::c_int;

use trace_writer::Timer;
use trace_writer::adapter;

use crate::runtime::c_text::CText;

/// `RTRACE_WALL`.
const WALL_CLOCK: c_int = 0;
/// `RTRACE_CPU`.
const CPU_CLOCK: c_int = 1;

const SUCCESS: c_int = 0;
/// The result for a clock or an index that does not exist.
const NO_SUCH_TIMER: c_int = -1;

fn find_timer(clock: c_int, index: c_int) -> Option<Timer> {
    let index = usize::try_from(index).ok()?;
    match clock {
        WALL_CLOCK => Timer::wall(index).ok(),
        CPU_CLOCK => Timer::cpu(index).ok(),
        _ => None,
    }
}

/// Runs `change` on a timer, and gives the status for C.
fn change_timer(clock: c_int, index: c_int, change: impl FnOnce(Timer)) -> c_int {
    let Some(timer) = find_timer(clock, index) else { return NO_SUCH_TIMER };
    change(timer);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_timer_clear(clock: c_int, index: c_int) -> c_int {
    change_timer(clock, index, Timer::clear)
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_timer_start(clock: c_int, index: c_int) -> c_int {
    change_timer(clock, index, Timer::start)
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_timer_stop(clock: c_int, index: c_int) -> c_int {
    change_timer(clock, index, Timer::stop)
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_timer_elapsed(clock: c_int, index: c_int) -> f64 {
    find_timer(clock, index).map_or(NO_SUCH_TIMER as f64, Timer::elapsed)
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_wall_time() -> f64 {
    trace_writer::wall_time()
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_cpu_time() -> f64 {
    trace_writer::cpu_time()
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_last_time(name: CText) -> f64 {
    adapter::last_time(name.bytes())
}
