//! What the layer for the `tracing` crate adds to a registry with no layer: `cargo bench -p trace-writer --bench layer`.

use std::env;
use std::process::Command;

use tracing::{Dispatch, info, info_span};
use tracing_subscriber::layer::SubscriberExt;

const CALLS: u32 = 20_000;
const REPEATS: usize = 9;
/// The most that the layer may add to any one span or event under `RTRACE=off`.
const TARGET_WHEN_OFF_NS: f64 = 50.0;

struct Workload {
    name: &'static str,
    call: fn(u32),
}

const WORKLOADS: [Workload; 3] = [
    Workload { name: "a span, entered once", call: |id| info_span!("once", id).in_scope(|| ()) },
    Workload {
        name: "a span, entered three times",
        call: |id| {
            let span = info_span!("thrice", id);
            for _ in 0..3 {
                span.in_scope(|| ());
            }
        },
    },
    Workload { name: "an event with a new message", call: |id| info!("request {id} finished") },
];

/// The processor time of one call, with the writer thread's, in the fastest of several repeats.
fn ns_per_call(subscriber: &Dispatch, workload: &Workload) -> f64 {
    let repeat = |_| {
        let start = trace_writer::cpu_time();
        for id in 0..CALLS {
            (workload.call)(id);
        }
        (trace_writer::cpu_time() - start) * 1e9 / f64::from(CALLS)
    };
    tracing::dispatcher::with_default(subscriber, || (0..REPEATS).map(repeat).fold(f64::MAX, f64::min))
}

fn measure() {
    let bare = Dispatch::new(tracing_subscriber::registry());
    let layered = Dispatch::new(tracing_subscriber::registry().with(trace_writer::Layer::new()));
    let mode = trace_writer::mode();
    for workload in &WORKLOADS {
        let bare_ns = ns_per_call(&bare, workload);
        let added_ns = ns_per_call(&layered, workload) - bare_ns;
        let verdict = match mode {
            trace_writer::Mode::Off if added_ns <= TARGET_WHEN_OFF_NS => ": target met",
            trace_writer::Mode::Off => ": target MISSED",
            _ => "",
        };
        println!("{mode:?}, {}: adds {added_ns:.0} ns to {bare_ns:.0} ns{verdict}", workload.name);
    }
}

fn main() {
    if env::args().any(|argument| argument == "--child") {
        measure();
        return;
    }
    // A process reads its options once.
    for options in ["off", ""] {
        let dir = tempfile::tempdir().unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("--child").env("RTRACE", options).env("RTRACE_OUTPUT", dir.path());
        assert!(child.status().unwrap().success());
    }
}
