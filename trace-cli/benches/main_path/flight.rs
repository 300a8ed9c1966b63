//! The flight recorder: what an event costs under it, and its size after ten times as long.

use crate::contenders::own_loop;
use crate::figures::{Measurements, Scale, Targets};
use crate::support::Sandbox;
use crate::tracers::{Cost, Tracer};

/// At full speed that is some ten million events, so even the shorter run lets most of its own go.
const KEEP_LAST: &str = "keep-last=200ms";
/// Ratios of noisy times count as the same up to this.
const SAME: f64 = 1.05;

fn run(sandbox: &Sandbox, tracer: Tracer, events: u64) -> Cost {
    let mut command = own_loop(sandbox, "scope", 1);
    command.args(["all", "0", &events.to_string()]);
    command.env("RTRACE", if tracer == Tracer::Flight { KEEP_LAST } else { "trace" });
    tracer.run(sandbox, &mut command, events)
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    let events = 5 * scale.events;
    let mut on_thread = Measurements::default();
    let mut of_process = Measurements::default();
    for _ in 0..scale.rounds {
        let [whole, pruned] = [Tracer::Ours, Tracer::Flight].map(|tracer| run(&sandbox, tracer, events));
        on_thread.push(pruned.printed[0] / whole.printed[0]);
        of_process.push(pruned.cpu_seconds / whole.cpu_seconds);
    }
    let [short_mb, long_mb] =
        [events / 2, 5 * events].map(|events| run(&sandbox, Tracer::Flight, events).bytes as f64 / 1e6);
    println!(
        "\nAn event under {KEEP_LAST} over one without: on its thread {on_thread:.2}; for the process {of_process:.2}"
    );
    println!(
        "  the trace has {short_mb:.1} MB after {} million events, and {long_mb:.1} after ten times as many",
        events / 2_000_000
    );
    targets.at_most("flight: an event's cost", on_thread.median(), SAME);
    targets.at_most("and the process's", of_process.median(), SAME);
    targets.at_most("its size, 10 x as long", Some(long_mb / short_mb), 1.25);
}
