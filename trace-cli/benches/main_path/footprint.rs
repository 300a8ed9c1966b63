//! What recording adds to a process's start and exit, and to its memory.

use std::process::Command;

use crate::support::{Execute, Sandbox};
use crate::tracers::Tracer;
use crate::{Samples, Scale, Targets, seconds, source};

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    for (name, flag) in [("traced", "-O2"), ("plain", "-DRTRACE_DISABLE")] {
        sandbox.compiler(&source("threads.c"), name).arg(flag).args(sandbox.flags()).succeeds();
    }
    let with = |mut command: Command, threads: u64, pairs: u64| {
        command.args([threads, pairs].map(|count| count.to_string()));
        command
    };
    let program = |name: &str| sandbox.command(sandbox.path(name));

    let mut added: [Samples; 2] = Default::default();
    for _ in 0..20 * scale.rounds + 1 {
        let [plain, linked, recorded] =
            [program("plain"), program("traced"), sandbox.record(sandbox.path("traced"))]
                .map(|command| seconds(|| with(command, 1, 1).succeeds()).0 * 1e3);
        added[0].0.push(linked - plain);
        added[1].0.push(recorded - plain);
        sandbox.clear();
    }
    println!(
        "\nAdded to start-up and exit: {} ms; with `rtrace record` around it, {} ms",
        added[0], added[1]
    );
    targets.at_most("start and exit, ms", added[0].median(), 5.0);
    targets.at_most("the same under record", added[1].median(), 5.0);

    println!("\n| Threads | Events on each | Added to peak memory, MiB |");
    let events = scale.events;
    for (label, threads, events, limit) in [
        ("MiB, a short run", 1, events / 2, 20.0),
        ("MiB, a long run", 1, events * 10, 20.0),
        ("MiB, 16 busy threads", 16, events / 2, 80.0),
        ("MiB, 1,000 idle threads", 1000, 200, 256.0),
    ] {
        let peak = |name, tracer: Tracer| {
            tracer.run(&sandbox, &mut with(program(name), threads, events / 2), threads * events).printed[0]
                / 1024.0
        };
        let megabytes = peak("traced", Tracer::Ours) - peak("plain", Tracer::None);
        println!("| {threads} | {events} | {megabytes:.1} |");
        targets.at_most(label, Some(megabytes), limit);
    }
}
