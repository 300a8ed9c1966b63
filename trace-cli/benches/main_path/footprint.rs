//! What recording adds to a process's start and exit, and to its memory.

use std::process::Command;

use crate::figures::{Measurements, Scale, Targets};
use crate::support::{Execute, Sandbox};
use crate::system::{seconds, source};
use crate::tracers::Tracer;

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    for (name, flag) in [("traced", "-O2"), ("plain", "-DRTRACE_DISABLE")] {
        sandbox.compiler(&source("threads.c"), name).arg(flag).args(sandbox.flags()).succeeds();
    }
    measure_start_and_exit(&sandbox, scale, targets);
    measure_memory(&sandbox, scale, targets);
}

fn measure_start_and_exit(sandbox: &Sandbox, scale: &Scale, targets: &mut Targets) {
    // One thread enters and leaves one region.
    let milliseconds = |mut command: Command| seconds(|| command.args(["1", "1"]).succeeds()) * 1e3;
    let mut linked = Measurements::default();
    let mut recorded = Measurements::default();
    for _ in 0..20 * scale.rounds + 1 {
        let plain = milliseconds(sandbox.command(sandbox.path("plain")));
        linked.push(milliseconds(sandbox.command(sandbox.path("traced"))) - plain);
        recorded.push(milliseconds(sandbox.record(sandbox.path("traced"))) - plain);
        sandbox.clear();
    }
    println!("\nAdded to start-up and exit: {linked} ms; with `rtrace record` around it, {recorded} ms");
    targets.at_most("start and exit, ms", linked.median(), 5.0);
    targets.at_most("the same under record", recorded.median(), 5.0);
}

fn measure_memory(sandbox: &Sandbox, scale: &Scale, targets: &mut Targets) {
    println!("\n| Threads | Events on each | Added to peak memory, MiB |");
    for (label, threads, events, limit) in [
        ("MiB, a short run", 1, scale.events / 2, 20.0),
        ("MiB, a long run", 1, scale.events * 10, 20.0),
        ("MiB, 16 busy threads", 16, scale.events / 2, 80.0),
        ("MiB, 1,000 idle threads", 1000, 200, 256.0),
    ] {
        let peak_mebibytes = |program: &str, tracer: Tracer| {
            let mut command = sandbox.command(sandbox.path(program));
            command.arg(u64::to_string(&threads)).arg((events / 2).to_string());
            let kibibytes = tracer.run(sandbox, &mut command, threads * events).printed[0];
            kibibytes / 1024.0
        };
        let added = peak_mebibytes("traced", Tracer::Ours) - peak_mebibytes("plain", Tracer::None);
        println!("| {threads} | {events} | {added:.1} |");
        targets.at_most(label, Some(added), limit);
    }
}
