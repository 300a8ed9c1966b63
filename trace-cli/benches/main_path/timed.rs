//! The timed loops of the Rust programs. Each takes a mode, the events to warm up with and the events to time.
//!
//! | Mode | Prints, in nanoseconds |
//! |---|---|
//! | `all` | The mean of an event |
//! | `each` | The 99.99th percentile and the worst of a pair, with one more reading of the clock |
//! | `blocks` | The mean of an event in the median block, which leaves out the time of other threads |

use std::time::Instant;

/// The bins of the histogram in the mode `each`, of one tick each.
const BINS: usize = 100_000;
const BLOCK_PAIRS: usize = 1000;

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn ticks() -> u64 {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// Times `pair`, which makes one enter and one leave.
#[inline(never)]
pub fn time_pairs(arguments: &[String], mut pair: impl FnMut()) {
    let pairs_in = |events: &str| events.parse::<usize>().unwrap() / 2;
    let warm_up = pairs_in(&arguments[1]);
    let pairs = pairs_in(&arguments[2]);
    let mut mean = |pairs: usize| {
        let start = Instant::now();
        for _ in 0..pairs {
            pair();
        }
        start.elapsed().as_nanos() as f64 / (2 * pairs) as f64
    };
    mean(warm_up);
    match arguments[0].as_str() {
        "all" => println!("{}", mean(pairs)),
        "blocks" => {
            let mut means: Vec<f64> = (0..pairs / BLOCK_PAIRS).map(|_| mean(BLOCK_PAIRS)).collect();
            means.sort_by(f64::total_cmp);
            println!("{}", means[means.len() / 2]);
        }
        _ => time_each(pairs, pair),
    }
}

#[inline(never)]
fn time_each(pairs: usize, mut pair: impl FnMut()) {
    // From 1, so that its pages are touched now.
    let mut counts = vec![1_u32; BINS];
    let start = Instant::now();
    let first = ticks();
    let mut last = first;
    let mut worst = 0;
    for _ in 0..pairs {
        pair();
        let now = ticks();
        counts[((now - last) as usize).min(BINS - 1)] += 1;
        worst = worst.max(now - last);
        last = now;
    }
    let ns_per_tick = start.elapsed().as_nanos() as f64 / (last - first) as f64;
    let rare = bin_under_slowest(&counts, pairs / 10_000);
    println!("{} {}", rare as f64 * ns_per_tick, worst as f64 * ns_per_tick);
}

/// The bin of the slowest pair that is not among the `ignored` slowest. Each count is one too high.
fn bin_under_slowest(counts: &[u32], ignored: usize) -> usize {
    let mut slower = 0;
    for (bin, &count) in counts.iter().enumerate().rev() {
        slower += count as usize - 1;
        if slower > ignored {
            return bin;
        }
    }
    panic!("there are too few pairs")
}
