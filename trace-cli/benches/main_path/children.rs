//! The timed loops that run in child processes. Like the C programs, each takes the number of events
//! to warm up with and the number to time, and prints nanoseconds per event.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

const RING_SLOTS: usize = (4 << 20) / 16;

/// Runs the loop that the arguments name, if they name one.
pub fn run(arguments: &[String]) -> bool {
    let [name, warm_up, events] = arguments else { return false };
    let (Ok(warm_up), Ok(events)) = (warm_up.parse(), events.parse()) else { return false };
    match name.as_str() {
        "floor" => {
            let mut ring = vec![[1; 2]; RING_SLOTS];
            let ring: &mut [_; RING_SLOTS] = ring.as_mut_slice().try_into().unwrap();
            time(warm_up, events, |events| floor(ring, events));
        }
        "scope" => {
            time(warm_up, events, scopes);
            trace_writer::flush();
            println!("{}", writer_cpu_ns() / (warm_up + events) as f64);
        }
        _ => return false,
    }
    true
}

fn time(warm_up: usize, events: usize, mut record: impl FnMut(usize)) {
    record(warm_up);
    let start = Instant::now();
    record(events);
    println!("{}", start.elapsed().as_nanos() as f64 / events as f64);
}

/// The least that any tracer must do: read the counter, and store one record.
#[inline(never)]
fn floor(ring: &mut [[u64; 2]; RING_SLOTS], events: usize) {
    for position in 0..events {
        ring[position % RING_SLOTS] = [ticks(), position as u64];
    }
    black_box(ring);
}

#[inline(never)]
fn scopes(events: usize) {
    for _ in 0..events / 2 {
        trace_writer::scope!("region");
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
fn ticks() -> u64 {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// The processor time that the writer thread has used.
fn writer_cpu_ns() -> f64 {
    let mut threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let writer = threads.find(|path| fs::read_to_string(path.join("comm")).unwrap() == "rtrace-writer\n");
    let figures = fs::read_to_string(writer.expect("no writer thread").join("schedstat")).unwrap();
    figures.split(' ').next().unwrap().parse().unwrap()
}
